"""The shot-sleeve study: its quick mode, and its targets at the paper's sample counts."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import optiforge as of
from optiforge.surrogates import Kriging

FOLDER = Path(__file__).parents[2] / "studies" / "shot_sleeve"
SAMPLES = runpy.run_path(str(FOLDER / "samples.py"))


def test_the_quick_mode_runs_and_says_where_its_data_come_from(run_quick, capsys):
    scores = run_quick("shot_sleeve/reproduce.py")["scores"]
    errors = scores.set_index(["case", "held out", "model"])["mean °C"].sort_index()["Synthetic measurements"]
    assert errors["random", "paper's update"] < errors["random", "before calibration"] / 2
    assert errors["probe", "study.toml"] < errors["probe", "paper's update"] / 2
    output = capsys.readouterr().out
    assert "optiforge's reference model, not the paper's. The measurements are synthetic." in output
    assert "linear trend on the measurements: I_f\n" in output


def test_the_default_model_beats_the_papers_error_on_simulations():
    study = of.Study.from_file(FOLDER / "study.toml").with_physics({"temperature": None})
    table = SAMPLES["simulations"](548).sample(frac=1, random_state=0)
    train, test = table[:478], table[478:]
    errors = (of.fit(study, train, seed=0).predict(test)["temperature"] - test["temperature"]).abs()
    assert errors.mean() < 0.27
    assert (errors / test["temperature"]).max() < 0.01


def test_six_probes_leave_18_of_the_28_quadratic_terms():
    table = SAMPLES["simulations"](96)
    fit = Kriging(trend="quadratic").fit(table[SAMPLES["INPUTS"]], table["temperature"])
    assert (len(fit.beta_), len(fit.dropped_)) == (18, 10)
    assert {"I_f^2", "I_s^2"} <= set(fit.dropped_)


def test_the_measurements_have_the_stated_noise():
    table = SAMPLES["synthetic_measurements"](671)
    assert len(table) == 671
    assert np.std(table["temperature"] - table["truth"]) == pytest.approx(0.5, rel=0.1)
