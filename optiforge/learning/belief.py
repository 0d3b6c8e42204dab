"""What the runs so far say about one response: a Gaussian process, on a scale that suits them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from optiforge.arrays import Array
from optiforge.predictors import KernelSum
from optiforge.surrogates import Kriging

FEW_STEPS = 12  # a count that spans more is as good as continuous
_NOISELESS = 1e-3  # of the spread of the runs


@dataclass(frozen=True)
class Warp:
    """A logarithm that stretches the low end of the runs (`side` 1) or the high end (-1), and goes on straight
    beyond that `end`. With `side` 0 it changes nothing.
    """

    side: int = 0
    end: float = 0.0
    bend: float = 1.0
    size: float = 1.0

    @classmethod
    def of(cls, y: Array, side: int, bend: float) -> Warp:
        """Its slopes at y have a geometric mean of 1, so that likelihoods on different scales can be compared."""
        if not side:
            return cls()
        end = side * np.min(side * y)
        distances = side * (y - end)
        bend *= float(np.median(distances[distances > 0]))
        others = distances[distances > 1e-9 * bend]  # the end itself would gain from any steep logarithm
        return cls(side, end, bend, float(np.exp(np.log(others + bend).mean())))

    def __call__(self, y: Array | float) -> Array:
        if not self.side:
            return np.asarray(y)
        u = self.side * (y - self.end) / self.bend
        return self.side * self.size * (np.log1p(np.maximum(u, 0)) + np.minimum(u, 0))

    def inverse(self, z: Array) -> Array:
        if not self.side:
            return z
        u = self.side * z / self.size
        return self.end + self.side * self.bend * (np.expm1(np.clip(u, 0, 50)) + np.minimum(u, 0))

    def slope(self, z: Array) -> Array:
        """At the values that it takes to z."""
        return self.size / self.bend * np.exp(-np.maximum(self.side * z / self.size, 0))


@dataclass(frozen=True, eq=False)
class Belief:
    """A Gaussian process for `warp(response)`."""

    process: KernelSum
    warp: Warp
    spread: float  # the standard deviation of the warped runs
    stepped: bool = field(default=False, kw_only=True)  # the response is this, with its noise, rounded to a count

    @property
    def is_noisy(self) -> bool:
        return self.process.noise > (_NOISELESS * self.spread) ** 2

    def mean(self, X: Array) -> Array:
        """As in `at`, for far less work."""
        return self.process.mean(X)

    def at(self, X: Array) -> tuple[Array, Array]:
        """The mean and its standard deviation, on the warped scale."""
        mean, variance, _ = self.process.moments(X)
        return mean, np.sqrt(variance + 1e-16 * self.process.variance)

    def expecting(self, X: Array) -> Belief:
        """The belief once runs at X have come out as predicted: the same mean, with less doubt around them."""
        if not len(X):
            return self
        old = self.process
        process = replace(
            old,
            sites=np.vstack([old.sites, old.encoding.expanded(X)]),
            nuggets=np.append(old.nuggets, np.full(len(X), max(old.noise / old.variance, 1e-9))),
            weights=np.append(old.weights, np.zeros(len(X))),
        )
        ones = process.whiten(np.ones((1, len(process.sites))))
        return replace(self, process=replace(process, correction=np.append(ones, -1)[None] / np.linalg.norm(ones)))

    def wary(self, sign: int) -> Belief:
        """Far from the runs it expects the worst of them, not their average. `sign` is 1 where high is bad, or -1."""
        old = self.process
        correlations = old.kernel.matrix(old.sites, old.sites)
        shift = sign * max(np.max(sign * correlations @ old.weights), 0)
        nuggets = np.minimum(old.nuggets, 1e-6)  # at the runs the mean stays as it is, however noisy they are
        pinned = np.linalg.solve(correlations + np.diag(nuggets), np.full(len(old.sites), shift))
        return replace(self, process=replace(old, beta=old.beta + shift, weights=old.weights - pinned))

    def features(self, X: Array) -> tuple[Array, Array, Array]:
        """(Z, v, u), of which the covariance of two points is made: kernel(Z, Z') - v·v' + u·u', times the variance."""
        Z = self.process.encoding.expanded(X)
        v = self.process.whiten(self.process.kernel.matrix(Z, self.process.sites))
        return Z, v, np.column_stack([v, np.ones(len(X))]) @ self.process.correction.T


def flat_belief(X: Array, y: Array, categories: dict[int, int]) -> Belief:
    """Runs that all agree show no scale, yet the response may well differ far from them."""
    kriging = Kriging(correlation="matern52", theta=0.5 / X.shape[1], noise=0.0, categorical=categories)
    process, spread = kriging.fit(X, y).predictor_, 0.3 * (abs(float(y[0])) or 1.0)
    assert isinstance(process, KernelSum)
    return Belief(replace(process, variance=spread**2), Warp(), spread)
