"""Kriging on exact runs, many of which follow from the others."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from optiforge.arrays import Array
from optiforge.surrogates.likelihood import Solution
from optiforge.surrogates.newton import maximize
from optiforge.terms import independent_columns

_TELLING = 100  # nuggets; a site with less variance left, given the others, tells nothing new


def without_redundant(best: Solution, starts: Sequence[Array], low: Array, high: Array) -> Solution:
    """`best`, whose nugget is the least allowed, with θ and the variance estimated from the telling sites alone.

    Each of the others is predicted better than the nugget says it can be. The likelihood takes that for evidence of a
    small process variance, and gives up the fit between the spread sites to get one.
    """
    problem, high = best.problem, np.append(high[:-1], low[-1])
    _, pivots, rank, _ = lapack.dpstrf(best.kernel.matrix(problem.sites, problem.sites), tol=_TELLING * best.nugget)
    telling = problem.on(np.sort(pivots[:rank]) - 1)
    if rank == len(pivots) or not independent_columns(telling.trend, most=max(rank - 2, 0)).all():
        return best
    thinned = maximize(telling, [best.parameters, *starts], low, high)
    whole = problem.at(thinned.parameters)
    if not (np.isfinite(whole.cost) and whole.variance < thinned.variance):  # the others did have something to tell
        return best
    whole.variance = thinned.variance
    return whole
