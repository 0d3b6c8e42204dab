"""What one response is learnt from, and how its runs are held out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import clone

from optiforge.arrays import Array, setting_index
from optiforge.errors import FitError, OptiforgeError
from optiforge.hybrid import AutoHybrid, Calibrated, Hybrid, Uncalibrated, Updated
from optiforge.model.cells import cell_means, is_complete
from optiforge.model.folding import Folds
from optiforge.model.validation import beats_the_mean
from optiforge.predictors import Moments
from optiforge.study import Study
from optiforge.surrogates import SURROGATES, AutoSurrogate, Kriging, ResponseSurface, Surrogate, Tuned
from optiforge.surrogates.base import HeldOut
from optiforge.surrogates.centre import repeated_centre, row_by_row
from optiforge.surrogates.folds import cross_validate, splits
from optiforge.surrogates.repeats import Repeats

BY_ROW = "leaving out one row at a time, as every possible setting was run"

_NAMES = {backend: name for name, backend in SURROGATES.items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class Lesson:
    """All but the response's values, since a class is learnt as several columns of them."""

    study: Study
    name: str
    X: Array
    rows: Array  # which of the model's runs these are
    template: Surrogate
    exact: bool  # whether a repeat gives the same result
    folds: Folds
    refit: bool  # whether the folds are to be used even where the surrogate has a shortcut

    @cached_property
    def inputs(self) -> pd.DataFrame:
        return pd.DataFrame(self.X, columns=list(self.study.factors))

    @cached_property
    def setting(self) -> Array:
        return setting_index(self.X)

    @cached_property
    def weights(self) -> Array:
        """Each setting counts once, however often it was repeated."""
        return 1 / np.bincount(self.setting)[self.setting]

    @property
    def settings(self) -> int:
        return int(self.setting.max()) + 1

    @cached_property
    def complete(self) -> bool:
        """Whether every possible setting was run, with repeats, so that rows may be held out one by one."""
        return not self.refit and is_complete(self.study.space, self.X)

    @cached_property
    def cells(self) -> Surrogate | None:
        """Each setting's own mean, if the design is complete and the choice of model is ours."""
        return cell_means(self.study.space, self.X) if self.complete and self.automatic else None

    @property
    def automatic(self) -> bool:
        return type(self.template) is AutoSurrogate

    def template_for(self, y: Array) -> Surrogate:
        return self.template if np.ptp(y) else ResponseSurface(terms="constant")

    def fitted(self, template: Surrogate, y: Array) -> Surrogate:
        with self._blaming(template):
            return clone(template).fit(self.inputs, y)

    def by_setting(self, y: Array) -> tuple[Surrogate, HeldOut]:
        """The fitted template, and each row as predicted without any row of its setting."""
        template = self.template_for(y)
        surrogate = self.fitted(template, y)
        with self._blaming(template):
            if self.refit or not (held_out := surrogate.held_out()):
                held_out = HeldOut(cross_validate(template, self.inputs, y, self.folds.index), self.folds.method)
        runs = Repeats.of(self.X, y)
        if (centre := repeated_centre(runs)).any():
            moments = row_by_row(held_out.moments, surrogate.predictor_, runs, y, centre)
            held_out = HeldOut(moments, f"{held_out.method}, and centre points one by one", held_out.spent)
        return surrogate, self._finite(held_out)

    def by_row(self, y: Array) -> tuple[Surrogate, HeldOut]:
        """For a complete design: the fitted `cells` or template, and each row as predicted by all the others."""
        surrogate, every = self.fitted(self.cells or self.template_for(y), y), np.ones(self.settings, bool)
        moments = row_by_row(Moments(y, y, y), surrogate.predictor_, Repeats.of(self.X, y), y, every)
        return surrogate, self._finite(HeldOut(moments, BY_ROW))

    def plain_mean(self, y: Array) -> Array:
        """Each row as predicted by the mean of the settings that it was held out from."""
        if not self.refit:
            own = np.bincount(self.setting, self.weights * y)[self.setting]
            return (self.weights @ y - own) / (self.weights.sum() - 1)
        means = np.empty(len(y))
        for train, test in splits(self.X, self.folds.index):
            means[test] = np.average(y[train], weights=self.weights[train])
        return means

    def beats(self, errors: Array, baseline: Array, rows: Array | slice = np.s_[:]) -> bool:
        factors = np.count_nonzero(np.ptp(self.X, axis=0))
        return beats_the_mean(errors[rows], baseline[rows], self.weights[rows], factors=int(factors))

    @contextmanager
    def _blaming(self, template: Surrogate) -> Iterator[None]:
        try:
            yield
        except OptiforgeError:
            raise
        except (ArithmeticError, ValueError) as error:
            raise FitError(f"{template!r} could not be fitted to {self.name}: {error}") from error

    def _finite(self, held_out: HeldOut) -> HeldOut:
        if not np.isfinite(held_out.moments).all():
            raise FitError(f"{self.template!r} predicts values of {self.name} that are not finite")
        return held_out


def label(surrogate: Surrogate) -> str:
    """What the table of validation calls it."""
    if isinstance(surrogate, Hybrid | Calibrated | Uncalibrated | Updated):
        return "auto, given physics" if isinstance(surrogate, AutoHybrid) else "hybrid"
    if isinstance(surrogate, Tuned):
        return f"{label(surrogate.best_)}, tuned"
    return "kriging" if isinstance(surrogate, Kriging) else _NAMES.get(type(surrogate)) or surrogate.describe()
