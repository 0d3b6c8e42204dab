"""Kriging whose kernel adds the factors' separate effects to their joint one.

Most of a process response is a sum of one curve for each factor. A kernel that knows this learns about a factor from
every run, however far off the other factors are, where a joint kernel learns only from runs nearby.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag, lapack

from optiforge.arrays import Array
from optiforge.predictors import Kernel
from optiforge.surrogates.kriging import Kriging
from optiforge.surrogates.likelihood import Likelihood, Solution

_OWN = slice(-4, -1)  # the parameters between the log θ and the log nugget
_OWN_SPREADS = np.array([3.0, 3.0, 1.0])  # of their priors
_BROAD = 0.1  # the θ of a curve that is little more than a parabola


@dataclass(frozen=True, eq=False)
class SummedKernel(Kernel):
    """Three Gaussian parts: the joint one, the mean of one for each column, and the mean of a broad one for each."""

    shares: Array  # of the variance
    sharpness: float  # how many times larger a θ is in the second part than in the first

    @property
    def is_radial(self) -> bool:
        return False

    def matrix(self, A: Array, B: Array, lifted_b: Array | None = None) -> Array:
        squares = _squares(A, B)
        joint, separate = self.parts(squares * self.theta[:, None, None])
        return self.shares[0] * joint + self.shares[1] * separate.mean(axis=0) + self.shares[2] * _broad(squares)

    def parts(self, scaled: Array) -> tuple[Array, Array]:
        """The joint correlations and those of each column, from the squared differences times θ."""
        return _decay(scaled.sum(axis=0)), _decay(self.sharpness * scaled)


class SummedKriging(Kriging):
    """Its further parameters are the logs of the second and third share over the first, and of the sharpness."""

    def _likelihood(self, *arguments: Any, **options: Any) -> Likelihood:
        plain = super()._likelihood(*arguments, **options)
        mean, precision, count = plain.prior_mean, plain.prior_precision, len(plain.prior_mean) - 1
        return replace(
            _Likelihood(**vars(plain)),
            owner=np.append(plain.owner, count + np.arange(3)),
            prior_mean=np.insert(mean, count, [0, 0, np.log(count)]),
            prior_precision=block_diag(precision[:-1, :-1], np.diag(_OWN_SPREADS**-2), precision[-1:, -1:]),
        )

    def _bounds(self, count: int) -> tuple[Array, Array]:
        low, high = super()._bounds(count)
        high[_OWN] = -low[_OWN]
        return low, high

    def _search(self, problem: Likelihood, starts: Sequence[Array], low: Array, high: Array) -> Solution:
        for start in starts if self.start is None else ():  # fresh starts are meant to vary only θ and the nugget
            start[_OWN] = problem.prior_mean[_OWN]
        return super()._search(problem, starts, low, high)


class _Likelihood(Likelihood):
    @cached_property
    def squares(self) -> Array:
        return _squares(self.sites, self.sites)

    @cached_property
    def broad(self) -> Array:
        return _broad(self.squares)

    def at(self, parameters: Array) -> Solution:
        return _Solution(self, parameters)


class _Solution(Solution):
    problem: _Likelihood
    kernel: SummedKernel

    def __init__(self, problem: _Likelihood, parameters: Array) -> None:
        theta, (*ratios, sharpness) = np.exp(parameters[problem.owner[:-3]]), np.exp(parameters[_OWN])
        self.problem, self.parameters = problem, parameters
        self.kernel = SummedKernel("gaussian", theta, np.array([1, *ratios]) / (1 + sum(ratios)), sharpness)
        self.nugget = float(np.exp(parameters[-1]))
        self.nuggets = self.nugget / problem.count
        self._scaled = problem.squares * theta[:, None, None]
        joint, self._separate = self.kernel.parts(self._scaled)
        self._parts = np.array([joint, self._separate.mean(axis=0), problem.broad])
        self._parts *= self.kernel.shares[:, None, None]
        self.L, failed = lapack.dpotrf(self._parts.sum(axis=0) + np.diag(self.nuggets), lower=True)
        self.cost = np.inf if failed else self._solve()

    @cached_property
    def _changes(self) -> list[Array]:
        shares, sharpness = self.kernel.shares, self.kernel.sharpness
        separate = self._scaled * self._separate * (-shares[1] * sharpness / len(self._scaled))
        by_share = self._parts[1:] - shares[1:, None, None] * self._parts.sum(axis=0)
        return [*(separate - self._scaled * self._parts[0]), *by_share, separate.sum(axis=0)]

    def _kernel_changes(self, wanted: Array | None = None) -> Iterator[tuple[int, Array]]:
        changes = zip(self.problem.owner, self._changes, strict=True)
        return ((k, change) for k, change in changes if wanted is None or wanted[k])


def _squares(A: Array, B: Array) -> Array:
    """The squared differences, shape (columns, len(A), len(B))."""
    return np.square(A.T[:, :, None] - B.T[:, None], order="C")


def _broad(squares: Array) -> Array:
    return np.asarray(_decay(_BROAD * squares).mean(axis=0))


def _decay(s: Array) -> Array:
    """exp(-s), kept clear of subnormal numbers, which are slow."""
    return np.exp(-np.minimum(s, 60))
