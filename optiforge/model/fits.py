"""One response's fitted surrogate, with what is known of its error."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from optiforge.analysis.trial.findings import RunOrder, Shots
from optiforge.arrays import Array
from optiforge.model.calibration import Calibration
from optiforge.model.validation import ClassValidation, Validation
from optiforge.predictors import Moments, Predictor

_LEAST_RUN_SHARE = 0.1  # of the variance of a run's mean; a difference of two estimates is never surely zero

At = Callable[[Predictor], Moments]  # gives any predictor's moments at some settings

LEAST_DOF = 3  # for a bound on the yield; with fewer, no trial with two blocks or one step would get a window


class Noise(NamedTuple):
    """One source of variation: its variance at each setting, and the degrees of freedom of that estimate."""

    variance: Array
    dof: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Shifts:
    """What many runs share apart from their settings: a block, a whole plot, a level between two steps, a drift."""

    variances: dict[str, float]  # by source
    dofs: dict[str, float]
    error: Predictor  # its variance is what the shifts leave unknown of the long-run mean
    of_runs: Array  # the shift that was taken off each run


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Fit:
    rows: Array  # which of the model's runs have this response
    surrogate: str
    summary: str  # what was fitted and how far to trust it, in words
    informative: bool  # False if it predicts no better than the mean
    leaderboard: pd.DataFrame | None

    def __repr__(self) -> str:
        return self.summary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NumberFit(_Fit):
    predictor: Predictor
    calibration: Calibration
    validation: Validation
    scatter: Predictor | None  # of the standard deviation between the parts of one row
    constants: pd.DataFrame | None = None  # of its physics, as calibrated
    shots: Shots | None = None  # if the table's rows are shots
    shot_std: Predictor | None = None  # if their scatter depends on the setting
    repeat_std: Predictor | None = None  # if the rows are runs, and the scatter of repeats depends on the setting
    unrepeated: float = 0.0  # the variance of a run beyond that scatter
    shifts: Shifts | None = None
    run_order: RunOrder | None = None  # if the order is known
    dofs: dict[str, float] = field(default_factory=dict)  # see `t_dof`

    def moments(self, X: Array) -> Moments:
        """The true long-run mean, the variance of its error, and the variance of a new row of the table about it."""
        return self.combined(methodcaller("moments", X))

    def combined(self, at: At) -> Moments:
        """`moments`, from those of its predictors. It works element by element, so an export can record it."""
        mean, error, sources = self._row(at)
        noise = sum(source.variance for source in sources.values())
        return Moments(mean, error, np.add(noise, self.shots.start_up_variance if self.shots else 0))

    def production(self, X: Array, at: At | None = None) -> tuple[Array, dict[str, Noise]]:
        """The variance of the mean's error, and by source how parts in settled production vary about that mean."""
        _, error, sources = self._row(at or methodcaller("moments", X))
        parts = {"part to part": Noise(self.part_variance(X), self.rows.sum())} if self.scatter else {}
        return error, sources | parts

    def variance(self, X: Array, of: str, at: At | None = None) -> Array:
        """Of the error in predicting the "mean", a "row" or a "part"."""
        moments = self.combined(at) if at else self.moments(X)
        if of == "part":
            return moments.total - (self.shots.start_up_variance if self.shots else 0) + self.part_variance(X)
        return moments.variance if of == "mean" else moments.total

    def t_dof(self, of: str) -> float:
        """The degrees of freedom of the t distribution that goes with `variance`."""
        return self.dofs.get(of, self.calibration.dof)

    def dof(self, of: str) -> float:
        """`t_dof` for a bound on the yield: at least `LEAST_DOF`, if it joins several sources of variation."""
        return max(self.t_dof(of), LEAST_DOF if self.dofs else 0)

    def part_variance(self, X: Array) -> Array:
        """The expected variance between the parts of one row."""
        return _mean_square(self.scatter.moments(X)) if self.scatter else np.zeros(len(X))

    def _row(self, at: At) -> tuple[Array, Array, dict[str, Noise]]:
        """The mean, its error and a row's noise. The variance of a run holds a share of the scatter of its shots."""
        mean, error, of_run = self.calibration.apply(at(self.predictor))
        sources = {}
        if shots := self.shots:
            variance = _mean_square(at(self.shot_std)) if self.shot_std else np.full_like(error, shots.variance)
            sources["shot to shot"] = Noise(variance, shots.dof)
            of_run = np.maximum(of_run - shots.variance / shots.per_run, _LEAST_RUN_SHARE * of_run)
        if self.repeat_std:  # where runs scatter more than the surrogate assumed, its mean is less certain too
            assumed, of_run = of_run, _mean_square(at(self.repeat_std)) + self.unrepeated
            error = error * np.maximum(of_run / np.maximum(assumed, 1e-300), 1)
        sources["run to run"] = Noise(of_run, self.calibration.dof)
        if shifts := self.shifts:
            sources |= {name: Noise(np.full_like(error, v), shifts.dofs[name]) for name, v in shifts.variances.items()}
            error = error + at(shifts.error).variance
        return mean, error, sources


