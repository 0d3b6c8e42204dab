"""Descent along the gradient of a vectorized function, inside bounds and constraints."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from optiforge.arrays import Array
from optiforge.study import Space

_DIFFERENCE = 1e-6  # of a factor's range
_CLEARANCE = 1e-8  # SLSQP may end a little beyond the bound that it is given
_LARGEST = 1e6  # what an undefined cost or constraint is cut to


def descend(
    function: Callable[[Array], tuple[Array, Array]],
    space: Space,
    x: Array,
    moving: Array,
    *,
    steps: int,
    tolerance: float,
) -> Array:
    """Where SLSQP ends from x, shape (1, factors), if it changes the continuous factors that `moving` marks.

    `function` gives the costs of some settings, and their constraints G, which begin with those of the space. It is
    called with a setting followed by its central differences, which leave a mixture's total. The first step, in factor
    ranges, is the slope of the cost, so scale that to suit. The search ends at a gain below `tolerance`.
    """
    (low, high), mixture, count = space.bounds[:, moving], space.mixture, int(moving.sum())
    offsets = _DIFFERENCE * np.vstack([np.zeros(count), np.eye(count), -np.eye(count)])
    origin = (x[0, moving] - low) / (high - low)

    def settings(U: Array) -> Array:
        X = np.repeat(x, len(U), axis=0)
        X[:, moving] = low + U * (high - low)
        return X

    @lru_cache(maxsize=1)
    def linearized(*u: float) -> tuple[Array, Array]:
        """The cost and then the room that each inequality leaves; and their gradients, a row each."""
        U = np.clip(u + offsets, 0, 1)
        costs, G = function(settings(U))
        room = -np.delete(G, [mixture.constraint] if mixture else [], axis=1) - _CLEARANCE
        Y = np.clip(np.column_stack([costs, room]), -_LARGEST, _LARGEST)
        slopes = (Y[1 : count + 1] - Y[count + 1 :]).T / np.diag(U[1 : count + 1] - U[count + 1 :])
        return Y[0], np.ascontiguousarray(slopes)

    inside = {"type": "ineq", "fun": lambda u: linearized(*u)[0][1:], "jac": lambda u: linearized(*u)[1][1:]}
    totals = mixture.equalities(np.flatnonzero(moving), high - low, origin) if mixture else []
    result = minimize(
        lambda u: linearized(*u)[0][0],
        origin,
        jac=lambda u: linearized(*u)[1][0],
        method="SLSQP",
        bounds=[(0, 1)] * count,
        constraints=[inside, *totals],
        options={"maxiter": steps, "ftol": tolerance},
    )
    return space.snap(settings(result.x[None]))
