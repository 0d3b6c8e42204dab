"""The closed forms behind the scores, against simulation and other libraries."""

import moocore
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import optiforge as of
from optiforge.learning.belief import Warp
from optiforge.learning.boxes import open_boxes
from optiforge.learning.evidence import Evidence
from optiforge.learning.learner import Learner
from optiforge.learning.outlook import Cost
from optiforge.surrogates import Kriging
from optiforge.surrogates.summed import SummedKriging
from optiforge.tables import match

QUANTILES = norm.ppf((np.arange(200_000) + 0.5) / 200_000)[:, None]


def knowledge(response):
    study = of.Study.from_dict({"factors": {"a": {"low": 0, "high": 1}}, "responses": {"y": response}})
    table = pd.DataFrame({"a": [0, 0.2, 0.45, 0.7, 0.8, 1], "y": [1.0, 0.2, 0.9, 0.1, 0.8, 0.5]})
    return Evidence(study, warped=False).knowledge(match(study, table), ["y"])


@pytest.mark.parametrize("objectives", [1, 2, 3, 4])
def test_boxes_hold_what_the_front_leaves_open(objectives):
    points = np.random.default_rng(objectives).random((15, objectives))
    lower, upper = open_boxes(points, np.zeros(objectives), np.ones(objectives))
    assert (upper - lower).prod(axis=1).sum() == pytest.approx(1 - moocore.hypervolume(points, ref=[1] * objectives))


@pytest.mark.parametrize("goal", [{"goal": "minimize"}, {"goal": "maximize"}, {"goal": "target", "target": 0.4}])
def test_expected_gains_match_integration(goal):
    known = knowledge(goal)
    outlook, cost = known.outlook(np.array([[0.1], [0.33], [0.9]])), Cost(known.study, "y")
    mean, std = outlook.normal("y")
    costs = cost.of({"y": mean + std * QUANTILES})
    levels = np.quantile(costs, [0.1, 0.5, 0.9])
    expected = np.maximum(levels[:, None, None] - costs, 0).mean(axis=1)
    assert np.exp(cost.log_gains(outlook, levels)) == pytest.approx(expected, abs=1e-5)


def test_a_hopeless_setting_still_has_a_finite_score_that_falls_with_the_bar():
    known = knowledge({"goal": "minimize"})
    gains = Cost(known.study, "y").log_gains(known.outlook(np.array([[0.33]])), -np.logspace(8, 1, 30))
    assert np.isfinite(gains).all() and (np.diff(gains, axis=0) > 0).all()


def test_the_chance_of_a_narrow_band_is_joint():
    known = knowledge({"low": 0.5, "high": 0.52})
    outlook = known.outlook(np.array([[0.1], [0.33]]))
    expected = np.diff(norm.cdf([[0.5], [0.52]], *outlook.normal("y")), axis=0)[0]
    assert np.exp(known.log_within(outlook)) == pytest.approx(expected)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_warp_rises_and_can_be_undone_beyond_the_runs_too(side):
    warp, y = Warp.of(np.array([1.0, 2, 5, 40]), side, 0.5), np.linspace(-100, 100, 41)
    assert (np.diff(warp(y)) > 0).all()
    assert warp.inverse(warp(y)) == pytest.approx(y)


def test_expecting_runs_is_like_fitting_their_predictions():
    rng = np.random.default_rng(0)
    X, pending, points = rng.random((9, 2)), rng.random((3, 2)), rng.random((20, 2))
    belief = Learner({}, (), exact=True).fit(X, np.sin(5 * X.prod(axis=1)))
    both, process = np.vstack([X, pending]), belief.process
    theta = process.kernel.theta * (both.std(axis=0, ddof=1) / process.encoding.scale) ** 2
    refit = Kriging(correlation=process.kernel.correlation, theta=theta, noise=0).fit(both, belief.at(both)[0])
    mean, std = belief.expecting(pending).at(points)
    assert mean == pytest.approx(refit.predict(points), abs=1e-5)
    assert std**2 / process.variance == pytest.approx(refit.variance(points) / refit.sigma2_, abs=1e-6)


def test_the_summed_likelihood_has_the_slope_of_its_differences():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random((25, 2)), rng.integers(3, size=25)])
    fitted = SummedKriging(categorical={2: 3}).fit(X, np.sin(6 * X[:, 0]) + X[:, 1] * X[:, 2])
    problem, at = fitted._solution.problem, rng.uniform(-2, 1, len(fitted.parameters_))
    differences = [(problem.at(at + h).cost - problem.at(at - h).cost) / 2e-5 for h in 1e-5 * np.eye(len(at))]
    assert problem.at(at).newton()[0] == pytest.approx(differences, abs=1e-5)


def test_separate_effects_are_learnt_from_far_fewer_runs():
    X, points = np.split(np.random.default_rng(0).random((340, 4)), [40])
    y, truth = (np.sin(8 * Z + np.arange(4)).sum(axis=1) for Z in (X, points))
    error = Learner({}, (), exact=False).fit(X, y).at(points)[0] - truth
    assert error.std() < 0.1 * (Kriging().fit(X, y).predict(points) - truth).std()


@pytest.mark.parametrize(("sign", "worst"), [(1, 1.0), (-1, 0.1)])
def test_a_wary_belief_keeps_the_runs_and_expects_the_worst_far_from_them(sign, worst):
    known = knowledge({})
    belief = known.beliefs["y"].wary(sign)
    assert belief.at(np.vstack([known.X, [[1e3]]]))[0] == pytest.approx([*known.y["y"], worst], abs=1e-3)
