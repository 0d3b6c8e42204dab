"""Hybrids on two-fidelity problems beside SMT's MFK, with useless physics, and in calibration. All data but the
spot welds are synthetic.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import gmean, qmc

from benchmarks.fidelities import PROBLEMS, Function, Problem
from benchmarks.markdown import OURS, compare, table
from benchmarks.measure import Options, Result, isolated

Contender = Callable[[Problem, np.ndarray, np.ndarray], Function]
SPOT_WELD = """
data = '{folder}/spotweld_experiment.csv'
factors.load = {{ low = 4, high = 5.3 }}
factors.current = {{ low = 21, high = 29 }}
factors.thickness = {{ levels = [1, 2] }}

[responses.diameter.physics]
table = '{folder}/spotweld_simulation.csv'
constants = ["tuning"]
"""


def fitted(X: np.ndarray, y: np.ndarray, physics: object = None) -> Function:
    """The whole of `fit` under its defaults, validation included."""
    import optiforge as of

    study = of.Study(factors={f"x{j}": {"low": 0, "high": 1} for j in range(X.shape[1])}, responses={"y": {}})
    model = of.fit(study, frame(X, y), physics=physics)
    return lambda points: model.forecast(points).values["y"]


def frame(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def hybrid(problem: Problem, X: np.ndarray, S: np.ndarray) -> Function:
    return fitted(X, problem.expensive(X), frame(S, problem.cheap(S)))


def named(problem: Problem, X: np.ndarray, S: np.ndarray) -> Function:
    physics = {"table": frame(S, problem.cheap(S)), "pattern": "multi-fidelity"}
    return fitted(X, problem.expensive(X), {"y": physics})


def bare(problem: Problem, X: np.ndarray, S: np.ndarray) -> Function:
    """The same model as MFK's: two levels of kriging that interpolate, with no validation."""
    from optiforge.hybrid import MultiFidelity, Physics
    from optiforge.surrogates import Kriging

    physics = Physics.emulating(S, problem.cheap(S), surrogate=Kriging(noise=0))
    return MultiFidelity(Kriging(noise=0), physics).fit(X, problem.expensive(X)).predict


def plain(problem: Problem, X: np.ndarray, S: np.ndarray) -> Function:
    return fitted(X, problem.expensive(X))


def useless(kind: str, problem: Problem, X: np.ndarray, S: np.ndarray) -> Function:
    from optiforge import Physics

    rng = np.random.default_rng(int(1e6 * X[0, 0]))
    line = " + ".join(f"{weight:.3f} * x{j}" for j, weight in enumerate(rng.normal(size=problem.inputs)))
    physics = {
        "table of noise": frame(S, rng.permutation(problem.cheap(S))),
        "wrong formula": f"sin(5 * ({line}))",
        "wrong formula with constants": Physics(
            formula=f"a * sin(b * ({line}))", constants={"a": [-9, 9], "b": [2, 20]}
        ),
    }
    return fitted(X, problem.expensive(X), physics[kind])


def doubled(problem: Problem, X: np.ndarray, S: np.ndarray) -> Function:
    from optiforge.surrogates import Kriging

    X = qmc.LatinHypercube(problem.inputs, seed=int(1e6 * X[0, 0])).random(2 * len(X))
    return Kriging().fit(X, problem.expensive(X)).predict


def smt(problem: Problem, X: np.ndarray, S: np.ndarray) -> Function:
    from smt.applications.mfk import MFK

    model = MFK(theta0=[1.0] * problem.inputs, print_global=False)
    model.set_training_values(S, problem.cheap(S), name=0)
    model.set_training_values(X, problem.expensive(X))
    model.train()
    return lambda points: model.predict_values(points)[:, 0]


def task(contender: Contender, name: str, seeds: int) -> Callable[[], dict[str, float]]:
    """Geometric means over the seeds. The simulations include the expensive settings, as MFK requires."""
    problem = PROBLEMS[name]

    def trial(problem: Problem, seed: int) -> tuple[float, float]:
        sizes = problem.runs, problem.simulations - problem.runs, 2000
        X, S, points = (qmc.LatinHypercube(problem.inputs, seed=3 * seed + k).random(n) for k, n in enumerate(sizes))
        start = time.perf_counter()
        predicted = contender(problem, X, np.vstack([X, S]))(points)
        seconds, truth = time.perf_counter() - start, problem.expensive(points)
        return np.sqrt(np.mean((predicted - truth) ** 2)) / truth.std(), seconds

    trial(PROBLEMS["Forrester"], 99)
    return lambda: dict(zip(["error", "seconds"], gmean([trial(problem, s) for s in range(seeds)]), strict=True))


