"""Runs from a scrambled Sobol' sequence."""

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.limits import MOST_SPREAD_RUNS
from optiforge.designs.region import candidates, constrained, is_new, pool_size
from optiforge.designs.spread.steps import balanced_column, push_apart, rounded, select, without_repeats
from optiforge.errors import whole_number
from optiforge.study import Space


def sobol(space: Space, rng: np.random.Generator, previous: Array, *, runs: int) -> Array:
    """The first `runs` allowed points of the sequence, with steps and levels evened out.

    To fill the gaps between previous runs, to balance a constrained category, or in a region too narrow for the
    sequence to hit, they are chosen for their distance from thousands of candidates instead.
    """
    runs = whole_number("runs", runs, 1, MOST_SPREAD_RUNS)

    from scipy.stats import qmc

    sequence = qmc.Sobol(len(space.factors), rng=rng).random(pool_size(runs))
    pool, tied = candidates(space, runs, rng, previous, sequence), constrained(space)
    too_few = space.allows(space.from_unit(sequence)).sum() < runs
    in_order = not (len(previous) or too_few or tied[list(space.categories)].any())
    X = pool[:runs] if in_order else select(space, pool, runs, previous)
    for j, factor in enumerate(space.factors.values()):
        if factor.count is not None and not tied[j]:
            X[np.argsort(X[:, j], kind="stable"), j] = balanced_column(factor, runs, rng, previous[:, j])
    if not is_new(X, previous).all():
        X = without_repeats(space, push_apart(space, X, rng, previous), rng, previous)
    return rounded(space, X, previous, 1 << (runs + len(previous) - 1).bit_length())
