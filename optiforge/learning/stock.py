"""The settings that runs can be chosen from."""

import math
from functools import cached_property

import numpy as np

from optiforge.arrays import Array
from optiforge.designs import space_filling
from optiforge.designs.region import candidates, is_new
from optiforge.study import Space

_NEAR = 0.02  # in factor ranges


class Stock:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng
        self.hard = np.array([factor.hard_to_change for factor in space.factors.values()])
        self._salt = np.random.default_rng(0).integers(2**62, size=len(self.hard))

    @cached_property
    def pool(self) -> Array:
        """Allowed settings: all of them in a small space, and otherwise thousands."""
        return candidates(self.space, 1, self.rng, np.empty((0, len(self.hard))))

    def unused(self, taken: Array, count: int) -> Array:
        """So many random settings of the pool that are not taken, or all that are left."""
        X = self.pool[self.rng.choice(len(self.pool), min(count + len(taken), len(self.pool)), replace=False)]
        return X[~self.is_among(X, taken)][:count]

    def is_among(self, X: Array, others: Array) -> Array:
        """Whether each setting is one of the others, but for rounding errors."""
        return (self._keys(X)[:, None] == self._keys(others)).any(axis=1)

    def is_near(self, x: Array, others: Array) -> bool:
        """Whether one setting is so close to one of the others that a run there would all but repeat it."""
        return bool((np.linalg.norm(self.space.scaled(others) - self.space.scaled(x), axis=1) < _NEAR).any())

    def design(self, previous: Array, count: int, planned: int) -> Array:
        """New runs that fill the space, or as many as are left. They are part of a design of at least `planned`.

        Hard-to-change factors take only about as many settings as the root of the number of runs.
        """
        if not (size := len(self.unused(previous, max(count, planned)))):
            return previous[:0]
        X = self.rng.permutation(space_filling(self.space, size, self.rng, previous))[:count]
        if self.hard.any() and (plots := max(3, math.isqrt(len(X)))) < len(X):
            held, settings = X.copy(), space_filling(self.space, plots, self.rng)
            held[:, self.hard] = settings[np.arange(len(X)) % plots][:, self.hard]
            fits = self.space.allows(held) & is_new(held, np.vstack([previous, X]))
            X[fits] = held[fits]
        return X

    def order(self, X: Array, previous: Array) -> list[int]:
        """From the last previous run on, each next run changes the fewest hard-to-change factors."""
        settings, left, order = X[:, self.hard], list(range(len(X))), []
        current = np.vstack([X[:1], previous])[-1:, self.hard]
        while left:
            order.append(left.pop(int((settings[left] != current).sum(axis=1).argmin())))
            current = settings[order[-1]]
        return order

    def _keys(self, X: Array) -> Array:
        low, high = self.space.bounds
        return np.rint((X - low) / np.where(high > low, high - low, 1) * 2**30).astype(np.int64) @ self._salt
