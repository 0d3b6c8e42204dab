import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import boxcox
from sklearn.linear_model import LinearRegression

from optiforge.predictors import Power
from optiforge.surrogates import AutoSurrogate, Kriging, ResponseSurface


def errors(truth, rows, *surrogates, inputs=3, noise=0.0):
    rng = np.random.default_rng(0)
    X, points = 1 + 9 * rng.random((rows, inputs)), 1 + 9 * rng.random((500, inputs))
    y = truth(X) + noise * rng.normal(size=rows)
    return [np.std(s.fit(X, y).predict(points) - truth(points)) / truth(points).std() for s in surrogates]


def test_a_power_law_is_found_from_few_runs():
    auto = AutoSurrogate()
    assert errors(lambda X: 3 * X[:, 0] ** 2 * X[:, 1] / X[:, 2] ** 0.5, 12, auto)[0] < 1e-3
    assert "log inputs and log response" in auto.describe()


def test_a_quadratic_is_recovered():
    assert errors(lambda X: X[:, 0] ** 2 - 3 * X[:, 0] * X[:, 1] + X[:, 2], 16, AutoSurrogate())[0] < 1e-9


def test_bends_and_steps_along_single_inputs_are_followed():
    def truth(X):
        return np.abs(X[:, 0] - 4) + 3 * (X[:, 1] > 6) + np.sin(X[:, 2]) + X[:, 3] * X[:, 4] / 20

    auto, plain = errors(truth, 120, AutoSurrogate(), Kriging(), inputs=5, noise=0.1)
    assert auto < 0.8 * plain


def test_bends_are_followed_along_each_of_many_inputs():
    def truth(X):
        return np.sin(X / 2 + np.arange(16)).sum(axis=1)

    assert errors(truth, 150, AutoSurrogate(), inputs=16, noise=0.1)[0] < 0.13


def test_more_settings_than_the_sample_are_all_used():
    few, many = (errors(lambda X: np.sin(X[:, 0]) * X[:, 1], n, AutoSurrogate(), noise=1)[0] for n in (300, 900))
    assert many < 0.8 * few


@pytest.mark.parametrize("training", [[5, 11, 13, 15, 17, 23], [1, 3, 7, 9, 19, 21, 25, 27]])
def test_a_handful_of_runs_gets_the_straight_line(shrinkage_folder, training):
    table = pd.read_csv(shrinkage_folder / "runs.csv", index_col="run")
    X, y = table[["T_cool", "P_hold", "V_inj"]], table["width"]
    auto, line = (s.fit(X.loc[training], y[training]).predict(X) for s in (AutoSurrogate(), LinearRegression()))
    assert np.abs(auto - y).drop(training).mean() < 1.05 * np.abs(line - y).drop(training).mean()


def test_a_failing_candidate_is_reported_and_the_others_go_on(monkeypatch):
    def fail(self, X, y):
        raise np.linalg.LinAlgError("no luck")

    monkeypatch.setattr(ResponseSurface, "_fit", fail)
    auto = AutoSurrogate()
    assert errors(lambda X: np.sin(X[:, 0] / 2), 30, auto)[0] < 0.05
    assert "candidates failed" in auto.describe()
    assert auto.leaderboard()["candidate"].str.endswith("failed: no luck").any()
    assert auto.leaderboard()["weight"].sum() == pytest.approx(1)


def test_without_noise_it_interpolates():
    X = np.random.default_rng(0).random((25, 2))
    y = np.exp(np.abs(X[:, 0] - 0.5) + X[:, 1])
    assert AutoSurrogate(noise=0).fit(X, y).predict(X) == pytest.approx(y, rel=1e-3)


@given(st.sampled_from([0, 0.5]), st.floats(-50, 50))
def test_a_power_is_box_cox_inside_its_range_and_invertible_everywhere(exponent, x):
    power = Power(exponent, np.array(2.0), np.array(0.5), np.array(8.0))
    assert power.inverse(power.forward(np.array([x]))) == pytest.approx([x], abs=1e-9)
    assert power.forward(np.array([3.0, 9.0])) == pytest.approx(boxcox(np.array([1.5, 4.5]), exponent))
