"""Every public function and command, on a usual input and on a wide one. All inputs are synthetic."""

import runpy
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import optiforge as of
from benchmarks.large import peak_bytes
from benchmarks.markdown import table
from benchmarks.measure import Options, Result, isolated

_LOW, _HIGH, _NOISE = 100, 200, 0.05
_SHOTS_PER_RUN = 200
_LAST = 5  # runs of a loop


@dataclass(frozen=True)
class Size:
    """A made-up process: each response is a plane with a bend, an interaction and a wave in a few of the factors."""

    factors: int
    responses: int
    objectives: int
    runs: int
    rows: int
    points: int
    loop: int

    def settings(self, count: int, seed: int = 0) -> pd.DataFrame:
        return pd.DataFrame(np.random.default_rng(seed).uniform(_LOW, _HIGH, (count, self.factors))).add_prefix("x")

    def truth(self, X: np.ndarray, response: int) -> np.ndarray:
        rng = np.random.default_rng(response)
        Z = 2 * (X[..., rng.permutation(self.factors)] - _LOW) / (_HIGH - _LOW) - 1
        slopes = rng.normal(size=self.factors) / np.arange(1, self.factors + 1)
        return 20 + Z @ slopes + (Z[..., 0] - 0.3) ** 2 + 0.6 * Z[..., 0] * Z[..., 1] + 0.4 * np.sin(3 * Z[..., 2])

    def simulate(self, setting: dict[str, float]) -> dict[str, float]:
        return {f"y{k}": float(self.truth(np.array(list(setting.values())), k)) for k in range(self.responses)}

    def measured(self, settings: pd.DataFrame, noise: float = _NOISE) -> pd.DataFrame:
        X, rng = settings.to_numpy(), np.random.default_rng(1)
        return settings.assign(
            **{f"y{k}": self.truth(X, k) + noise * rng.normal(size=len(X)) for k in range(self.responses)}
        )

    def table(self, rows: int) -> pd.DataFrame:
        return self.measured(self.settings(rows)).round(4)

    def shots(self) -> pd.DataFrame:
        runs = self.settings(self.rows // _SHOTS_PER_RUN).round(1)
        return self.measured(runs.loc[runs.index.repeat(_SHOTS_PER_RUN)].reset_index(drop=True)).round(4)

    def study_text(self) -> str:
        """The first responses have goals, and the first and last have limits."""
        lines = ["[factors]", *(f"x{j} = {{ low = {_LOW}, high = {_HIGH} }}" for j in range(self.factors))]
        for k in range(self.responses):
            lines += [f"[responses.y{k}]", *['goal = "minimize"'] * (k < self.objectives)]
            lines += ["low = 18", "high = 21"] * (k in (0, self.responses - 1))
        return "\n".join(lines)

    def study(self) -> Any:
        Path("own.toml").write_text(self.study_text())
        return of.Study.from_file("own.toml")

    def few(self, responses: int = 1, factors: int | None = None) -> "Size":
        return replace(
            self, responses=responses, objectives=responses, factors=min(factors or self.factors, self.factors)
        )


USUAL = Size(factors=5, responses=2, objectives=2, runs=50, rows=10_000, points=100_000, loop=100)
WIDE = Size(factors=30, responses=20, objectives=5, runs=300, rows=100_000, points=1_000_000, loop=1000)
QUICK = Size(factors=5, responses=2, objectives=2, runs=50, rows=2000, points=1000, loop=20)

Job = Callable[[], Any]


def _model(name: str = "all") -> Any:
    return of.load(f"{name}.ofm")


def _design(kind: str, factors: int | None = None, **options: Any) -> Callable[[Size], Job]:
    def prepare(size: Size) -> Job:
        study = size.few(factors=factors).study().to_dict()
        if kind == "split-plot":
            study["factors"]["x0"]["hard_to_change"] = True
        if kind == "mixture":
            study["constraints"] = [f"{' + '.join(study['factors'])} == {140 * len(study['factors'])}"]
        study = of.Study.from_dict(study)
        given = {name: option(size) if callable(option) else option for name, option in options.items()}
        if kind in ("fold-over", "star"):
            given["previous"] = of.design(study, "fractional", resolution=3, seed=0)
        return partial(of.design, study, kind, seed=0, **given)

    return prepare


def _fit(size: Size, name: str) -> Job:
    """It leaves the files that later cases start from."""
    Path(f"{name}.toml").write_text(size.study_text())
    size.table(size.runs).to_csv(f"{name}.csv", index=False)
    size.settings(size.points // 10, seed=2).round(2).to_csv("points.csv", index=False)
    fit = partial(of.fit, size.study(), f"{name}.csv", seed=0)
    return lambda: fit().save(f"{name}.ofm")


def _loop(size: Size) -> Job:
    size = size.few(factors=6)
    previous = size.measured(size.settings(size.loop - _LAST), noise=0)
    return partial(of.run, size.study(), size.simulate, budget=size.loop, previous=previous, seed=0)


def _half_a_loop(size: Size) -> Job:
    size = size.few(factors=6)
    return partial(of.run, size.study(), size.simulate, budget=size.loop // 2, log="whole.sqlite", seed=0)


def _on_physics(size: Size) -> Job:
    study = size.few().study().to_dict()
    study["responses"]["y0"]["physics"] = {"formula": "a + b * x0", "constants": {"a": [0, 40], "b": [-1, 1]}}
    return partial(of.fit, of.Study.from_dict(study), "one.csv", seed=0)


def _probabilities(size: Size) -> Job:
    study, runs = size.few().study().to_dict(), size.few().table(size.runs)
    study["responses"] = {"y0": {"kind": "class"}}
    runs["y0"] = np.where(runs["y0"] > runs["y0"].median(), "high", "low")
    model = of.fit(of.Study.from_dict(study), runs, seed=0)
    return partial(model.probabilities, size.settings(size.points // 10, 2))


def _suggest_among_failures(size: Size) -> Job:
    runs = size.few().table(size.loop)
    failed = runs["x0"] + runs["x1"] > 1.7 * _HIGH
    runs = runs.assign(y0=runs["y0"].mask(failed), status=np.where(failed, "failed", "done"))
    return partial(of.suggest, size.few().study(), runs, seed=0)


def _pi_groups(size: Size) -> Job:
    units = {f"x{j}": ("m", "kg", "s", "m/s", "Pa", "kg/m³")[j % 6] for j in range(size.factors)}
    groups, rows = of.PiGroups, size.settings(size.rows)
    return lambda: groups(units, scale=["x0", "x1", "x2"]).to_groups(rows)


def _pymoo(size: Size) -> Job:
    problem, X = partial(of.as_pymoo, _model()), size.settings(size.points // 100).to_numpy()
    return lambda: problem().evaluate(X)


def _command(line: str) -> Callable[[Size], Job]:
    def call(size: Size) -> None:
        sys.argv = ["optiforge", *line.format(size).split()]
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
            try:
                runpy.run_module("optiforge", run_name="__main__")
            except SystemExit as stop:
                if stop.code:
                    raise RuntimeError(f"status {stop.code}: {errors.getvalue()}") from None

    return lambda size: partial(call, size)


def _run_command(size: Size) -> Job:
    Path("solver.py").write_text("def simulate(setting):\n    return sum(setting.values())\n")
    Path("loop.toml").write_text(size.few().study_text() + '\n[simulator]\nfunction = "solver.py:simulate"')
    size.settings(size.loop).to_csv("loop.csv", index=False)
    return _command("run loop.toml --design loop.csv")(size)


# Each case sets up, untimed, and returns the job to time. They run in this order, in one folder for each size.
CASES: dict[str, Callable[[Size], Job]] = {
    "fit and save": lambda s: _fit(s, "all"),
    "fit and save, one response": lambda s: _fit(s.few(), "one"),
    "Study.from_file": lambda s: partial(of.Study.from_file, "all.toml"),
    "write_table, rows, .csv": lambda s: partial(of.write_table, s.table(s.rows), "rows.csv"),
    "write_table, rows / 10, .xlsx": lambda s: partial(of.write_table, s.table(s.rows // 10), "rows.xlsx"),
    "read_table, rows, .csv": lambda s: partial(of.read_table, "rows.csv"),
    "read_table, rows / 10, .xlsx": lambda s: partial(of.read_table, "rows.xlsx"),
    "design, full-factorial, up to 15 factors": _design("full-factorial", 15),
    "design, fractional": _design("fractional", resolution=4),
    "design, fold-over": _design("fold-over"),
    "design, star": _design("star"),
    "design, plackett-burman": _design("plackett-burman"),
    "design, definitive-screening": _design("definitive-screening"),
    "design, central-composite, up to 12 factors": _design("central-composite", 12),
    "design, box-behnken, up to 7 factors": _design("box-behnken", 7),
    "design, taguchi": _design("taguchi", levels=2),
    "design, optimal, up to 15 factors": _design("optimal", 15, terms="quadratic", runs=lambda s: s.runs // 2),
    "design, split-plot": _design("split-plot", terms="linear", runs=lambda s: s.runs // 2, whole_plots=5),
    "design, mixture, up to 8 factors": _design("mixture", 8),
    "design, lhs": _design("lhs", runs=lambda s: s.loop),
    "design, sobol": _design("sobol", runs=lambda s: s.loop),
    "diagnose": lambda s: partial(of.diagnose, s.study(), s.settings(s.loop)),
    "analyze": lambda s: partial(of.analyze, s.study(), "all.csv"),
    "analyze, reduced, one response": lambda s: partial(of.analyze, s.few().study(), s.table(s.loop), reduce=True),
    "analyze, rows of shots": lambda s: partial(of.analyze, s.study(), s.shots()),
    "analyze, rows of runs, two responses": lambda s: partial(of.analyze, s.few(2).study(), s.table(s.rows)),
    "screen": lambda s: partial(of.screen, s.study(), "all.csv"),
    "fit, rows of shots, two responses": lambda s: partial(of.fit, s.few(2).study(), s.shots(), seed=0),
    "fit, rows of runs, one response": lambda s: partial(of.fit, s.few().study(), s.table(s.rows), seed=0),
    "fit, on physics, one response": _on_physics,
    "learning_curve, one response": lambda s: partial(of.learning_curve, s.few().study(), "all.csv", seed=0),
    "load": lambda s: partial(of.load, "all.ofm"),
    "predict, points, one response": lambda s: partial(_model("one").predict, s.settings(s.points, 2)),
    "predict, points / 100": lambda s: partial(_model().predict, s.settings(s.points // 100, 2)),
    "predict, one point": lambda s: partial(_model().predict, s.settings(1, 2)),
    "interval, points / 10, one response": lambda s: partial(_model("one").interval, s.settings(s.points // 10, 2)),
    "probabilities, points / 10, one response": _probabilities,
    "support, points": lambda s: partial(_model().support, s.settings(s.points, 2)),
    "sensitivity, one response": lambda s: partial(_model("one").sensitivity, seed=0),
    "export, .py": lambda s: partial(_model().export, "all.py"),
    "export, .c, one response": lambda s: partial(_model("one").export, "one.c"),
    "export, .xlsx, one response": lambda s: partial(_model("one").export, "one.xlsx"),
    "optimize, one response": lambda s: partial(of.optimize, _model("one"), seed=0),
    "optimize": lambda s: partial(of.optimize, _model(), seed=0),
    "as_pymoo, points / 100": _pymoo,
    "process_window": lambda s: partial(of.process_window, _model(), seed=0),
    "write_report": lambda s: partial(of.write_report, "report.html", _model()),
    "suggest": lambda s: partial(of.suggest, s.study(), "all.csv", seed=0),
    "suggest, after a loop with failures": _suggest_among_failures,
    f"run, the last {_LAST} of a loop, up to 6 factors": _loop,
    "run, the first half of a loop, with a log, up to 6 factors": _half_a_loop,
    "PiGroups, rows": _pi_groups,
    "`example`": _command("example cap"),
    "`init`, rows": _command("init rows.csv -o draft.toml"),
    "`design`": _command("design one.toml --runs {0.runs} -o plan.xlsx --seed 0"),
    "`analyze --report`": _command("analyze one.toml one.csv --report analysis.html"),
    "`fit`": _command("fit one.toml one.csv --seed 0"),
    "`fit --tune`, 5 trials": _command("fit one.toml one.csv --surrogate kriging --trials 5 --seed 0"),
    "`predict`, points / 10": _command("predict one.ofm --at points.csv -o predicted.csv"),
    "`optimize`, all responses": _command("optimize all.ofm --seed 0"),
    "`window --report`": _command("window one.ofm --report window.html --seed 0"),
    "`export`": _command("export one.ofm -o command.py"),
    "`suggest`": _command("suggest one.toml one.csv --seed 0"),
    "`run --design`, a loop's runs": _run_command,
}


def task(case: str, size: Size, folder: str) -> Callable[[], dict[str, float]]:
    with chdir(folder):
        job = CASES[case](size)

    def measure() -> dict[str, float]:
        with chdir(folder):
            start = time.perf_counter()
            job()
            return {"seconds": time.perf_counter() - start, "gigabytes": peak_bytes() / 1e9}

    return measure


def _unisolated(case: str, size: Size, folder: str) -> Result:
    with warnings.catch_warnings(action="ignore"):
        return task(case, size, folder)()


def run(options: Options) -> None:
    sizes = {"Tiny": QUICK} if options.quick else {"Usual": USUAL, "Wide": WIDE}
    measure = _unisolated if options.quick else partial(isolated, task, cap=6 * options.cap)
    table(["Size", *vars(QUICK)], [[name, *(f"{n:,}" for n in vars(size).values())] for name, size in sizes.items()])
    print("A case takes all factors, responses and runs, unless it says otherwise. Commands take one response.")
    print("GB is the peak memory of the process, which is the case's own except in a smoke run.\n")
    results = []
    for size in sizes.values():
        with tempfile.TemporaryDirectory() as folder:
            results.append([measure(case, size, folder) for case in CASES])
    header = ["Case", *(f"{name} ({unit})" for name in sizes for unit in ("s", "GB"))]
    table(header, [[case, *(c for r in row for c in _cells(r))] for case, *row in zip(CASES, *results, strict=True)])


def _cells(result: Result) -> list[float | str]:
    return [result, ""] if isinstance(result, str) else [*result.values()]
