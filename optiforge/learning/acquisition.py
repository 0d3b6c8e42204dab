"""What a run at a setting is worth. Each score is a logarithm, so it has a slope even where it is all but zero."""

from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from optiforge.arrays import Array
from optiforge.learning.knowledge import Knowledge
from optiforge.learning.outlook import Cost

_WITNESSES = 256  # the settings over which an error is averaged


class Acquisition(Protocol):
    anchors: Array  # settings near which a high score is likely

    def __call__(self, X: Array) -> Array: ...

    def reason(self, x: Array) -> str:
        """Why one setting, shape (1, factors), is worth a run."""

    def at_stake(self, x: Array) -> float:
        """What there is left to gain if x is the best next run, as a multiple of what is too little to matter."""


class Feasibility:
    """The chance of meeting the limits, for as long as no run does. The objectives break ties."""

    def __init__(self, known: Knowledge, costs: list[Cost]) -> None:
        self.known = known
        self._ladders = [(cost, np.sort(cost.of(known.at_runs.medians))) for cost in costs]
        self.anchors = known.X[np.argsort(-self(known.X))[:3]]

    def __call__(self, X: Array) -> Array:
        outlook = self.known.outlook(X)
        ranks = sum(np.searchsorted(runs, cost.of(outlook.medians)) / len(runs) for cost, runs in self._ladders)
        return self.known.log_within(outlook) - 0.05 * ranks

    def reason(self, x: Array) -> str:
        if not self.known.limits:
            return "no run so far is inside the allowed region with its objectives defined; this looks best there"
        return "no run is known to meet the limits; this has the best chance"

    def at_stake(self, x: Array) -> float:
        return np.inf


class Accuracy:
    """How much a run lowers the variance of the predictions, averaged over the space (Cohn, 1996)."""

    def __init__(self, known: Knowledge, pool: Array, rng: np.random.Generator) -> None:
        self.known = known
        self.anchors = self._witnesses(pool, rng)
        self._features = {name: belief.features(self.anchors) for name, belief in known.beliefs.items()}
        self._variances = {name: belief.at(self.anchors)[1] ** 2 for name, belief in known.beliefs.items()}

    def _witnesses(self, pool: Array, rng: np.random.Generator) -> Array:
        return pool[rng.choice(len(pool), _WITNESSES, p=softmax(self.known.log_safety(pool)))]

    def _unit(self, name: str) -> Array | float:
        """The variance that a reduction at each witness is measured against."""
        return self.known.beliefs[name].spread ** 2

    def _reductions(self, X: Array) -> Array:
        """Shape (responses, settings)."""
        reductions = []
        for name, belief in self.known.beliefs.items():
            (Z, v, u), (Zw, vw, uw), process = belief.features(X), self._features[name], belief.process
            covariance = process.kernel.matrix(Z, Zw) - v @ vw.T + u @ uw.T
            own = np.maximum(1 - np.vecdot(v, v) + np.vecdot(u, u), 0) + process.noise / process.variance + 1e-12
            reductions.append(process.variance * np.mean(covariance**2 / self._unit(name), axis=1) / own)
        return np.array(reductions)

    def __call__(self, X: Array) -> Array:
        """Distance from the runs counts too: a model that is wrong about the shape finds out only at new settings."""
        space = self.known.study.space
        distance = cdist(space.scaled(X), space.scaled(self.known.X)).min(axis=1)
        return np.log(self._reductions(X).sum(axis=0) + 1e-300) + np.log(distance + 0.01)

    def reason(self, x: Array) -> str:
        return f"does most for the accuracy of {list(self.known.beliefs)[self._reductions(x).argmax()]} everywhere"

    def at_stake(self, x: Array) -> float:
        """An error of 1 % of a response's spread is too little to matter, and so is one well below its noise."""
        return max(
            self._variances[name].mean() / max((0.01 * belief.spread) ** 2, 0.1 * belief.process.noise)
            for name, belief in self.known.beliefs.items()
        )


class Boundary(Accuracy):
    """The same over the settings that may lie on either side of the limits (Picheny and others, 2010)."""

    def _witnesses(self, pool: Array, rng: np.random.Generator) -> Array:
        inside = np.minimum(self.known.log_within(self.known.outlook(pool, 1.5)), -1e-12)
        doubt = inside + np.log(-np.expm1(inside))
        self._undecided = float(np.exp(doubt).mean() / max(np.exp(inside).mean(), 1e-300))
        return pool[rng.choice(len(pool), _WITNESSES, p=softmax(doubt + self.known.log_safety(pool)))]

    def __call__(self, X: Array) -> Array:
        space = self.known.study.space
        distance = cdist(space.scaled(X), space.scaled(self.anchors)).min(axis=1)
        return super().__call__(X) - 2 * np.log(distance + 0.05)  # a run near the limit needs the least faith

    def _unit(self, name: str) -> Array | float:
        return self._variances[name] + 1e-12 * self.known.beliefs[name].process.variance

    def reason(self, x: Array) -> str:
        return "does most to show where the limits are crossed"

    def at_stake(self, x: Array) -> float:
        """Doubt about 1 % of the region inside the limits is too little to matter."""
        return self._undecided / 0.01
