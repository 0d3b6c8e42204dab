"""The values that the search for an optimal design may exchange a run's settings for."""

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.grids import spaced
from optiforge.designs.region import Region, is_new
from optiforge.study import Factor, Space

FINE = 21  # levels of a number
_WALKERS = 192
_SHARE = 2e-3  # of the region's extent: how finely landmarks are placed
_NEARBY = 24


def levels(factor: Factor, count: int) -> Array:
    """So many even values from the lowest to the highest, as far as the steps allow. Listed levels are all taken."""
    return spaced(factor, len(factor.levels) if factor.levels else min(count, factor.count or count))


def landmarks(region: Region) -> Array:
    """Allowed settings of the tied factors where optimal runs tend to lie: corners, and centres of edges and faces."""
    space, rng = region.part, region.rng
    if len(space.categories) == len(space.factors):
        return rng.permutation(region.sample)
    X = region.sample[rng.integers(len(region.sample), size=_WALKERS)]
    inner, count = _tidy(region, X[: _WALKERS // 8], _SHARE), len(space.factors)
    lattice = [levels(factor, FINE) for factor in space.factors.values()]
    for j in np.concatenate([rng.permutation(count) for _ in range(3)]):
        X = _pushed(space, X, j, lattice[j], rng)
    corners = X[is_new(X, X[:0])]
    groups = [corners[rng.integers(len(corners), size=(size, _WALKERS // size))] for size in (2, 3)]
    means = np.vstack([*(group.mean(axis=0) for group in groups), corners.mean(axis=0)])
    coarse = np.column_stack([rng.choice(levels(factor, 3), _WALKERS) for factor in space.factors.values()])
    X = np.vstack([corners, _tidy(region, means, _SHARE), coarse, inner])
    X = X[space.allows(X)]
    return rng.permutation(X[is_new(X, X[:0])])


def _pushed(space: Space, X: Array, j: int, values: Array, rng: np.random.Generator) -> Array:
    """Each setting with factor j as low or as high as is allowed. In a mixture, another component makes up for it."""
    trials = np.repeat(X[:, None], len(values) + 1, axis=1)
    trials[:, 1:, j] = values
    if (mixture := space.mixture) and j in mixture.columns:
        rows, other = np.arange(len(X)), rng.choice([k for k in mixture.columns if k != j], len(X))
        shared = (X[:, j] + X[rows, other])[:, None]
        trials[rows, :, other] = (shared - trials[..., j]).clip(*space.bounds[:, other, None])
        trials[..., j] = shared - trials[rows, :, other]
        trials = space.settle(trials.reshape(-1, X.shape[1])).reshape(trials.shape)
    allowed = space.allows(trials.reshape(-1, X.shape[1])).reshape(len(X), -1)
    reach = rng.random(allowed.shape) if j in space.categories else trials[..., j] * rng.choice([-1, 1], (len(X), 1))
    return trials[np.arange(len(X)), np.where(allowed, reach, -np.inf).argmax(axis=1)]


def nearby(region: Region, X: Array, moving: Array, groups: Array, reach: float) -> tuple[Array, Array]:
    """Settings around each row of tied factors, shape (rows, offers, factors), and which of them are allowed.

    Only the `moving` factors change, by up to `reach` of their extent. The rows of a group take the same steps: in
    one factor, in two, or along a chord of the region, which fits a region of any shape.
    """
    space, rng, count = region.part, region.rng, X.shape[1]
    shape = (groups.max() + 1, _NEARBY + 2 * count)
    lengths = reach * 10 ** rng.uniform(-1, 0.3, shape)
    spans = np.ptp(space.bounds, axis=0)
    ends = region.sample[rng.integers(len(region.sample), size=(2, *shape))]
    one, other = np.eye(count)[rng.choice(np.flatnonzero(moving), (2, *shape))]
    least = spans / [max((factor.count or np.inf) - 1, 1) for factor in space.factors.values()]
    sizes = np.maximum(lengths[..., None] * region.extent, least) * rng.choice([-1, 1], (*shape, 1))
    kind = (np.arange(shape[1]) % 3)[:, None]
    steps = np.where(kind == 0, (ends[0] - ends[1]) * moving * 2 * lengths[..., None], one * sizes)
    steps += (kind == 1) * other * sizes * rng.standard_normal((*shape, 1))
    if (mixture := space.mixture) and len(able := [j for j in mixture.columns if moving[j]]):
        steps -= np.eye(count)[rng.choice(able, shape)] * steps[..., mixture.columns].sum(axis=2, keepdims=True)
    trials = _tidy(region, (X[:, None] + steps[groups]).reshape(-1, count), lengths[groups].ravel() / 4)
    trials = np.where(steps[groups].any(axis=2, keepdims=True) & moving, trials.reshape(len(X), -1, count), X[:, None])
    return trials, space.allows(trials.reshape(-1, count)).reshape(len(X), -1)


def _tidy(region: Region, X: Array, shares: Array | float) -> Array:
    """Settings that can be made, with just enough digits to resolve each row's share of the region's extent."""
    space = region.part
    X = space.snap(X)
    scales = 10 ** -np.floor(np.log10(np.reshape(shares, (-1, 1)) * np.maximum(region.extent, 1e-12)))
    rounded = np.where((space.bounds[:, None] == X).any(axis=0), X, np.rint(X * scales) / scales + 0.0)
    smooth = [factor.count is None for factor in space.factors.values()]
    return space.settle(np.where(smooth, rounded.clip(*space.bounds), X))
