"""Steps and drift over time, in what the settings leave unexplained."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.spatial import KDTree
from scipy.special import stdtrit

from optiforge.analysis.matrices import beyond, span
from optiforge.analysis.trial.findings import Step, change_columns
from optiforge.analysis.trial.ordering import patterned, rarely_changed, stretches
from optiforge.analysis.trial.rough import polynomials
from optiforge.arrays import Array, indicators, setting_index
from optiforge.study import Space

LEAST_RUNS = 12
MOST_GROUPS = 300  # with more blocks or plots than this, their shifts average out like the error of a run
_ALARM = 0.005  # the chance of a false step in one response, and that of a false drift
_MOST_CHANGES = 6
_MOST_LEVELS = 30  # of a factor in a grid
_SHORTEST = 4  # runs at one level
_CLOSE = 0.1  # a distance between settings, in factor ranges


@dataclass(frozen=True, eq=False)
class _Residuals:
    """What is left of a response beside the orthonormal columns Q."""

    Q: Array
    left: Array

    def beside(self, columns: Array) -> "_Residuals":
        new = orth(beyond(self.Q, columns)) if columns.size else columns
        return _Residuals(np.hstack([self.Q, new]), beyond(new, self.left))

    def strongest(self, taken: list[int]) -> tuple[int, float]:
        """The change that explains most, and its t over the critical t. In each array, entry 0 is for the drift."""
        n, dof = len(self.Q), len(self.Q) - self.Q.shape[1] - 1
        reach = 4.5 * np.quantile(np.abs(self.left), 0.7)  # so that one wild run is no step
        left = beyond(self.Q, np.clip(self.left, -reach, reach))
        index, ramp = np.arange(n), np.linspace(-1, 1, n)
        # For each change: its column's product with what is left, and the squared length that Q leaves of the column.
        sums = np.append(ramp @ left, np.cumsum(left)[:-1])
        lengths = index - np.append(0, np.square(np.cumsum(self.Q, axis=0)[:-1]).sum(axis=1))
        lengths[0] = ramp @ ramp - np.square(ramp @ self.Q).sum()
        allowed = np.abs(index[:, None] - [0, n, *taken]).min(axis=1) >= _SHORTEST
        allowed[0] = True
        allowed &= lengths > 1e-6 * n
        explained = np.divide(sums**2, lengths, out=np.zeros(n), where=allowed)
        if allowed[0]:  # a step also picks its place, so the drift starts three variances ahead
            explained[0] += 3 * (left @ left - explained.max()) / max(dof, 1)
        best = int(explained.argmax())
        if dof < 4 or not (allowed[best] and sums[best]):
            return best, 0
        square = sums[best] ** 2 / lengths[best]
        tries = min(n, 8 * np.log(n)) if best else 1
        t = np.sqrt(dof * square / max(left @ left - square, 1e-12 * square))
        return best, t / -stdtrit(dof, _ALARM / 2 / tries)


def changes_in_time(space: Space, X: Array, y: Array, groups: list[Array]) -> tuple[Array, tuple[Step, ...], float]:
    """The residuals of runs in order, their steps and their drift. A shift between `groups` is neither."""
    y, visit = y - y.mean(), stretches(np.column_stack([X, *groups]))
    if visit[-1] >= 0.6 * len(X):  # otherwise repeats in a row share the polynomial's misfit, and count once
        visit = np.arange(len(X))
    first, means = np.flatnonzero(np.diff(visit, prepend=-1)), np.bincount(visit, y) / np.bincount(visit)
    found = _changes(space, X[first], means, [labels[first] for labels in groups])
    sizes = {int(first[at]): size for at, size in found.items()}
    trend = change_columns(list(sizes), len(y)) @ list(sizes.values())
    residuals = beyond(_known(space, X, groups), y - trend) + trend
    return residuals - residuals.mean(), tuple(Step(at, sizes[at]) for at in sorted(sizes) if at), sizes.get(0, 0.0)


def _known(space: Space, X: Array, groups: list[Array]) -> Array:
    """Orthonormal columns for the settings' effects and the groups' shifts."""
    *_, (encoding, basis) = polynomials(space, X, spare=max(8, len(X) / 3))
    return span(np.hstack([basis.matrix(encoding.scaled(X)), *map(indicators, groups)]))


def _grid_points(X: Array, rare: Array) -> Array:
    """A number for each combination of the factors that ran through a few levels in a fixed order.

    Their levels tell the time, so any misfit of the polynomial in them would pass for a change. Only runs at one such
    combination can be compared.
    """
    few = np.array([len(np.unique(column)) <= min(len(X) / 2, _MOST_LEVELS) for column in X.T])
    fixed = few & patterned(X, rare)
    if fixed.any():  # the next sort key shows within the stretches of these
        fixed |= few & patterned(X, rare | fixed)
    return setting_index(X[:, fixed | rare]) if fixed.any() else np.zeros(len(X), int)


def _changes(space: Space, X: Array, y: Array, groups: list[Array]) -> dict[int, float]:
    """The changes that are significant, and that no effect of the settings could be mistaken for, with their sizes."""
    if len(y) < LEAST_RUNS or (points := _grid_points(X, rare := rarely_changed(X))).max() >= MOST_GROUPS:
        return {}
    Q, Z = _known(space, X, [*groups, points]), space.scaled(X)
    plain = _Residuals(Q, beyond(Q, y))
    if plain.left.std() <= 1e-9 * y.std() or not (found := _search(plain)) or _homing(Z):
        return {}
    found = list(compress(found, ~_follow_a_factor(X, found)))
    if found and not rare.all():
        free, columns = space.scaled(X * ~rare), change_columns(found, len(y))
        found = list(compress(found, _mixed(free, columns) & ~_crowd_follows(free, columns)))
    while found:
        columns = change_columns(found, len(y))
        sizes = np.linalg.lstsq(beyond(Q, columns), plain.left)[0]
        residuals = beyond(Q, y - columns @ sizes) + columns @ sizes
        if (real := _seen_nearby(Z, residuals, columns, sizes)).all():
            return dict(zip(found, sizes.tolist(), strict=True))
        found = list(compress(found, real))
    return {}


def _search(plain: _Residuals) -> list[int]:
    """Add changes while one is significant, then place each anew beside the others and drop those no longer needed."""

    def strongest(others: list[int]) -> tuple[int, float]:
        return plain.beside(change_columns(others, len(plain.left))).strongest(others)

    found: list[int] = []
    while len(found) < _MOST_CHANGES and (best := strongest(found))[1] > 1:
        found.append(best[0])
    for _ in range(len(found) if len(found) > 1 else 0):
        change, evidence = strongest(found := found[1:])
        if evidence > 1:
            found.append(change)
    return found


def _homing(Z: Array) -> bool:
    """Whether the runs close in on one setting, as a search does. Its first runs then differ by more than time."""
    ranks = pd.Series(np.linalg.norm(Z - np.median(Z[-len(Z) // 4 :], axis=0), axis=1).round(9)).rank()
    return bool(ranks.std() and np.corrcoef(ranks, np.arange(len(Z)))[0, 1] < -0.8)


def _follow_a_factor(X: Array, changes: list[int]) -> Array:
    """Whether one factor tells the runs before a step from those after it, or all along a drift."""

    def parts(at: int) -> Array:
        return np.asarray((X[:at].max(axis=0) < X[at:].min(axis=0)) | (X[:at].min(axis=0) > X[at:].max(axis=0)))

    swept = (np.abs(np.sign(np.diff(X, axis=0)).sum(axis=0)) > 0.7 * len(X)).any()
    return np.array([swept or (at > 0 and parts(at).any()) for at in changes])


def _mixed(Z: Array, columns: Array) -> Array:
    """Whether like settings were run on both sides of each change. The runs of a search move to a region instead."""
    return np.asarray(np.mean(_among_neighbours(Z, columns) ** 2, axis=0) > columns.var(axis=0))  # half of chance


def _crowd_follows(Z: Array, columns: Array) -> Array:
    """Whether the settings before each change lie far apart and those after it crowd, as in a search.

    The crowd then sets the polynomial and the size of its errors, and the early runs stand out whenever they were made.
    """
    settings, index = np.unique(Z, axis=0, return_inverse=True)
    gaps = KDTree(settings).query(settings, k=[2])[0][index, 0]
    earlier = (columns < columns.mean(axis=0)).T
    return np.array([np.median(gaps[early]) > max(_CLOSE, 2 * np.median(gaps[~early])) for early in earlier])


def _seen_nearby(Z: Array, residuals: Array, columns: Array, sizes: Array) -> Array:
    """Whether each change also shows between runs at neighbouring settings, as a misfit of the polynomial does not."""
    differences = _among_neighbours(Z, np.column_stack([residuals, columns]))
    apart, across = differences[:, 0], differences[:, 1:]
    inverse = np.linalg.pinv(across)
    seen = inverse @ apart
    errors = np.linalg.norm(inverse, axis=1) * np.std(apart - across @ seen)
    return np.asarray(seen * np.sign(sizes) > np.maximum(0.7 * np.abs(sizes), 4 * errors))


def _among_neighbours(Z: Array, values: Array) -> Array:
    """The differences in each column between each run and the three at the nearest settings."""
    stride = len(Z) // 3000 + 1
    Z, values = Z[::stride], values[::stride]
    Z = Z + np.random.default_rng(0).normal(0, 1e-6, Z.shape)  # ties fall at random
    return np.asarray(values[:, None] - values[KDTree(Z).query(Z, k=[2, 3, 4])[1]]).reshape(-1, values.shape[1])
