"""The parts made at some settings, as functions of independent standard normal causes.

Each measured response has one cause, for its model's error and its scatter together. So has each factor with a `std`.
"""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from operator import methodcaller

import numpy as np

from optiforge.arrays import Array
from optiforge.formula import Formula, violation
from optiforge.model import Model
from optiforge.model.fits import At, Noise, NumberFit
from optiforge.search.bands import NODE, band, steepest
from optiforge.search.limits import Limit

_DOUBTED = 0.7  # of the variance that the calibration moved to the noise: a promise counts it as error too
_LEAST_NOISE = 0.45  # of the held-out mean square: a model that claims less may have taken scatter for signal


@dataclass(frozen=True)
class Variation:
    """The variances of one response at each setting: that of its model's error, and by source that of its scatter."""

    fit: NumberFit
    error: Array
    noise: dict[str, Noise]

    @property
    def scatter(self) -> Array:
        return sum((source.variance for source in self.noise.values()), np.zeros_like(self.error))

    @cached_property
    def std(self) -> Array:
        return np.sqrt(self.error + self.scatter + 1e-300)

    @property
    def possible_error(self) -> Array:
        """What the calibration moved from the error to the noise is right on average, but may be error here."""
        return self.error + _DOUBTED * np.minimum(self.fit.calibration.masked, self.error)

    @property
    def masked(self) -> Array:
        """What the scatter lacks of its least share of the held-out error, as far as the model's error has room."""
        lacking = _LEAST_NOISE * self.fit.validation.rmse**2 - self.scatter
        return np.clip(lacking, 0, self.error) if self.noise else np.zeros_like(self.error)


@dataclass(frozen=True)
class Parts:
    model: Model
    measured: list[str]  # the responses that matter
    X: Array

    @cached_property
    def responses(self) -> dict[str, Variation]:
        """The numeric ones, which are the first causes."""
        fits = {name: self.model.fits[name] for name in self.measured}
        return {name: self._variation(fit) for name, fit in fits.items() if isinstance(fit, NumberFit)}

    @cached_property
    def loose(self) -> list[str]:
        """The factors that are the other causes."""
        return [name for name, factor in self.model.study.factors.items() if factor.std]

    def band(self, limit: Limit) -> tuple[Array, Array, Array]:
        """The ends of the stretch on which all sides of a limit hold, and the direction of the causes along it."""
        sides = [partial(self._missed, side) for side in limit.sides]
        direction = steepest(sides[0], len(self.responses) + len(self.loose), len(self.X))
        curved = len(limit.sources(self.model.study)) + len(self.loose) > 1
        lows, highs = zip(*(band(side, direction, curved=curved) for side in sides), strict=True)
        return np.max(lows, axis=0), np.min(highs, axis=0), direction

    def _variation(self, fit: NumberFit) -> Variation:
        if self.model.study.deterministic:  # what the model takes for noise is then its error too
            return Variation(fit, fit.combined(self._at).total, {})
        return Variation(fit, *fit.production(self.X, self._at))

    def _missed(self, side: Formula, causes: Array) -> Array:
        """By how much the parts miss one side of a limit, by try and setting. `causes` is by try, cause and setting."""
        errors, misses = np.split(causes, [len(self.responses)], axis=1)
        measured = {}
        for r, (name, (mean, slope, curvature)) in enumerate(self._parabolas.items()):
            moved = ((slope + curvature * misses) * misses).sum(axis=1)
            measured[name] = (mean + errors[:, r] * self.responses[name].std + moved).ravel()
        X = (self.X + misses.swapaxes(1, 2) @ self._stds).reshape(-1, self.X.shape[1])
        with np.errstate(all="ignore"):
            values = self.model.forecast(self.X).completed(X, measured)
        return (violation(side, values) + np.zeros(len(X))).reshape(len(causes), -1)

    @cached_property
    def _at(self) -> At:
        return cache(methodcaller("moments", self.X))

    @cached_property
    def _stds(self) -> Array:
        """One standard deviation of each loose factor as a change of setting, shape (loose factors, factors)."""
        stds = np.array([factor.std or 0 for factor in self.model.study.factors.values()])
        return np.diag(stds)[stds > 0]

    @cached_property
    def _parabolas(self) -> dict[str, tuple[Array, Array, Array]]:
        """Each response's mean, and its slope and curvature by loose factor, in standard deviations of that."""
        X = self.X + NODE * np.array([self._stds, -self._stds])[:, :, None]  # side, loose factor, setting, factor
        parabolas = {}
        for name, response in self.responses.items():
            predictor = response.fit.predictor
            mean = self._at(predictor).mean
            up, down = np.reshape(predictor.mean(X.reshape(-1, X.shape[3])) if self.loose else [], X.shape[:3])
            parabolas[name] = mean, (up - down) / (2 * NODE), (up + down - 2 * mean) / (2 * NODE**2)
        return parabolas
