"""A trend plus a weighted sum of kernels: the kriging predictor."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, cholesky

from optiforge.arrays import Array, chunks, one_thread
from optiforge.predictors.base import Moments, Predictor
from optiforge.predictors.encoding import Encoding
from optiforge.predictors.harmonics import Harmonics
from optiforge.predictors.kernels import Kernel, lifted
from optiforge.terms import Basis


@dataclass(frozen=True, eq=False)
class KernelSum(Predictor):
    """With r the correlations to the sites and f the trend's terms, the mean is f·beta + r·weights.

    With L Lᵀ the sites' correlation matrix plus `nuggets`, and v = L⁻¹ r, the variance is
    `variance` · (1 - |v|² + |`correction` · (v, f)|²).
    """

    encoding: Encoding
    harmonics: Harmonics | None
    kernel: Kernel
    sites: Array  # as `coordinates` gives them
    nuggets: Array
    weights: Array
    trend: Basis
    beta: Array
    correction: Array
    variance: float
    noise: float

    def mean(self, X: Array) -> Array:
        return np.concatenate([f @ self.beta + r @ self.weights for f, r in self._features(X)])

    @one_thread()
    def moments(self, X: Array) -> Moments:
        means, shares = [], []
        by_sites, by_trend = self.correction.T[: len(self.sites)], self.correction.T[len(self.sites) :]
        for f, r in self._features(X):
            means.append(f @ self.beta + r @ self.weights)
            v = self.whiten(r)
            u = v @ by_sites + f @ by_trend
            shares.append(1 - np.vecdot(v, v) + np.vecdot(u, u))
        variance = self.variance * np.maximum(np.concatenate(shares), 0)
        return Moments(np.concatenate(means), variance, np.full(len(X), self.noise))

    def gradient(self, X: Array) -> Array:
        """The mean's derivative by each input, shape (points, inputs); NaN for a categorical one."""
        parts = [self._gradient(X[rows]) for rows in chunks(len(X), len(self.sites))]
        return np.where(self.encoding.levels, np.nan, np.concatenate(parts))

    def _gradient(self, X: Array) -> Array:
        encoding, inputs = self.encoding, np.eye(X.shape[1])
        slopes = self.kernel.slopes(coordinates(X, encoding, self.harmonics), self.sites)
        plain, fine = np.hsplit(np.column_stack([slope @ self.weights for _, slope in slopes]), [len(encoding.source)])
        trend = np.column_stack([self.trend.slope(encoding.scaled(X), j) @ self.beta for j in range(len(inputs))])
        gradient = (trend + plain @ inputs[encoding.source]) / encoding.scale
        if self.harmonics:
            gradient += (fine * self.harmonics.slopes(X)) @ inputs[self.harmonics.source]
        return gradient

    def whiten(self, r: Array) -> Array:
        """L⁻¹ r for each row of r, which is overwritten."""
        return blas.dtrsm(1.0, self._factor, r.T, lower=True, overwrite_b=True).T

    @cached_property
    def _factor(self) -> Array:
        """Made again when first needed, which keeps an n × n matrix out of the model file."""
        K = self.kernel.matrix(self.sites, self.sites)
        np.fill_diagonal(K, 1 + self.nuggets)
        return cholesky(K.T, lower=True, overwrite_a=True, check_finite=False)

    @cached_property
    def _lifted(self) -> Array:
        return lifted(self.sites, self.kernel.theta)

    def _features(self, X: Array) -> Iterator[tuple[Array, Array]]:
        """f and r, for a few points at a time."""
        for rows in chunks(*X.shape):
            f = self.trend.matrix(self.encoding.scaled(X[rows]))
            points = coordinates(X[rows], self.encoding, self.harmonics)
            for few in chunks(len(points), len(self.sites)):
                yield f[few], self.kernel.matrix(points[few], self.sites, self._lifted)


def coordinates(X: Array, encoding: Encoding, harmonics: Harmonics | None) -> Array:
    """The points as the kernel sees them."""
    return np.hstack([encoding.expanded(X), harmonics.values(X)]) if harmonics else encoding.expanded(X)
