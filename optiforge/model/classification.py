"""Fitting a class response: a regression on each class's indicator, and a link from those to probabilities."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from optiforge.arrays import Array
from optiforge.errors import InputError, unknown
from optiforge.model import verdicts
from optiforge.model.cells import FEW_CELLS, shares_differ
from optiforge.model.fits import ClassFit, class_probabilities
from optiforge.model.lesson import BY_ROW, Lesson, label
from optiforge.model.validation import ClassValidation
from optiforge.predictors import Moments
from optiforge.surrogates import AutoSurrogate, Kriging, Surrogate
from optiforge.surrogates.probit import ProbitKriging

MAX_CLASSES = 20
_MOST_FOR_PROBIT = 2000  # settings
_PROBIT_SLOPE = 1.7  # a logistic curve of this slope is the probit
_STEEPEST = 50


def fit_class(lesson: Lesson, labels: Array) -> ClassFit:
    codes, classes = pd.factorize(labels)
    target = lesson.study.responses[lesson.name].target
    if target is not None and target not in list(classes):
        raise unknown(f"target class of {lesson.name} (no run has it)", target, classes)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{lesson.name} has {len(classes)} different classes; the limit is {MAX_CLASSES}")
    if constant := len(classes) == 1:  # that no run had another class does not rule one out
        classes = np.append(classes, f"not {classes[0]}")
    lesson, indicators = _with_probit(lesson), (codes == np.arange(len(classes))[:, None]).astype(float)
    learnt = indicators[1:] if len(classes) == 2 else indicators
    if lesson.complete and lesson.settings <= FEW_CELLS:  # no setting says much of another, so each keeps its rows
        surrogates, method = tuple(lesson.fitted(lesson.template_for(y), y) for y in learnt), BY_ROW
        moments = [surrogate.predictor_.moments(lesson.X) for surrogate in surrogates]
        slope, offsets = _link(moments, indicators.T, np.arange(len(codes)), surrogates[0])
        chances = _shares_among_repeats(indicators.T, lesson.setting)
        misses = np.linalg.norm(indicators.T - chances, axis=1)
        informative = not constant and shares_differ(lesson.setting, codes)
    else:
        surrogates, held_out = zip(*map(lesson.by_setting, learnt), strict=True)
        moments, method = [one.moments for one in held_out], held_out[0].method
        slope, offsets = _link(moments, indicators.T, lesson.setting, surrogates[0])
        chances = class_probabilities(moments, slope, offsets)
        misses = np.linalg.norm(indicators.T - chances, axis=1)
        baseline = np.linalg.norm([y - lesson.plain_mean(y) for y in indicators], axis=0)
        informative = not constant and lesson.beats(misses, baseline)
    validation = ClassValidation(labels, classes[chances.argmax(axis=1)], method, float(np.mean(misses**2)))
    summary = (
        f"Fitted with {surrogates[0].describe()}. It names the right class in {validation.accuracy:.0%} of the runs "
        f"({validation.method}), where always naming the commonest gets {indicators.mean(axis=1).max():.0%}."
    ) + ("" if informative else " " + verdicts.no_finding("the classes' overall shares do"))
    return ClassFit(
        rows=lesson.rows,
        surrogate=label(surrogates[0]),
        summary=verdicts.constant(classes[0], sure=False) if constant else summary,
        informative=informative,
        leaderboard=surrogates[0].leaderboard(),
        classes=classes,
        predictors=tuple(surrogate.predictor_ for surrogate in surrogates),
        slope=slope,
        offsets=offsets,
        validation=validation,
    )


def _with_probit(lesson: Lesson) -> Lesson:
    """Kriging, and the automatic choice, learn classes through a probit link, while that is affordable."""
    template = lesson.template
    if type(template) not in (AutoSurrogate, Kriging) or lesson.settings > _MOST_FOR_PROBIT:
        return lesson
    options = template.get_params() if isinstance(template, Kriging) else {"correlation": "matern52"}
    return replace(lesson, template=ProbitKriging(**options | {"categorical": template.categorical}))


def _shares_among_repeats(indicators: Array, setting: Array) -> Array:
    """For each row, the classes' shares among the others of its setting, with the overall shares as one more."""
    others = pd.DataFrame(indicators).groupby(setting).transform("sum").to_numpy() - indicators
    return (others + indicators.mean(axis=0)) / np.bincount(setting)[setting, None]


def _link(scores: list[Moments], indicators: Array, setting: Array, surrogate: Surrogate) -> tuple[float, Array]:
    """The slope and offsets that make the rows' classes most likely, with each setting counting once.

    As in Platt (1999), a class seen n times counts as (n + 1) / (n + 2) certain, so few runs never give certainty.
    """
    repeats = np.bincount(setting)[setting]
    weights, worth = 1 / repeats, 1 / (1 + (repeats - 1) * _likeness(indicators, setting))
    doubt = 1 / (indicators @ (worth @ indicators) + 2)[:, None]
    targets = indicators * (1 - doubt) + (1 - indicators) * doubt / max(indicators.shape[1] - 1, 1)

    def cost(link: Array) -> float:
        chances = np.maximum(class_probabilities(scores, link[0], link[1:]), 1e-300)
        return float(-weights @ (targets * np.log(chances)).sum(axis=1) + 0.01 * link[1:] @ link[1:])

    steepest = _PROBIT_SLOPE if isinstance(surrogate, ProbitKriging) else _STEEPEST
    start = np.append(_PROBIT_SLOPE, np.zeros(indicators.shape[1]))
    link = minimize(cost, start, bounds=[(0, steepest)] + [(None, None)] * indicators.shape[1]).x
    return float(link[0]), link[1:]


def _likeness(indicators: Array, setting: Array) -> float:
    """The correlation between rows of one setting. At 1 they are worth one row, and at 0 each counts in full."""
    means = pd.DataFrame(indicators).groupby(setting).transform("mean").to_numpy()
    within = np.sum((indicators - means) ** 2) / max(len(setting) - setting.max() - 1, 1)
    total = indicators.var(axis=0, ddof=1).sum()
    return max(1 - within / total, 0.0) if total else 0.0
