"""How precisely a plan estimates a model: its covariance, the power of its tests, and its efficiencies."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from optiforge.arrays import Array, indicators
from optiforge.designs.grids import grid, spaced
from optiforge.designs.layout import plot_weights
from optiforge.designs.optimal.regressors import Regressors
from optiforge.terms import Basis

_PROBES = 2200  # 3^7 settings are still listed in full
_MOST_COMPARED = 120  # columns, for the search for the best possible design
_ROUNDS = 150


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors of generalized least squares on a matrix of full rank, for a noise variance of 1."""

    matrix: Array
    whole_plot: Array | None = None
    ratio: float = 0.0  # the variance between whole plots

    @cached_property
    def covariance(self) -> Array:
        return np.linalg.inv(self.matrix.T @ self._weighted)

    def freedom(self, columns: Array) -> float:
        """The degrees of freedom of the error that some coefficients are tested against.

        With whole plots they are Satterthwaite's, from REML's expected information. In a balanced plan they are
        exactly those of the term's stratum.
        """
        if self.whole_plot is None:
            return len(self.matrix) - len(self.covariance)
        weights = self._weighted @ self.covariance[:, columns]  # of each run in each estimate
        slopes = np.array([((self._members.T @ weights) ** 2).sum(), (weights**2).sum()])
        values, directions = np.linalg.eigh(self._information)
        along, known = directions.T @ slopes, values > 1e-9
        if (np.abs(along[~known]) > 1e-6 * slopes.sum()).any():
            return 0.0
        return round(2 * (slopes @ [self.ratio, 1]) ** 2 / (along[known] ** 2 / values[known]).sum(), 6)

    @cached_property
    def _members(self) -> Array:
        assert self.whole_plot is not None
        return indicators(self.whole_plot)

    @cached_property
    def _inverse(self) -> Array:
        """Of the covariance of the runs."""
        assert self.whole_plot is not None
        return plot_weights(self.whole_plot, self.ratio)

    @cached_property
    def _weighted(self) -> Array:
        return self.matrix if self.whole_plot is None else self._inverse @ self.matrix

    @cached_property
    def _information(self) -> Array:
        """About the variances between and within whole plots."""
        P = self._inverse - self._weighted @ self.covariance @ self._weighted.T
        PZ = P @ self._members
        return np.array([[((self._members.T @ PZ) ** 2).sum(), (PZ**2).sum()], [(PZ**2).sum(), (P**2).sum()]]) / 2


def power(term: Basis, covariance: Array, freedom: float, signal: float, significance: float) -> float:
    """Of the F test of a term whose lowest and highest value differ by `signal`, in the way hardest to detect."""
    from scipy.special import fdtri, ncfdtr

    if freedom <= 0:
        return math.nan
    F = _term_values(term, [-1, 0, 1])
    products = F @ covariance @ F.T
    worst = (np.add.outer(products.diagonal(), products.diagonal()) - 2 * products).max()
    missed = ncfdtr(len(term), freedom, min(signal**2 / worst, 1e9), fdtri(len(term), freedom, 1 - significance))
    return 1 - float(np.nan_to_num(missed))  # it is undefined only where it underflows


def d_efficiency(terms: list[Basis], covariance: Array, runs: int) -> float:
    """|X'X / n|^(1/p), with contrasts scaled so that a balanced orthogonal plan on the bounds scores 1."""
    ideal = sum(np.linalg.slogdet(F.T @ F / len(F))[1] for F in (_term_values(term, [1]) for term in terms))
    return math.exp((-np.linalg.slogdet(covariance)[1] - ideal) / len(covariance)) / runs


def probes(model: Regressors, X: Array) -> Array:
    """Allowed settings that cover the region and its corners, with the runs X among them."""
    region, rng = model.region, model.region.rng
    space = region.space
    counts = [space.categories.get(j, min(factor.count or 3, 3)) for j, factor in enumerate(region.factors)]
    if math.prod(counts) <= _PROBES:
        lattice = grid(space, counts)
    else:
        values = map(spaced, region.factors, counts)
        lattice = np.column_stack([np.r_[rng.choice(x, _PROBES // 2), rng.choice(x[[0, -1]], 500)] for x in values])
    inside = space.from_unit(rng.random((500, len(counts))))
    inside[:, region.tied] = rng.choice(region.sample, len(inside))
    points = np.vstack([space.snap(lattice), inside, X[(space.snap(X) == X).all(axis=1)][:_PROBES]])
    return points[space.allows(points)]


def largest_variance(model: Regressors, covariance: Array, points: Array) -> float:
    """The largest prediction variance at the points, or on a climb from the worst of them, a factor at a time."""
    space = model.region.space

    def worst(X: Array) -> tuple[Array, float]:
        F = model.matrix(X)
        variances = ((F @ covariance) * F).sum(axis=1)
        return X[np.argsort(variances)[-8:]], float(variances.max())

    X, largest = worst(points)
    for j, factor in 2 * list(enumerate(space.factors.values())):
        values = spaced(factor, space.categories.get(j, min(factor.count or 9, 9)))
        moved = X.repeat(len(values), axis=0)
        moved[:, j] = np.tile(values, len(X))
        moved = space.snap(moved)
        X, largest = worst(np.unique(np.vstack([X, moved[space.allows(moved)]]), axis=0))
    return largest


def least_mean_variance(model: Regressors, points: Array) -> float:
    """The mean prediction variance, times the runs, of the best shares of runs over the points.

    No plan of whole runs does better there. It is found by the multiplicative algorithm.
    """
    if len(model) > _MOST_COMPARED:
        return math.nan
    F, shares = model.matrix(points), np.full(len(points), 1 / len(points))
    for _ in range(_ROUNDS):
        covariance = np.linalg.pinv(F.T * shares @ F, hermitian=True)
        shares *= (((F @ (covariance @ model.moments @ covariance)) * F).sum(axis=1).clip(min=0)) ** 0.9
        shares /= shares.sum()
        useful = shares > 1e-4 / len(points)
        F, shares = F[useful], shares[useful]
    return float(np.vdot(covariance, model.moments))


def _term_values(term: Basis, numbers: list[int]) -> Array:
    """The columns of one term at every level of its categories, with its numeric factors at these coded values."""
    used = term.powers.any(axis=0)
    own = replace(term, powers=term.powers[:, used], levels=term.levels[used])
    axes = [np.arange(count) if count else numbers for count in own.levels]
    return own.matrix(np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes)) if axes else np.empty((1, 0)))
