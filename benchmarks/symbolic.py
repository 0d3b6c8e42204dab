"""Formula search beside Operon: the corrugated pipe's wall thickness, and the recovery of textbook formulas.

All the data are synthetic. The pipe's come from optiforge's reference model, at the levels of Albrecht et al. (2022).
"""

import time
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.markdown import OURS, compare, table
from benchmarks.measure import Options
from optiforge.formula import Formula, parse, simplify
from optiforge.physics.corrugated_pipe import corrugated_pipe
from optiforge.surrogates import SymbolicRegressor
from studies.corrugated_pipe.molds import FIVE_LEVELS, VALIDATION

LAWS = {
    "Cantilever": ("F * L^3 / (3 * E * J)", {"F": (100, 900), "L": (0.3, 2), "E": (7e10, 2e11), "J": (1e-7, 9e-7)}),
    "Poiseuille": (
        "pi * p * r^4 / (8 * mu * L)",
        {"p": (1e5, 9e6), "r": (1e-3, 4e-3), "mu": (50, 900), "L": (0.05, 0.4)},
    ),
    "Dittus-Boelter": ("0.023 * Re^0.8 * Pr^0.4", {"Re": (1e4, 1e5), "Pr": (0.7, 100)}),
    "Natural frequency": ("sqrt(k / m) / (2 * pi)", {"k": (1e3, 9e4), "m": (0.5, 20)}),
    "Bernoulli": (
        "p + rho * v^2 / 2 + 9.81 * rho * h",
        {"p": (1e4, 1e5), "rho": (700, 2700), "v": (1, 10), "h": (0.5, 5)},
    ),
    "Arrhenius": ("2e6 * exp(-6000 / T)", {"T": (350, 550)}),
    "Radiation": ("5.67e-8 * e * (T^4 - T_0^4)", {"e": (0.1, 0.9), "T": (500, 900), "T_0": (280, 480)}),
    "Resistances in series": ("1 / (1 / h + s / k)", {"h": (500, 5000), "s": (0.002, 0.03), "k": (10, 50)}),
    "Thick cylinder": ("p * (b^2 + a^2) / (b^2 - a^2)", {"p": (10, 100), "a": (10, 28), "b": (32, 60)}),
    "Pipe wall": ("2 * pi * k * dT / log(b / a)", {"k": (0.2, 2), "dT": (10, 90), "a": (10, 25), "b": (30, 80)}),
    "Von Mises stress": ("sqrt(sigma^2 + 3 * tau^2)", {"sigma": (-200, 200), "tau": (10, 120)}),
    "Newton's cooling": ("T_w + (T_0 - T_w) * exp(-t / 12)", {"T_w": (20, 90), "T_0": (180, 280), "t": (0, 40)}),
    "Melt viscosity": ("3.2 * g^-0.65 * exp(2500 / T)", {"g": (10, 5000), "T": (450, 560)}),
    "Ergun": (
        "150 * mu * v / d^2 + 1.75 * rho * v^2 / d",
        {"mu": (1e-3, 5e-3), "v": (0.01, 0.1), "d": (1e-3, 5e-3), "rho": (800, 1200)},
    ),
    "Kozeny-Carman": ("d^2 * e^3 / (180 * (1 - e)^2)", {"d": (5e-6, 3e-5), "e": (0.3, 0.6)}),
    "Antoine": ("exp(16.4 - 3886 / (T + 230))", {"T": (10, 150)}),
}
FRESH_LAWS = {  # nothing in the search was changed for these; one that leads to a change belongs above
    "Hall-Petch": ("s_0 + k / sqrt(d)", {"s_0": (20, 150), "k": (100, 700), "d": (2, 100)}),
    "WLF viscosity": ("1e12 * exp(-28 * (T - 100) / (51.6 + T - 100))", {"T": (170, 280)}),
    "Cooling time": (
        "s^2 / (pi^2 * k) * log(4 / pi * r)",
        {"s": (1, 5), "k": (0.06, 0.2), "r": (2, 8)},
    ),
    "Cross viscosity": ("eta / (1 + (0.02 * g)^0.7)", {"eta": (200, 4000), "g": (1, 2000)}),
    "Halpin-Tsai": ("E * (1 + 1.6 * f) / (1 - 0.8 * f)", {"E": (1, 5), "f": (0.05, 0.6)}),
    "Avrami": ("1 - exp(-k * t^3)", {"k": (0.002, 0.02), "t": (1, 7)}),
    "Norton creep": ("4e-3 * s^4.5 * exp(-18000 / T)", {"s": (20, 120), "T": (750, 950)}),
    "Van der Waals": ("8.314 * T / (v - 4.3e-5) - 0.364 / v^2", {"T": (320, 600), "v": (2e-4, 1e-3)}),
    "Series impedance": ("sqrt(R^2 + (w * L)^2)", {"R": (5, 100), "w": (100, 1000), "L": (0.01, 0.2)}),
    "Ranz-Marshall": ("2 + 0.6 * sqrt(Re) * Pr^(1 / 3)", {"Re": (1, 200), "Pr": (0.7, 10)}),
    "Rule of mixtures": ("f * E_f + (1 - f) * E_m", {"f": (0.1, 0.6), "E_f": (70, 400), "E_m": (2, 40)}),
    "Stokes settling": (
        "9.81 * (rho_p - rho) * d^2 / (18 * mu)",
        {"rho_p": (2500, 7800), "rho": (800, 1200), "d": (1e-5, 2e-4), "mu": (1e-3, 0.05)},
    ),
}
ALL_LAWS = LAWS | FRESH_LAWS
ROWS = 200
PEER = "Operon"


