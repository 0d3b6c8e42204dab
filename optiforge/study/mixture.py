"""Factors that must sum to a total: the components of a mixture."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from optiforge.arrays import Array
from optiforge.formula import Call, Formula, Name, Number
from optiforge.study.factor import Factor

_DIGITS = 14  # few enough to hide binary rounding, and enough for the sum to count as equal
_NODES = 2049


@dataclass(frozen=True)
class Mixture:
    """The columns of the components, their total, and the number of the constraint that says so.

    Its methods take and return the components' columns only.
    """

    columns: list[int]
    total: float
    constraint: int
    components: tuple[Factor, ...]

    @cached_property
    def bounds(self) -> Array:
        return np.array([factor.bounds for factor in self.components]).T

    @property
    def room(self) -> float:
        """What is left of the total when each component has its least."""
        return float(self.total - self.bounds[0].sum())

    @property
    def is_reachable(self) -> bool:
        """Whether the bounds leave a choice of blends."""
        return bool(1e-9 < self.room / max(np.ptp(self.bounds, axis=0).sum(), 1e-300) < 1 - 1e-9)

    def from_unit(self, U: Array) -> Array:
        """Blends for points of the unit cube. Uniform points give blends that are uniform within the bounds.

        Each component in turn leaves the wider ones a share, drawn from the distribution of their sum.
        """
        spans = np.ptp(self.bounds, axis=0)
        order, left, X = np.argsort(spans, kind="stable"), np.full(len(U), self.room), np.empty(U.shape)
        for k, (j, below) in enumerate(zip(order[:-1], self._distributions, strict=True)):
            ends = np.maximum(left - spans[j], 0), np.minimum(left, spans[order[k + 1 :]].sum())
            least, most = (np.interp(end, self._sums, below) for end in ends)
            rest = np.interp(most - U[:, j] * (most - least), below, self._sums).clip(*ends)
            X[:, j], left = left - rest, rest
        X[:, order[-1]] = left
        return self.settle(self.bounds[0] + X)

    def snap(self, X: Array) -> Array:
        """Nearby blends. The components that can move share a surplus or a lack in proportion to their ranges."""
        low, high = self.bounds
        X = X.clip(low, high)
        for _ in self.columns:
            lack = self.total - X.sum(axis=1, keepdims=True)
            if (np.abs(lack) < self.total * 10.0**-_DIGITS).all():
                break
            shares = np.where(lack > 0, high > X, low < X) * (high - low)
            X = (X + lack * shares / shares.sum(axis=1, keepdims=True)).clip(low, high)
        return self.settle(X)

    def settle(self, X: Array) -> Array:
        """Put near blends on the steps. Where unlike steps miss the total, one component gives way by a step."""
        order = np.lexsort((-np.ptp(self.bounds, axis=0), -self._steps)).tolist()
        X = self._in_turn(X, order)
        for j, sign in product(np.flatnonzero(self._steps), (-1, 1)):
            if not len(missed := np.flatnonzero(self._misses(X))):
                break
            trials = X[missed]
            trials[:, j] = self.components[j].snap(trials[:, j] + sign * self._steps[j])
            trials = self._in_turn(trials, [k for k in order if k != j])
            X[missed] = np.where(self._misses(trials)[:, None], X[missed], trials)
        return X

    def trace(self, blend: Array, k: int, values: Array) -> Array:
        """The blend with component k at each value that the others leave room for: Cox's direction.

        The others keep their proportions, counted from their lows, until one reaches its high. They may leave steps.
        """
        low, high = self.bounds
        most = np.where(np.arange(len(low)) == k, 0, high - low)
        left = self.room - (values - low[k])
        fits = np.abs(left - left.clip(0, most.sum())) <= self.total * 10.0 ** (2 - _DIGITS)
        shares = np.zeros((fits.sum(), len(low)))
        for _ in self.columns:
            weights = (blend - low + self.room * 1e-12) * (shares < most)
            lack = left[fits] - shares.sum(axis=1)
            weights /= weights.sum(axis=1, keepdims=True).clip(min=1e-300)
            shares = (shares + lack[:, None] * weights).clip(0, most)
        return np.where(np.arange(len(low)) == k, values[fits, None], low + shares)

    def equalities(self, free: Array, units: Array, start: Array) -> list[dict[str, Any]]:
        """SLSQP's constraint that keeps the total, where it moves the columns `free` from `start` in these units."""
        slope = np.isin(free, self.columns) * units / self.total
        return [{"type": "eq", "fun": lambda u: slope @ (u - start), "jac": lambda u: slope}] if slope.any() else []

    def _in_turn(self, X: Array, order: list[int]) -> Array:
        """Each component, from the coarsest, takes up what the total still lacks."""
        X, decimals = X.copy(), _DIGITS - math.ceil(math.log10(self.total))
        for j in 2 * order:
            X[:, j] = self.components[j].snap((X[:, j] + self.total - X.sum(axis=1)).round(decimals) + 0.0)
        return X

    def _misses(self, X: Array) -> Array:
        return np.abs(X.sum(axis=1) - self.total) > self.total * 10.0 ** (2 - _DIGITS)

    @cached_property
    def _steps(self) -> Array:
        return np.ptp(self.bounds, axis=0) / [max((f.count or math.inf) - 1, 1) for f in self.components]

    @cached_property
    def _sums(self) -> Array:
        return np.linspace(0, self.room, _NODES)

    @cached_property
    def _distributions(self) -> list[Array]:
        """For each component from the narrowest, the unscaled distribution of the sum of the wider ones."""
        widest, *others = np.sort(np.ptp(self.bounds, axis=0))[:0:-1]
        below = [np.minimum(self._sums / widest, 1)]
        for span in others:
            integral = below[-1].cumsum() - below[-1] / 2
            window = integral - np.interp(self._sums - span, self._sums, integral)
            below.append(window / window[-1] if span else below[-1])
        return below[::-1]


def find_mixture(factors: Mapping[str, Factor], constraints: Sequence[Formula]) -> Mixture | None:
    """The first constraint of the form `a + b + c == total`, over two or more numeric factors."""
    numeric = {name: j for j, (name, factor) in enumerate(factors.items()) if not factor.is_categorical}
    for k, constraint in enumerate(constraints):
        match constraint:
            case Call("==", (Call("+") as side, Number(total)) | (Number(total), Call("+") as side)) if total > 0:
                parts = [node for node in side.walk() if not (isinstance(node, Call) and node.function == "+")]
                names = [name for name in numeric if Name(name) in parts]
                if len(names) == len(parts):
                    return Mixture([numeric[name] for name in names], total, k, tuple(factors[name] for name in names))
    return None
