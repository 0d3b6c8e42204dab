"""Designs for a full quadratic: central composite and Box-Behnken."""

import math
from numbers import Real

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.blocks import split_into_blocks
from optiforge.designs.classical.fractional import fraction
from optiforge.designs.coding import from_coded, varied, with_middle
from optiforge.designs.grids import grid
from optiforge.designs.layout import Layout
from optiforge.designs.limits import MOST_SPREAD_RUNS, check_size
from optiforge.errors import InputError, look_up, whole_number
from optiforge.study import Space
from optiforge.terms import choose_basis, independent_columns

_MOST_FACTORS = 16


def central_composite(
    space: Space,
    rng: np.random.Generator,
    *,
    alpha: str | float | None = None,
    outside: bool = False,
    centre_points: int | None = None,
    blocks: int = 1,
) -> Layout:
    """A cube of resolution V, two axial runs for each factor, and centre points.

    `alpha` is the axial distance over the cube's. The cube shrinks to keep the axial runs within the bounds, unless
    they may lie `outside`. With blocks, the axial runs make the last one.
    """
    columns = _numbers(space, "central-composite", 2)
    if not isinstance(outside, bool):
        raise InputError(f"outside must be True or False, not {outside!r}")
    k, blocks = len(columns), whole_number("blocks", blocks, 1, MOST_SPREAD_RUNS)
    cube = fraction(k, resolution=5)
    if blocks > 2:  # twice the cube may be needed to keep the blocks clear of interactions
        cube, cube_block = _blocked_cube(cube, blocks - 1, rng)
    else:
        cube_block = np.zeros(len(cube), dtype=int)
    centre_points = max(4, 2 * blocks) if centre_points is None else centre_points
    centre_points = whole_number("centre_points", centre_points, 0, MOST_SPREAD_RUNS)
    in_cube = centre_points // blocks * (blocks - 1) if blocks > 1 else centre_points // 2

    named = {
        "face": 1.0,
        "rotatable": len(cube) ** 0.25,
        "orthogonal": math.sqrt(len(cube) * (2 * k + centre_points - in_cube) / (2 * (len(cube) + in_cube))),
    }
    if alpha is None:
        alpha = "face" if not outside else "orthogonal" if blocks > 1 else "rotatable"
    distance = look_up("alpha", alpha, named) if isinstance(alpha, str) else alpha
    if isinstance(distance, bool) or not isinstance(distance, Real) or not 0 < float(distance) <= 10:
        raise InputError(f"alpha must be {', '.join(named)} or a number above 0 and up to 10, not {alpha!r}")

    Z = np.vstack([cube, np.kron(np.eye(k), [[-distance], [distance]]), np.zeros((centre_points, k))])
    X = _crossed(space, columns, Z if outside else Z / max(distance, 1))
    if blocks == 1:
        return Layout(X)
    last = blocks - 1
    block = np.r_[cube_block, [last] * 2 * k, np.arange(in_cube) % last, [last] * (centre_points - in_cube)]
    return Layout(X, np.resize(block.astype(int), len(X)))


def box_behnken(space: Space, *, centre_points: int | None = None) -> Array:
    """Three levels, with no run in a corner."""
    columns = _numbers(space, "box-behnken", 3)
    if centre_points is not None:
        centre_points = whole_number("centre_points", centre_points, 1, MOST_SPREAD_RUNS)
    from pydoe import bbdesign

    return _crossed(space, columns, bbdesign(len(columns), center=centre_points))


def _numbers(space: Space, kind: str, least: int) -> list[int]:
    columns = with_middle(space)
    if not least <= len(columns) <= _MOST_FACTORS:
        raise InputError(
            f"{kind} needs {least} to {_MOST_FACTORS} numeric factors with three or more values, and there are "
            f"{len(columns)}; use optimal"
        )
    return columns


def _blocked_cube(cube: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The smallest cube, from this one up, whose blocks are orthogonal to all interactions of two factors."""
    k = cube.shape[1]
    for runs in (len(cube), 2 * len(cube), 4 * len(cube)):
        if runs <= min(2**k, 512) and runs % count == 0 and runs >= 4 * count:
            cube = fraction(k, runs=runs)
            block = split_into_blocks(cube, np.zeros(k, dtype=int), count, rng)
            parts = (cube[block == number] for number in range(count))
            if all(np.array_equal(part.T @ part, len(part) * np.eye(k)) for part in parts):
                return cube, block
    raise InputError(
        f"a central composite of {k} factors has no {count + 1} orthogonal blocks: the axial runs make one, and the "
        "cube 1, 2, 4 or 8 if it is large enough. Use 2 blocks, or optimal"
    )


def _crossed(space: Space, columns: list[int], Z: Array) -> Array:
    """The settings of Z, once for each combination of the factors that have no middle."""
    others = [j for j in varied(space) if j not in columns]
    counts = [factor.count or 0 if j in others else 1 for j, factor in enumerate(space.factors.values())]
    check_size(len(Z) * math.prod(counts), "repeating the design for every combination of categories")
    X = from_coded(space, columns, Z)
    low, high = space.bounds[:, columns]
    basis = choose_basis("quadratic", [""] * len(columns), np.zeros(len(columns), dtype=int))
    as_set = (2 * X[:, columns] - low - high) / (high - low)
    if not all(independent_columns(basis.matrix(runs)).all() for runs in (Z, as_set)):
        raise InputError("these runs cannot separate the terms of a quadratic; add centre_points")
    crossed = grid(space, counts).repeat(len(X), axis=0)
    crossed[:, columns] = np.tile(X[:, columns], (math.prod(counts), 1))
    return crossed
