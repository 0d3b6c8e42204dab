"""Tables in which most settings crowd together, as those of a converged search do, and a few cover the rest."""

import numpy as np

from optiforge.arrays import Array

_LEAST_SETTINGS = 200
_PAIRS = 600
_CLOSE, _CLOSE_PAIRS = 0.02, 0.25  # of an input's range, and of all pairs; an even spread has 4 % that close
_MOST_REMOTE = 1000


def is_crowded(X: Array) -> bool:
    """Whether many pairs of these distinct settings are close in some input. Equal values are a level, not a crowd."""
    if len(X) < _LEAST_SETTINGS:
        return False
    gaps = np.abs(np.diff(X[np.random.default_rng(0).integers(len(X), size=_PAIRS + 1)], axis=0))
    close = (gaps > 0) & (gaps < _CLOSE * np.ptp(X, axis=0))
    return bool(close.mean(axis=0).max() > _CLOSE_PAIRS)


def coarsened(X: Array) -> Array:
    """The distinct settings that are left on a grid so coarse that a crowd counts as few."""
    low, step = X.min(axis=0), _CLOSE * np.ptp(X, axis=0)
    return np.unique(low + step * np.rint((X - low) / np.where(step, step, 1)), axis=0)


def remote_first(X: Array, order: Array) -> Array:
    """The order, but with every other place at its start going to the setting that is farthest from those before."""
    Z = (X - X.mean(axis=0)) / np.where(span := np.ptp(X, axis=0), span, 1)
    squares, nearest, remote = np.vecdot(Z, Z), np.full(len(Z), np.inf), [order[0]]
    for _ in range(min(len(Z) // 2, _MOST_REMOTE) - 1):
        nearest = np.minimum(nearest, squares + squares[remote[-1]] - Z @ (2 * Z[remote[-1]]))
        remote.append(nearest.argmax())
    merged = np.append(np.column_stack([remote, order[: len(remote)]]), order[len(remote) :])
    return merged[np.sort(np.unique(merged, return_index=True)[1])]
