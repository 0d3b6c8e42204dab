"""The noise that a model reports for synthetic plants, and how surely it knows it."""

import numpy as np
import pandas as pd
import pytest

import optiforge as of
from optiforge.model.calibration import Calibration


def fit(X, y):
    table = pd.DataFrame(X).add_prefix("x")
    study = of.Study(factors={name: {"low": -1, "high": 1} for name in table}, responses={"y": {}}, rows="runs")
    return of.fit(study, table.assign(y=y))


def noise(model, X):
    return np.sqrt(model.fits["y"].production(np.array(X, float))[1]["run to run"].variance)


def test_only_real_kurtosis_cuts_the_degrees_of_freedom():
    def dof(errors):
        return Calibration.fit(errors, np.ones(3000), np.ones(3000), dof=2997, exact=False).dof

    generators = list(map(np.random.default_rng, range(40)))
    assert sum(dof(rng.normal(size=3000)) < 500 for rng in generators) <= 1
    assert 4 < np.median([dof(rng.standard_t(6, 3000)) for rng in generators]) < 8


def test_few_runs_do_not_understate_the_noise():
    found, covered = [], []
    for rng in map(np.random.default_rng, range(16)):
        X, points = np.split(rng.uniform(-1, 1, (120, 4)), [20])
        truth = [x[:, 0] - 0.6 * x[:, 1] + 0.3 * x[:, 0] * x[:, 2] for x in (X, points)]
        model = fit(X, rng.normal(truth[0], 0.15))
        low, high = model.forecast(points, "mean").interval("y", 0.9)
        found.append(noise(model, points).mean())
        covered.append((low < truth[1]) & (truth[1] < high))
    assert np.mean(found) == pytest.approx(0.15, rel=0.12)
    assert np.mean(covered) > 0.88


def test_the_scatter_of_repeats_is_a_floor_for_the_noise():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.uniform(-1, 1, (12, 3)), 2, axis=0)
    y = rng.normal(np.sin(3 * X[:, 0]) + X[:, 1], 0.2)
    assert np.mean(noise(fit(X, y), X) ** 2) > 0.95 * y.reshape(12, 2).var(axis=1, ddof=1).mean()


def test_the_scatter_of_repeats_follows_the_setting_if_that_is_clear(tmp_path):
    rng = np.random.default_rng(0)
    X, ends = np.repeat(rng.uniform(-1, 1, (30, 2)), 4, axis=0), [[-0.9, 0], [0.9, 0]]
    steady, *growing = (fit(X, rng.normal(X[:, 1], 0.3 + slope * X[:, 0])) for slope in [0] + [0.22] * 5)
    assert noise(steady, ends) == pytest.approx([0.3, 0.3], rel=0.2)
    assert np.mean([noise(model, ends) for model in growing], axis=0) == pytest.approx([0.1, 0.5], abs=0.1)
    growing[0].save(tmp_path / "model.ofm")
    assert noise(of.load(tmp_path / "model.ofm"), ends).tolist() == noise(growing[0], ends).tolist()


def test_a_few_settings_with_many_repeats_each_have_their_own_scatter():
    study = of.Study(factors={"grade": {"levels": list("ABC")}}, responses={"y": {}})
    y = np.random.default_rng(0).normal([0, 1, 2], [0.1, 0.1, 1], (20, 3))
    model = of.fit(study, pd.DataFrame({"grade": list("ABC") * 20, "y": y.ravel()}))
    assert noise(model, [[0], [1], [2]]) == pytest.approx(y.std(axis=0, ddof=1), rel=0.25)


def test_a_saturated_design_of_exact_runs_allows_for_what_it_cannot_see():
    study = of.Study(factors={name: {"low": -1, "high": 1} for name in "abc"}, responses={"y": {}}, deterministic=True)
    X, covered = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]), []
    for rng in map(np.random.default_rng, range(6)):
        points, slopes = rng.uniform(-1, 1, (100, 3)), rng.normal(size=3)
        y, truth = (x @ slopes + 0.3 * x[:, 0] * x[:, 1] + 0.05 * x[:, 2] ** 2 for x in (X, points))
        model = of.fit(study, study.space.decode(X).assign(y=y))
        low, high = model.forecast(points).interval("y", 0.9)
        covered.append((low < truth) & (truth < high))
        assert np.ptp(model.forecast(X).interval("y", 0.9), axis=0).max() < 0.05 * np.mean(high - low)
    assert np.mean(covered) > 0.85


def test_intervals_from_a_small_noisy_fraction_are_not_widened_twice():
    study = of.Study(factors={name: {"low": -1, "high": 1} for name in "abcdef"}, responses={"y": {}})
    X, covered = study.space.encode(of.design(study, "fractional", resolution=4, seed=0)), []
    for rng in map(np.random.default_rng, range(25)):
        points, slopes = rng.uniform(-1, 1, (200, 6)), rng.normal(size=6)
        y, truth = (rng.normal(20 + x @ slopes, 0.2) for x in (X, points))
        low, high = of.fit(study, study.space.decode(X).assign(y=y), seed=0).forecast(points).interval("y", 0.9)
        covered.append((low < truth) & (truth < high))
    assert 0.87 < np.mean(covered) < 0.95
