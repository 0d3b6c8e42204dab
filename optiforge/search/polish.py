"""Local search for one objective: gradients for continuous factors, and neighbours for the others."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.grids import spaced
from optiforge.search.descent import descend
from optiforge.search.problem import Candidates, SpaceProblem
from optiforge.study import Factor, Space

_MOST_PAIRED = 80  # single moves that are also tried two at a time
_MOST_MOVES = 200


@dataclass(frozen=True)
class Effort:
    """How long a polish goes on. Gains are in the typical spread of the objective."""

    tolerance: float  # the least gain of a step
    patience: int  # calls of the function
    least_gain: float  # of so many calls together
    factors: float  # with more, a descent gets no more steps, and moves are not paired


BRIEF = Effort(tolerance=1e-7, patience=30, least_gain=1e-4, factors=6)  # enough to tell the best of several basins
FULL = Effort(tolerance=1e-13, patience=100, least_gain=1e-6, factors=np.inf)


class _Stalled(Exception):
    """On a function with small kinks, as a blend with trees has, SLSQP would search its lines to the last step."""


def polish(problem: SpaceProblem, best: Candidates, effort: Effort = FULL) -> Candidates:
    """The bottom of the basin of one candidate. It is never worse than the start."""
    best = _downhill(problem, best, effort)
    for _ in range(_MOST_MOVES):
        singles, pairs = _neighbours(problem.space, best.X[0])
        tries = (singles, pairs) if problem.n_var <= effort.factors else (singles,)
        nearby = (problem.assess(X).ranked()[:1] for X in tries if len(X))
        if not (better := next((one for one in nearby if one.beats(best)[0]), None)):
            break
        best = _downhill(problem, better, effort)
    return best


def _downhill(problem: SpaceProblem, start: Candidates, effort: Effort) -> Candidates:
    """The best candidate that a descent over the continuous factors comes upon."""
    space, leaders = problem.space, deque([start], maxlen=effort.patience + 1)

    def scaled(X: Array) -> tuple[Array, Array]:
        points = problem.assess_unsnapped(np.vstack([space.snap(X[:1]), space.snap_each(X[1:])]))
        leaders.append((leaders[-1] + (points[:1] if space.mixture else points)).ranked()[:1])
        if len(leaders) > effort.patience and _gain(problem, leaders[0], leaders[-1]) < effort.least_gain:
            raise _Stalled
        return (points.F - start.F) / problem.f_scale, points.G / problem.g_scale

    smooth = np.array([factor.count is None for factor in space.factors.values()])
    if smooth.any():
        steps = 40 + 10 * int(min(smooth.sum(), effort.factors))
        with suppress(_Stalled):
            descend(scaled, space, start.X, smooth, steps=steps, tolerance=effort.tolerance)
    return leaders[-1]


def _gain(problem: SpaceProblem, before: Candidates, after: Candidates) -> float:
    """Until the limits are met, it is the share of the violation that is gone."""
    if before.violation[0]:
        return float(1 - after.violation[0] / before.violation[0])
    return float((before.F - after.F).item() / problem.f_scale[0])


def _neighbours(space: Space, x: Array) -> tuple[Array, Array]:
    """The settings with one discrete factor moved; and those with two, as sliding along a constraint takes."""
    moves = sorted(
        (reach, j, value) for j, factor in enumerate(space.factors.values()) for reach, value in _moves(factor, x[j])
    )
    singles = np.tile(x, (len(moves), 1))
    for row, (_, j, value) in zip(singles, moves, strict=True):
        row[j] = value
    first, second = singles[np.array(np.triu_indices(min(len(moves), _MOST_PAIRED), 1))]
    return singles, np.asarray(np.where(first != x, first, second))


def _moves(factor: Factor, value: float) -> list[tuple[int, float]]:
    """Other values of a factor, each with its reach: every level, or 1, 2, 4, ... steps either way."""
    if (count := factor.count) is None:
        return []
    if factor.step is None:
        moves = [(1, level) for level in spaced(factor, count)]
    else:
        steps = np.outer(2 ** np.arange((count - 1).bit_length()), [-1, 1]).ravel()
        moves = list(zip(np.abs(steps), factor.snap(value + steps * factor.step), strict=True))
    return [(reach, other) for reach, other in moves if other != value]
