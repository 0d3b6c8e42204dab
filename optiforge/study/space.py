"""The settings that a study allows, and the one conversion between tables of them and arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.errors import unknown
from optiforge.formula import Formula, violation
from optiforge.study.factor import Factor
from optiforge.study.mixture import Mixture, find_mixture


@dataclass(frozen=True)
class Space:
    """The factors of a study, and the constraints that involve nothing measured.

    An array of settings, `X`, has a row for each setting and a column for each factor. It holds values in the
    factors' own units, and for a categorical factor the index of the level.
    """

    factors: Mapping[str, Factor]
    constraints: tuple[Formula, ...]
    derived: Mapping[str, Formula]  # responses that follow from the factors alone, each after those that it uses
    held: Mapping[int, float] = field(default_factory=dict)  # by column, the one value that `snap` allows

    @cached_property
    def bounds(self) -> Array:
        """The lowest and the highest array values, shape (2, factors)."""
        return np.array([factor.bounds for factor in self.factors.values()]).T

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """`bounds`, by factor."""
        return {name: factor.bounds for name, factor in self.factors.items()}

    @cached_property
    def categories(self) -> dict[int, int]:
        """The number of levels of each categorical factor, by column."""
        return {j: factor.count or 0 for j, factor in enumerate(self.factors.values()) if factor.is_categorical}

    @cached_property
    def mixture(self) -> Mixture | None:
        """The `columns` that a constraint such as `a + b + c == 1` ties to a `total`, if one does."""
        mixture = find_mixture(self.factors, self.constraints)
        return mixture if mixture and mixture.is_reachable else None

    @property
    def size(self) -> float:
        """How many settings there are before constraints; infinite with a continuous factor."""
        counts = [factor.count or 0 for factor in self.factors.values()]
        return math.prod(counts) or math.inf

    def encode(self, settings: pd.DataFrame) -> Array:
        """The array for a table that has a clean column for each factor."""
        X = np.empty((len(settings), len(self.factors)))
        for j, (name, factor) in enumerate(self.factors.items()):
            if factor.is_categorical:
                X[:, j] = pd.Index(factor.levels or ()).get_indexer(pd.Index(settings[name]))
                if (X[:, j] < 0).any():
                    raise unknown(f"{name} level", settings[name].iloc[X[:, j].argmin()], factor.levels or ())
            else:
                X[:, j] = settings[name]
        return X

    def decode(self, X: Array) -> pd.DataFrame:
        """The table for an array, with whole-number factors as integers."""
        values = self.values(X)
        whole = [name for name, f in self.factors.items() if f.is_whole and _fits_integers(values[name])]
        return pd.DataFrame({n: values[n].astype("int64") if n in whole else values[n] for n in self.factors})

    def values(self, X: Array) -> dict[str, Array]:
        """Each factor, and each response that follows from them, by name: what a formula is evaluated on."""
        values = {}
        for (name, factor), column in zip(self.factors.items(), X.T, strict=True):
            if factor.is_categorical:
                column = np.array(factor.levels, dtype=object if factor.is_text else float)[column.astype(int)]
            values[name] = column
        for name, formula in self.derived.items():
            values[name] = formula.evaluate(values) + np.zeros(len(X))
        return values

    def from_unit(self, U: Array) -> Array:
        """Settings for points of the unit cube. Each step or level gets an equal share of its axis."""
        X = np.column_stack([f.from_unit(u) for f, u in zip(self.factors.values(), U.T, strict=True)])
        if mixture := self.mixture:
            X[:, mixture.columns] = mixture.from_unit(U[:, mixture.columns])
        return X

    def snap(self, X: Array) -> Array:
        """The nearest settings that are inside the bounds and on the steps, and where a mixture has its total."""
        snapped = self.snap_each(X)
        if mixture := self.mixture:
            snapped[:, mixture.columns] = mixture.snap(X[:, mixture.columns])
        return snapped

    def settle(self, X: Array) -> Array:
        """Rounded settings, with a mixture's total restored in a way that adds no digits."""
        X = X.copy()
        if mixture := self.mixture:
            X[:, mixture.columns] = mixture.settle(X[:, mixture.columns])
        return X

    def snap_each(self, X: Array) -> Array:
        """`snap` for each factor alone, whatever becomes of a mixture's total."""
        columns = [np.full(len(x), self.held[j]) if j in self.held else x for j, x in enumerate(X.T)]
        return np.column_stack([f.snap(x) for f, x in zip(self.factors.values(), columns, strict=True)])

    def scaled(self, X: Array) -> Array:
        """Coordinates for distances: a factor's range spans 0..1, and any two levels of a category lie 1 apart."""
        low, high = self.bounds
        numbers = (X - low) / np.where(high > low, high - low, np.maximum(np.abs(low), 1))
        levels = [(X[:, [j]] == np.arange(count)) * math.sqrt(0.5) for j, count in self.categories.items()]
        return np.hstack([np.delete(numbers, list(self.categories), axis=1), *levels])

    def violations(self, X: Array) -> Array:
        """By how much each setting misses each constraint, shape (settings, constraints). At most 0 is met."""
        values = self.values(X)
        missed = np.empty((len(X), len(self.constraints)))
        for k, constraint in enumerate(self.constraints):
            missed[:, k] = violation(constraint, values)
        return missed

    def allows(self, X: Array) -> Array:
        """Whether each setting meets every constraint."""
        return self.violations(X).max(axis=1, initial=0) <= 0


def _fits_integers(values: Array) -> bool:
    return bool(((values % 1 == 0) & (np.abs(values) < 2.0**63)).all())
