"""Evenly spaced values of factors, and every combination of them."""

import math
from collections.abc import Mapping

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.limits import MOST_GRID_RUNS
from optiforge.errors import InputError, look_up, whole_number
from optiforge.study import Factor, Space


def grid(space: Space, counts: list[int]) -> Array:
    """Every combination of so many evenly spaced values of each factor."""
    X = np.empty((1, 0))
    for factor, count in zip(space.factors.values(), counts, strict=True):
        X = np.column_stack([X.repeat(count, axis=0), np.tile(spaced(factor, count), len(X))])
    return X


def spaced(factor: Factor, count: int) -> Array:
    """Array values from the lowest to the highest, as evenly spaced as its steps or levels allow."""
    if factor.count is not None:
        return factor.from_unit((np.linspace(0, factor.count - 1, count).round() + 0.5) / factor.count)
    low, high = factor.bounds
    values = np.linspace(low, high, count)
    spacing = (high - low) / max(count - 1, 1)
    values[1:-1] = values[1:-1].round(3 - math.floor(math.log10(spacing))) + 0.0  # 4 digits of the spacing
    return values


def level_counts(space: Space, levels: int | Mapping[str, int]) -> list[int]:
    """How many values of each factor the option `levels` asks for."""
    by_name = levels if isinstance(levels, Mapping) else {}
    common = 2 if isinstance(levels, Mapping) else whole_number("levels", levels, 2, MOST_GRID_RUNS)
    counts = {name: len(f.levels) if f.levels else min(common, f.count or common) for name, f in space.factors.items()}
    for name, count in by_name.items():
        factor = look_up("factor", name, space.factors)
        if factor.levels is None:
            counts[name] = whole_number(f"levels of {name!r}", count, 2, factor.count or MOST_GRID_RUNS)
        elif count != factor.count:
            raise InputError(f"{name!r} lists {factor.count} levels and uses them all; edit that list to get {count!r}")
    return list(counts.values())
