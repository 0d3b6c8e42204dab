"""Local search for one objective: gradients for continuous factors, and neighbours for the others."""

from collections import deque
from contextlib import suppress

import numpy as np

from optiforge.arrays import Array
from optiforge.search.descent import descend
from optiforge.search.problem import Candidates, SpaceProblem
from optiforge.study import Factor, Space

FEW_FACTORS = 6  # a brief descent takes no more steps than a full one does with so many

_MOST_PAIRED = 80  # single moves that are also tried two at a time
_PATIENCE = 100  # calls of the function without a gain


class _Stalled(Exception):
    """On a function with small kinks, as a blend with trees has, SLSQP would search its lines to the last step."""


def polish(problem: SpaceProblem, best: Candidates, *, brief: bool = False) -> Candidates:
    """The bottom of the basin of one candidate, or if `brief` nearly so. It is never worse than the start."""
    best = _downhill(problem, best, brief)
    for _ in range(200):
        singles, pairs = _neighbours(problem.space, best.X[0])
        nearby = problem.assess(singles).ranked()[:1]
        if not nearby.beats(best)[0] and len(pairs) and not (brief and problem.n_var > FEW_FACTORS):
            nearby = problem.assess(pairs).ranked()[:1]
        if not nearby.beats(best)[0]:
            break
        best = _downhill(problem, nearby, brief)
    return best


def _downhill(problem: SpaceProblem, start: Candidates, brief: bool) -> Candidates:
    """The best candidate that a descent over the continuous factors comes upon."""
    space, leaders = problem.space, deque([start], maxlen=_PATIENCE + 1)
    least_gain = problem.f_scale[0] * (1e-4 if brief else 1e-6)

    def scaled(X: Array) -> tuple[Array, Array]:
        points = problem.assess_unsnapped(np.vstack([space.snap(X[:1]), space.snap_each(X[1:])]))
        leaders.append((leaders[-1] + (points[:1] if space.mixture else points)).ranked()[:1])
        old, new = leaders[0], leaders[-1]
        if len(leaders) > _PATIENCE and not old.violation[0] and old.F[0, 0] - new.F[0, 0] < least_gain:
            raise _Stalled
        return (points.F - start.F) / problem.f_scale, points.G / problem.g_scale

    smooth = np.array([factor.count is None for factor in space.factors.values()])
    if count := int(smooth.sum()):
        steps = 40 + 10 * (min(count, FEW_FACTORS) if brief else count)
        with suppress(_Stalled):
            descend(scaled, space, start.X, smooth, steps=steps, tolerance=1e-13)
    return leaders[-1]


def _neighbours(space: Space, x: Array) -> tuple[Array, Array]:
    """The setting and those with one discrete factor moved; and those with two, as sliding along a constraint takes."""
    moves = sorted(
        (reach, j, value) for j, factor in enumerate(space.factors.values()) for reach, value in _moves(factor, x[j])
    )
    singles = np.tile(x, (len(moves), 1))
    for row, (_, j, value) in zip(singles, moves, strict=True):
        row[j] = value
    first, second = singles[np.array(np.triu_indices(min(len(moves), _MOST_PAIRED), 1))]
    return np.vstack([x, singles]), np.asarray(np.where(first != x, first, second))


def _moves(factor: Factor, value: float) -> list[tuple[int, float]]:
    """Other values of a factor, each with its reach: every level, or 1, 2, 4, ... steps either way."""
    if (count := factor.count) is None:
        return []
    if factor.step is None:
        return [(1, level) for level in factor.from_unit((np.arange(count) + 0.5) / count) if level != value]
    reaches = [2**power for power in range((count - 1).bit_length())]
    return [(reach, value + sign * reach * factor.step) for reach in reaches for sign in (-1, 1)]