def _mean_square(std: Moments) -> Array:
    return std.mean**2 + std.total


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassFit(_Fit):
    """A regression on each class's indicator, turned into probabilities as the held-out runs bear out."""

    classes: Array
    predictors: tuple[Predictor, ...]  # of two classes, only the second needs one
    slope: float
    offsets: Array
    validation: ClassValidation

    def probabilities(self, X: Array) -> Array:
        """Shape (points, classes)."""
        return class_probabilities([predictor.moments(X) for predictor in self.predictors], self.slope, self.offsets)

    def margin(self, target: object, X: Array) -> tuple[Array, Array]:
        """The normal deviate of the target's chance, and how far one standard error moves it.

        That is the error of the target's own indicator, and at least that of a share, had all rows been run at X.
        """
        indicators, wanted = [predictor.moments(X) for predictor in self.predictors], self.classes == target
        own = int(wanted.argmax()) if len(indicators) > 1 else 0
        moved = list(indicators)
        moved[own] = moved[own]._replace(mean=moved[own].mean + np.sqrt(moved[own].variance))
        chances = [class_probabilities(moments, self.slope, self.offsets) @ wanted for moments in (indicators, moved)]
        margin, shifted = ndtri(np.clip(chances, 1e-15, 1 - 1e-15))
        rows = len(self.validation.observed)
        share = np.clip(chances[0], 1 / (rows + 2), 1 - 1 / (rows + 2))
        least = np.sqrt(2 * np.pi * share * (1 - share) / rows) * np.exp(ndtri(share) ** 2 / 2)
        return margin, np.maximum(np.abs(shifted - margin), least)


Fit = NumberFit | ClassFit


def class_probabilities(indicators: Sequence[Moments], slope: float, offsets: Array) -> Array:
    """Shape (points, classes)."""
    return np.column_stack(class_chances(class_scores(indicators, slope, offsets), slope, class_variance(indicators)))


def class_scores(indicators: Sequence[Moments], slope: float, offsets: Array) -> list[Array]:
    """One for each class. The highest belongs to the likeliest."""
    means = [0.5] * (len(offsets) - len(indicators)) + [indicator.mean for indicator in indicators]
    return [slope * mean + offset for mean, offset in zip(means, offsets, strict=True)]


def class_variance(indicators: Iterable[Moments]) -> Array:
    return reduce(np.add, (indicator.variance for indicator in indicators))


def class_chances(scores: Sequence[Array], slope: float, variance: Array) -> list[Array]:
    """A softmax that the indicators' own uncertainty draws towards even odds (MacKay, 1992)."""
    softness, highest = np.sqrt(1 + np.pi / 8 * slope**2 * variance), reduce(np.maximum, scores)
    odds = [np.exp((score - highest) / softness) for score in scores]
    total = sum(odds)
    return [one / total for one in odds]
