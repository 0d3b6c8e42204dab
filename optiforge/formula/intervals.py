"""Bounds on a formula over a box, by interval arithmetic (Moore, 1966)."""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from optiforge.arrays import Array
from optiforge.formula.tree import COMPARISON, FUNCTIONS, Call, Formula, Name

Box = Mapping[str, tuple[float, float]]
Interval = tuple[Array, Array]  # the ends for each of many boxes; NaN where the formula may be undefined

_OUTWARDS = 4 * np.finfo(float).eps  # covers the rounding of each operation
_MOST_BOXES = 256
_MOST_SPLITS = 24


def bounds(formula: Formula, box: Box) -> tuple[float, float]:
    """Limits that the formula keeps within over `box`, a range for each name. Infinite if it may be undefined there.

    They are safe, but not tight where a name occurs twice.
    """
    with np.errstate(all="ignore"):
        low, high = _interval(formula, {name: (np.array(low), np.array(high)) for name, (low, high) in box.items()})
    return (float(low), float(high)) if np.isfinite(low + high) else (-np.inf, np.inf)


def proved_finite(formula: Formula, box: Box) -> bool:
    """Whether the formula is certain to have a finite value all over the box. Doubtful parts of it are halved."""
    names = sorted(formula.names & box.keys())
    low, high = np.array([box[name] for name in names], dtype=float).reshape(-1, 2).T[:, :, None]
    for split in range(_MOST_SPLITS):
        with np.errstate(all="ignore"):
            ends = _interval(formula, dict(zip(names, zip(low, high, strict=True), strict=True)))
            doubtful = np.broadcast_to(~np.isfinite(ends[0] + ends[1]), low.shape[1])
        if not doubtful.any():
            return True
        if not names or doubtful.sum() > _MOST_BOXES:
            break
        low, high = np.repeat(low[:, doubtful], 2, axis=1), np.repeat(high[:, doubtful], 2, axis=1)
        j = split % len(names)
        low[j, 1::2] = high[j, ::2] = (low[j, ::2] + high[j, ::2]) / 2
    return False


def _interval(node: Formula, boxes: Mapping[str, Interval]) -> Interval:
    if isinstance(node, Name) and node.name in boxes:
        return boxes[node.name]
    if not isinstance(node, Call):
        value = np.array(node.evaluate({}))
        return value, value
    if node.binding <= COMPARISON:  # true or false
        return np.array(0.0), np.array(1.0)
    parts = [_interval(argument, boxes) for argument in node.arguments]
    if node.function == "negate":  # exact, so that the exponent in x^-2 stays a whole number
        return -parts[0][1], -parts[0][0]
    if node.function in _BINARY:
        low, high = reduce(_BINARY[node.function], parts)
    elif node.function in _UNARY:
        low, high = _UNARY[node.function](*parts[0])
    else:  # it only rises, or only falls
        low, high = _hull(*map(FUNCTIONS[node.function], parts[0]))
    slack = _OUTWARDS + 0 * (low + high)  # NaN if an end is not finite, so that 1 / (1 / x) stays undefined at 0
    return low - slack * np.abs(low), high + slack * np.abs(high)


def _hull(*values: Array) -> Interval:
    return reduce(np.minimum, values), reduce(np.maximum, values)


def _unless(undefined: Array, ends: Interval) -> Interval:
    return np.where(undefined, np.nan, ends[0]), np.where(undefined, np.nan, ends[1])


def _corners(operation: np.ufunc, a: Interval, b: Interval) -> Interval:
    return _hull(*(operation(x, y) for x in a for y in b))


def _power(base: Interval, exponent: Interval) -> Interval:
    """A negative base needs a whole exponent, and the extremes are at the ends or at the base nearest to 0."""
    low, high = _corners(np.power, base, exponent)
    nearest = np.clip(0.0, *base) ** exponent[0]
    undefined = (base[0] < 0) & (exponent[0] != exponent[1]) | np.isnan(sum(base) + sum(exponent))
    return _unless(undefined, _hull(low, high, nearest))


def _reaches(low: Array, high: Array, phase: float, period: float) -> Array:
    """Whether `phase` plus some number of periods lies in the interval."""
    return np.floor((high - phase) / period + 1e-9) >= np.ceil((low - phase) / period - 1e-9)


def _wave(function: np.ufunc, crest: float) -> Callable[[Array, Array], Interval]:
    def ends(low: Array, high: Array) -> Interval:
        least, most = _hull(function(low), function(high))
        troughs, crests = (_reaches(low, high, phase, 2 * np.pi) for phase in (crest + np.pi, crest))
        return np.where(troughs, -1.0, least), np.where(crests, 1.0, most)

    return ends


_BINARY: dict[str, Callable[[Interval, Interval], Interval]] = {
    "+": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "-": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "*": lambda a, b: _corners(np.multiply, a, b),
    "/": lambda a, b: _unless((b[0] <= 0) & (b[1] >= 0), _corners(np.divide, a, b)),
    "^": _power,
    "min": lambda a, b: (np.minimum(a[0], b[0]), np.minimum(a[1], b[1])),
    "max": lambda a, b: (np.maximum(a[0], b[0]), np.maximum(a[1], b[1])),
}
_UNARY: dict[str, Callable[[Array, Array], Interval]] = {
    "abs": lambda low, high: (np.abs(np.clip(0.0, low, high)), np.maximum(-low, high)),
    "sin": _wave(np.sin, np.pi / 2),
    "cos": _wave(np.cos, 0.0),
    "tan": lambda low, high: _unless(_reaches(low, high, np.pi / 2, np.pi), (np.tan(low), np.tan(high))),
}
