"""The stretch of a standard normal variable on which a condition holds.

Several independent normal causes move together in the direction that matters most to the condition, and the band ends
where it is crossed (Hasofer and Lind, 1974). Across that direction the causes still vary, which moves a curved edge.
"""

from collections.abc import Callable

import numpy as np

from optiforge.arrays import Array
from optiforge.formula.conditions import UNDEFINED

Missed = Callable[[Array], Array]
"""Causes (tries, causes, settings) to the amounts (tries, settings) by which a condition is missed; 0 at its edge."""

SURE = 1e30
NODE = np.sqrt(3)  # of Gauss-Hermite quadrature with three points
_STEPS = np.array([0.5, 1, 1.5, 2, 3, 4, 6, 10, 100, 1e4, 1e8])
_SCAN = np.concatenate([-_STEPS[::-1], [0], _STEPS])  # standard deviations at which a condition is tried
_FAR = 10  # standard deviations, beyond which the shape of an edge does not matter
_HIGHER_ORDERS = 0.3  # of an edge's bend, allowed on the safe side for what the second order leaves out


def steepest(missed: Missed, causes: int, settings: int) -> Array:
    """The unit vector of causes that moves a condition most, shape (causes, settings); zero if none does."""
    tries = np.vstack([np.zeros(causes), -3 * np.eye(causes), 3 * np.eye(causes)])
    centre, below, above = np.split(missed(np.repeat(tries[:, :, None], settings, axis=2)), [1, causes + 1])
    down, up = centre - below, above - centre
    slopes = np.where(np.abs(down) > np.abs(up), down, up)
    return slopes / np.maximum(np.linalg.norm(slopes, axis=0), 1e-300)


def band(missed: Missed, direction: Array, *, curved: bool) -> tuple[Array, Array]:
    """By setting, the ends of the stretch along a direction, nearest to 0, on which a condition holds."""
    low, high = _ends(lambda distances: missed(distances[:, None] * direction), direction.shape[1])
    return (-_rounded(missed, -direction, -low), _rounded(missed, direction, high)) if curved else (low, high)


def _ends(along: Callable[[Array], Array], count: int) -> tuple[Array, Array]:
    nodes, settings = np.arange(len(_SCAN))[:, None], np.arange(count)
    found = along(np.outer(_SCAN, np.ones(count)))
    fails = found > 0
    anchor = (np.abs(_SCAN)[:, None] + fails * 2 * _SCAN[-1]).argmin(axis=0)  # the nearest node that holds, or else 0
    below = np.where(fails & (nodes < anchor), nodes, -1).max(axis=0)
    above = np.where(fails & (nodes > anchor), nodes, len(_SCAN)).min(axis=0)
    outer, inner = np.clip([[below, above], [below + 1, above - 1]], 0, len(_SCAN) - 1)
    low, high = _crossing(along, _SCAN[inner], found[inner, settings], _SCAN[outer], found[outer, settings])
    # A condition that nothing moves keeps its own slope, so that a search can find its edge.
    steady = 50 - SURE * np.clip(found[anchor, settings], -SURE, SURE)
    never = fails[anchor, settings]
    return np.where(never | (below < 0), -(SURE**3), low), np.where(never | (above == len(_SCAN)), steady, high)


def _crossing(along: Callable[[Array], Array], inner: Array, met: Array, outer: Array, failed: Array) -> Array:
    """Where a function rises through 0 between two distances, by false position."""
    for refine in (True, True, False):
        share = np.divide(met, met - failed, out=np.zeros_like(met), where=(met <= 0) & (failed > 0))
        between = inner + (outer - inner) * np.where(failed < UNDEFINED, share, 0.5)
        if refine:
            holds = (value := along(between)) <= 0
            inner, met = np.where(holds, [between, value], [inner, met])
            outer, failed = np.where(holds, [outer, failed], [between, value])
    return between


def _rounded(missed: Missed, outward: Array, distance: Array) -> Array:
    """The distance of a straight edge that cuts off as much as the curved one, to second order."""
    if not (near := np.abs(distance) < _FAR).any():
        return distance
    across = np.eye(len(outward))[:, :, None] - outward[:, None] * outward  # each cause, less its part along it
    steps = np.concatenate([np.array([-0.25, 0, 0.25])[:, None, None] * outward, NODE * across, -NODE * across])
    found = missed(np.where(near, distance, 0) * outward + steps)
    before, centre, after = found[:3]
    slope = np.maximum(2 * (after - before), 1e-100)
    up, down = np.split(np.clip((found[3:] - centre) / slope, -_FAR, _FAR), 2)  # how much nearer the edge is there
    tilt, bend = (up - down) / (2 * NODE), (up + down) / (2 * NODE**2)
    shift, variance = (bend + _HIGHER_ORDERS * np.abs(bend)).sum(axis=0), 1 + (tilt**2 + 2 * bend**2).sum(axis=0)
    return np.where(near & (after > before), (distance - shift) / np.sqrt(variance), distance)
