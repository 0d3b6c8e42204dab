"""The simplest patterns: the full factorial, the star and Plackett-Burman."""

import math
from collections.abc import Mapping

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.aberration import aberration
from optiforge.designs.coding import from_coded, refuse_many_levels, varied
from optiforge.designs.grids import grid, level_counts, spaced
from optiforge.designs.limits import MOST_GRID_RUNS
from optiforge.errors import InputError, OptiforgeError, whole_number
from optiforge.study import Space

MOST_SCREENING_RUNS = 112  # pydoe builds every multiple of 4 up to here


def full_factorial(space: Space, *, levels: int | Mapping[str, int] = 2) -> Array:
    """Every combination of evenly spaced levels. A factor that lists its levels uses all of them."""
    counts = level_counts(space, levels)
    if (size := math.prod(counts)) > MOST_GRID_RUNS:
        raise InputError(
            f"a full factorial of {' × '.join(map(str, counts))} levels has {size:,} runs, and the limit is "
            f"{MOST_GRID_RUNS:,}; use fewer levels, plackett-burman to screen, or lhs"
        )
    return grid(space, counts)


def star(space: Space, *, centre: bool = True) -> Array:
    """Each factor at its lowest and highest value with the others in the middle, and the centre point if asked."""
    if not isinstance(centre, bool):
        raise InputError(f"centre must be True or False, not {centre!r}")
    columns = varied(space)
    for name, factor in space.factors.items():
        if factor.count != 1 and (factor.is_categorical or factor.count == 2):
            raise InputError(f"a star needs a middle value, and {name!r} has none; hold it fixed or use full-factorial")
    middle = [spaced(factor, 3)[1] for factor in space.factors.values()]
    X = np.tile(middle, (2 * len(columns) + centre, 1))
    for arm, j in enumerate(columns):
        X[2 * arm : 2 * arm + 2, j] = space.bounds[:, j]
    return X


def plackett_burman(space: Space, *, runs: int | None = None) -> Array:
    """An orthogonal two-level screening design, by default in the fewest runs: the next multiple of 4."""
    refuse_many_levels(space, "plackett-burman")
    columns = varied(space)
    fewest = len(columns) // 4 * 4 + 4
    if fewest > MOST_SCREENING_RUNS:
        raise InputError(f"plackett-burman takes up to {MOST_SCREENING_RUNS - 1} factors, not {len(columns)}; use lhs")
    runs = whole_number(
        f"runs for {len(columns)} factors", fewest if runs is None else runs, fewest, MOST_SCREENING_RUNS
    )
    if runs % 4:
        raise InputError(
            f"plackett-burman needs a multiple of 4 runs, not {runs}; use {runs // 4 * 4} or {runs // 4 * 4 + 4}"
        )

    signs = _screening_signs(runs, len(columns))
    model = np.column_stack([np.ones(runs), signs])
    if not np.array_equal(model.T @ model, runs * np.eye(len(columns) + 1)):
        raise OptiforgeError(f"pydoe's Plackett-Burman design of {runs} runs is not orthogonal; try another count")
    return from_coded(space, columns, signs)


def _screening_signs(runs: int, count: int) -> Array:
    """The least aliased choice of columns. The first will not do: in 8 runs the third is the product of the others."""
    from pydoe import pbdesign

    arrays = [pbdesign(runs - 1)]
    if runs % 8 == 0 and count <= runs // 2:  # half the runs and their mirror image keep main effects clear
        half = np.column_stack([np.ones(runs // 2), pbdesign(runs // 2 - 1)])
        arrays.append(np.vstack([half, -half]))
    return min((_best_columns(array, count) for array in arrays), key=lambda signs: aberration(signs @ signs.T))


def _best_columns(signs: Array, count: int) -> Array:
    chosen: list[int] = []
    for _ in range(count):
        agreement = signs[:, chosen] @ signs[:, chosen].T
        trials = {j: aberration(agreement + np.outer(c, c)) for j, c in enumerate(signs.T) if j not in chosen}
        chosen.append(min(trials, key=trials.__getitem__))
    return signs[:, chosen]
