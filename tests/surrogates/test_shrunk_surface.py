import numpy as np
import pytest

from optiforge.surrogates import AutoSurrogate, ResponseSurface
from optiforge.surrogates.shrunk_surface import ShrunkSurface


def plackett_burman(factors):
    row = [1, 1, -1, 1, 1, 1, -1, -1, -1, 1, -1]
    return np.array([*(np.roll(row, shift) for shift in range(11)), [-1] * 11], dtype=float)[:, :factors]


@pytest.mark.parametrize("surrogate", [ShrunkSurface(), AutoSurrogate()])
def test_an_interaction_is_found_with_fewer_runs_than_terms(surrogate):
    def truth(X):
        return 3 * X[:, 0] - 2 * X[:, 3] + 1.5 * X[:, 0] * X[:, 3]

    rng = np.random.default_rng(0)
    X, points = plackett_burman(6), rng.choice([-1.0, 1.0], (200, 6))
    y = truth(X) + 0.3 * rng.normal(size=12)
    ours, plane = (
        np.std(s.fit(X, y).predict(points) - truth(points)) for s in (surrogate, ResponseSurface(terms="linear"))
    )
    assert ours < 0.2 * plane


def test_with_ample_runs_it_agrees_with_least_squares():
    rng = np.random.default_rng(0)
    X, points = 5 + rng.random((2, 40, 2))
    a, b = (X - 5.5).T
    y = 7 + a - b + 3 * a * b + 2 * a**2 - 3 * b**2 + 0.02 * rng.normal(size=40)
    ours, squares = (s.fit(X, y).predictor_.moments(points) for s in (ShrunkSurface(), ResponseSurface()))
    assert ours.mean == pytest.approx(squares.mean, abs=0.005)
    assert ours.variance / ours.noise == pytest.approx(squares.variance / squares.noise, rel=0.05)
    assert ours.noise == pytest.approx(squares.noise, rel=0.2)


def test_a_held_out_setting_has_no_say_in_its_own_prediction():
    X = plackett_burman(5)[[0, *range(12)]]
    y = X[:, 0] + np.random.default_rng(0).normal(size=13)
    before, after = (ShrunkSurface().fit(X, y + shift * (np.arange(13) < 2)).held_out().moments for shift in (0, 9))
    assert np.array(after.at([0, 1])) == pytest.approx(np.array(before.at([0, 1])))
    assert after.mean[2:] != pytest.approx(before.mean[2:])


def test_the_order_of_levels_does_not_matter():
    rng = np.random.default_rng(0)
    x, level = rng.random(12), np.arange(12) % 3
    y = x * (level == 1) + 0.1 * rng.normal(size=12)
    first, second = (
        ShrunkSurface(categorical=[1]).fit(X, y).predict(X, return_std=True)
        for X in (np.column_stack([x, level]), np.column_stack([x, (level + 1) % 3]))
    )
    assert np.array(first) == pytest.approx(np.array(second))