def coverage(seeds: int) -> None:
    """The true constants are drawn anew for each trial, as is the error of the physics."""
    import optiforge as of

    physics = of.Physics(formula="a * exp(-b * x0) * (1 + x1 / 2)", constants={"a": [0.5, 5], "b": [0, 4]})
    study = of.Study(factors={f"x{j}": {"low": 0, "high": 1} for j in range(2)}, responses={"y": {"physics": physics}})
    rows = []
    for runs, wrong in [(8, 0), (8, 0.15), (20, 0), (20, 0.15)]:
        shares = []
        for rng in map(np.random.default_rng, range(seeds)):
            X, true = rng.random((runs + 200, 2)), rng.uniform([1, 0.4], [4.5, 3.6])
            waves = np.cos(X @ rng.normal(scale=2.5, size=(2, 32)) + rng.uniform(0, 2 * np.pi, 32)).sum(axis=1) / 4
            y = true[0] * np.exp(-true[1] * X[:, 0]) * (1 + X[:, 1] / 2) + wrong * waves + rng.normal(0, 0.03, len(X))
            model = of.fit(study, frame(X, y)[:runs])
            (low, high), found = model.forecast(X[runs:]).interval("y", 0.9), model.constants
            inside = (found["low"] <= true) & (true <= found["high"]), (low <= y[runs:]) & (y[runs:] <= high)
            shares.append([part.mean() for part in inside])
        rows.append([runs, "wrong" if wrong else "right", *np.mean(shares, axis=0)])
    table(["Runs", "Physics", "90 % intervals that hold the constant", "that hold a new run"], rows)


def spot_weld(folder: Path) -> None:
    import optiforge as of

    with TemporaryDirectory() as home:
        (path := Path(home) / "study.toml").write_text(SPOT_WELD.format(folder=folder.absolute()), encoding="utf-8")
        model = of.fit(of.Study.from_file(path))
    constants = model.constants.reset_index()
    table(["Spot welds", *constants.columns[1:]], constants.itertuples(index=False))
    print(model.fits["diameter"].summary)


def run(options: Options) -> None:
    names, seeds = (["Forrester"], 1) if options.quick else (list(PROBLEMS), 4)

    def measured(contender: Contender) -> dict[str, Result]:
        if contender is smt:
            return {name: isolated(task, smt, name, seeds, cap=2 * options.cap * seeds) for name in names}
        return {name: task(contender, name, seeds)() for name in names}

    def beside(ours: dict[str, Result], **others: dict[str, Result]) -> dict[str, dict[str, Result]]:
        return {name: {OURS: ours[name]} | {key: other[name] for key, other in others.items()} for name in names}

    sizes = ", ".join(f"{name} {PROBLEMS[name].runs} and {PROBLEMS[name].simulations}" for name in names)
    print(f"Expensive and cheap runs: {sizes}.")
    print(f"Errors are RMSE over the response's standard deviation; geometric means of {seeds} seeds.\n")
    twice, peer = {"kriging on twice the runs": measured(doubled)}, measured(smt)
    contenders = {"the default fit": hybrid, 'pattern = "multi-fidelity"': named, "MultiFidelity on arrays": bare}
    for label, contender in contenders.items():
        results = measured(contender)
        compare(f"Error of {label}", beside(results, **twice), "error", at_most=1)
        compare(f"Error of {label}", beside(results, MFK=peer), "error", at_most=1)
        compare(f"Seconds to fit and predict, {label}", beside(results, MFK=peer), "seconds", at_most=0.2)
    alone = measured(plain)
    for kind in ["table of noise", "wrong formula", "wrong formula with constants"][: 1 if options.quick else None]:
        compare(f"Error with a {kind}", beside(measured(partial(useless, kind)), plain=alone), "error", at_most=1.1)
    coverage(2 if options.quick else 30)
    if folder := os.environ.get("OPTIFORGE_REFERENCE_DATA"):
        spot_weld(Path(folder) / "multifidelity")
    else:
        print("The spot welds are skipped: OPTIFORGE_REFERENCE_DATA does not name the folder of reference tables.")
