"""What the settings show of the order of the runs: factors that changed rarely, or by a pattern and not by chance."""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from optiforge.arrays import Array, setting_index

_ALARM = 0.005  # the chance that a factor in a random order counts as rarely changed


def stretches(X: Array, starts: Array | bool = False) -> Array:
    """A number for each stretch of equal rows. `starts` marks the rows that begin one in any case."""
    return np.cumsum(starts | (np.diff(setting_index(X), prepend=-1) != 0)) - 1


def rarely_changed(X: Array) -> Array:
    """Which factors changed less than half as often as in a random order, and by more than chance."""
    changes = np.count_nonzero(np.diff(X, axis=0), axis=0)
    counts = [np.unique(column, return_counts=True)[1] for column in X.T]
    chance = np.array([1 - count @ (count - 1) / (len(X) * (len(X) - 1)) for count in counts])
    few = (changes > 0) & (changes < np.minimum(chance / 2, 1 / 4) * len(X))
    return np.asarray(few & (bdtr(changes, len(X) - 1, chance) < _ALARM / X.shape[1]))


def patterned(X: Array, rare: Array) -> Array:
    """Which of the other factors were not randomized either: they are sorted within the rare ones, or cycle."""
    within = ~np.diff(X[:, rare], axis=0).any(axis=1)
    found = np.zeros(X.shape[1], bool)
    for j in np.flatnonzero(~rare & (np.ptp(X, axis=0) > 0)):
        moves = np.sign(np.diff(X[:, j]))[within]
        ranks = pd.Series(X[:, j]).rank().to_numpy() - (len(X) + 1) / 2
        likeness = max(abs(ranks[lag:] @ ranks[:-lag]) / (ranks @ ranks) for lag in range(1, min(len(X) // 3, 12) + 1))
        found[j] = abs(moves.sum()) == np.count_nonzero(moves) > 4 or likeness > max(3.5 / np.sqrt(len(X)), 0.2)
    return found


def follows_a_pattern(X: Array, rare: Array) -> bool:
    """Whether the factors that changed often were not randomized either, as in a design's standard order."""
    return bool(rare.all() or patterned(X, rare).any())


def looks_sorted(X: Array, rare: Array) -> bool:
    """Whether the slow factors run through their levels just once, or any other follows a pattern and not chance."""
    once = rare.any() and stretches(X[:, rare])[-1] == setting_index(X[:, rare]).max()
    return bool(once) or follows_a_pattern(X, rare)
