import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

from optiforge.analysis.matrices import factors
from optiforge.analysis.mixed import fit_mixed
from optiforge.arrays import indicators


def unbalanced(seed):
    """Synthetic runs in 8 plots of unequal size, crossed with 5 days."""
    rng = np.random.default_rng(seed)
    plot = np.repeat(np.arange(8), rng.integers(2, 8, 8))
    day = rng.integers(0, 5, len(plot))
    table = pd.DataFrame({"plot": plot, "day": day, "w": rng.normal(size=8)[plot], "s": rng.normal(size=len(plot))})
    noise = 2 * rng.normal(size=8)[plot] + 2 * rng.normal(size=5)[day] + rng.normal(size=len(plot))
    return table.assign(y=table.w + table.s + noise), np.c_[np.ones(len(plot)), table.w, table.s]


@pytest.mark.parametrize("seed", range(3))
def test_one_grouping_agrees_with_statsmodels(seed):
    table, X = unbalanced(seed)
    theirs = smf.mixedlm("y ~ w + s", table, groups="plot").fit(method="powell", ftol=1e-12)
    ours = fit_mixed(factors(X), table.y.to_numpy(), [table["plot"].to_numpy()])
    assert ours.coefficients == approx(theirs.fe_params.to_numpy(), rel=1e-4)
    assert (ours.variances[0], ours.noise) == approx((theirs.cov_re.iloc[0, 0], theirs.scale), rel=1e-3)
    assert ours.residuals == approx(theirs.resid.to_numpy(), abs=1e-3)


def test_crossed_groupings_agree_with_the_definitions():
    """The likelihood and Satterthwaite's formula from whole covariance matrices, with differences for derivatives."""
    table, X = unbalanced(5)
    y, groupings = table.y.to_numpy(), [table["plot"].to_numpy(), table.day.to_numpy()]
    fit = fit_mixed(factors(X), y, groupings)
    parts = np.array([np.eye(len(y)), *(indicators(labels) @ indicators(labels).T for labels in groupings)])

    def at(variances):
        precision = np.linalg.inv(np.tensordot(variances, parts, 1))
        covariance = np.linalg.inv(X.T @ precision @ X)
        rest = y - X @ covariance @ X.T @ precision @ y
        volume = np.linalg.slogdet(precision)[1] + np.linalg.slogdet(covariance)[1]
        return np.array([(rest @ precision @ rest - volume) / 2, covariance[1, 1]])

    def slopes(variances):
        return np.array([at(variances + step) - at(variances - step) for step in 1e-4 * np.eye(3)]) / 2e-4

    best = np.array([fit.noise, *fit.variances])
    hessian = np.array([slopes(best + step)[:, 0] - slopes(best - step)[:, 0] for step in 1e-3 * np.eye(3)]) / 2e-3
    gradient, variance = slopes(best)[:, 1], at(best)[1]
    assert slopes(best)[:, 0] == approx(0, abs=1e-5)
    assert fit.covariance[1, 1] == approx(variance)
    expected = 2 * variance**2 / (gradient @ np.linalg.solve(hessian, gradient))
    assert fit.test(np.array([0, 1, 0])).error_df == approx(expected, rel=1e-3)


def test_a_variance_of_zero_leaves_the_plots_their_few_degrees_of_freedom():
    plot = np.repeat(np.arange(4), 4)
    X = np.c_[np.ones(16), plot % 2]
    fit = fit_mixed(factors(X), np.tile([1.0, -1, 2, -2], 4) + 0.01 * plot, [plot])
    assert fit.variances[0] == 0
    assert fit.test(np.array([0, 1])).error_df == approx(2)


def test_very_unequal_groups_keep_one_degree_of_freedom():
    plot = np.repeat(np.arange(4), [60, 1, 60, 1])
    X = np.c_[np.ones(122), plot // 2]
    y = np.tile([*np.tile([1.0, -1], 30), 0], 2) + X[:, 1]
    assert fit_mixed(factors(X), y, [plot]).test(np.array([0, 1])).error_df == 1
