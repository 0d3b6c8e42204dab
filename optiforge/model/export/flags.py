"""Why a prediction needs care: its setting is out of range, far from the runs, or breaks a constraint."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from optiforge.model.export.arithmetic import moments
from optiforge.model.export.expression import Expression, Value, dot, least, stack, total
from optiforge.model.export.formulas import holds
from optiforge.model.export.outline import Outline
from optiforge.model.support import FAILED, HIDDEN, IN_GAP


class Flag(NamedTuple):
    text: str
    raised: Value  # 1 or 0
    factor: str | None = None  # if it is about one alone


def ranges(outline: Outline) -> Iterator[Flag]:
    for (name, factor), x in zip(outline.study.factors.items(), outline.x, strict=True):
        if not factor.is_categorical:
            low, high = factor.bounds if factor.levels else (factor.low, factor.high)
            yield Flag(f"{name} is outside its range ({low:g} to {high:g})", _outside(x, low, high), name)


def constraints(outline: Outline) -> Iterator[Flag]:
    for condition in (*outline.study.space.constraints, *outline.study.response_constraints):
        if isinstance(met := holds(condition, outline.means), Expression) or not met:
            yield Flag(f"the setting breaks the constraint {condition}", 1 - met)


def extrapolations(outline: Outline) -> Iterator[Flag]:
    """As `Model.support` finds them, but for those that `gaps` gives."""
    for support in outline.model.supports:
        for j, (name, x) in enumerate(zip(outline.study.factors, outline.x, strict=True)):
            if j in support.beyond:
                yield Flag(support.beyond[j], _outside(x, *support.extent[:, j]), name)
            else:
                yield from (Flag(reason, x == level, name) for level, reason in support.unseen[j].items())
        centre, whiten, radius = support.ellipsoid
        yield Flag(HIDDEN + support.among, total(dot(whiten, stack(_scaled(outline)) - centre) ** 2) > radius**2)


def gaps(outline: Outline) -> Iterator[Flag]:
    """The extrapolations that take every run's setting to find."""
    for support in outline.model.supports:
        nearest = least(sum((z - column) ** 2 for z, column in zip(_scaled(outline), support.cloud.T, strict=True)))
        yield Flag(IN_GAP + support.among, nearest >= support.gap**2)
    if hazard := outline.model.hazard:
        yield Flag(FAILED, ndtr(moments(hazard.finishing, outline.x).probit) < hazard.least)


def _scaled(outline: Outline) -> list[Value]:
    """As `Space.scaled`, which is linear in each number."""
    space, count = outline.study.space, len(outline.x)
    numeric = [j for j in range(count) if j not in space.categories]
    low, above = space.bounds[0], space.bounds[0] + np.maximum(np.abs(space.bounds).max(axis=0), 1)
    slopes = space.scaled(above[None])[0, : len(numeric)] / (above - low)[numeric]
    levels = [(outline.x[j] == k) * np.sqrt(0.5) for j, size in space.categories.items() for k in range(size)]
    return [(outline.x[j] - low[j]) * slope for j, slope in zip(numeric, slopes, strict=True)] + levels


def _outside(x: Value, low: Value, high: Value) -> Value:
    return np.maximum(x < low, x > high)
