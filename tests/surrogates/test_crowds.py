import numpy as np
import pytest
from scipy.stats import qmc

from optiforge.crowds import is_crowded
from optiforge.surrogates import AutoSurrogate, Kriging, kriging


def smooth(X):
    return np.sin(3 * X[:, 0]) + X[:, 1:].mean(axis=1) * X[:, -1]


def kinked(X):
    return np.abs(X - 0.5).sum(axis=1) + 0.2 * np.sin(9 * X[:, 0])


def error(surrogate, *, crowd, spread, inputs=2, noise=0.0, truth=smooth):
    rng = np.random.default_rng(0)
    points = rng.random((300, inputs))
    X = np.vstack([qmc.LatinHypercube(inputs, rng=0).random(spread), 0.5 + 0.001 * rng.random((crowd, inputs))])
    surrogate.fit(X, truth(X) + noise * rng.normal(size=len(X)))
    return np.sqrt(np.mean((surrogate.predict(points) - truth(points)) ** 2))


@pytest.mark.parametrize("surrogate", [Kriging(), Kriging(noise=0), AutoSurrogate(noise=0)], ids=repr)
@pytest.mark.parametrize(("inputs", "spread"), [(2, 12), (6, 40)])
def test_a_crowd_of_exact_runs_does_no_harm_elsewhere(surrogate, inputs, spread):
    alone, crowded = (error(surrogate, crowd=crowd, spread=spread, inputs=inputs) for crowd in (0, 500))
    assert crowded < 2 * alone


def test_the_spread_runs_are_among_the_inducing_points(monkeypatch):
    monkeypatch.setattr(kriging, "LARGEST_EXACT", 300)
    monkeypatch.setattr(kriging, "_SAMPLE", 200)
    alone, crowded = (error(Kriging(), crowd=crowd, spread=40, inputs=6, noise=0.01) for crowd in (0, 3000))
    assert crowded < 2 * alone


def test_harmonics_follow_bends_outside_a_crowd():
    surrogate = Kriging(correlation="matern32", harmonics=5)
    alone, crowded = (error(surrogate, crowd=crowd, spread=30, noise=0.01, truth=kinked) for crowd in (0, 300))
    assert crowded < 1.5 * alone


def test_levels_and_ordinary_scatter_are_no_crowd():
    rng = np.random.default_rng(0)
    assert not is_crowded(np.column_stack([rng.integers(2, size=5000), rng.random(5000), rng.normal(size=5000)]))


def test_a_constant_response_needs_only_one_of_the_crowd():
    surrogate = Kriging(correlation="spline", noise=0, prior=False)
    assert error(surrogate, crowd=250, spread=30, truth=lambda X: np.full(len(X), 2.0)) < 1e-12
