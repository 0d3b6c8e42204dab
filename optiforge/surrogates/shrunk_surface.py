"""A quadratic for a handful of runs, even fewer than it has terms: a Bayesian average over how large each term may be.

The prior is what experimenters find again and again: a few factors do most of
the work, second-order terms are smaller than main effects, and they go with the factors that matter.
"""

import numpy as np
from scipy.special import softmax

from optiforge.arrays import Array
from optiforge.predictors import Moments, Polynomial
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate
from optiforge.surrogates.centre import row_by_row, vital_centre
from optiforge.surrogates.repeats import Repeats
from optiforge.terms import Basis, choose_basis

_DRAWS = 1000
_FAINTEST, _STRONGEST = 0.3, 3000  # the range of the largest main effect's variance, in units of the noise
_SECOND_ORDER = 0.07  # the typical variance of such a term in the strongest factors, against their main effects'
# Standard deviations of the logarithm of a variance:
_BETWEEN_FACTORS, _BETWEEN_ORDERS, _BETWEEN_TERMS = 3.0, 1.5, 1.2


class ShrunkSurface(Surrogate):
    """Each draw from the prior gives every coefficient a variance, and is weighted by how likely it makes the runs.

    The draws do not depend on the response, so leaving out a setting in closed form also undoes its say in the weights.
    """

    def __init__(self, *, categorical: Categorical = None) -> None:
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> Polynomial:
        runs = Repeats.of(X, y)
        self._runs, self._y = runs, y
        basis = _quadratic(runs.X, self.names_, self.encoding_.levels)
        terms = basis[np.arange(1, len(basis))]
        columns, mixing = terms.matrix(self.encoding_.scaled(runs.X)), _level_mixing(terms)
        centre, level, size = columns.mean(axis=0), runs.y.mean(), runs.y.std() or 1.0
        count = runs.count * np.mean(1 / runs.count)  # the prior refers to the noise of a typical setting's mean
        average = _Average((columns - centre) @ mixing, (runs.y - level) / size, 1 / count, _draws(terms))
        per_row = size**2 / np.mean(1 / runs.count)

        mean, variance, noise = average.leave_one_out().at(runs.index)
        self._held_out = Moments(level + size * mean, size**2 * variance, runs.row_noise(per_row * noise))

        estimates, root, scatter = average.posterior()
        to_basis = size * np.block([[1, -centre @ mixing], [np.zeros((len(terms), 1)), mixing]])
        coefficients = to_basis @ estimates
        coefficients[0] += level
        return Polynomial(self.encoding_, basis, coefficients, to_basis @ root, runs.row_noise(per_row * scatter))

    def held_out(self) -> HeldOut:
        return HeldOut(row_by_row(self._held_out, self.predictor_, self._runs, self._y, vital_centre(self._runs.X)))

    def describe(self) -> str:
        return "a response surface with its weak terms shrunk"


