"""Beliefs that build on a response's physics, for as long as it helps to predict the runs."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone

from optiforge.arrays import Array
from optiforge.errors import FitError
from optiforge.hybrid import Calibrated, MultiFidelity, Physics
from optiforge.hybrid.auto import PLAIN_FAVOUR
from optiforge.learning.belief import Belief, Warp
from optiforge.learning.learner import Learner
from optiforge.model.calibration import Calibration
from optiforge.predictors import Informed, KernelSum, Predictor
from optiforge.surrogates import Kriging
from optiforge.surrogates.contest import Contest, Entry


@dataclass(frozen=True, eq=False)
class InformedBelief(Belief):
    """The process is for what `trend` misses. Where the physics has no value, only the runs' `level` is known."""

    trend: Predictor
    level: float
    miss: float  # the variance whose normal 90 % interval holds runs that were held out from the trend too

    def mean(self, X: Array) -> Array:
        return self.at(X)[0]

    def at(self, X: Array) -> tuple[Array, Array]:
        (mean, std), trend = super().at(X), self.trend.mean(X)
        known = np.isfinite(trend)
        return np.where(known, trend + mean, self.level), np.where(known, std, self.spread)


class InformedLearner:
    """Takes the trend of multi-fidelity kriging out of the runs, if that beats kriging alone on held-out ones."""

    def __init__(self, plain: Learner, physics: Physics | Calibrated) -> None:
        self._plain, self._physics = plain, physics
        self._rest = Learner(plain.categories, (), exact=plain.exact)
        self._last: tuple[bytes, Belief] | None = None

    def fit(self, X: Array, y: Array) -> Belief:
        runs = X.tobytes() + y.tobytes()
        if self._last is None or self._last[0] != runs:
            self._last = runs, self._belief(X, y)
        return self._last[1]

    def calibrated(self, X: Array, y: Array) -> Belief:
        """A belief to quote. The process takes the trend as known, so it claims no less than the held-out error."""
        if not isinstance(belief := self.fit(X, y), InformedBelief):
            return self._plain.calibrated(X, y)
        process = self._rest.calibrated(X, y - belief.trend.mean(X)).process
        return replace(belief, process=replace(process, noise=max(process.noise, belief.miss)))

    def _belief(self, X: Array, y: Array) -> Belief:
        winner = self._winner(X, y) if np.ptp(y) else None
        match winner and winner.surrogate.predictor_:
            case Informed(physics, KernelSum() as kriging) if winner:
                trend = Informed(physics, replace(kriging, weights=0 * kriging.weights))
                process = self._rest.fit(X, y - trend.mean(X)).process
                return InformedBelief(process, Warp(), float(y.std()), trend, float(y.mean()), _miss(winner))
        return self._plain.fit(X, y)

    def _winner(self, X: Array, y: Array) -> Entry | None:
        physics, categories = self._physics, self._plain.categories
        contest = Contest(X, y, [f"x{j}" for j in range(X.shape[1])])
        try:
            if isinstance(physics, Calibrated):
                physics = clone(physics).learn(X, y, contest.names).physics_
        except FitError:
            return None
        kriging = Kriging(correlation="matern52", noise=0.0 if self._plain.exact else None, categorical=categories)
        contest.enter(kriging, favour=PLAIN_FAVOUR)
        for trend in ["constant", "linear"][: 1 + (len(contest.runs) > X.shape[1] + 3)]:
            contest.enter(MultiFidelity(clone(kriging).set_params(trend=trend), physics, categorical=categories))
        return contest.entries[contest.weights().argmax()] if contest.entries else None


def _miss(entry: Entry) -> float:
    count = len(entry.errors)
    dof = max(count - entry.held_out.spent, 1)
    found = Calibration.fit(entry.errors, np.zeros(count), np.ones(count), dof=dof, exact=False)
    return float(found.floor * (found.quantile(0.95) / ndtri(0.95)) ** 2)
