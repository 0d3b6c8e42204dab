"""Searching one basin with a model of its own.

One kriging model has one set of length scales, which the best-known basin dictates. That blurs the bottom of that
basin, and misleads in any other.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from optiforge.arrays import Array
from optiforge.learning.improvement import Improvement
from optiforge.learning.knowledge import Knowledge
from optiforge.learning.learner import Learner
from optiforge.learning.outlook import Cost

_RIVALS, _MOST_GROUPED = 2, 500
_LEAST_GAP = 0.15  # between basins, in factor ranges


class Nearby(Improvement):
    """The expected improvement on one run, within a radius of it."""

    def __init__(self, known: Knowledge, cost: Cost, doubt: float, centre: Array, radius: float) -> None:
        self._centre, self._radius = known.study.space.scaled(centre[None]), radius
        super().__init__(known.among(self._reach(known, known.X) < 1), [cost], doubt)

    def _reach(self, known: Knowledge, X: Array) -> Array:
        return cdist(known.study.space.scaled(X), self._centre)[:, 0] / self._radius

    def __call__(self, X: Array) -> Array:
        return super().__call__(X) - 1e3 * np.maximum(self._reach(self.known, X) - 1, 0) ** 2


class Rival(Nearby):
    def reason(self, x: Array) -> str:
        return "the best region has little left to give; this follows up another that may turn out better"


class Basins:
    """The acceptable runs of one objective, best first, grouped by the basin that they lie in."""

    def __init__(self, known: Knowledge, cost: Cost, learners: Mapping[str, Learner]) -> None:
        self.known, self.cost, self.learners = known, cost, learners
        costs = cost.of(known.at_runs.medians)[known.acceptable]
        self.X, self.costs = known.X[known.acceptable][np.argsort(costs)], np.sort(costs)

    def bottom(self, doubt: float) -> Nearby | None:
        """Around the best run, if enough runs lie farther off to make that a different model."""
        d = self.X.shape[1]
        count = (d + 1) * (d + 2) // 2 + 2 * d + 2  # enough for a quadratic, and some to spare
        distances = self._distances(self.known.X, self.X[:1])[:, 0]
        if len(distances) < count + 3:
            return None
        rows = np.argsort(distances)[:count]
        return self._search(Nearby, rows, self.X[0], distances[rows[int(0.6 * count)]], doubt)

    def rivals(self) -> Iterator[Nearby]:
        """Around the best runs that a ridge parts from their nearest better run."""
        X, space = self.X[:_MOST_GROUPED], self.known.study.space
        distances = self._distances(X, X)
        better = np.where(np.tri(len(X), k=-1, dtype=bool), distances, np.inf).argmin(axis=1)
        ridges = np.max([self._costs(space.snap(X + share * (X[better] - X))) for share in (0.15, 0.3, 0.5)], axis=0)
        gaps = distances[np.arange(len(X)), better]
        for row in np.flatnonzero((ridges > self.costs[: len(X)]) & (gaps > _LEAST_GAP))[:_RIVALS]:
            own, other = self._distances(self.known.X, X[[row, better[row]]]).T
            rows = np.argsort(own / (other + 1e-9))[: max((own < other).sum(), 2 * X.shape[1] + 2)]
            if search := self._search(Rival, rows, X[row], gaps[row] * 0.5, 0.7):
                yield search

    def _search(self, kind: type[Nearby], rows: Array, centre: Array, radius: float, doubt: float) -> Nearby | None:
        """None where the runs of a basin are too few for a model, or none of them is acceptable to it."""
        near, beliefs = self.known.among(rows), dict(self.known.beliefs)
        for name in (name for name in near.y if name in self.learners):
            y = near.y[name]
            if (has := ~np.isnan(y)).sum() < len(centre) + 2:
                return None
            beliefs[name] = self.learners[name].fit(near.X[has], y[has]).expecting(near.X[~has])
        near = replace(near, beliefs=beliefs)
        if not near.acceptable[self._distances(near.X, centre[None])[:, 0] < radius].any():
            return None
        search = kind(near, self.cost, doubt, centre, radius)
        return search if search.is_open else None

    def _costs(self, X: Array) -> Array:
        return self.cost.of(self.known.outlook(X).medians)

    def _distances(self, A: Array, B: Array) -> Array:
        return cdist(self.known.study.space.scaled(A), self.known.study.space.scaled(B))
