"""The setting with the highest score, in milliseconds.

`search.minimize` is thorough and takes a hundred times as long, which a choice that is made anew after every run
does not repay.
"""

from collections.abc import Callable

import numpy as np

from optiforge.arrays import Array
from optiforge.search.descent import descend
from optiforge.study import Space

Score = Callable[[Array], Array]

_NEARBY = 300
_CLIMBERS, _ROUNDS, _TRIALS = 5, 3, 40
_ROUNDING = 0.002  # the loss of score that fewer digits may cost
_GENTLE = 1e-4  # scales a score so that the descent's first step is some per cent of a range


def climb(
    score: Score, is_open: Score, space: Space, pool: Array, anchors: Array, *, free: Array, rng: np.random.Generator
) -> tuple[Array, float]:
    """The best open setting found, shape (1, factors), and its score, which is minus infinity if none was open.

    It starts from the pool and from around the anchors, and moves only the factors that `free` marks.
    """

    def allowed(X: Array) -> Array:
        return np.where(is_open(X), score(X), -np.inf)

    nearby = _shaken(space, anchors[rng.integers(len(anchors), size=_NEARBY)], free, (-3, -0.5), rng)
    X = np.vstack([pool, nearby, anchors])
    scores = allowed(X)
    starts = _apart(space, X, scores)
    X, scores, rows = X[starts], scores[starts], np.arange(len(starts))
    for turn in range(_ROUNDS):
        trials = _shaken(space, np.repeat(X, _TRIALS, axis=0), free, (-2.5, -0.6 - 0.2 * turn), rng)
        results = allowed(trials)
        best = rows * _TRIALS + results.reshape(-1, _TRIALS).argmax(axis=1)
        better = results[best] > scores
        X[better], scores[better] = trials[best[better]], results[best[better]]
    if not np.isfinite(scores.max()):
        return X[:1], -np.inf
    smooth = free & np.array([factor.count is None for factor in space.factors.values()])
    x = X[[scores.argmax()]]
    if smooth.any():
        top = descend(lambda X: (-_GENTLE * score(X), space.violations(X)), space, x, smooth, steps=20, tolerance=1e-8)
        x = np.vstack([_roundings(space, top, smooth), _roundings(space, x, smooth)])
    scores = allowed(x)
    plainest = np.argmax(scores >= scores.max() - _ROUNDING)
    return x[[plainest]], float(scores[plainest])


def _apart(space: Space, X: Array, scores: Array) -> list[int]:
    """The best rows that are not next to a better one."""
    points, left, chosen = space.scaled(X), scores.copy(), []
    for _ in range(_CLIMBERS):
        chosen.append(row := int(left.argmax()))
        left[np.abs(points - points[row]).max(axis=1) < 0.15] = -np.inf
    return list(dict.fromkeys(chosen))


def _shaken(space: Space, X: Array, free: Array, decades: tuple[float, float], rng: np.random.Generator) -> Array:
    """Random steps of many lengths, in all free factors or in a few. A stepped factor can always move by one step."""
    low, high = space.bounds
    moved = free & (rng.random(X.shape) < rng.choice([1, min(2 / X.shape[1], 0.5)], (len(X), 1)))
    lengths = 10 ** rng.uniform(*decades, (len(X), 1))
    least = [0.35 / factor.count if factor.count else 0 for factor in space.factors.values()]
    shaken = X + rng.standard_normal(X.shape) * np.maximum(lengths, least) * (high - low)
    for j, factor in enumerate(space.factors.values()):
        if factor.levels is not None:
            shaken[:, j] = np.where(rng.random(len(X)) < 0.25, factor.from_unit(rng.random(len(X))), X[:, j])
    return space.snap(np.where(moved, shaken, X))


def _roundings(space: Space, x: Array, smooth: Array) -> Array:
    """The setting with more and more digits in its continuous factors, and then as it is."""
    X = np.repeat(x, 8, axis=0)
    for j in np.flatnonzero(smooth):
        digits = 2 - int(np.floor(np.log10(np.ptp(space.bounds[:, j]))))
        X[:-1, j] = [round(float(x[0, j]), digits + more) + 0.0 for more in range(len(X) - 1)]
    return space.snap(space.settle(X))
