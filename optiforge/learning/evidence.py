"""From a table's runs to beliefs, with warm starts from one table to the next."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd

from optiforge.analysis.trial.reading import as_trial
from optiforge.arrays import Array, setting_index
from optiforge.hybrid.declared import physics_for
from optiforge.learning.belief import Belief
from optiforge.learning.indicator import Indicator
from optiforge.learning.informed import InformedLearner
from optiforge.learning.knowledge import Knowledge
from optiforge.learning.learner import Learner
from optiforge.learning.safety import Safety
from optiforge.study import Study
from optiforge.surrogates.repeats import Repeats
from optiforge.tables import Runs

_SIDES = {"minimize": (1,), "maximize": (-1, 1), "target": (), None: (1, -1)}


class Evidence:
    """Each response is fitted to the runs that have it; a failed run has none. Shots count as in `fit`."""

    def __init__(self, study: Study, *, warped: bool) -> None:
        self.study, self._warped = study, warped
        self.trial = lru_cache(maxsize=1)(partial(as_trial, study))
        self._learners = {
            name: InformedLearner(learner, physics_for(study, name)) if study.responses[name].physics else learner
            for name, learner in self.learners().items()
        }

    def learners(self) -> dict[str, Learner]:
        """New ones, for each measured response that is a number."""
        return {
            name: Learner(
                self.study.space.categories,
                sides=_SIDES[response.goal] if self._warped else (),
                exact=self.study.deterministic and response.kind == "continuous",
                counts=self.study.deterministic and response.kind == "count" and self._warped and bool(response.goal),
            )
            for name, response in self.study.measured.items()
            if response.kind != "class"
        }

    def knowledge(self, runs: Runs, names: list[str]) -> Knowledge:
        """About these responses, with the pending runs expected."""
        beliefs = {name: self.belief(runs, name) for name in names}
        runs = self.trial(runs).runs
        ended, finished = ~runs.pending, runs.finished
        categories = self.study.space.categories
        safety = Safety(runs.X[ended], finished[ended], categories) if runs.failed.any() else None
        y = {name: self._numbers(runs, name)[finished] for name in names}
        return Knowledge(self.study, beliefs, safety, runs.X[finished], y).expecting(runs.X[runs.pending])

    def belief(self, runs: Runs, name: str, *, calibrated: bool = False) -> Belief:
        X, y = self._results(runs, name)
        if name not in self._learners:
            return Indicator.of(X, y, self.study.space.categories)
        return self._learners[name].calibrated(X, y) if calibrated else self._learners[name].fit(X, y)

    def settings_with(self, runs: Runs, name: str) -> int:
        """At how many different settings a response has a result."""
        runs = self.trial(runs).runs
        return int(setting_index(runs.X[~pd.isna(runs.y[name])]).max(initial=-1)) + 1

    def repeats_agree(self, runs: Runs, names: list[str]) -> bool:
        """Whether settings were run more than once, and always gave the same results."""
        repeats = [Repeats.of(*self._results(runs, name)) for name in names]
        return any(r.dof for r in repeats) and not any(r.pure_error for r in repeats)

    def wanted_class(self, runs: Runs, name: str) -> object:
        """The class whose chance is modelled: the target, or else the most frequent one."""
        target = self.study.responses[name].target
        return next(iter(pd.Series(runs.y[name]).value_counts().index), None) if target is None else target

    def _results(self, runs: Runs, name: str) -> tuple[Array, Array]:
        runs = self.trial(runs).runs
        y = self._numbers(runs, name)
        return runs.X[~np.isnan(y)], y[~np.isnan(y)]

    def _numbers(self, runs: Runs, name: str) -> Array:
        y = runs.y[name]
        if self.study.responses[name].kind == "class":
            return np.where(pd.isna(y), np.nan, y == self.wanted_class(runs, name))
        return y
