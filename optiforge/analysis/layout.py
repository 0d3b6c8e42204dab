"""The runs that measured one response, in coded units, with their blocks and whole plots."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from optiforge.analysis.trial.reading import Trial
from optiforge.analysis.whole_plots import numbered
from optiforge.arrays import Array, indicators, setting_index
from optiforge.study import Study
from optiforge.tables.cells import label
from optiforge.terms import Term, basis_of

_ROUNDING = 0.021  # of a mixture's total: what writing 1/6 as 0.17 six times adds

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """The inputs are the factors, then the block, which is a category like any other, then any changes over time.

    A number is coded so that its range in the study is -1 to 1, and a mixture's component so that it is 0 at its lower
    bound and 1 with all others at theirs. A category is the index of its level among those that were run.
    """

    study: Study
    rows: Array  # of the trial's runs
    X: Array
    y: Array
    blocks: Array  # labels
    cells: Array  # one number for the runs that repeat each other within a block
    plots: Array | None  # for each run, the number of its whole plot
    mixture: tuple[int, ...]  # the components
    changes: Mapping[str, Array] = field(default_factory=dict)  # by label, the column of each step or drift
    spellings: Mapping[Term, str] = field(default_factory=dict)  # the user's own, such as "B:A"
    _made: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, trial: Trial, X: Array, y: Array, plots: Array | None) -> "Layout":
        rows = np.flatnonzero(np.isfinite(y))
        blocks = np.full(len(y), "") if trial.blocks is None else trial.blocks.astype(str)
        if plots is not None:
            plots = numbered(plots[rows])
            plots = None if len(set(plots)) in (1, len(rows)) else plots
        cells = numbered(*trial.runs.X[rows].T, blocks[rows])
        return cls(trial.study, rows, X[rows], y[rows], blocks[rows], cells, plots, _components(trial.study, X))

    def of_another(self, y: Array) -> "Layout":
        """For another response with values in the same runs. The two share whatever the settings alone decide."""
        other = copy(self)
        vars(other)["y"] = y[self.rows]
        return other

    def with_changes(self, changes: Mapping[str, Array]) -> "Layout":
        """As from `Trial.changes`. Runs that a change parts are no repeats of each other."""
        own = {self.own(name): column[self.rows] for name, column in changes.items()}
        return replace(self, changes=own, cells=numbered(self.cells, *own.values()), _made={}) if own else self

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something that does not depend on the response, made when it is first needed."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    @property
    def block(self) -> int:
        """The place of the block among the inputs."""
        return len(self.study.factors)

    @cached_property
    def names(self) -> list[str]:
        return [*self.study.factors, self.own(self.study.block or "block"), *self.changes]

    @cached_property
    def categories(self) -> dict[int, list[str]]:
        """The labels of the levels that were run, by input."""
        factors = list(self.study.factors.values())
        run = {j: [label((factors[j].levels or ())[int(k)]) for k in self.seen[j]] for j in self.study.space.categories}
        return run | {self.block: list(dict.fromkeys(self.blocks))}

    @cached_property
    def levels(self) -> Array:
        return np.array([len(self.categories.get(j, ())) for j in range(len(self.names))])

    @cached_property
    def seen(self) -> list[Array]:
        """The distinct values of each factor."""
        return [np.unique(column) for column in self.X.T]

    @cached_property
    def varied(self) -> list[int]:
        return [j for j, values in enumerate(self.seen) if len(values) > 1]

    @cached_property
    def coding(self) -> tuple[Array, Array]:
        """The value at 0 and the length of one coded unit, for each factor."""
        low, high = self.study.space.bounds.copy()
        for j in np.flatnonzero(low == high):  # held fixed today, but earlier runs may have moved it
            low[j], high[j] = self.seen[j][[0, -1]]
        origin, unit = (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)
        if parts := list(self.mixture):
            origin[parts] = np.minimum(low[parts], self.X[:, parts].min(axis=0))
            unit[parts] = np.median(self.X[:, parts].sum(axis=1)) - origin[parts].sum()
        return origin, unit

    @cached_property
    def Z(self) -> Array:
        Z = self.code(self.X)
        Z[:, self.block :] = np.column_stack([pd.factorize(self.blocks)[0], *self.changes.values()])
        return np.asfortranarray(Z)

    @cached_property
    def plot_marks(self) -> Array:
        return np.empty((len(self.y), 0)) if self.plots is None else indicators(self.plots)

    def code(self, X: Array) -> Array:
        """The coded inputs for settings. The block, and any level that was not run, stand for the mean of all."""
        Z = (X - self.coding[0]) / self.coding[1]
        for j in self.study.space.categories:
            Z[:, j] = pd.Index(self.seen[j]).get_indexer(pd.Index(X[:, j]))
        if parts := list(self.mixture):
            Z[:, parts] /= Z[:, parts].sum(axis=1, keepdims=True)  # undoes rounding in the table
        return np.c_[Z, np.full(len(Z), -1), np.zeros((len(Z), len(self.changes)))]

    def columns(self, *terms: Term) -> Array:
        """The model matrix of some terms."""
        return basis_of(terms, self.levels).matrix(self.Z)

    def crossed(self, term: Term) -> list[Term]:
        """The term times each component of the mixture."""
        return [tuple(sorted((*term, j))) for j in self.mixture]

    def label(self, term: Term) -> str:
        parts = (self._power(j, power) for j, power in Counter(term).items())
        return self.spellings.get(term) or ":".join(parts) or self.own("intercept")

    def column_labels(self, term: Term) -> list[str]:
        """Such as `A:B`, or `A:material[POM]` for a level's departure from the mean of the levels."""
        if not self.levels[list(term)].any():
            return [self.label(term)]

        def part(j: int, power: int) -> str:
            return f"{self.names[j]}[{self.categories[j][power - 1]}]" if self.levels[j] else self._power(j, power)

        return [":".join(part(j, p) for j, p in enumerate(row) if p) for row in basis_of([term], self.levels).powers]

    def own(self, word: str) -> str:
        """A label of the analysis itself, kept apart from a factor of that name."""
        return self.own(f"({word})") if word in self.study.factors else word

    def _power(self, j: int, power: int) -> str:
        return f"{self.names[j]}^{power}" if power > 1 else self.names[j]


def _components(study: Study, X: Array) -> tuple[int, ...]:
    """The declared mixture, or else the factors that sum to one total in every run."""
    numbers = [j for j in np.flatnonzero((X[:1] != X).any(axis=0)).tolist() if j not in study.space.categories]
    if declared := study.space.mixture:
        parts = [j for j in numbers if j in declared.columns]
    else:
        parts = [j for j in numbers if X[:, j].min() >= 0]
        if len(parts) < 2 or setting_index(X[:, parts]).max() + 1 < len(parts):
            return ()
        weights = np.linalg.lstsq(X[:, parts], np.ones(len(X)))[0]
        parts = [j for j, weight in zip(parts, weights, strict=True) if weight > 0.8 * weights.max()]
    if len(parts) < 2:
        return ()
    totals = X[:, parts].sum(axis=1)
    is_constant = np.ptp(totals) <= min(_ROUNDING * np.abs(totals).max(), 0.1 * np.ptp(X[:, parts], axis=0).min())
    # Two factors that were always moved against each other may sum to a constant by chance.
    is_meant = declared or len(parts) > 2 or np.isclose(totals.mean(), [1, 100], rtol=0.01).any()
    return tuple(parts) if is_constant and is_meant else ()
