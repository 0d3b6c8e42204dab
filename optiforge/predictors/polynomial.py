"""A polynomial, with the uncertainty of its coefficients."""

from dataclasses import dataclass

import numpy as np

from optiforge.arrays import Array, chunks
from optiforge.predictors.base import Moments, Predictor
from optiforge.predictors.encoding import Encoding
from optiforge.terms import Basis


@dataclass(frozen=True, eq=False)
class Polynomial(Predictor):
    encoding: Encoding
    basis: Basis
    coefficients: Array
    root: Array  # the coefficients' covariance is root @ root.T
    noise: float

    def mean(self, X: Array) -> Array:
        return np.concatenate([self._matrix(X[rows]) @ self.coefficients for rows in chunks(len(X), len(self.basis))])

    def moments(self, X: Array) -> Moments:
        mean, variance = np.empty((2, len(X)))
        for rows in chunks(len(X), len(self.basis)):
            matrix = self._matrix(X[rows])
            spread = matrix @ self.root
            mean[rows], variance[rows] = matrix @ self.coefficients, np.vecdot(spread, spread)
        return Moments(mean, variance, np.full(len(X), self.noise))

    def _matrix(self, X: Array) -> Array:
        return self.basis.matrix(self.encoding.scaled(X))