def run(options: Options) -> None:
    try:
        from pyoperon.sklearn import SymbolicRegressor as Operon
    except ModuleNotFoundError:
        print("Skipped: pyoperon is not installed.")
        return
    effort = {"restarts": 1, "evaluations": 2000, "max_nodes": 30} if options.quick else {}
    ours, operon = partial(SymbolicRegressor, **effort), partial(Operon, **{"max_evaluations": 5000} if effort else {})
    ours().fit([[1], [2], [3]], [1, 4, 9])  # loads the compiled loops
    pipe({OURS: ours, PEER: operon}, seeds=1 if options.quick else 5)
    tuned = partial(
        Operon,
        allowed_symbols="add,sub,mul,div,square,sqrt,exp,log,constant,variable",
        optimizer_iterations=10,
        objectives=["r2", "length"],
        max_length=25,
        max_evaluations=5000 if options.quick else 300_000,
    )
    print(
        f"Textbook formulas from {ROWS} random settings. Operon has the same functions, 10 Levenberg-Marquardt steps, "
        "and its choice from a front of error against length. A formula is recovered if it has at most twice the nodes "
        "of the true one, and 99 % of its values at fresh settings, in wider ranges, are within "
        "0.001 % of the truth, or within 1 % when there is noise. Cells give that error in %, and the nodes.\n"
    )
    for title, laws in (("Fresh formula", FRESH_LAWS), ("Formula that the search was developed on", LAWS)):
        textbook({OURS: ours, PEER: tuned}, title, list(laws)[: 1 if options.quick else None])


