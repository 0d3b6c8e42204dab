"""Kriging of the shot sleeve's temperature, before and after calibration. Add --quick for a small version."""

import sys
import warnings
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console
from rich.progress import track
from samples import END, INPUTS, MACHINE, NOISE, simulations, synthetic_measurements

import optiforge as of
from optiforge.hybrid import Updated
from optiforge.physics.shot_sleeve import shot_sleeve
from optiforge.surrogates import Kriging

QUICK = "--quick" in sys.argv
SIMULATED, MEASURED = ((60, 12), (48, 12)) if QUICK else ((478, 70), (553, 118))  # rows to train on, and to test
SPLITS, BLOCKS = 1 if QUICK else 10, 5

study = of.Study.from_file(Path(__file__).with_name("study.toml"))
physics = dict(study.responses["temperature"].physics)
if QUICK:
    physics["constants"] = {"h_melt_sleeve": physics["constants"]["h_melt_sleeve"], "cells": 6}
    study = study.with_physics({"temperature": physics})
plain = study.with_physics({"temperature": None})
exact = of.Study(factors=plain.factors, responses=plain.responses, deterministic=True)
simulated, measured = simulations(sum(SIMULATED)), synthetic_measurements(sum(MEASURED))


def at_random(table, count, seed):
    return np.random.default_rng(seed).permutation(len(table)) < count


def hold_outs(table, count):
    """The test rows of each split, by the kind of split."""
    block = np.ceil(table["t"] / END * BLOCKS)
    kinds = {
        "random": [at_random(table, count, seed) for seed in range(SPLITS)],
        "probe": [table["probe"] == probe for probe in range(1, 7)],
        "first reading": [table["t"] == table["t"].min()],
        "first block": [block == 1],
        "inner block": [block == number for number in range(2, BLOCKS)],
        "last block": [block == BLOCKS],
    }
    splits = [(kind, test) for kind, tests in kinds.items() for test in tests]
    return splits[:2] if QUICK else splits


def score(model, test):
    with warnings.catch_warnings(action="ignore", category=of.ExtrapolationWarning):  # counted in "flagged %"
        predicted, (low, high) = model.predict(test)["temperature"], model.interval(test).to_numpy().T
    error = (predicted - test["temperature"]).abs()
    relative = 100 * error / test["temperature"]
    return {
        "mean °C": error.mean(),
        "max °C": error.max(),
        "max %": relative.max(),
        "past 3 s": relative[test["t"] > 3].max(),
        "to truth °C": (predicted - test.get("truth", np.nan)).abs().mean(),
        "± °C": np.mean(high - low) / 2,
        "covered %": 100 * test["temperature"].between(low, high).mean(),
        "flagged %": 100 * model.support(test)["extrapolated"].mean(),
    }


def show(title, table):
    def digits(value):
        return f"{value:.0f}" if 100 <= abs(value) < 1e5 else f"{value:.3g}"

    print(f"\n{title}\n{table.to_string(float_format=digits, na_rep='-')}")


# One split, as in the paper: DACE's kriging on the simulations, then a refit that starts from its θ.
dace = Kriging(trend="linear", correlation="gaussian", noise=0, prior=False)
simulated_test, measured_test = at_random(simulated, SIMULATED[1], 0), at_random(measured, MEASURED[1], 0)
train, trials = simulated[~simulated_test], measured[~measured_test]
before = copy(dace).fit(train[INPUTS].to_numpy(), train["temperature"])
update, noisy_update = Updated(before), Updated(copy(before).set_params(noise=None))
stages = {"before": (before, simulated[simulated_test])}
for name, refit in ("after", update), ("after, with noise", noisy_update):
    stages[name] = copy(refit).fit(trials[INPUTS].to_numpy(), trials["temperature"]).after_, measured[measured_test]

print("Data: optiforge's reference model, not the paper's. The measurements are synthetic.")
floor = (measured["truth"] - measured["temperature"]).abs()
tested = np.any([test for kind, test in hold_outs(measured, MEASURED[1]) if kind == "random"], axis=0)
print(
    f"Their noise is {NOISE} °C. At the rows that random splits test, the true field misses them by "
    f"{floor[tested].mean():.2f} °C on average, and by at most {(floor / measured['temperature'])[tested].max():.2%}."
)
parameters, variances = {}, {}
for name, (fit, test) in stages.items():
    terms = ["1", *(column for column, own in zip(INPUTS, fit.names_, strict=True) if own not in fit.dropped_)]
    parameters[name, "θ"] = dict(zip(INPUTS, fit.theta_, strict=True))
    parameters[name, "β"] = dict(zip(terms, fit.beta_, strict=True))
    variance = pd.Series(fit.variance(test[INPUTS].to_numpy())).agg(["count", "mean", "std", "min", "median", "max"])
    misses = fit.predict(measured.loc[measured_test, INPUTS].to_numpy()) - measured.loc[measured_test, "truth"]
    variances[name] = {**variance, "process": fit.sigma2_, "noise": fit.noise_**2, "to truth": np.mean(misses**2)}
