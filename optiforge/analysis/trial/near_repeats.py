"""Logged actual values scatter about the setting that was dialled in. Such rows are repeats, and must count as that.

Otherwise each is predicted from its twins, and a model of pure noise looks excellent. In any order, such rows form
tight clusters. They stay apart if their differences in setting move a response.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import fdtrc

from optiforge.arrays import Array, setting_index
from optiforge.study import Space, Study
from optiforge.tables import Runs

_GAP, _WIDEST = 0.02, 0.08  # of a factor's range in the table: what parts two clusters, and the size of one
_APART = 7  # clusters lie at least so many times farther from each other than their rows do from their centres
_LEAST = 3  # fewer clusters can arise by chance
_HELD = 0.02  # the standard deviation of a factor at one set point, as a share of its size and of its bounds
_VISIBLE = 0.2  # the share of a response's variance among would-be repeats that their settings may explain
_LARGEST = 20  # groups that are also tested one by one


def spanned(space: Space, X: Array) -> Array:
    """Coordinates in which the rows span 0..1, however wide the bounds are. A factor that was held stays narrow."""
    Z, numbers = space.scaled(X), np.delete(X, list(space.categories), axis=1)
    own = Z[:, : numbers.shape[1]]
    held = (numbers.std(axis=0) <= _HELD * np.abs(numbers.mean(axis=0))) & (own.std(axis=0) <= _HELD)
    spans = np.ptp(own, axis=0)
    held &= np.delete(np.ptp(Z, axis=0), np.flatnonzero(held)).any()  # only while another factor moves
    own /= np.where(held | (spans == 0), 1, spans)
    return Z


def moves_a_response(study: Study, runs: Runs, X: Array) -> bool:
    """Whether a response follows what the rows' settings would lose if they became X."""
    if not (loose := (runs.X != X).any(axis=0)).any():
        return False
    for name, response in study.measured.items():
        if response.kind == "class" or not (known := ~np.isnan(runs.y[name])).any():
            continue
        group = setting_index(X[known])
        values = pd.DataFrame(np.column_stack([runs.X[known][:, loose], runs.y[name][known]]))
        offsets = (values - values.groupby(group).transform("median")).to_numpy()
        ranks = pd.Series(offsets[:, -1]).rank().to_numpy()  # so that misreadings hide nothing
        if _explains(offsets[:, :-1], ranks, group):
            return True
        for own in (group == one for one in np.argsort(-np.bincount(group))[:_LARGEST]):
            if _explains(np.hstack([offsets[own, :-1], offsets[own, :-1] ** 2]), ranks[own], 0 * group[own], 1e-5):
                return True
    return False


def _explains(terms: Array, y: Array, group: Array, level: float = 1e-3) -> bool:
    """Whether a regression within the groups is both significant and large."""
    counts = np.bincount(group)
    *columns, y = (column - (np.bincount(group, column) / counts)[group] for column in (*terms.T, y))
    terms, within = np.column_stack(columns), len(y) - len(counts)
    terms /= np.linalg.norm(terms, axis=0) + 1e-300
    slopes, _, rank, _ = np.linalg.lstsq(terms, y)
    if not 0 < rank < within - 1 or not y.any():
        return False
    left = np.sum((y - terms @ slopes) ** 2) + 1e-9
    noise = left / (within - rank)
    return bool(
        noise < (1 - _VISIBLE) * (y @ y) / within and fdtrc(rank, within - rank, (y @ y - left) / rank / noise) < level
    )


def pool_near_repeats(study: Study, runs: Runs) -> Runs:
    """If most settings come in tight clusters, the runs with each row moved to its cluster's centre."""
    finished = runs.finished
    if study.deterministic or not finished.any():
        return runs
    _, first, setting = np.unique(setting_index(runs.X[finished]), return_index=True, return_inverse=True)
    X = runs.X[finished][first]
    Z = _coordinates(study.space, X)
    if (cluster := _clusters(Z)).max() + _LEAST >= len(Z):
        return runs
    centres, several = pd.DataFrame(Z).groupby(cluster).mean().to_numpy(), np.bincount(cluster) > 1
    if several.sum() < max(len(centres) / 2, _LEAST):
        return runs
    scatter = np.median(np.linalg.norm(Z - centres[cluster], axis=1)[several[cluster]])
    spacing = np.median(KDTree(centres).query(centres, k=[2])[0])
    if spacing < _APART * scatter * max(1, _APART * len(centres) / len(Z)):  # small clusters arise more easily
        return runs
    pooled = runs.X.copy()
    pooled[finished] = pd.DataFrame(X).groupby(cluster).median().to_numpy()[cluster[setting]]
    return runs if moves_a_response(study, runs, pooled) else replace(runs, X=pooled)


def _coordinates(space: Space, X: Array) -> Array:
    """Logarithms keep 1, 2 and 5 apart in a range that reaches 1,000: a ratio of 1.2 makes a gap."""
    sizes = X[:, (X.min(axis=0) >= 0) & (X.max(axis=0) > 0)]
    return np.hstack([spanned(space, X), np.log(sizes + 1e-6 * sizes.max(axis=0)) * _GAP / np.log(1.2)])


def _clusters(Z: Array) -> Array:
    """Split the rows at every gap in a column, and again within the parts, until none has one. Cut up wide ones."""
    cluster, count = np.zeros(len(Z), dtype=int), 0
    while count <= cluster.max() < len(Z) - 1:
        count = cluster.max() + 1
        for column in Z.T:
            order = np.lexsort([column, cluster])
            cuts = (np.diff(cluster[order]) > 0) | (np.diff(column[order]) > _GAP)
            cluster[order] = np.append(0, np.cumsum(cuts))
    if cluster.max() == len(Z) - 1:
        return cluster
    cells = (Z - pd.DataFrame(Z).groupby(cluster).min().to_numpy()[cluster]) // _WIDEST
    return setting_index(np.column_stack([cluster, cells]))
