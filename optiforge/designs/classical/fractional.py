"""Two-level fractional factorials, and the fold-over that takes their aliases apart."""

import math
from collections.abc import Sequence

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.aberration import best_fraction, resolution_of, signs, word_lengths
from optiforge.designs.coding import from_coded, refuse_many_levels, varied
from optiforge.designs.layout import Earlier, Layout
from optiforge.designs.region import is_new
from optiforge.errors import InputError, look_up, whole_number
from optiforge.study import Space

_MOST_BITS = 9
_MOST_FACTORS = 63


def fractional(space: Space, *, runs: int | None = None, resolution: int | None = None) -> Array:
    """The fraction of minimum aberration in so many runs, or in the fewest that give the resolution, by default IV."""
    refuse_many_levels(space, "fractional")
    columns = varied(space)
    return from_coded(space, columns, fraction(len(columns), runs=runs, resolution=resolution))


def fraction(factors: int, *, runs: int | None = None, resolution: int | None = None) -> Array:
    """The same in coded units. The resolution is measured on the result."""
    if factors > _MOST_FACTORS:
        raise InputError(f"a fraction takes up to {_MOST_FACTORS} factors, not {factors}; use plackett-burman")
    if resolution is None:
        resolution = 4 if runs is None else 3
    resolution = whole_number("resolution", resolution, 3, _MOST_FACTORS)
    sizes = [1 << bits for bits in range(factors.bit_length(), min(factors, _MOST_BITS) + 1)]
    if runs is not None and whole_number("runs", runs) not in sizes:
        raise InputError(
            f"a fraction for {factors} factors has {' or '.join(map(str, sizes))} runs, not {runs}; use one of those, "
            "with replicates for more, or plackett-burman or optimal for other counts"
        )
    for size in sizes if runs is None else [int(runs)]:
        if size >= _fewest_runs(factors, resolution):
            bits = size.bit_length() - 1
            Z = signs(np.array(best_fraction(factors, bits)), bits)
            if (resolution_of(word_lengths(Z)) or math.inf) >= resolution:
                return Z
    raise InputError(
        f"no fraction of resolution {resolution} was found for {factors} factors in {runs or f'up to {sizes[-1]}'} "
        f"runs; {'leave out runs, or ' if runs else ''}ask for a lower resolution"
    )


def fold_over(space: Space, earlier: Earlier, *, factors: Sequence[str] | None = None) -> Layout:
    """The previous runs with low and high exchanged, in all factors or in those named. Whole plots stay."""
    if not len(previous := earlier.layout.X):
        raise InputError("a fold-over mirrors earlier runs; give them, or their plan, as previous")
    columns = {name: j for j, name in enumerate(space.factors)}
    X = previous.copy()
    for name in columns if factors is None else [factors] if isinstance(factors, str) else factors:
        j = look_up("factor", name, columns)
        values, index = np.unique(previous[:, j], return_inverse=True)
        if len(values) > (2 if j in space.categories else 3):
            raise InputError(
                f"a fold-over exchanges two levels, and the previous runs have {len(values)} of {name!r}; fold on "
                "other factors, or add runs with optimal"
            )
        X[:, j] = values[::-1][index]
    if not is_new(X, previous).any():
        raise InputError(
            "this fold-over only repeats the previous runs, as a full one does at resolution IV; fold on one factor "
            "to free its interactions, or add runs with optimal"
        )
    return Layout(X, whole_plot=earlier.layout.whole_plot)


def _fewest_runs(factors: int, resolution: int) -> int:
    """Rao's bound: no orthogonal array of this resolution is smaller."""
    half, odd = divmod(min(resolution - 1, factors), 2)
    return sum(math.comb(factors, i) for i in range(half + 1)) + odd * math.comb(factors - 1, half)
