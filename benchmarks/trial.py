"""How often a trial is understood rightly, on synthetic plants with three factors and a known truth."""

from itertools import product

import numpy as np
import pandas as pd

import optiforge as of
from benchmarks.markdown import table
from benchmarks.measure import Options
from optiforge.analysis.trial.reading import read_trial

STUDY = of.Study(factors={name: {"low": 0, "high": 1} for name in "abc"}, responses={"y": {}})
SIZES = {"12 runs": (12, 1), "30 runs": (30, 1), "200 runs": (200, 1), "25 runs of 10 shots": (25, 10)}
RUN_STD, SHOT_STD, SHIFT_STD = 0.1, 0.2, 0.4
READINGS = {  # each takes the settings, sound readings and a generator
    "One reading near zero": lambda X, y, rng: np.append(0.003, y[1:]),
    "One slipped decimal point": lambda X, y, rng: np.append(y[0] * rng.choice([0.1, 10]), y[1:]),
    "Three readings of -999": lambda X, y, rng: np.append([-999] * 3, y[3:]),
    "Log-normal": lambda X, y, rng: np.exp(y - 8 + rng.normal(size=len(y))),
    "Short shots at low settings": lambda X, y, rng: np.where(X[:, 0] + X[:, 1] < 0.5, rng.uniform(2, 6, len(y)), y),
    "Student's t noise, 3 degrees of freedom": lambda X, y, rng: y + 0.3 * rng.standard_t(3, len(y)),
    "Cauchy noise": lambda X, y, rng: y + 0.1 * rng.standard_cauchy(len(y)),
    "A really empty mold in 15 % of one range": lambda X, y, rng: np.where(X[:, 0] < 0.15, 0.05, y),
    "A really empty mold in a corner of two ranges": lambda X, y, rng: np.where(X[:, 0] + X[:, 1] < 0.4, 0.05, y),
    "A narrow well": lambda X, y, rng: y * (1.001 - np.exp(-30 * np.sum((X[:, :2] - 0.5) ** 2, axis=1))),
    "One short shot at random": lambda X, y, rng: np.append(0.55 * y[0], y[1:]),
}
CHANGES = {  # by the share of the trial that has passed
    "None": lambda time: 0 * time,
    "A step of four standard deviations": lambda time: 4 * RUN_STD * (time > 0.6),
    "A drift of four standard deviations": lambda time: 4 * RUN_STD * time,
}
GRIDS = {  # each takes a grid in standard order and a generator
    "Standard order": lambda X, rng: X,
    "Twice over": lambda X, rng: np.vstack([X, X]),
    "With gaps": lambda X, rng: X[rng.random(len(X)) < 0.7],
    "The slowest factor at random": lambda X, rng: rng.permutation(np.split(X, len(set(X[:, 0])))).reshape(-1, 3),
}
PLANTS = {
    "Shots": {"shots": 10},
    "Shots with 2 % scatter in the logged settings": {"shots": 10, "jitter": 0.02},
    "Start-up shots": {"shots": 10, "start_up": 1.5},
    "Four blocks": {"groups": 4, "column": "block"},
    "Eight whole plots": {"groups": 8, "column": "whole_plot", "slow": True},
    "A hidden split plot": {"groups": 6, "slow": True},
    "Three steps between random levels": {"groups": 4},
    "One step between random levels": {"groups": 2},
}


def truth(X):
    return 8 + 2 * X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 0] * X[:, 2]


def frame(X, y):
    return pd.DataFrame(X, columns=list("abc")).assign(y=y)


def sets_aside(readings, runs, shots, rng):
    X = np.repeat(rng.random((runs, 3)), shots, axis=0)
    return len(read_trial(STUDY, frame(X, readings(X, rng.normal(truth(X), RUN_STD), rng))).set_aside) > 0


def has_change(runs):
    return any(order.steps or order.drift for order in read_trial(STUDY, runs).run_order.values())


def reports_change(change, runs, rng):
    X = rng.random((runs, 3))
    return has_change(frame(X, rng.normal(truth(X), RUN_STD) + change(np.linspace(0, 1, runs))))


def reports_change_in_a_grid(arrange, rng):
    """Of three to six levels for each factor, with a ridge that no quadratic fits and no change in time."""
    X = arrange(np.array(list(product(*(np.linspace(0, 1, levels) for levels in rng.integers(3, 7, 3))))), rng)
    y = truth(X) + np.tanh((X - rng.random(3)) @ rng.normal(0, 5, 3))
    return has_change(frame(X, rng.normal(y, RUN_STD)).assign(order=range(len(X))))


def coverage(rng, *, shots=1, jitter=0.0, start_up=0.0, groups=1, column=None, slow=False):
    """Of the true mean, a new row and a new part, after 48 runs."""
    X, group = rng.random((48, 3)), np.arange(48) * groups // 48
    if slow:
        X[:, 0] = rng.permutation(np.resize([0, 0.5, 1], groups))[group]
    shift_std, shot_std = SHIFT_STD * (groups > 1), SHOT_STD * (shots > 1)
    profile = start_up * (np.arange(shots) == 0)
    means = rng.normal(truth(X), RUN_STD) + rng.normal(0, shift_std, groups)[group]
    y = rng.normal(means[:, None] + profile, shot_std).ravel()
    runs = frame(rng.normal(np.repeat(X, shots, axis=0), jitter), y).assign(order=np.arange(len(y)))
    model = of.fit(STUDY, runs.assign(**{column: group}) if column else runs, seed=0)
    points = rng.random((400, 3))
    parts = rng.normal(truth(points), np.linalg.norm([RUN_STD, shift_std, shot_std]))
    shares = []
    for subject, values in {"mean": truth(points), "row": parts + rng.choice(profile, 400), "part": parts}.items():
        low, high = model.forecast(points, subject).interval("y", 0.9)
        shares.append(np.mean((low < values) & (values < high)))
    return shares


def run(options: Options) -> None:
    def mean(count, case, *arguments, **keys):
        seeds = range(1000, 1000 + (2 if options.quick else count))
        return np.mean([case(*arguments, np.random.default_rng(seed), **keys) for seed in seeds], axis=0).round(3)

    lengths = (16, 30, 60, 200)
    table(
        ["Tables with a reading set aside", *SIZES],
        ([name, *(mean(100, sets_aside, case, *size) for size in SIZES.values())] for name, case in READINGS.items()),
    )
    table(
        ["Tables with a change reported", *(f"{runs} runs" for runs in lengths)],
        ([name, *(mean(200, reports_change, case, runs) for runs in lengths)] for name, case in CHANGES.items()),
    )
    table(
        ["Sorted grids with a false change", "Share"],
        ([name, mean(200, reports_change_in_a_grid, arrange)] for name, arrange in GRIDS.items()),
    )
    table(
        ["Coverage of 90 % intervals", "Mean", "Row", "Part"],
        ([name, *mean(40, coverage, **keys).round(2)] for name, keys in PLANTS.items()),
    )
