"""Intervals and class probabilities as expressions of each response's variance, which may be exact or a stand-in."""

from collections.abc import Mapping
from operator import methodcaller

from optiforge.arrays import Array
from optiforge.model.export.expression import Value
from optiforge.model.export.outline import Outline
from optiforge.model.fits import At, ClassFit, Fit, class_chances, class_variance


def variance(outline: Outline, name: str) -> Value:
    """All that intervals and probabilities need to know of a measured response's error."""
    return _variance(outline.model.fits[name], outline.at)


def true_variance(fit: Fit, X: Array) -> Array:
    """The same at an array of settings."""
    return _variance(fit, methodcaller("moments", X))


def interval(outline: Outline, name: str, variances: Mapping[str, Value], level: float) -> tuple[Value, Value]:
    """The low and the high end."""
    return Outline(outline.model, outline.at, variances).interval(name, level)


def chances(outline: Outline, name: str, variances: Mapping[str, Value]) -> list[Value]:
    """The probability of each class."""
    return class_chances(outline.scores(name), outline.classes[name].slope, variances[name])


def _variance(fit: Fit, at: At) -> Value:
    return class_variance(map(at, fit.predictors)) if isinstance(fit, ClassFit) else fit.combined(at).total