def pipe_data(levels: dict[str, list[float]], rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The model's lengths are shares of R_A by default, so they are the paper's groups."""
    names = [group.removeprefix("Pi_") for group in levels]
    X = pd.DataFrame(product(*levels.values()), columns=names).sample(rows, random_state=0)
    return X, corrugated_pipe(**X)["ratio"]


def pipe(contenders: dict[str, Any], seeds: int) -> None:
    (X, y), (points, truth) = pipe_data(FIVE_LEVELS, 2083), pipe_data(VALIDATION, 273)
    rows = []
    for (name, make), seed in product(contenders.items(), range(seeds)):
        seconds, model = timed_fit(make(random_state=seed), X, y)
        rows.append((name, seed, 100 * np.mean(relative_errors(model, points, truth)), seconds))
    results = pd.DataFrame(rows, columns=["Contender", "Seed", "error", "seconds"])
    print(
        "Crest thickness over valley thickness, from 2,083 settings, judged on 273 others. Both have their defaults.\n"
    )
    table(["Contender", "Seed", "Mean relative error (%)", "Processor seconds"], rows)
    medians = results.groupby("Contender", sort=False)[["error", "seconds"]].median().to_dict("index")
    worst = medians | {OURS: {"error": results.query("Contender == @OURS")["error"].max()}}
    compare("Mean relative error (%)", {"Median": medians}, "error", at_most=0.2)
    compare("Mean relative error (%)", {"optiforge's worst seed, Operon's median": worst}, "error", at_most=0.5)
    compare("Processor seconds", {"Median": medians}, "seconds", at_most=1)


def textbook(contenders: dict[str, Any], title: str, laws: list[str]) -> None:
    cases = list(product((0, 0.01), contenders))
    trials = {law: [recover(contenders[name], law, noise, seed=1) for noise, name in cases] for law in laws}
    rows = [[f"{law}: `{ALL_LAWS[law][0]}`", *(words for _, _, words in row)] for law, row in trials.items()]
    columns = list(zip(*trials.values(), strict=True))
    rows.append(["Recovered", *(f"{sum(found for found, _, _ in column)} of {len(laws)}" for column in columns)])
    rows.append(["Processor seconds in all", *(sum(seconds for _, seconds, _ in column) for column in columns)])
    table([title, *(f"{name}, {f'{noise:.0%} noise' if noise else 'exact'}" for noise, name in cases)], rows)


def law_data(law: str, rows: int, rng: np.random.Generator, *, wider: bool = False) -> tuple[pd.DataFrame, np.ndarray]:
    """`wider` raises the top of each range by half its width, or lowers the bottom where a pole or a zero is near."""
    text, ranges = ALL_LAWS[law]
    X = pd.DataFrame({name: rng.uniform(low, high, rows) for name, (low, high) in ranges.items()})
    if wider:
        for name, (low, high) in ranges.items():
            X[name] = rng.uniform(low / 2, high, rows) if name in ("a", "T_0") else low + 1.5 * (X[name] - low)
    return X, parse(text).evaluate(dict(X.items()))


def recover(make: Any, law: str, noise: float, seed: int) -> tuple[bool, float, str]:
    rng = np.random.default_rng(seed)
    (X, y), (points, truth) = law_data(law, ROWS, rng), law_data(law, 1000, rng, wider=True)
    seconds, model = timed_fit(make(random_state=seed), X, y * (1 + noise * rng.normal(size=ROWS)))
    error = np.quantile(np.nan_to_num(relative_errors(model, points, truth), nan=1e9), 0.99)
    nodes = formula_of(model).nodes
    found = bool(error <= (noise or 1e-5) and nodes <= 2 * parse(ALL_LAWS[law][0]).nodes)
    return found, seconds, f"{'**yes**' if found else 'no'} ({100 * error:.2g}, {nodes})"


def formula_of(model: Any) -> Formula:
    """Operon's is simplified as optiforge's is, so that their lengths compare."""
    if isinstance(model, SymbolicRegressor):
        return model.formula_
    return simplify(parse(model.get_model_string(model.model_, precision=20)))


def relative_errors(model: Any, points: pd.DataFrame, truth: np.ndarray) -> np.ndarray:
    return np.abs(model.predict(points.to_numpy(copy=True)) / truth - 1)  # Operon cannot take a read-only array


def timed_fit(model: Any, X: pd.DataFrame, y: np.ndarray) -> tuple[float, Any]:
    start = time.process_time()
    model.fit(X.to_numpy(), y)
    return time.process_time() - start, model
