"""A whole model as expressions of one setting."""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

import numpy as np

from optiforge.arrays import Array
from optiforge.formula import Formula
from optiforge.model.export.arithmetic import recorder
from optiforge.model.export.expression import Value, inputs
from optiforge.model.export.formulas import Scope, computed, scope
from optiforge.model.fits import At, class_scores
from optiforge.model.forecast import Forecast
from optiforge.model.model import Model


class Outline(Forecast):
    """The forecast of a new row, with the inputs `x` in place of an array of settings, so that it is recorded.

    `at` shares what another outline has recorded. `variances` take the place of the responses' own in `interval`.
    """

    def __init__(self, model: Model, at: At | None = None, variances: Mapping[str, Value] | None = None) -> None:
        self.model, self.x = model, inputs(len(model.study.factors))
        super().__init__(model.study, model.fits, cast(Array, self.x), "row", unsure=model.fits)
        self.at = at or recorder(len(self.x))
        self.levels = {n: f.levels or () if f.is_categorical else () for n, f in self.study.factors.items()}
        self._variances |= variances or {}

    @cached_property
    def values(self) -> dict[str, Value]:
        """What `predict` gives for each response, with the index of the label for a class."""
        values = self._rounded | {name: _highest(self.scores(name)) for name in self.classes}
        return {name: values[name] for name in self.study.responses}

    def scores(self, name: str) -> list[Value]:
        fit = self.classes[name]
        return class_scores(list(map(self.at, fit.predictors)), fit.slope, fit.offsets)

    def _factors(self, X: Value) -> dict[str, Value]:
        return scope(self.levels, X)

    def _evaluated(self, formula: Formula, values: Scope) -> Value:
        return computed(formula, values)


def _highest(scores: list[Value]) -> Value:
    index, best = np.array(0), scores[0]
    for k, score in enumerate(scores[1:], 1):
        index, best = np.where(score > best, k, index), np.maximum(score, best)
    return index
