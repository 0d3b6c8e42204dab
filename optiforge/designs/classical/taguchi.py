"""Taguchi's orthogonal arrays, for factors with different numbers of levels."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.aberration import aberration
from optiforge.designs.coding import varied
from optiforge.designs.grids import level_counts, spaced
from optiforge.errors import InputError, OptiforgeError, whole_number
from optiforge.study import Space

_LARGEST = 81


def taguchi(space: Space, *, levels: int | Mapping[str, int] = 2, runs: int | None = None) -> Array:
    """The smallest array in which every two factors meet equally often at all their levels, or that of `runs` rows.

    Where there is none, a factor takes a column with more levels and repeats some of its own (dummy levels).
    """
    columns = varied(space)
    counts = [level_counts(space, levels)[j] for j in columns]
    fitting = [found for array in _arrays(counts) if (found := _assigned(array, counts)) is not None]
    shape = " × ".join(map(str, counts))
    if not fitting:
        raise InputError(f"no Taguchi array of up to {_LARGEST} runs holds {shape} levels; use optimal")
    sizes = sorted(set(map(len, fitting)))
    if runs is not None and whole_number("runs", runs) not in sizes:
        raise InputError(f"the Taguchi arrays for {shape} levels have {', '.join(map(str, sizes))} runs, not {runs}")
    fitting = [array for array in fitting if runs in (None, len(array))]
    array = min(fitting, key=lambda array: (not _is_balanced(array), len(array)))
    if not _is_orthogonal(array):
        raise OptiforgeError(f"pydoe's array of {len(array)} runs is not orthogonal; try another count")

    X = np.tile(space.bounds[0], (len(array), 1))
    factors = list(space.factors.values())
    for j, count, index in zip(columns, counts, array.T, strict=True):
        X[:, j] = spaced(factors[j], count)[index]
    return X


def _arrays(counts: list[int]) -> Iterator[Array]:
    """pydoe's arrays, those that follow from them by trading a column of 4 levels for three of 2, and the full grid."""
    from pydoe import fullfact, get_orthogonal_array, list_orthogonal_arrays

    if math.prod(counts) <= _LARGEST:
        yield fullfact(counts).astype(int)
    for name in list_orthogonal_arrays():
        yield (array := get_orthogonal_array(name))
        if len(spare := np.flatnonzero(array.max(axis=0) == 3)[sum(count > 2 for count in counts) :]):
            upper, lower = np.divmod(array[:, spare], 2)
            yield np.hstack([np.delete(array, spare, axis=1), upper, lower, upper ^ lower])
    eight = get_orthogonal_array("L8(2^7)")  # its third column is the interaction of the first two
    yield np.column_stack([2 * eight[:, 0] + eight[:, 1], eight[:, 3:]])


def _assigned(array: Array, counts: list[int]) -> Array | None:
    """Level numbers for each factor from the column that suits it best and adds the least aliasing, if all fit."""
    if len(counts) > array.shape[1]:
        return None
    free = dict(enumerate(array.max(axis=0) + 1))
    chosen = np.empty((len(array), len(counts)), dtype=int)
    agreement = np.zeros((len(array), len(array)))
    for j in np.argsort(counts, kind="stable")[::-1]:
        suits = {c: (size % counts[j] > 0, size) for c, size in free.items() if size >= counts[j]}
        if not suits:
            return None
        best = min(suits.values())
        trials = {c: array[:, c] % counts[j] for c in suits if suits[c] == best}
        grown = {c: agreement + counts[j] * np.equal.outer(x, x) - 1 for c, x in trials.items()}
        _, column = min((aberration(matrix), c) for c, matrix in grown.items())
        chosen[:, j], agreement = trials[column], grown[column]
        del free[column]
    return chosen


def _is_balanced(array: Array) -> bool:
    return not any(np.ptp(np.bincount(column)) for column in array.T)


def _is_orthogonal(array: Array) -> bool:
    """Whether each pair of levels of two factors occurs in proportion to how often each does."""
    marks = [np.eye(column.max() + 1)[column] for column in array.T]
    return all(np.array_equal(len(a) * a.T @ b, np.outer(a.sum(0), b.sum(0))) for a, b in combinations(marks, 2))
