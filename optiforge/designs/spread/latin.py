"""The Latin hypercube, optimized for the distance between its runs."""

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.coding import plot_factors
from optiforge.designs.layout import Layout
from optiforge.designs.limits import MOST_SPREAD_RUNS
from optiforge.designs.region import candidates, constrained, is_new
from optiforge.designs.spread.steps import balanced_column, push_apart, rounded, select, without_repeats
from optiforge.errors import InputError, whole_number
from optiforge.study import Space


def latin_hypercube(
    space: Space, rng: np.random.Generator, previous: Array, *, runs: int, whole_plots: int | None = None
) -> Array | Layout:
    """With `whole_plots`, the hard-to-change factors are set only so many times."""
    X = space_filling(space, whole_number("runs", runs, 1, MOST_SPREAD_RUNS), rng, previous)
    if whole_plots is None:
        return X
    hard = plot_factors(space)
    if space.mixture and set(hard) & set(space.mixture.columns):
        raise InputError("lhs cannot hold a part of a mixture through a whole plot; use split-plot")
    plot = np.arange(runs) % whole_number("whole_plots", whole_plots, 1, runs)
    X[:, hard] = space_filling(space, whole_plots, rng, previous)[plot][:, hard]
    X = push_apart(space, X, rng, previous, hard)

    good = space.allows(X) & is_new(X, previous)
    spare = X if good.all() else rounded(space, candidates(space, runs, rng, previous), previous, 10 * runs)
    for number in np.unique(plot[~good]):
        rows, taken = ~good & (plot == number), np.vstack([previous, X[good]])
        pool = spare.copy()
        pool[:, hard] = X[rows][0, hard]
        pool = pool[space.allows(pool) & is_new(pool, taken)]
        if len(pool) < rows.sum():
            raise InputError(f"a whole plot has no room for {(plot == number).sum()} different runs; use more of them")
        X[rows], good[rows] = select(space, pool, rows.sum(), taken), True
    return Layout(X, whole_plot=plot)


def space_filling(space: Space, count: int, rng: np.random.Generator, previous: Array | None = None) -> Array:
    """`count` allowed settings, all different, that lie far from each other and from the previous ones.

    A factor outside the constraints gets a Latin column: one value in each stratum, or each level equally often.
    The others cover what the constraints leave of them. Raises InputError if there is too little room.
    """
    X = np.empty((count, len(space.factors)))
    if not count:
        return X
    previous = X[:0] if previous is None else previous
    if space.constraints or count > space.size:
        X = select(space, candidates(space, count, rng, previous), count, previous)
    for j, (factor, tied) in enumerate(zip(space.factors.values(), constrained(space), strict=True)):
        if not tied:
            X[:, j] = rng.permutation(balanced_column(factor, count, rng, previous[:, j]))
    X = without_repeats(space, push_apart(space, X, rng, previous), rng, previous)
    return rounded(space, X, previous, count + len(previous))
