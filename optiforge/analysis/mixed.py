"""Linear models with random intercepts, fitted by REML and tested with Satterthwaite's degrees of freedom.

The covariance of the rows is `noise * (I + sum of ratio[k] * Z[k] @ Z[k].T)`, where `Z[k]` marks the groups of
grouping k. The fixed effects are projected out first, so the search works on matrices with a row for each group.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from optiforge.analysis.matrices import Orthonormal
from optiforge.arrays import Array, indicators

_LARGEST = np.log(1e10)  # of 1 + ratio; beyond it the noise is lost in rounding


@dataclass(frozen=True)
class FTest:
    f: float
    error_df: float
    p_value: float

    @classmethod
    def of(cls, f: float, df: float, error_df: float) -> "FTest":
        return cls(float(f), float(error_df), float(fdtrc(df, error_df, f)))


@dataclass(frozen=True, eq=False, repr=False)
class MixedFit:
    coefficients: Array
    covariance: Array  # of the coefficients
    variances: Array  # of each grouping's intercepts
    noise: float  # the variance within groups; NaN if the columns use up all rows
    residuals: Array  # less the fixed effects and the predicted intercepts
    slopes: tuple[Array, ...]  # the covariance changes with ratio k by slopes[k] @ slopes[k].T
    uncertainty: Array  # the covariance of log(noise) and the ratios

    def test(self, contrasts: Array) -> FTest:
        """The Wald test that `contrasts @ coefficients` is zero, for independent rows of contrasts."""
        contrasts = np.atleast_2d(contrasts)
        spreads, axes = np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)
        whitened = (axes / np.sqrt(spreads)).T @ contrasts
        gradients = np.array([np.ones(len(whitened)), *(((whitened @ s) ** 2).sum(axis=1) for s in self.slopes)])
        dfs = 2 / np.sum(gradients * (self.uncertainty @ gradients), axis=0)
        dfs = np.maximum(dfs, 1)  # the approximation breaks down where groups of very unequal size show no variance
        # Several contrasts share the F distribution that has the mean of their squared t values (Fai and Cornelius).
        df = dfs.min() if dfs.min() <= 2 else 2 + 1 / np.mean(1 / (dfs - 2))
        return FTest.of(np.mean((whitened @ self.coefficients) ** 2), len(whitened), df)


def fit_mixed(
    factored: tuple[Orthonormal, Array], y: Array, groupings: Sequence[Array] = (), *, ratios: Array | None = None
) -> MixedFit:
    """Fit `y` to independent columns, given their `factors`. A grouping has a label for each row, and may be left out.

    Groupings may be nested or crossed, and each needs degrees of freedom of its own. A variance that is estimated as
    zero still counts as uncertain, so that a few groups never pass for many runs. Estimates of the `ratios` that
    are known in closed form save the search, and may be negative.
    """
    Q, inverse = factored
    marks = [indicators(labels) for labels in groupings]
    Zy = np.column_stack([*marks, y.astype(float)])
    owner = np.repeat(np.eye(len(marks)), [mark.shape[1] for mark in marks], axis=1)
    coordinates = Q.T @ Zy
    Zy -= Q @ coordinates
    free, residuals = Zy[:, :-1], Zy[:, -1]
    profile = _Profile(free.T @ free, free.T @ residuals, residuals @ residuals, len(y) - Q.shape[1], owner)

    if ratios is None:
        ratios = profile.best() if marks else np.empty(0)
    by_group = ratios @ owner
    M, u, squares = profile.at(ratios)
    noise = squares / profile.df if profile.df else np.nan
    leak = inverse @ coordinates[:, :-1]  # of each group's intercept into the least-squares coefficients
    left = np.linalg.solve(np.eye(len(u)) + profile.gram * by_group, leak.T).T  # and into the weighted ones
    return MixedFit(
        coefficients=inverse @ coordinates[:, -1] - leak @ (by_group * u),
        covariance=noise * (inverse @ inverse.T + (left * by_group) @ leak.T),
        variances=noise * ratios,
        noise=float(noise),
        residuals=residuals - free @ (by_group * u),
        slopes=tuple(np.sqrt(noise) * left[:, own > 0] for own in owner),
        uncertainty=np.linalg.pinv(profile.information(ratios, M, u, noise), rcond=1e-40, hermitian=True),
    )


@dataclass(frozen=True, eq=False)
class _Profile:
    """The restricted likelihood as a function of the ratios, from what least squares leaves of Z and y."""

    gram: Array
    cross: Array
    squares: float
    df: int
    owner: Array  # (groupings, groups): 1 where the group belongs to the grouping

    def at(self, ratios: Array) -> tuple[Array, Array, float]:
        """Z'PZ, Z'Py and y'Py, where P is REML's projection at unit noise."""
        by_group = ratios @ self.owner
        solved = np.linalg.solve(np.eye(len(by_group)) + self.gram * by_group, np.c_[self.gram, self.cross])
        squares = self.squares - self.cross @ (by_group * solved[:, -1])
        return solved[:, :-1], solved[:, -1], max(squares, 1e-14 * self.squares)

    def deviance(self, logs: Array) -> tuple[float, Array]:
        """With its gradient, at log(1 + ratio)."""
        M, u, squares = self.at(ratios := np.expm1(logs))
        volume = np.linalg.slogdet(np.eye(len(u)) + self.gram * (ratios @ self.owner))[1]
        gradient = self.owner @ (M.diagonal() - self.df * u**2 / squares)
        return volume + self.df * np.log(squares / self.squares), gradient * (1 + ratios)

    def best(self) -> Array:
        from scipy.optimize import minimize

        count = len(self.owner)
        start = min((np.full(count, log) for log in (0.0, 0.3, 1, 2, 4, 8)), key=lambda logs: self.deviance(logs)[0])
        options = {"ftol": 1e-14, "gtol": 1e-9}
        return np.expm1(minimize(self.deviance, start, jac=True, bounds=[(0, _LARGEST)] * count, options=options).x)

    def information(self, ratios: Array, M: Array, u: Array, noise: float) -> Array:
        """On log(noise) and the ratios: the observed, or on a bound, where that need not be positive, the expected."""
        ratio_part = self.owner @ M**2 @ self.owner.T / 2
        if ((ratios > 0) & (np.log1p(ratios) < _LARGEST - 1)).all():
            ratio_part = (self.owner * u) @ M @ (self.owner * u).T / noise - ratio_part
        shared = self.owner @ M.diagonal() / 2
        return np.block([[np.array([[self.df / 2]]), shared[None]], [shared[:, None], ratio_part]])
