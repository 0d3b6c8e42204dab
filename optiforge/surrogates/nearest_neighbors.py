"""Nearest neighbours, with their number chosen by leaving out one setting at a time."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from optiforge.arrays import Array
from optiforge.errors import look_up, whole_number
from optiforge.predictors import Encoding, Moments, Neighbours
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate
from optiforge.surrogates.folds import folds_by_setting
from optiforge.surrogates.options import SearchSpace
from optiforge.surrogates.repeats import Repeats

_COUNTS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 32, 50]


class NearestNeighbors(Surrogate):
    """The mean of the `k` nearest settings, each standing for the mean of its repeats.

    `weights` is "uniform" or "distance" (1 / distance). With `shells`, all equally distant settings count as one
    neighbour, which suits runs on a grid. Without `standardize`, distances are in the inputs' own units.
    """

    search_space: ClassVar[SearchSpace] = {"weights": ["uniform", "distance"], "shells": [False, True]}

    def __init__(
        self,
        *,
        k: int | None = None,
        weights: str = "distance",
        shells: bool = False,
        standardize: bool = True,
        categorical: Categorical = None,
    ) -> None:
        self.k = k
        self.weights = weights
        self.shells = shells
        self.standardize = standardize
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> Neighbours:
        by_distance = look_up("weights", self.weights, {"uniform": False, "distance": True})
        if self.k is not None:
            whole_number("k", self.k)
        encoding = self.encoding_
        if not self.standardize:
            encoding = Encoding(np.zeros(X.shape[1]), np.ones(X.shape[1]), encoding.levels)
        self._runs = runs = Repeats.of(X, y)
        neighbours = Neighbours(encoding, encoding.expanded(runs.X), runs.y, 1, by_distance, bool(self.shells))
        self.k_ = min(self.k or _best_count(neighbours), len(runs))
        return replace(neighbours, k=self.k_)

    def held_out(self) -> HeldOut | None:
        """A setting is predicted with the k that is best once its whole fold is removed, so it has no say in k."""
        fitted, runs = self.predictor_, self._runs
        assert isinstance(fitted, Neighbours)
        if len(runs) < 2:
            return None
        counts = np.full(len(runs), self.k_)
        if self.k is None:
            folds = folds_by_setting(runs.X)
            for fold in np.unique(folds):
                rest = folds != fold
                counts[~rest] = _best_count(replace(fitted, sites=fitted.sites[rest], values=fitted.values[rest]))
        ks, which = np.unique(counts, return_inverse=True)
        mean = fitted.leave_one_out(ks.tolist())[which, np.arange(len(runs))]
        return HeldOut(Moments(mean, *np.zeros((2, len(runs)))).at(runs.index))

    def describe(self) -> str:
        weighted = ", weighted by distance" if self.weights == "distance" else ""
        return f"nearest {'distance shells' if self.shells else 'neighbours'} (k = {self.k_}{weighted})"


def _best_count(neighbours: Neighbours) -> int:
    if not (ks := [k for k in _COUNTS if k < len(neighbours.sites)]):
        return 1
    errors = neighbours.leave_one_out(ks) - neighbours.values
    return ks[np.vecdot(errors, errors).argmin()]
