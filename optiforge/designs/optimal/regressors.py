"""The model that a design is for: its columns, and their moments over the region."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.region import Region
from optiforge.errors import InputError
from optiforge.study import Factor
from optiforge.terms import Basis, Terms, choose_basis, independent_columns

SPARE_RUNS = 3  # what a model that is chosen by default leaves for the error
_MOST_PAIRED = 30  # factors, up to which a default model may have interactions
_FAINT = 1e-6  # of a column, as with curvature across a very thin band: too little of its own to compute with
_MOST_AVERAGED = 200  # a factor with more steps counts as continuous
_gauss_legendre = cache(np.polynomial.legendre.leggauss)


@dataclass(frozen=True, eq=False)
class Regressors:
    """The columns of a model over a region. Numbers are coded -1..1, and the components of a mixture 0..1."""

    region: Region
    basis: Basis
    centre: Array
    scale: Array
    terms: Terms

    def __len__(self) -> int:
        return len(self.basis)

    def coded(self, X: Array) -> Array:
        return (X - self.centre) / self.scale

    def matrix(self, X: Array) -> Array:
        return self.basis.matrix(self.coded(X))

    @property
    def has_two_levels(self) -> bool:
        """Whether it is a model of main effects, each served by a factor's two ends, with no constraint."""
        is_linear = self.basis.powers.sum(axis=1).max() == 1
        return is_linear and not self.region.tied and max(self.region.space.categories.values(), default=0) <= 2

    @cached_property
    def moments(self) -> Array:
        """The mean of f(x) f(x)' over the region. The mean prediction variance is trace(moments @ covariance).

        Factors outside the constraints are independent, so each multiplies in its own moments, which are exact.
        """
        region = self.region
        F = self._over(region.tied, region.sample)
        moments = F.T @ F / len(F)
        for j in region.free:
            values, weights = _quadrature(region.factors[j], self.basis.powers[:, j].max())
            F = self._over([j], values[:, None])
            moments *= F.T * weights @ F
        return moments

    def estimable(self) -> Array:
        """Which columns some design in the region could tell from those before them."""
        region, powers = self.region, self.basis.powers
        counts = np.array([factor.count or np.inf for factor in region.factors])
        kept = np.asarray((powers < counts).all(axis=1))
        if region.tied:
            F = self._over(region.tied, region.sample)
            families = np.unique(powers[:, region.free], axis=0, return_inverse=True)[1]
            for family in (kept & (families == k) for k in np.unique(families[kept])):
                kept[family] = independent_columns(F[:, family])
                columns = F[:, family & kept]
                own = np.abs(np.diagonal(np.linalg.qr(columns / np.linalg.norm(columns, axis=0), mode="r")))
                kept[family & kept] = own > _FAINT
        return kept

    def _over(self, columns: list[int], values: Array) -> Array:
        """The part of the model matrix that some factors contribute."""
        part = Basis(self.basis.powers[:, columns], self.basis.levels[columns])
        return part.matrix((values - self.centre[columns]) / self.scale[columns])


def regressors(region: Region, terms: Terms) -> Regressors:
    """The model's columns, less those that no design could estimate, such as the square of a factor with two levels.

    In a mixture that leaves columns which span the same functions as Scheffé's, so both criteria rank designs alike.
    """
    space, is_listed = region.space, not isinstance(terms, str | int)
    levels = np.array([space.categories.get(j, 0) for j in range(len(space.factors))])
    low, high = space.bounds.copy()
    if not is_listed:  # the coding is then of no account, and a small region is better conditioned in its own
        low[region.tied], high[region.tied] = region.sample.min(axis=0), region.sample.max(axis=0)
    centre, scale = (high + low) / 2, (high - low) / 2
    if space.mixture and is_listed:
        centre[space.mixture.columns] = low[space.mixture.columns]
        scale[space.mixture.columns] *= 2
    centre[levels > 0], scale[(levels > 0) | (scale == 0)] = 0, 1
    model = Regressors(region, choose_basis(terms, list(space.factors), levels), centre, scale, terms)
    kept = model.estimable()
    components = model.basis.powers[:, space.mixture.columns if space.mixture else []].any(axis=1)
    if is_listed and (lost := ~(kept | components)).any():
        raise InputError(
            f"no design can estimate {', '.join(model.basis[lost].names(list(space.factors)))}, as the factors' levels "
            "or the constraints leave too few values; leave it out of the terms"
        )
    return replace(model, basis=model.basis[kept])


def choose_model(region: Region, terms: Terms | None, is_affordable: Callable[[Regressors], bool]) -> Regressors:
    """The model for the terms; without any, the richest of the usual three that is affordable, or else the linear."""
    if terms is not None:
        return regressors(region, terms)
    names = ("quadratic", "interactions") if len(region.factors) <= _MOST_PAIRED else ()
    richer = (regressors(region, name) for name in names)
    return next(filter(is_affordable, richer), None) or regressors(region, "linear")


def _quadrature(factor: Factor, power: int) -> tuple[Array, Array]:
    """Values and weights that average a polynomial of twice this power over the factor."""
    if factor.count is not None and factor.count <= _MOST_AVERAGED:
        return factor.from_unit((np.arange(factor.count) + 0.5) / factor.count), np.full(factor.count, 1 / factor.count)
    nodes, weights = _gauss_legendre(int(power) + 1)
    return np.interp(nodes, [-1, 1], factor.bounds), weights / 2