class _Average:
    """y = intercept + F · coefficients + noise, for each row of prior `variances` of the coefficients.

    These and `nuggets`, the variances of the noise, are in units of σ². The intercept and log σ² have flat priors.
    """

    def __init__(self, F: Array, y: Array, nuggets: Array, variances: Array) -> None:
        self.F, self.y, self.nuggets, self.variances = F, y, nuggets, variances
        K = np.tensordot(variances, F.T[:, :, None] * F.T[:, None, :], 1) + np.diag(nuggets)
        inverse = np.linalg.inv(K)
        sums = inverse.sum(axis=2)
        self.total = sums.sum(axis=1)  # the precision of the intercept
        self.averaging = sums / self.total[:, None]  # gives the intercept from y
        self.P = inverse - sums[:, :, None] * self.averaging[:, None, :]  # K⁻¹, less what the intercept takes
        self.log_volume = np.linalg.slogdet(K)[1] + np.log(self.total)
        self.pulls = self.P @ y  # each run's held-out error, times its precision
        self.squares = np.maximum(self.pulls @ y, 1e-30)

    def leave_one_out(self) -> Moments:
        precision, dof = np.diagonal(self.P, axis1=1, axis2=2), len(self.y) - 2
        errors = self.pulls / precision
        squares = np.maximum(self.squares[:, None] - self.pulls * errors, 1e-12 * self.squares[:, None])
        weights = softmax(-(self.log_volume[:, None] + np.log(precision) + dof * np.log(squares)) / 2, axis=0)
        error, noise = np.sum(weights * errors, axis=0), squares / dof
        variance = noise * (1 / precision - self.nuggets) + (errors - error) ** 2
        return Moments(self.y - error, np.sum(weights * variance, axis=0), np.sum(weights * noise, axis=0))

    def posterior(self) -> tuple[Array, Array, float]:
        """The mean of the intercept and the coefficients, a root of their covariance, and σ²."""
        dof = len(self.y) - 1
        weights = softmax(-(self.log_volume + dof * np.log(self.squares)) / 2)
        likely = np.flatnonzero(weights > 1e-3 * weights.max())
        weights, noise = weights[likely] / weights[likely].sum(), self.squares[likely] / dof
        variances, averaging = self.variances[likely], self.averaging[likely]
        pushes = variances[:, :, None] * self.F.T
        gains = pushes @ self.P[likely]
        means = np.column_stack([averaging @ self.y, gains @ self.y])
        scale = weights * noise
        within = np.diag(scale @ variances) - np.tensordot(scale[:, None, None] * gains, pushes, ([0, 2], [0, 2]))
        cross = -scale @ (variances * (averaging @ self.F))
        within = np.block([[scale @ (1 / self.total[likely]), cross], [cross[:, None], within]])
        strengths, axes = np.linalg.eigh(within + np.cov(means.T, aweights=weights, ddof=0))
        return weights @ means, axes * np.sqrt(np.maximum(strengths, 0)), float(weights @ noise)


def _quadratic(X: Array, names: list[str], levels: Array) -> Basis:
    """Without the powers of an input that has too few values to show them."""
    basis = choose_basis("quadratic", names, levels)
    values = np.array([len(np.unique(column)) for column in X.T])
    return basis[np.flatnonzero(((basis.powers < values) | (levels > 0)).all(axis=1))]


def _level_mixing(basis: Basis) -> Array:
    """Turns independent numbers into coefficients of sum-to-zero contrasts that treat all levels alike."""
    covariance = np.ones((len(basis), len(basis)))
    for powers, count in zip(basis.powers.T, basis.levels, strict=True):
        same = powers[:, None] == powers
        covariance *= (
            np.where(np.outer(powers, powers), (count * same - 1) / max(count - 1, 1), same) if count else same
        )
    return np.linalg.cholesky(covariance)


def _draws(terms: Basis) -> Array:
    """Variances of the coefficients, shape (draws, columns). The columns of one categorical term share theirs."""
    rng = np.random.default_rng(0)
    powers = np.where(terms.levels, terms.powers > 0, terms.powers)
    distinct, term = np.unique(powers, axis=0, return_inverse=True)
    factors = _BETWEEN_FACTORS * rng.normal(size=(_DRAWS, powers.shape[1]))
    factors -= factors.max(axis=1, keepdims=True, where=powers.any(axis=0), initial=-np.inf)
    own = _BETWEEN_TERMS * rng.normal(size=(_DRAWS, len(distinct)))[:, term]
    second = np.log(_SECOND_ORDER) + _BETWEEN_ORDERS * rng.normal(size=(_DRAWS, 1)) + own
    strongest = rng.uniform(np.log(_FAINTEST), np.log(_STRONGEST), size=(_DRAWS, 1))
    return np.exp(strongest + factors @ (powers > 0).T + np.where(powers.sum(axis=1) > 1, second, 0))
