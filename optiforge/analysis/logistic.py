"""Logistic regression with Firth's penalty, which keeps it finite where the settings separate the classes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtrc, expit, fdtrc, log_expit, xlogy

from optiforge.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class Logistic:
    """The log odds of a class, as a linear model in independent columns."""

    X: Array
    shares: Array  # of the class in each run
    counts: Array  # of the results in each run

    @property
    def coefficients(self) -> Array:
        return self._best[0]

    @cached_property
    def log_odds(self) -> Array:
        return self.X @ self.coefficients

    @cached_property
    def std_errors(self) -> Array:
        return np.sqrt(self.dispersion * np.linalg.inv(self._information(self.log_odds)).diagonal())

    @cached_property
    def dispersion(self) -> float:
        """How many times more the runs of shots scatter than independent shots would. NaN if no run is left over."""
        if self.counts.max() == 1:
            return 1.0
        pearson = np.sum((self.counts * (self.shares - expit(self.log_odds))) ** 2 / self._weights(self.log_odds))
        return max(float(pearson) / self._df, 1.0) if self._df else np.nan

    @property
    def r2(self) -> float:
        """McFadden's: the share of the log likelihood of a constant chance that the model saves."""
        share = np.average(self.shares, weights=self.counts)
        constant = self.counts.sum() * (xlogy(share, share) + xlogy(1 - share, 1 - share))
        return float(1 - self._likelihood(self.log_odds) / constant)

    @property
    def separates(self) -> bool:
        """Whether every run with the class has odds at least as high as every run without it."""
        return bool(self.log_odds[self.shares > 0].min() >= self.log_odds[self.shares < 1].max() - 1e-6)

    def test(self, contrasts: Array) -> tuple[float, float]:
        """The likelihood ratio's chi-square for `contrasts @ coefficients` = 0, and its p-value.

        Both fits bear the penalty of the whole model (Heinze and Schemper, 2002). Runs of shots have an F test.
        """
        chi_sq, df = 2 * max(self._fit(null_space(contrasts), self.log_odds)[1] - self._best[1], 0), len(contrasts)
        chance = chdtrc(df, chi_sq) if self.counts.max() == 1 else fdtrc(df, self._df, chi_sq / df / self.dispersion)
        return chi_sq, float(chance)

    @property
    def _df(self) -> int:
        return len(self.X) - self.X.shape[1]

    @cached_property
    def _best(self) -> tuple[Array, float]:
        """Where the classes nearly separate, the search stalls far from its start, so it starts again from there."""
        every = np.eye(self.X.shape[1])
        return self._fit(every, self.X @ self._fit(every, np.zeros(len(self.X)))[0])

    def _fit(self, directions: Array, start: Array) -> tuple[Array, float]:
        """The best coefficients that combine the `directions`, and their loss. The search starts from some log odds."""
        from scipy.optimize import minimize

        information = directions.T @ self._information(start) @ directions
        directions = directions @ np.linalg.inv(np.linalg.cholesky(information)).T  # the loss curves alike along these

        def loss(weights: Array) -> tuple[float, Array]:
            value, gradient = self._loss(directions @ weights)
            return value, gradient @ directions

        found = minimize(loss, (self._weights(start) * start) @ self.X @ directions, jac=True, method="BFGS", tol=1e-5)
        return directions @ found.x, float(found.fun)

    def _loss(self, coefficients: Array) -> tuple[float, Array]:
        """Minus the penalized log likelihood, with its gradient."""
        log_odds = self.X @ coefficients
        chances, information = expit(log_odds), self._information(log_odds)
        leverages = self._weights(log_odds) * np.vecdot(self.X @ np.linalg.inv(information), self.X)
        gradient = (self.counts * (self.shares - chances) + leverages * (0.5 - chances)) @ self.X
        return -self._likelihood(log_odds) - np.linalg.slogdet(information)[1] / 2, -gradient

    def _likelihood(self, log_odds: Array) -> float:
        return float(self.counts @ (log_expit(-log_odds) + self.shares * log_odds))

    def _weights(self, log_odds: Array) -> Array:
        return self.counts * np.maximum(expit(log_odds) * expit(-log_odds), 1e-10)

    def _information(self, log_odds: Array) -> Array:
        return self.X.T * self._weights(log_odds) @ self.X
