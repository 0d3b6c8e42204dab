"""Extra coordinates for a kernel, which let it follow bends and steps along single inputs.

One θ for each input must serve both for how much the input matters and for how quickly its effect changes. Cosines of
the input under a θ of their own separate the two: with that θ small, they add a rough main effect to a smooth surface.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from optiforge.arrays import Array, setting_index

_QUANTILES = np.linspace(0, 1, 5)


@dataclass(frozen=True, eq=False)
class Harmonics:
    """Column c is amplitude · cos(π · order · u), where u runs from 0 to 1 along the knots of the input `source[c]`."""

    source: Array
    order: Array
    amplitude: Array
    knots: Array  # (inputs, 5): the quartiles of each input's distinct values, so that detail follows the runs

    @classmethod
    def of(cls, X: Array, levels: Array, count: int) -> Harmonics:
        """Up to `count` for each numeric input, as its distinct values allow, with variances that add up to 1."""
        values = [column[np.unique(setting_index(column[:, None]), return_index=True)[1]] for column in X.T]
        pairs = [(j, k) for j in np.flatnonzero(levels == 0) for k in range(2, min(count + 2, len(values[j])))]
        source, order = np.array(pairs, dtype=int).reshape(-1, 2).T
        knots = np.array([np.interp(_QUANTILES * (len(v) - 1), np.arange(len(v)), v) for v in values])
        plain = cls(source, order, order**-1.5, knots)
        variance = np.bincount(source, plain.values(X).var(axis=0))
        return replace(plain, amplitude=plain.amplitude / np.sqrt(variance[source]))

    def values(self, X: Array) -> Array:
        inputs, place = self._inputs
        cosines = np.ones((self.order.max(initial=1) + 1, len(inputs), len(X)))
        cosines[1] = 2 / (1 + np.tan(np.pi / 2 * self._positions(X, inputs)) ** 2) - 1  # tan is far quicker than cos
        twice = 2 * cosines[1]
        for k in range(2, len(cosines)):  # Chebyshev's recurrence
            cosines[k] = twice * cosines[k - 1] - cosines[k - 2]
        return self.amplitude * cosines[self.order, place].T

    def slopes(self, X: Array) -> Array:
        """The derivative of each column by its input."""
        steepness = np.zeros((len(X), len(self.source)))
        for c, j in enumerate(self.source):
            by_segment = np.concatenate([[0], np.diff(_QUANTILES) / np.diff(self.knots[j]), [0]])
            steepness[:, c] = by_segment[np.searchsorted(self.knots[j], X[:, j])]
        angles = np.pi * self.order * self._positions(X, self.source).T
        return -self.amplitude * np.pi * self.order * np.sin(angles) * steepness

    @cached_property
    def _inputs(self) -> tuple[Array, Array]:
        """Those that have harmonics, and which of them each column belongs to."""
        return np.unique(self.source, return_inverse=True)

    def _positions(self, X: Array, inputs: Array) -> Array:
        """u, shape (inputs, points)."""
        knots = self.knots[inputs].T[:, :, None]
        widths = np.diff(knots, axis=0)  # a stored model can have 0, between values that differ by rounding
        shares = (X.T[inputs] - knots[:-1]) / np.where(widths > 0, widths, np.inf)
        return shares.clip(0, 1, out=shares).mean(axis=0)
