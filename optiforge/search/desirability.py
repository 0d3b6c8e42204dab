"""Several goals as one score from 0 to 1 (Derringer and Suich, 1980; weights as in Derringer, 1994)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optiforge.arrays import Array
from optiforge.model import Forecast, Model
from optiforge.study import Factor


@dataclass(frozen=True)
class Desirability:
    model: Model

    @cached_property
    def anchors(self) -> dict[str, tuple[float, float]]:
        """For each numeric goal, the values between which its desirability changes."""
        study = self.model.study
        names = [name for name, goal in study.objectives.items() if isinstance(goal, Factor) or goal.kind != "class"]
        return {name: self._anchors(name) for name in names}

    def each(self, forecast: Forecast) -> dict[str, Array]:
        return {name: np.clip(ramp, 0, 1) for name, ramp in zip(self._weights, self._ramps(forecast), strict=True)}

    def overall(self, forecast: Forecast) -> Array:
        return self._geometric_mean(self._ramps(forecast))

    def cost(self, forecast: Forecast) -> Array:
        """Falls as the overall desirability rises, and keeps a slope where that is stuck at 0 or 1."""
        ramps = self._ramps(forecast)
        return -self._geometric_mean(ramps) - np.minimum(ramps, 0).sum(axis=0) - 1e-6 * np.tanh(ramps.min(axis=0))

    @cached_property
    def _weights(self) -> dict[str, float]:
        return {name: goal.weight for name, goal in self.model.study.objectives.items()}

    def _geometric_mean(self, ramps: Array) -> Array:
        weights = np.array(list(self._weights.values()))
        return np.prod(np.clip(ramps, 0, 1) ** (weights / weights.sum())[:, None], axis=0)

    def _ramps(self, forecast: Forecast) -> Array:
        """Each goal's desirability before it is cut off at 0 and 1, shape (goals, settings)."""
        return np.array([self._ramp(name, forecast) for name in self._weights])

    def _ramp(self, name: str, forecast: Forecast) -> Array:
        declared = self.model.study.objectives[name]
        if name not in self.anchors:
            chance = forecast.probability(name)
            return 1 - chance if declared.goal == "minimize" else chance
        (low, high), value = self.anchors[name], forecast.means[name]
        if _is_flat(low, high):  # no setting is better than another, so the other goals decide
            return np.where(np.isfinite(value), np.inf, np.nan)
        if declared.target is not None:
            reach = np.where(value < declared.target, declared.target - low, high - declared.target)
            return 1 - np.abs(value - declared.target) / reach
        return (high - value if declared.goal == "minimize" else value - low) / (high - low)

    def _anchors(self, name: str) -> tuple[float, float]:
        """`desirable`; else the limits around a target; else the range of its predictions, within any limits."""
        declared, space = self.model.study.objectives[name], self.model.study.space
        if isinstance(declared, Factor):
            low, high = declared.bounds
        elif declared.desirable:
            return declared.desirable
        elif declared.target is not None and np.isfinite(declared.limits).all():
            low, high = declared.limits
        else:
            anywhere = space.from_unit(np.random.default_rng(0).random((1000, len(space.factors))))
            values = self.model.forecast(np.vstack([self.model.X, anywhere])).means[name]
            values = values[np.isfinite(values)]
            low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
            if low < declared.limits[1] and declared.limits[0] < high:  # or else the search reports the limit as missed
                low, high = np.clip([low, high], *declared.limits)
        if declared.target is not None and not _is_flat(low, high) and not low < declared.target < high:
            reach = max(declared.target - low, high - declared.target)
            return declared.target - reach, declared.target + reach
        return float(low), float(high)


def _is_flat(low: float, high: float) -> bool:
    """Whether the two differ by rounding at most."""
    return high - low <= 1e-13 * abs(high)
