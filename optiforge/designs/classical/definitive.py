"""Definitive screening designs (Jones and Nachtsheim, 2011 and 2013)."""

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.coding import from_coded, refuse_many_levels, varied, with_middle
from optiforge.errors import InputError, OptiforgeError, whole_number
from optiforge.study import Space

_MOST_FACTORS = 48


def definitive_screening(space: Space, *, runs: int | None = None) -> Array:
    """Three levels in about twice as many runs as factors, with main effects clear of all second-order terms."""
    refuse_many_levels(space, "definitive-screening")
    numbers = with_middle(space)
    if not numbers:
        raise InputError("definitive-screening needs a factor with a middle value; use fractional or plackett-burman")
    patterns = definitive_patterns(space)
    if runs is not None and whole_number("runs", runs) not in patterns:
        sizes = ", ".join(map(str, sorted(sorted(patterns, key=lambda size: abs(size - runs))[:4])))
        raise InputError(f"no definitive screening design of these factors has {runs} runs; the nearest have {sizes}")
    Z = patterns[runs or min(patterns)]

    second_order = np.column_stack([np.ones(len(Z)), Z, Z[:, : len(numbers)] ** 2])
    if np.einsum("ri,rj,rk->ijk", Z, Z, Z).any() or np.linalg.matrix_rank(second_order) < second_order.shape[1]:
        raise OptiforgeError(f"pydoe's definitive screening design of {len(Z)} runs is aliased; try another count")
    return from_coded(space, numbers + [j for j in varied(space) if j not in numbers], Z)


def definitive_patterns(space: Space) -> dict[int, Array]:
    """The coded designs by their number of runs. The larger ones are made for more factors than there are."""
    if (count := len(varied(space))) > _MOST_FACTORS:
        raise InputError(f"definitive-screening takes up to {_MOST_FACTORS} factors, not {count}; use plackett-burman")
    from pydoe import definitive_screening_design

    numbers = len(with_middle(space))
    spare = range(max(4 - count, 0), min(_MOST_FACTORS - count, 16) + 1)
    designs = (definitive_screening_design(numbers, count - numbers, n_fake_factors=n) for n in reversed(spare))
    return {len(Z): Z for Z in designs}
