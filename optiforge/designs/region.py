"""Finding settings that meet a study's constraints, however little room those leave."""

from functools import cached_property

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.grids import grid
from optiforge.errors import InputError
from optiforge.formula import Formula
from optiforge.study import Space

_MOST_LISTED = 50_000
_SURVIVORS = 0.3  # the share of points that each stage of the search keeps
_STAGES = 60
_SAMPLE = 4096


class Region:
    """A space in two parts: the `free` columns, which can take any value, and those `tied` by constraints."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng, self.factors = space, rng, list(space.factors.values())
        is_tied = constrained(space)
        self.free, self.tied = np.flatnonzero(~is_tied).tolist(), np.flatnonzero(is_tied).tolist()

    @cached_property
    def part(self) -> Space:
        """The space of the tied factors alone."""
        factors = {name: factor for j, (name, factor) in enumerate(self.space.factors.items()) if j in self.tied}
        derived: dict[str, Formula] = {}
        for name, formula in self.space.derived.items():
            if not formula.names & {*self.space.factors, *self.space.derived} - {*factors, *derived}:
                derived[name] = formula
        return Space(factors, self.space.constraints, derived)

    @cached_property
    def sample(self) -> Array:
        """Allowed settings of the tied factors, evenly spread."""
        if not self.tied:
            return np.empty((1, 0))
        root = 2.0  # of x^(d + 1) = x + 1, whose powers give an even additive sequence (Roberts, 2018)
        for _ in range(40):
            root = (1 + root) ** (1 / (len(self.tied) + 1))
        U = (self.rng.random() + np.outer(np.arange(_SAMPLE), root ** -np.arange(1, len(self.tied) + 1))) % 1
        return candidates(self.part, 1, self.rng, U[:0], U)

    @cached_property
    def extent(self) -> Array:
        """How much of its range each tied factor has left."""
        return np.ptp(self.sample, axis=0)


def constrained(space: Space) -> Array:
    """Whether a constraint involves each factor, directly or through a derived response."""
    names = {name for constraint in space.constraints for name in constraint.names}
    for name in reversed(list(space.derived)):
        if name in names:
            names |= space.derived[name].names
    return np.array([name in names for name in space.factors])


def is_new(X: Array, previous: Array) -> Array:
    """Whether each row differs from all previous runs and from the rows above it."""
    rows = np.vstack([previous, X])
    order = np.lexsort(rows.T)
    new = np.ones(len(rows), dtype=bool)
    new[order[1:]] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    return new[len(previous) :]


def pool_size(count: int) -> int:
    """How many points of the unit cube `candidates` needs for a plan of `count` runs; a power of 2."""
    return max(8192, 1 << (2 * count).bit_length())


def candidates(space: Space, count: int, rng: np.random.Generator, previous: Array, U: Array | None = None) -> Array:
    """At least `count` allowed settings that are all new, as a rule thousands, evenly spread over the region.

    Those of the unit cube points U (by default random ones) come first, in their order.
    """
    if U is None:
        U = rng.random((pool_size(count), len(space.factors)))
    X = space.from_unit(U)
    listed = space.size <= _MOST_LISTED
    if listed:
        X = np.vstack([X, rng.permutation(grid(space, [factor.count or 0 for factor in space.factors.values()]))])
    elif space.allows(X).mean() < 0.5:
        X = np.vstack([X, space.from_unit(_close_in(space, U, rng))])
    X = X[space.allows(X)]

    rules = " and ".join(f"'{constraint}'" for constraint in space.constraints)
    if not len(X):
        found = "no setting meets" if listed else "the search found no setting that meets"
        raise InputError(f"{found} {rules}; loosen the constraints or widen the factors' ranges")
    X = X[is_new(X, previous)]
    if len(X) < count:
        raise InputError(
            f"{count} runs were asked for, but {'there are' if listed else 'the search found'} only {len(X)} different "
            f"settings{f' that meet {rules}' if rules else ''}{' besides the previous runs' if len(previous) else ''}; "
            "ask for fewer runs, or allow finer steps or wider ranges"
        )
    return X


def _close_in(space: Space, U: Array, rng: np.random.Generator) -> Array:
    """Move points of the unit cube into the allowed region by subset simulation (Au and Beck, 2001).

    Each stage keeps the points that miss the constraints least, and spreads copies of them by a random walk. Steps
    are differences between points, so they take on the shape of the region.
    """
    scale = np.array([np.median(v[v > 0]) if (v > 0).any() else 1 for v in _violations(space, U).T])

    def miss(points: Array) -> Array:
        return (_violations(space, points) / scale).sum(axis=1)

    for _ in range(_STAGES):
        missed = miss(U)
        limit = np.quantile(missed, _SURVIVORS, method="lower")
        if missed.min() < limit == missed.max():  # a plateau, as from a wrong level
            limit = missed[missed < limit].max()
        U = U[rng.choice(np.flatnonzero(missed <= limit), len(U))]
        for turn in range(24 if limit == 0 else 9):
            step = (rng.permutation(U) - rng.permutation(U)) * 10 ** rng.uniform(-1, 0.2, (len(U), 1))
            if turn % 3:  # with many factors, a step in all at once nearly always leaves the cube
                step *= rng.random(U.shape) < 2 / U.shape[1]
            moved = U + step
            inside = ((moved >= 0) & (moved <= 1)).all(axis=1)
            U = np.where((inside & (miss(moved) <= limit))[:, None], moved, U)
        if limit == 0:
            break
    return U


def _violations(space: Space, U: Array) -> Array:
    # Logarithmic, so that settings where a formula is undefined do not drown out the others.
    return np.log1p(space.violations(space.from_unit(U)).clip(min=0))
