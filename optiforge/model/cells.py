"""Replicated designs in which every possible setting was run.

No new setting is left to predict, so a model is judged by new rows at the same settings, as in an analysis of variance.
"""

from math import comb, prod

import numpy as np
from scipy.special import fdtri
from scipy.stats import chi2_contingency

from optiforge.arrays import Array, indicators, setting_index
from optiforge.study import Space
from optiforge.surrogates import ResponseSurface
from optiforge.surrogates.repeats import Repeats

FEW_CELLS = 6  # so few settings are no ground for smoothing between them
_MOST_CELLS, _MOST_TERMS = 64, 1000
_MOST_LEVELS = 4  # of a number; a polynomial through more swings between them
_SIGNIFICANT = 0.01


class CellMeans(ResponseSurface):
    def describe(self) -> str:
        return "each setting's own mean"


def is_complete(space: Space, X: Array) -> bool:
    """Whether the rows have all settings that the varied factors allow, with repeats enough to show the noise."""
    seen, settings = _seen(X), setting_index(X).max() + 1
    if len(X) - settings < max(settings / 2, 2) or prod(seen) != settings:
        return False
    return all(count in (1, factor.count) for count, factor in zip(seen, space.factors.values(), strict=True))


def cell_means(space: Space, X: Array) -> CellMeans | None:
    """For a complete design, the full factorial model, which gives each setting its own mean; None if it is large."""
    seen = _seen(X)
    degrees = [1 if j in space.categories else count - 1 for j, count in enumerate(seen)]
    terms = comb(len(degrees) + sum(degrees), sum(degrees))
    if prod(seen) > _MOST_CELLS or max(degrees) >= _MOST_LEVELS or terms > _MOST_TERMS:
        return None
    return CellMeans(terms=sum(degrees), categorical=space.categories)


def settings_differ(runs: Repeats) -> bool:
    """The F test of a one-way analysis of variance."""
    between = runs.count @ (runs.y - np.average(runs.y, weights=runs.count)) ** 2 / (len(runs) - 1)
    return bool(np.ptp(runs.y) and between > runs.pure_error * fdtri(len(runs) - 1, runs.dof, 1 - _SIGNIFICANT))


def shares_differ(settings: Array, classes: Array) -> bool:
    """Pearson's test of whether a row's class depends on its setting."""
    return bool(chi2_contingency(indicators(settings).T @ indicators(classes)).pvalue < _SIGNIFICANT)


def _seen(X: Array) -> list[int]:
    return [len(np.unique(column)) for column in X.T]
