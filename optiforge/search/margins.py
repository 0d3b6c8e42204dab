"""How far the parts made at each setting lie from each limit, and what makes them vary.

Every limit becomes a band on one standard normal variable, whose variance is shared out among the models' errors and
the sources of scatter: those of each response, then each loosely held factor, and last the chance in a class.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optiforge.arrays import Array
from optiforge.model import Model
from optiforge.model.fits import LEAST_DOF, ClassFit
from optiforge.search.bands import SURE
from optiforge.search.limits import Limit, measured_by
from optiforge.search.parts import Parts

_SLOPE_DOF = 1000  # a fitted model's slopes, and so what a loose factor does, are known to about 2 % at best


@dataclass(frozen=True)
class Margins:
    """Each array is indexed by limit first and by setting last. A limit is met between `low` and `high`."""

    low: Array
    high: Array
    error: Array  # by response: the shift that one standard error of its model causes
    scatter: Array  # by source: the variance that it adds
    masked: Array  # by response: the variance of scatter that its model may have taken for signal
    dof: Array  # of the t distribution that the variable follows for one new part
    error_dof: Array  # by response
    scatter_dof: Array  # by source
    sources: list[str]

    def __getitem__(self, settings: Array) -> Margins:
        names = "low", "high", "error", "scatter", "masked", "dof"
        return replace(self, **{name: getattr(self, name)[..., settings] for name in names})


class _Row(NamedTuple):
    """One limit's share of the first fields of `Margins`."""

    low: Array
    high: Array
    error: Array
    scatter: Array
    masked: Array
    dof: Array


def margins(model: Model, limits: list[Limit], X: Array) -> Margins:
    parts = Parts(model, measured_by(limits, model.study), X)
    rows = [_number_row(parts, limit) if limit.sides else _class_row(parts, limit) for limit in limits]
    low, high, error, scatter, masked, dof = map(np.array, zip(*rows, strict=True))
    error_dof = [parts.responses[name].fit.dof("mean") if name in parts.responses else SURE for name in parts.measured]
    sources, scatter_dof = zip(*_sources(parts), strict=True)
    return Margins(low, high, error, scatter, masked, dof, np.array(error_dof), np.array(scatter_dof), list(sources))


def _sources(parts: Parts) -> list[tuple[str, float]]:
    """The name of each source of scatter, and the degrees of freedom with which its size is known."""
    measured = [
        (label, max(source.dof, LEAST_DOF if response.fit.shifts else 0))
        for response in parts.responses.values()
        for label, source in response.noise.items()
    ]
    held = [(f"holding {name}", _SLOPE_DOF if parts.responses else SURE) for name in parts.loose]
    return [*measured, *held, ("chance", SURE)]


def _number_row(parts: Parts, limit: Limit) -> _Row:
    low, high, direction = parts.band(limit)
    of_responses, of_factors = np.split(direction, [len(parts.responses)])
    error, masked = np.zeros((2, len(parts.measured), len(parts.X)))
    scatter, inverse_dof = [], np.full(len(parts.X), 1 / SURE)
    for (name, response), weight in zip(parts.responses.items(), of_responses, strict=True):
        r, slope = parts.measured.index(name), weight / response.std
        error[r], masked[r] = slope * np.sqrt(response.possible_error), slope**2 * response.masked
        scatter += [slope**2 * source.variance for source in response.noise.values()]
        inverse_dof += weight**4 / response.fit.dof("part")  # Welch and Satterthwaite
    return _Row(low, high, error, np.array([*scatter, *of_factors**2, np.zeros(len(parts.X))]), masked, 1 / inverse_dof)


def _class_row(parts: Parts, limit: Limit) -> _Row:
    (name,), count = limit.sources(parts.model.study), len(parts.X)
    fit = parts.model.fits[name]
    assert isinstance(fit, ClassFit)
    error, masked = np.zeros((2, len(parts.measured), count))
    high, error[parts.measured.index(name)] = fit.margin(parts.model.study.responses[name].target, parts.X)
    scatter = np.zeros((len(_sources(parts)), count))
    scatter[-1] = 1
    return _Row(np.full(count, -SURE), high, error, scatter, masked, np.full(count, SURE))
