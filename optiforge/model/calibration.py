"""Making a surrogate's own idea of its error agree with its errors on held-out runs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from optiforge.arrays import Array, setting_index
from optiforge.predictors import Moments

_FLOOR = 0.3  # of the surrogate's typical variance; errors are more alike from place to place than it believes
_MANY = 150  # degrees of freedom at which the observed 90 % quantile counts as much as the mean square
_LUCK = 2.5  # standard errors of the kurtosis of normal errors; only what lies beyond counts as a heavy tail
_TAKEN = 0.5  # of kriging's own error at the runs: on average, the noise that it has taken for signal
_MOST_MOVED = 0.5  # of the mean's error
_AMPLE = 4  # settings for each coefficient of a plane, from which held-out errors speak for themselves


@dataclass(frozen=True)
class Calibration:
    """Errors follow Student's t with `dof` degrees of freedom and the squared scale `gain` · variance + `floor`."""

    gain: float
    floor: float
    dof: float
    masked: float = 0.0  # the variance of noise that the surrogate counts as an error of its mean

    @classmethod
    def fit(cls, errors: Array, variances: Array, weights: Array, *, dof: float, exact: bool) -> Calibration:
        """From held-out errors that carry `dof` degrees of freedom, and the variances claimed for them.

        `weights` make each setting count once. If the runs are `exact`, the error stays zero at them.
        """
        if not np.median(variances) > 1e-12 * np.mean(errors**2):  # the surrogate has no idea of its own
            return cls(1.0, *_student(errors, weights, dof))
        floor = float(np.median(variances)) * (1e-9 if exact else _FLOOR)
        gain, dof = _student(errors / np.sqrt(variances + floor), weights, dof)
        return cls(gain, gain * floor, dof)

    def apply(self, moments: Moments) -> Moments:
        """The floor is shared between the mean's error and the noise, leaning to the former."""
        noisy = np.where(moments.noise > 0, moments.noise / np.maximum(moments.total, 1e-300), 0) ** 2
        variance, noise = self.gain * moments.variance, self.gain * moments.noise
        variance, noise = variance + (1 - noisy) * self.floor, noise + noisy * self.floor
        moved = np.minimum(self.masked, _MOST_MOVED * variance) if self.masked else 0
        return Moments(moments.mean, variance - moved, noise + moved)

    def unmasking(self, at_runs: Moments, *, least_noise: float, freedom: float) -> Calibration:
        """With the same total, but more of it noise.

        `freedom` is 1 for a surrogate that can follow single runs, and 0 if its noise is unbiased or known.
        """
        _, variance, noise = self.apply(at_runs)
        return replace(self, masked=float(max(freedom * _TAKEN * variance.mean(), least_noise - noise.mean())))

    def guarded(self, scarcity: float) -> Calibration:
        """With so few runs that a surrogate can fit them by luck, small held-out errors do not narrow its own claim."""
        return self._scaled(min(self.gain, 1) ** -scarcity) if self.gain else self

    def at_least(self, least: float, variance: float) -> Calibration:
        """With a squared scale of `least` or more where the surrogate claims this `variance`."""
        if (scale := self.gain * variance + self.floor) >= least:
            return self
        return self._scaled(least / scale) if scale > 1e-30 * least else replace(self, floor=least)

    def quantile(self, probability: float) -> float:
        return float(stdtrit(self.dof, probability))

    def _scaled(self, factor: float) -> Calibration:
        return replace(self, gain=self.gain * factor, floor=self.floor * factor)


def scarcity(runs: int, terms: int) -> float:
    """1 if the runs just determine a plane with so many `terms`, and down to 0 for several times as many."""
    return float(np.clip((_AMPLE - runs / terms) / (_AMPLE - 1), 0, 1))


def crowding(X: Array) -> Array:
    """For each of some distinct settings, how many share its cell of a grid twice as fine as evenly spread ones."""
    X = X[:, np.ptp(X, axis=0) > 0]
    steps = np.ceil(2 * len(X) ** (1 / X.shape[1]))
    cell = setting_index(np.minimum(np.floor(steps * (X - X.min(axis=0)) / np.ptp(X, axis=0)), steps - 1))
    return np.bincount(cell)[cell]


def _student(z: Array, weights: Array, dof: float) -> tuple[float, float]:
    """The squared scale and the degrees of freedom of a t distribution for the next z."""
    # Held-out errors are correlated and heavier-tailed than normal, so they fix a scale less well than others.
    steady = min(dof, 1.5 + dof / 3.5)
    if not (rms := np.sqrt(np.average(z**2, weights=weights))):
        return 0.0, steady
    observed = max(np.quantile(np.abs(z), 0.9, weights=weights, method="inverted_cdf"), rms / 3)
    trust = dof**2 / (dof**2 + _MANY**2)
    half_width = (rms * stdtrit(steady, 0.95)) ** (1 - trust) * (observed * (1 + 3 / dof)) ** trust
    excess = np.average((z / rms) ** 4, weights=weights) - 3 - _LUCK * np.sqrt(24 / (len(z) + 15))
    tails = min(steady, 4 + 6 / excess) if excess > 0 else steady  # the t distribution with this kurtosis
    return float(half_width / stdtrit(tails, 0.95)) ** 2, float(tails)
