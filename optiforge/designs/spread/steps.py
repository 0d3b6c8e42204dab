"""The steps that space-filling designs share: balance the columns, keep the runs apart, round the values."""

import math
from collections.abc import Sequence

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.region import candidates, constrained, is_new
from optiforge.study import Factor, Space

_INSET = 0.1  # of a stratum: how far the outermost values stay from the bounds
_CONSTRAINED_ROUNDS = 100


def balanced_column(factor: Factor, count: int, rng: np.random.Generator, previous: Array) -> Array:
    """Sorted array values for `count` runs that go to the strata, steps or levels least used by the previous ones."""
    total = count + len(previous)
    strata = min(factor.count or total, total) if factor.levels is None else len(factor.levels)
    used = np.bincount(_stratum(factor, previous, strata), minlength=strata)
    chosen: list[int] = []
    while missing := count - len(chosen):
        least = np.flatnonzero(used == used.min())
        if len(least) > missing:
            least = _evenly(rng.permutation(least) if factor.is_categorical else least, missing)
        used[least] += 1
        chosen.extend(least)
    index = np.sort(chosen)
    # Values lean outward within their strata, so that the design reaches nearly to the bounds.
    within = _INSET + (1 - 2 * _INSET) * index / (strata - 1) if strata > 1 else 0.5
    return factor.from_unit((index + within) / strata)


def select(space: Space, pool: Array, count: int, previous: Array) -> Array:
    """Choose rows of the pool one by one: the least used categories first, then far from all runs so far.

    Distance alone would fill the corners, so it counts for less where a row's values are already well used.
    """
    points = space.scaled(pool)
    shares = np.sort(pool, axis=0)[np.linspace(0, len(pool), count + len(previous), endpoint=False).astype(int)]

    def cells(X: Array) -> Array:
        """For a number, which of the pool's quantiles it lies in; for a category, the level. Shape (factors, rows)."""
        return np.array([x if j in space.categories else np.searchsorted(shares[:, j], x) for j, x in enumerate(X.T)])

    pool_cells = cells(pool)
    categorical = np.isin(np.arange(pool.shape[1]), list(space.categories))
    nearest, level_use, crowding = np.full(len(pool), np.inf), np.zeros(len(pool)), np.ones(len(pool))

    def record(point: Array, cell: Array) -> None:
        offsets = points - point
        np.minimum(nearest, np.einsum("ij,ij->i", offsets, offsets), out=nearest)
        same = pool_cells == cell[:, None]
        level_use[:] += same[categorical].sum(axis=0)
        # A step that spans several quantiles can take as many runs before it is as crowded.
        spanned = same[~categorical].sum(axis=1) * len(shares) / len(pool)
        crowding[:] += (1 / spanned.clip(min=1)) @ same[~categorical]

    for point, cell in zip(space.scaled(previous), cells(previous).T, strict=True):
        record(point, cell)
    chosen = []
    for _ in range(count):
        chosen.append(row := int(np.where(level_use == level_use.min(), nearest / crowding**2, -1).argmax()))
        record(points[row], pool_cells[:, row])
        level_use[row] = np.inf
    return pool[chosen]


def push_apart(space: Space, X: Array, rng: np.random.Generator, previous: Array, kept: Sequence[int] = ()) -> Array:
    """Swap values within columns to move the runs away from each other and from the previous ones.

    Each column keeps its values, and each run stays inside the constraints. The columns `kept` are not touched.
    """
    count, factors = X.shape
    if count < 2 or factors < 2:
        return X
    from optiforge.designs.spread.swaps import swap

    low, high = space.bounds
    ranges = np.where(high > low, high - low, 1)
    ranges[list(space.categories)] = 1
    X = X.copy()
    Z = ((np.vstack([X, previous]) - low) / ranges).T.copy()
    near = np.empty((2, Z.shape[1]))

    tied = constrained(space)
    for _ in range(_CONSTRAINED_ROUNDS if tied.any() else 0):
        for column in np.setdiff1d(np.flatnonzero(tied), kept):
            pairs = rng.permutation(count)[: count // 2 * 2].reshape(-1, 2)  # disjoint, so one check serves them all
            trial = X[pairs.ravel()]
            trial[:, column] = X[pairs[:, ::-1].ravel(), column]
            pairs = pairs[space.allows(trial).reshape(-1, 2).all(axis=1)]
            swap(Z, X, pairs, np.array([column]), near)
    if len(free := np.setdiff1d(np.flatnonzero(~tied), kept)):
        moves = min(300 * count, 2000 * factors, 20_000)
        first = rng.integers(count, size=moves)
        pairs = np.column_stack([first, (first + rng.integers(1, count, size=moves)) % count])
        swap(Z, X, pairs, free, near)
    return X


def without_repeats(space: Space, X: Array, rng: np.random.Generator, previous: Array) -> Array:
    """X with each repeated run replaced by a new one."""
    kept = X[is_new(X, previous)]
    if len(kept) == len(X):
        return X
    pool = candidates(space, len(X), rng, previous)
    return np.vstack([kept, select(space, pool[is_new(pool, kept)], len(X) - len(kept), np.vstack([previous, kept]))])


def rounded(space: Space, X: Array, previous: Array, strata: int) -> Array:
    """X with few digits in its continuous factors.

    A run gets more digits where it would leave a stratum, repeat another, or lose half its distance from a constraint.
    """
    columns = [j for j, factor in enumerate(space.factors.values()) if factor.count is None]
    low, high = space.bounds[:, columns]
    spans = np.ptp(X[:, columns], axis=0)
    decimals = [-math.floor(math.log10(span / strata / 5)) for span in np.where(spans > 0, spans, high - low)]
    cell = np.floor((X[:, columns] - low) / (high - low) * strata)
    margins = space.violations(X)
    X, pending = X.copy(), np.arange(len(X))
    for extra in range(10):
        trial = X[pending]
        for j, digits in zip(columns, decimals, strict=True):
            trial[:, j] = trial[:, j].round(digits + extra) + 0.0
        trial = space.settle(trial)
        within = (trial[:, columns] - low) / (high - low) * strata - cell[pending]
        unchanged = (trial == X[pending]).all(axis=1)
        good = (np.abs(within - 0.5) < 0.499999).all(axis=1) & is_new(trial, np.vstack([previous, X]))
        good &= (space.violations(trial) <= margins[pending] / 2).all(axis=1)
        X[pending[good]] = trial[good]
        if not len(pending := pending[~(good | unchanged)]):
            break
    return X


def _stratum(factor: Factor, x: Array, strata: int) -> Array:
    """Which of so many equal shares of the factor each array value lies in. Values outside its range are dropped."""
    low, high = factor.bounds
    x = x[(x >= low) & (x <= high)]
    if factor.levels is not None:
        return np.searchsorted(factor.from_unit((np.arange(strata) + 0.5) / strata), factor.snap(x))
    margin = (factor.step or 0) / 2
    return np.minimum((x - low + margin) / (high - low + 2 * margin) * strata, strata - 1).astype(int)


def _evenly(items: Array, count: int) -> Array:
    """So many of the items at even intervals: the middle one, or from the first to the last."""
    return items[np.linspace(0, len(items) - 1, count).round().astype(int) if count > 1 else [len(items) // 2]]
