"""How far settings lie from the runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from optiforge.arrays import Array, chunks
from optiforge.crowds import coarsened, is_crowded
from optiforge.study import Space

IN_GAP = "the setting lies in a gap far wider than those at which the model was validated"
HIDDEN = "no run combines the factors in this way"
FAILED = "runs like it failed"

_MARGIN = 0.05  # of a factor's range: so far past the last run is not yet extrapolation
_RADIUS = 1.75  # times the largest Mahalanobis distance of any run
_GAP = 4  # times the distance within which nearly every run has a neighbour


def covered(space: Space, runs: Array) -> Array:
    """The lowest and highest value of each factor that the runs support, shape (2, factors)."""
    low, high = runs.min(axis=0), runs.max(axis=0)
    margin = np.minimum(_MARGIN * np.ptp(space.bounds, axis=0), high - low)
    return np.array([low - margin, high + margin])


class Ellipsoid(NamedTuple):
    """A scaled point z is outside where |whiten (z - centre)| exceeds the radius."""

    centre: Array
    whiten: Array
    radius: float


@dataclass(frozen=True, eq=False)
class Support:
    """What some runs cover. Whatever depends on the runs alone is worked out once, and exports read it too."""

    space: Space
    runs: Array
    among: str = ""  # the words that end a reason, if these are only some of a model's runs

    def distance(self, X: Array) -> Array:
        """From each setting to the nearest run, where a factor's whole range counts 1."""
        return np.concatenate(list(map(self._nearest, self._scaled(X)))) if len(self.runs) else np.zeros(len(X))

    def extrapolation(self, X: Array) -> Array:
        """For each setting, why the runs do not support it; empty text where they do."""
        reasons = np.full(len(X), "", dtype=object)
        in_gap, hidden = np.hstack([[self._in_gap(points), self._hidden(points)] for points in self._scaled(X)])
        reasons[in_gap] = IN_GAP + self.among
        reasons[hidden] = HIDDEN + self.among
        outside = (self.extent[0] > X) | (self.extent[1] < X)
        for j in sorted({*self.unseen, *np.flatnonzero(outside.any(axis=0)).tolist()}, reverse=True):
            if j in self.beyond:
                reasons[outside[:, j]] = self.beyond[j]
            for level, reason in self.unseen.get(j, {}).items():
                reasons[X[:, j] == level] = reason
        return reasons

    @cached_property
    def cloud(self) -> Array:
        """The distinct runs, scaled."""
        return self.space.scaled(np.unique(self.runs, axis=0))

    @cached_property
    def extent(self) -> Array:
        """`covered`, with room for rounding."""
        return covered(self.space, self.runs) + np.outer([-1e-9, 1e-9], np.abs(self.runs.max(axis=0)))

    @cached_property
    def beyond(self) -> dict[int, str]:
        """By numeric column, the reason for a value outside the `extent`."""
        reasons = {}
        for j, (name, column) in enumerate(zip(self.space.factors, self.runs.T, strict=True)):
            if j not in self.space.categories:
                seen = f"{column.min():g} to {column.max():g}" if np.ptp(column) else f"{column[0]:g} only"
                reasons[j] = f"{name} is outside the runs ({seen}){self.among}"
        return reasons

    @cached_property
    def unseen(self) -> dict[int, dict[int, str]]:
        """By categorical column, the reason for each level that no run has."""
        return {
            j: {
                k: f"no run has {name} = {level}{self.among}"
                for k, level in enumerate(factor.levels or ())
                if k not in self.runs[:, j]
            }
            for j, (name, factor) in enumerate(self.space.factors.items())
            if factor.is_categorical
        }

    @cached_property
    def ellipsoid(self) -> Ellipsoid:
        """Around the cloud."""
        centre = self.cloud.mean(axis=0)
        offsets = self.cloud - centre
        covariance = offsets.T @ offsets / len(offsets) + _MARGIN**2 * np.eye(len(centre))
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        return Ellipsoid(centre, whiten, _RADIUS * np.linalg.norm(offsets @ whiten.T, axis=1).max())

    @cached_property
    def gap(self) -> float:
        """From what distance to the nearest run a point lies in a gap."""
        tree = KDTree(coarsened(self.cloud)) if is_crowded(self.cloud) else self._tree
        neighbours = np.asarray(tree.query(tree.data[:: tree.n // 200 + 1], k=[2])[0])
        return max(_GAP * np.quantile(neighbours, 0.95, method="higher"), 2 * _MARGIN)

    def _scaled(self, X: Array) -> Iterator[Array]:
        return (self.space.scaled(X[rows]) for rows in chunks(len(X), self.cloud.shape[1]))

    def _nearest(self, points: Array) -> Array:
        """Among many factors a tree visits nearly every run, and one matrix product does that far sooner."""
        cloud = self.cloud
        if np.log2(len(cloud)) > cloud.shape[1] + 4:
            return np.asarray(self._tree.query(points)[0])
        lifted = np.column_stack([points, np.ones(len(points))])
        nearest = np.concatenate(
            [(lifted[rows] @ self._planes).argmin(axis=1) for rows in chunks(len(points), len(cloud))]
        )
        return np.linalg.norm(points - cloud[nearest], axis=1)

    def _in_gap(self, points: Array) -> Array:
        """Runs that come in strings, such as the time series of a few probes, say little about the space between."""
        far = np.asarray(self._tree.query(points, eps=100)[0]) > self.gap  # a rough search clears most points
        if far.any():
            far[far] = self._nearest(points[far]) >= self.gap
        return far

    def _hidden(self, points: Array) -> Array:
        """Settings within the range of every factor, but off the cloud of runs, as when two factors moved together."""
        centre, whiten, radius = self.ellipsoid
        offsets = (points - centre) @ whiten.T
        return np.vecdot(offsets, offsets) > radius**2

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.cloud)

    @cached_property
    def _planes(self) -> Array:
        """(z, 1) times this is the squared distance from z to each run, less |z|²."""
        return np.vstack([-2 * self.cloud.T, np.vecdot(self.cloud, self.cloud)])