show("Parameters", pd.DataFrame(parameters).T[["1", *INPUTS]])
print()
for trend in "linear", "quadratic":
    for name, table in ("simulations", train), ("measurements", trials):
        dropped = Kriging(trend=trend).fit(table[INPUTS], table["temperature"]).dropped_
        print(f"Dependent terms of a {trend} trend on the {name}: {', '.join(dropped) or 'none'}")
show("Variance of the prediction at the test rows, °C²", pd.DataFrame(variances).T)

# Friction: the kriging of the simulations, with and without it, against the measurements.
misses = {
    f"I_f = {I_f}": before.predict(measured[INPUTS].assign(I_f=I_f).to_numpy()) / measured["temperature"] - 1
    for I_f in (0, 1)
}
friction = 100 * pd.DataFrame(misses).abs().groupby([measured["section"], measured["probe"]]).agg(["mean", "max"])
show("Kriging of the simulations against the measurements, error in %", friction)
rubbing = shot_sleeve(**measured[INPUTS])["temperature"]
for name, change in ("Friction", {"I_f": 0}), ("Its heat alone", {"friction_coefficient": 0}):
    effect = rubbing - shot_sleeve(**dict(measured[INPUTS]) | change)["temperature"]
    print(f"{name} moves the probes by {effect.min():z.1f} to {effect.max():.1f} °C.")

# The model's own constants, calibrated: with a discrepancy, and then by least squares without friction and with it.
constants = of.fit(study, trials).constants.loc["temperature"]
show("Calibrated constants", constants[["estimate", "low", "high", "identified"]].assign(machine=pd.Series(MACHINE)))
for I_f in 0, 1:
    alone = of.fit(plain, trials, physics={"temperature": physics | {"pattern": "physics", "inputs": {"I_f": I_f}}})
    held_out = alone.fits["temperature"].validation
    worst = np.abs(held_out.errors / held_out.observed).max()
    print(f"The calibrated physics alone, I_f = {I_f}: RMSE {held_out.rmse:.2f} °C, at most {worst:.1%}")

# Many splits, each fitted anew.
uncalibrated = of.fit(exact, train, surrogate=dace)
on_simulations = {
    "paper's kriging": lambda runs: of.fit(exact, runs, surrogate=dace),
    "default": lambda runs: of.fit(exact, runs, seed=0),
    "default, by probe": lambda runs: of.fit(exact, runs, folds="probe", seed=0),
}
on_measurements = {
    "before calibration": lambda runs: uncalibrated,
    "paper's update": lambda runs: of.fit(plain, runs, surrogate=update),
    "update with noise": lambda runs: of.fit(plain, runs, surrogate=noisy_update),
    "default, no physics": lambda runs: of.fit(plain, runs, seed=0),
    "default, on the table": lambda runs: of.fit(plain, runs, physics=train, seed=0),
    "study.toml": lambda runs: of.fit(study, runs, seed=0),
}
cases = {
    "Simulations, even in t": (simulated, SIMULATED[1], on_simulations),
    "Simulations, even in √t": (simulations(sum(SIMULATED), spacing=2), SIMULATED[1], on_simulations),
    "Synthetic measurements": (measured, MEASURED[1], on_measurements),
}
jobs = [
    ({"case": case, "held out": kind, "model": name}, fit, table[~test], table[test])
    for case, (table, count, fits) in cases.items()
    for kind, test in hold_outs(table, count)
    for name, fit in fits.items()
    if (kind == "random" or "√t" not in case) and (kind == "probe" or "by probe" not in name)
]
bar = track(jobs, "Fitting", console=Console(stderr=True), transient=True)
scores = pd.DataFrame([label | score(fit(runs), test) for label, fit, runs, test in bar])
summary = dict.fromkeys(scores.columns[3:], "mean") | dict.fromkeys(["max °C", "max %", "past 3 s"], "max")
for case, part in scores.groupby("case", sort=False):
    groups = part.groupby(["held out", "model"], sort=False)
    under = groups["max %"].agg(lambda worst: f"{(worst < 1).sum()} of {len(worst)}")
    show(case, groups.agg(summary).dropna(axis=1, how="all").assign(**{"under 1 %": under}))
