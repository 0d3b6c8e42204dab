"""What a recommendation must meet with a stated probability: specifications, and constraints on responses."""

from dataclasses import dataclass
from math import ceil, floor

import numpy as np
from scipy.optimize import bisect
from scipy.special import log_ndtr, logsumexp, ndtri

from optiforge.arrays import Array
from optiforge.formula import Call, Formula, Name, Number
from optiforge.model import Forecast, Model
from optiforge.study import Response, Study

_ONE_SIGMA = 0.841344746  # the chance of lying below the mean plus one standard deviation
_RARE = 1e-12


@dataclass(frozen=True)
class Limit:
    """A response's specification, or a constraint of the study. A class has no `sides`."""

    text: str
    sides: tuple[Formula, ...]
    response: str | None = None

    def sources(self, study: Study) -> list[str]:
        """The measured responses that it rests on."""
        return study.sources(Name(self.response) if self.response else self.sides[0])

    def is_informed(self, model: Model) -> bool:
        """Whether each model that it rests on is better than the mean."""
        return all(model.fits[name].informative for name in self.sources(model.study))

    def always_met(self, model: Model) -> bool:
        """Whether it asks for a class that every run had."""
        if self.sides or not self.response:
            return False
        return bool(
            (model.fits[self.response].validation.observed == model.study.responses[self.response].target).all()
        )

    def shortfall(self, forecast: Forecast, probability: float) -> Array:
        """At most 0 where it is met with this probability. In the unit of the response; for a class, a chance.

        It is the distance of a quantile from the limit. Unlike a chance, that has a slope far from the limit, and
        for an exact formula.
        """
        if self.response and not self.sides:
            return probability - forecast.probability(self.response)
        worst = np.max([forecast.violation(side, probability) for side in self.sides], axis=0)
        if self.response is None or len(self.sides) == 1:
            return worst
        # Two tails can each be small enough and still add up to too much.
        std, chance = forecast.std(self.response), forecast.probability(self.response)
        joint = std * (ndtri(probability) - ndtri(np.clip(chance, 0.25, 1 - _RARE)))
        return np.where(std > 0, np.maximum(worst, joint), worst)

    def chance(self, forecast: Forecast) -> float:
        """That it is met at a forecast's one setting. For a constraint, the highest probability that it holds with."""
        if self.response:
            return float(forecast.probability(self.response)[0])

        def missed(probability: float) -> float:
            return 1.0 if self.shortfall(forecast, probability)[0] > 0 else -1.0

        least, most = 1e-6, 1 - 1e-6
        return float(missed(most) < 0) if missed(least) == missed(most) else bisect(missed, least, most, xtol=1e-7)

    def margins(self, forecast: Forecast) -> list[Array]:
        """How many standard deviations the forecast lies inside each side."""
        if self.response and not self.sides:
            return [ndtri(np.clip(forecast.probability(self.response), _RARE, 1 - _RARE))]
        pairs = [(forecast.violation(side, 0.5), forecast.violation(side, _ONE_SIGMA)) for side in self.sides]
        return [-median / np.maximum(upper - median, _RARE) for median, upper in pairs]


def limits_of(study: Study) -> list[Limit]:
    specified = [_specification(name, response) for name, response in study.responses.items() if response.is_limited]
    return specified + [Limit(str(condition), (condition,)) for condition in study.response_constraints]


def measured_by(limits: list[Limit], study: Study) -> list[str]:
    """The measured responses that some limits rest on."""
    return list(dict.fromkeys(name for limit in limits for name in limit.sources(study)))


def risk(limits: list[Limit], forecast: Forecast) -> Array:
    """A score that rises with the odds of missing a limit, and has a slope where the chance rounds to 0 or 1."""
    margins = np.array([margin for limit in limits for margin in limit.margins(forecast)])
    return np.arcsinh(logsumexp(log_ndtr(-margins), axis=0) - log_ndtr(margins).sum(axis=0))


def _specification(name: str, response: Response) -> Limit:
    if response.kind == "class":
        return Limit(f"{name} is {response.target}", (), name)
    bounds = {sign: bound for sign, bound in ((">=", response.low), ("<=", response.high)) if bound is not None}
    text = f"{name} " + " and ".join(f"{sign} {Number(bound)}" for sign, bound in bounds.items())
    if response.kind == "count":  # the unrounded mean counts as the nearest whole number
        bounds = {sign: ceil(bound) - 0.5 if sign == ">=" else floor(bound) + 0.5 for sign, bound in bounds.items()}
    return Limit(text, tuple(Call(sign, (Name(name), Number(bound))) for sign, bound in bounds.items()), name)
