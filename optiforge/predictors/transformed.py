"""A predictor that works on powers or logarithms of the inputs and of the response."""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, inv_boxcox

from optiforge.arrays import Array
from optiforge.predictors.base import Moments, Predictor


@dataclass(frozen=True, eq=False)
class Power:
    """The Box-Cox transform of x / `unit`; a `power` of 0 is the logarithm.

    Outside `low` to `high`, given in that unit, it goes on as a straight line. So it is defined everywhere, and its
    inverse cannot explode.
    """

    power: float
    unit: Array
    low: Array
    high: Array

    def forward(self, x: Array) -> Array:
        ratio = x / self.unit
        inside = np.clip(ratio, self.low, self.high)
        if not self.power:
            return np.log(inside) + (ratio - inside) / inside
        raised = inside**self.power  # far quicker than scipy's boxcox
        return (raised - 1) / self.power + (ratio - inside) * raised / inside

    def inverse(self, z: Array) -> Array:
        inside = np.clip(z, boxcox(self.low, self.power), boxcox(self.high, self.power))
        x = inv_boxcox(inside, self.power)
        return self.unit * (x + (z - inside) * x ** (1 - self.power))


@dataclass(frozen=True, eq=False)
class Transformed(Predictor):
    inner: Predictor
    columns: Array  # the inputs that `inputs` applies to
    inputs: Power
    response: Power | None
    scatter: float  # of the transformed response, which lifts the mean above the median

    def mean(self, X: Array) -> Array:
        return self._mean(self.inner.mean(transform_columns(X, self.columns, self.inputs)))

    def moments(self, X: Array) -> Moments:
        return self.restored(self.inner.moments(transform_columns(X, self.columns, self.inputs)))

    def restored(self, moments: Moments) -> Moments:
        """Moments of the inner predictor in the response's own units, from one standard deviation to either side."""
        if self.response is None:
            return moments
        std = np.sqrt(moments.total) + 1e-9
        slope = (self.response.inverse(moments.mean + std) - self.response.inverse(moments.mean - std)) / (2 * std)
        return Moments(self._mean(moments.mean), moments.variance * slope**2, moments.noise * slope**2)

    def _mean(self, z: Array) -> Array:
        if self.response is None:
            return z
        return (self.response.inverse(z - self.scatter) + self.response.inverse(z + self.scatter)) / 2


def transform_columns(X: Array, columns: Array, power: Power) -> Array:
    if not len(columns):
        return X
    X = X.astype(float)
    X[:, columns] = power.forward(X[:, columns])
    return X
