"""Fitting a numeric response: train, predict held-out runs, calibrate on them, and give a verdict."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from optiforge.analysis.trial.reading import Trial
from optiforge.arrays import Array, one_thread, setting_index
from optiforge.model import verdicts
from optiforge.model.calibration import Calibration, crowding, scarcity
from optiforge.model.cells import FEW_CELLS, settings_differ
from optiforge.model.counts import with_rare_misses
from optiforge.model.fits import NumberFit
from optiforge.model.lesson import Lesson, label
from optiforge.model.scatter import joint_dofs, scatter_model, shot_model, with_repeat_scatter
from optiforge.model.shifts import Adjustment, adjustment
from optiforge.model.validation import Validation, beats_the_mean
from optiforge.study import Response
from optiforge.surrogates import AutoSurrogate, Kriging, Surrogate
from optiforge.surrogates.base import HeldOut
from optiforge.surrogates.centre import lone_levels, row_by_row
from optiforge.surrogates.repeats import Repeats

_PARTS = 5  # of the settings; the coverage of each is found with a calibration on the rest
_UNSEEN = 0.2  # of a response's standard deviation: the curvature and interactions that a saturated design may hide
_PROBES = 100
_FAINT = 0.1  # of the held-out variance; with less noise than this, a response is as good as exact


def fit_number(lesson: Lesson, trial: Trial) -> NumberFit:
    """The surrogate and its calibration see the runs without their shifts. The validation sees them as they were."""
    study, name = lesson.study, lesson.name
    response, rows = study.responses[name], ~np.isnan(trial.runs.y[name])
    observed, parts, shots = trial.runs.y[name][rows], trial.runs.scatter.get(name), trial.shots.get(name)
    with one_thread():
        adjusted = adjustment(trial, name, rows)
    y = np.clip(observed - adjusted.shifts.of_runs, *response.physical_range) if adjusted else observed
    runs = Repeats.of(lesson.X, y)
    surrogate, held_out, kept = _learn(lesson, runs, y)
    exam = _Exam(lesson, observed, adjusted, y, runs, surrogate, held_out, kept)
    validation = exam.validation(whole=response.kind == "count" and not shots)
    fit = NumberFit(
        rows=lesson.rows,
        surrogate=label(surrogate),
        summary=exam.summary(validation),
        informative=exam.informative,
        leaderboard=surrogate.leaderboard(),
        predictor=surrogate.predictor_,
        calibration=exam.calibration(),
        validation=validation,
        scatter=None if parts is None else scatter_model(study, lesson.inputs, parts[rows]),
        constants=getattr(surrogate, "constants_", None),
        shots=shots,
        shot_std=shot_model(study, lesson.inputs, trial.shot_std[name][rows]) if shots else None,
        shifts=adjusted.shifts if adjusted else None,
        run_order=trial.run_order.get(name),
    )
    if not shots and held_out.moments.noise.any():
        fit = with_repeat_scatter(fit, study, runs, y)
    if response.kind == "count" and not lesson.exact:
        known = ~np.isnan(counts := trial.rows.y[name])
        predicted = np.rint(validation.predicted)[(np.cumsum(rows) - 1)[trial.run_of_row[known]]]
        fit = with_rare_misses(fit, counts[known], predicted, held_out.moments.total.mean())
    return replace(fit, dofs=joint_dofs(fit, lesson.X)) if shots or adjusted else fit


def _learn(lesson: Lesson, runs: Repeats, y: Array) -> tuple[Surrogate, HeldOut, Array]:
    """Also a mask of the settings whose rows are held out one by one, since the other settings cannot predict them."""
    every = np.ones(len(runs), bool)
    complete = lesson.complete and (runs.pure_error > 0 or len(runs) == 2)
    if complete and (not lesson.automatic or (lesson.cells and len(runs) <= FEW_CELLS)):
        return *lesson.by_row(y), every
    surrogate, held_out = lesson.by_setting(y)
    by_own_repeats = runs.pure_error * np.mean(1 + 1 / np.maximum(runs.count - 1, 1))
    if complete and np.mean((y - held_out.moments.mean) ** 2) > by_own_repeats:
        return *lesson.by_row(y), every
    lone = lone_levels(runs.X, surrogate.encoding_.levels) & (not lesson.refit)
    moments = row_by_row(held_out.moments, surrogate.predictor_, runs, y, lone)
    method = f"{held_out.method}, but keeping each level in" if lone.any() else held_out.method
    return surrogate, HeldOut(moments, method, held_out.spent), lone


@dataclass(frozen=True, eq=False)
class _Exam:
    """What held-out predictions show of a surrogate."""

    lesson: Lesson
    observed: Array
    adjusted: Adjustment | None
    y: Array  # without the shifts
    runs: Repeats  # of y
    surrogate: Surrogate
    held_out: HeldOut
    kept: Array  # the settings whose rows were held out one by one

    @cached_property
    def informative(self) -> bool:
        """Whether it predicts better than the mean does."""
        if self.kept.all():
            better = settings_differ(self.runs) and bool(np.mean(self._errors**2) < self.y.var(ddof=1))
        else:
            baseline = self.y - self.lesson.plain_mean(self.y)
            better = bool(np.ptp(self.y)) and self.lesson.beats(self._errors, baseline, self._tested)
        return better and (self._plots is None or self._beats_by_plot(self._plots))

    def calibration(self) -> Calibration:
        """Kriging takes some noise for signal, unless repeats pin it down. Their scatter is a floor for the noise."""
        calibration, runs, surrogate = self._calibrated_on(self._tested), self.runs, self.surrogate
        if self.lesson.exact or not self.held_out.moments.noise.any():
            return calibration
        flexible = isinstance(surrogate, AutoSurrogate | Kriging) and surrogate.noise is None
        claimed = calibration.apply(self.held_out.moments).total.mean()
        scale = min(claimed / (np.mean(self._errors**2) + 1e-300), 1)  # less in a heavy tail
        at_runs = surrogate.predictor_.moments(runs.X[:: len(runs) // 100 + 1])
        freedom = flexible / (1 + runs.dof / 4)
        return calibration.unmasking(at_runs, least_noise=scale * runs.pure_error, freedom=freedom)

    def validation(self, *, whole: bool) -> Validation:
        method = self.held_out.method + ("" if self._plots is None else ", with whole plots held out too")
        return Validation(self.observed, np.rint(self._shown) if whole else self._shown, method, self._coverage())

    def summary(self, validation: Validation) -> str:
        y, unit, shifts = self.y, self._response.unit, self.adjusted and self.adjusted.shifts
        if not np.ptp(y):
            return verdicts.constant(f"{y[0]:g}", sure=self._response.kind != "count" or self.lesson.exact)
        if self.informative:
            unshifted = replace(validation, observed=y, predicted=self._predicted) if shifts else validation
            few_runs = not self.kept.all() and len(self.runs) < 2 * self.runs.X.shape[1] + 4
            verdict = verdicts.trust(unshifted.r2, few_runs=few_runs, two_level=self._two_level)
        else:
            differ = self.runs.pure_error > 0 and settings_differ(self.runs)
            verdict = verdicts.no_finding("their mean does", settings_differ=differ)
        sentences = [
            f"Fitted with {self.surrogate.describe()}.",
            verdicts.accuracy(validation, unit),
            verdict,
            verdicts.outlier(validation),
            verdicts.shifting(shifts, y, unit) if shifts else "",
        ]
        return " ".join(filter(None, sentences))

    @property
    def _response(self) -> Response:
        return self.lesson.study.responses[self.lesson.name]

    @property
    def _two_level(self) -> list[str]:
        """The factors that were run at two values and can take others, unless physics gives the shape."""
        factors = {} if self._response.physics else self.lesson.study.factors
        return [
            name
            for name, factor in factors.items()
            if not factor.is_categorical and factor.count != 2 and self.lesson.inputs[name].nunique() == 2
        ]

    @cached_property
    def _predicted(self) -> Array:
        return np.clip(self.held_out.moments.mean, *self._response.physical_range)

    @cached_property
    def _errors(self) -> Array:
        return self.y - self._predicted

    @cached_property
    def _tested(self) -> Array:
        """The rows that were really held out. The only row of a kept setting was not."""
        return ~(self.kept & (self.runs.count == 1))[self.runs.index]

    @property
    def _plots(self) -> Array | None:
        """The whole plot of each run, if those are held out too."""
        return self.adjusted.plots if self.adjusted and not self.lesson.refit else None

    @cached_property
    def _shown(self) -> Array:
        """The predictions that the validation shows."""
        return self._predicted + (self.adjusted.plot_errors if self.adjusted and self._plots is not None else 0)

    def _beats_by_plot(self, plots: Array) -> bool:
        """Whether the model predicts new whole plots, each of which counts once, or else the runs within a plot."""
        observed, y, errors, weights = self.observed, self.y, self._errors, 1 / np.bincount(plots)[plots]
        means, own_y, own_errors = (np.bincount(plots, weights * values)[plots] for values in (observed, y, errors))
        others = (weights @ observed - means) / (weights.sum() - 1)
        between = beats_the_mean(observed - self._shown, observed - others, weights, factors=1)
        return between or self.lesson.beats(errors - own_errors, y - own_y)

    def _calibrated_on(self, rows: Array) -> Calibration:
        runs, left = self.runs, 1 - (self.adjusted.spent if self.adjusted else 0)
        dof = runs.dof if self.kept.all() else len(runs) - self.held_out.spent + min(runs.dof, len(runs))
        weights = self.lesson.weights * self._worth[runs.index]
        parts = self._errors[rows] / np.sqrt(left), self.held_out.moments.total[rows], weights[rows]
        dof = max(dof * left * self._worth.mean(), 1)
        calibration = Calibration.fit(*parts, dof=dof, exact=self.lesson.exact).guarded(self._scarcity)
        if self.lesson.exact and self._scarcity and (variance := self._between_runs) is not None:
            return calibration.at_least((_UNSEEN * self._scarcity) ** 2 * runs.y.var(ddof=1), variance)
        return calibration

    @cached_property
    def _worth(self) -> Array:
        """Of each setting. Noiseless runs that crowd together, as a search's do, predict each other all too well."""
        worth, moments = 1 / crowding(self.runs.X), self.held_out.moments
        noise, total = np.array([moments.noise, moments.total]) @ worth[self.runs.index]
        noiseless = self.lesson.exact or 0 < noise < _FAINT * total
        return worth if noiseless and not self.kept.all() else np.ones(len(worth))

    @cached_property
    def _scarcity(self) -> float:
        """Zero where every setting is known, or where physics and not the runs gives the response its shape.

        Zero too for the default on noisy runs, whose blend already holds the doubt between rival models.
        """
        if self.kept.all() or self._response.physics or (self.lesson.automatic and not self.lesson.exact):
            return 0.0
        runs, levels = self.runs, self.surrogate.encoding_.levels
        terms = 1 + np.maximum(levels - 1, 1) @ (np.ptp(runs.X, axis=0) > 0)
        return scarcity(len(runs) + (0 if self.lesson.exact else min(runs.dof, len(runs))), terms)

    @cached_property
    def _between_runs(self) -> float | None:
        """The mean variance that the surrogate claims at new settings among the runs; None if there are none."""
        X = self.runs.X
        probes = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (_PROBES, X.shape[1]))
        probes = self.lesson.study.space.snap(probes)
        index = setting_index(np.vstack([X, probes]))
        new = probes[~np.isin(index[len(X) :], index[: len(X)])]
        return float(self.surrogate.predictor_.moments(new).total.mean()) if len(new) else None

    def _coverage(self) -> float:
        """The share of rows, shifts and all, inside their 90 % intervals."""
        misses, shifted, inside = np.abs(self.observed - self._shown), np.zeros(len(self.y)), 0
        if self.adjusted:
            shifts = self.adjusted.shifts
            shifted = shifts.error.moments(self.lesson.X).variance + sum(shifts.variances.values())
        for test in (self.lesson.setting % _PARTS == part for part in range(_PARTS)):
            rest = ~test & self._tested
            calibration = self._calibrated_on(rest if rest.any() else self._tested)
            variance = calibration.apply(self.held_out.moments.at(test)).total + shifted[test]
            inside += np.sum(misses[test] <= calibration.quantile(0.95) * np.sqrt(variance))
        return inside / len(misses)
