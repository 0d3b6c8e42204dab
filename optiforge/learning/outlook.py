"""How a run at each of many settings may turn out, given a belief about each measured response.

`model.Forecast` has symmetric errors and gives quantiles. Choosing a run takes warped scales, expected gains, and
chances far out in the tails.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri

from optiforge.arrays import Array
from optiforge.formula import Call, Formula, Name, Number, Values, violation
from optiforge.learning.belief import FEW_STEPS, Belief
from optiforge.learning.indicator import Indicator
from optiforge.search.limits import Limit
from optiforge.study import Study

_DRAWS = 64


class Outlook:
    """The settings X as the beliefs see them. `doubt` multiplies their standard deviations.

    With `scatter`, the noise of a single run counts too, and any variance that it gives a response on its own scale.
    A class stands for the indicator of its target.
    """

    def __init__(
        self,
        study: Study,
        beliefs: Mapping[str, Belief],
        X: Array,
        *,
        doubt: float = 1.0,
        scatter: Mapping[str, float] | None = None,
    ) -> None:
        self.study, self.beliefs, self.X, self.doubt, self.scatter = study, beliefs, X, doubt, scatter
        self._normals: dict[str, tuple[Array, Array]] = {}

    def normal(self, name: str) -> tuple[Array, Array]:
        """The mean and standard deviation of a measured response, on its warped scale."""
        if name not in self._normals:
            belief, noise = self.beliefs[name], np.zeros(1)
            mean, std = belief.at(self.X)
            if self.scatter is not None:
                noise = belief.process.noise + self.scatter.get(name, 0) * belief.warp.slope(mean) ** 2
            self._normals[name] = mean, np.sqrt((self.doubt * std) ** 2 + noise)
        return self._normals[name]

    @cached_property
    def medians(self) -> dict[str, Array]:
        """The factors, and the responses that the beliefs cover."""
        measured = {name: belief.warp.inverse(belief.mean(self.X)) for name, belief in self.beliefs.items()}
        return completed(self.study, self.X, measured)

    @cached_property
    def draws(self) -> dict[str, Array]:
        """The same as equally likely outcomes, shape (draws, settings); what is certain has the shape (settings,)."""
        measured = {}
        for (name, belief), z in zip(self.beliefs.items(), _deviates(len(self.beliefs)), strict=True):
            mean, std = self.normal(name)
            measured[name] = belief.warp.inverse(mean + std * z[:, None])
        return completed(self.study, self.X, measured)

    def indicator(self, name: str) -> Indicator:
        belief = self.beliefs[name]
        assert isinstance(belief, Indicator)
        return belief

    def log_chance(self, limit: Limit) -> Array:
        """Of meeting a limit."""
        if limit.response and not limit.sides:
            return log_ndtr(self.indicator(limit.response).margin(self.X))
        margins = [self._margin(side) for side in limit.sides]
        if len(margins) == 1:
            return log_ndtr(margins[0])
        nearer, farther = np.minimum(*margins), np.maximum(*margins)
        return _log_difference(log_ndtr(nearer), log_ndtr(-farther))

    def _margin(self, condition: Formula) -> Array:
        """How many standard deviations inside a condition each setting lies."""
        match condition:
            case Call("<=" | "<" | ">=" | ">" as sign, (Name(name), Number(bound))) if name in self.beliefs:
                mean, std = self.normal(name)
                if self.scatter is not None and self.study.responses[name].kind == "count":  # one run's is rounded
                    bound = np.floor(bound) + 0.5 if sign in ("<=", ">") else np.ceil(bound) - 0.5
                return (self.beliefs[name].warp(bound) - mean) / std * (1 if "<" in sign else -1)
        missed = np.sort(violation(condition, self.draws) + np.zeros((_DRAWS, len(self.X))), axis=0)
        low, middle, high = missed[1], (missed[_DRAWS // 2 - 1] + missed[_DRAWS // 2]) / 2, missed[-2]
        std = np.where(middle > 0, middle - low, high - middle) / ndtri(1 - 1.5 / _DRAWS)
        return -middle / np.maximum(std, 1e-6 * np.abs(middle) + 1e-300)


@dataclass(frozen=True)
class Cost:
    """An objective as a number to lower: its value, the negative of that, or its distance from the target."""

    study: Study
    name: str

    @cached_property
    def target(self) -> float | None:
        declared = self.study.objectives[self.name]
        return None if self._is_class else declared.target

    @cached_property
    def sign(self) -> int:
        goal = self.study.objectives[self.name].goal
        return -1 if goal == "maximize" or (goal == "target" and self._is_class) else 1

    @cached_property
    def floor(self) -> float:
        """The lowest that it can be."""
        if self.target is not None:
            return 0.0
        if self.name in self.study.factors:
            return min(self.sign * bound for bound in self.study.factors[self.name].bounds)
        bounds = (0, 1) if self._is_class else self.study.responses[self.name].physical_range
        return min(self.sign * bound for bound in bounds)

    def of(self, values: Values) -> Array:
        """Infinite where it is undefined."""
        value = np.asarray(values[self.name], float)
        cost = self.sign * value if self.target is None else np.abs(value - self.target)
        return np.where(np.isfinite(cost), cost, np.inf)

    def log_gains(self, outlook: Outlook, levels: Array) -> Array:
        """The log of how far it is expected to fall below each of some ascending levels, shape (levels, settings)."""
        if self.name not in outlook.beliefs:
            return self._drawn_gains(np.atleast_2d(self.of(outlook.draws)), levels)
        (mean, std), warp = outlook.normal(self.name), outlook.beliefs[self.name].warp
        if self.target is not None:  # such responses are not warped
            off, reach = np.abs(mean - self.target), levels[:, None]
            near, middle, far = (_log_ramp((edge - off) / std) for edge in (reach, 0, -reach))
            return np.log(std) + _log_difference(np.logaddexp(near, far), np.log(2) + middle)
        if (belief := outlook.beliefs[self.name]).stepped:
            return self._whole_gains(
                self.sign * mean, np.sqrt(std**2 + outlook.doubt**2 * belief.process.noise), levels
            )
        edges = self.sign * warp(self.sign * levels)
        gains = np.log(std) + _log_ramp((edges[:, None] - self.sign * mean) / std)
        if not warp.side:
            return gains
        # Back to the response's own unit, with the warp taken as straight from one level to the next.
        step = 1e-6 * warp.size
        widths = np.diff(levels, prepend=self.sign * warp.inverse(self.sign * (edges[:1] - step)))
        slopes = np.maximum(widths, 1e-300) / np.maximum(np.diff(edges, prepend=edges[0] - step), 1e-300)
        shares = np.diff(np.exp(gains - gains[-1]), axis=0, prepend=0)
        return gains[-1] + np.log(np.maximum(np.cumsum(shares * slopes[:, None], axis=0), 1e-300))

    def _whole_gains(self, mean: Array, std: Array, levels: Array) -> Array:
        """A count gains only by a whole step: the sum of its chances of being at most each number below a level."""
        top = np.ceil(levels[-1])
        numbers = np.arange(min(top, max(np.ceil(self.floor), top - 4 * FEW_STEPS)), top + 1)
        chances = log_ndtr((numbers[:, None] + 0.5 - mean) / std)
        shares = np.clip(levels[:, None] - numbers, 0, 1) @ np.exp(np.maximum(chances - chances[-1], -600))
        return chances[-1] + np.log(shares + 1e-300)

    @staticmethod
    def _drawn_gains(costs: Array, levels: Array) -> Array:
        """Where no draw gains, a faint tail still points to the settings that come closest."""
        costs = np.minimum(costs, 1e100)
        least, width = costs.min(axis=0), np.minimum(costs.std(axis=0), 1e30) + 1e-100
        gains = np.array([np.maximum(level - costs, 0).mean(axis=0) for level in levels])
        beyond = np.clip((least - levels[:, None]) / width, 0, 1e30)
        return np.log(gains + 1e-6 * width / (1 + beyond) ** 6 + 1e-300)

    @property
    def _is_class(self) -> bool:
        return self.name in self.study.responses and self.study.responses[self.name].kind == "class"


def completed(study: Study, X: Array, measured: Mapping[str, Array]) -> dict[str, Array]:
    """The factors, these measured responses, and the derived ones that follow from them."""
    values = study.space.values(X)
    values |= {name: np.clip(value, *study.responses[name].physical_range) for name, value in measured.items()}
    for name, formula in study.derived.items():
        if not formula.names & (study.responses.keys() - values.keys()):
            values[name] = np.clip(formula.evaluate(values) + np.zeros(len(X)), *study.responses[name].physical_range)
    return values


def _log_ramp(z: Array) -> Array:
    """log E[max(z - Z, 0)] for a standard normal Z, accurate far below zero (Ament and others, 2023)."""
    t = np.abs(z)
    ratio = np.where(t < 1e3, 1 - t * np.sqrt(np.pi / 2) * erfcx(t / np.sqrt(2)), 1 / (3 + t**2))
    below = np.log(ratio / np.sqrt(2 * np.pi)) - t**2 / 2
    return np.where(z > 0, np.log(t + np.exp(np.maximum(below, -700))), below)


def _log_difference(larger: Array, smaller: Array) -> Array:
    return larger + np.log(-np.expm1(np.minimum(smaller - larger, -1e-300)))


@cache
def _deviates(count: int) -> Array:
    """Evenly spread normal deviates, shape (count, draws): a Latin hypercube that is its own mirror image."""
    rng, half = np.random.default_rng(0), _DRAWS // 2
    z = rng.permuted(np.tile(ndtri((np.arange(half) + 0.5) / _DRAWS), (count, 1)), axis=1)
    z *= rng.choice([-1, 1], z.shape)
    return np.hstack([z, -z])
