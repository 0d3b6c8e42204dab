"""Comparing surrogates on held-out settings, and weighting them by the result."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import clone

from optiforge.arrays import Array
from optiforge.errors import OptiforgeError
from optiforge.predictors import Moments
from optiforge.predictors.blend import mixture
from optiforge.surrogates.base import HeldOut, Surrogate
from optiforge.surrogates.centre import lone_levels, repeated_centre, row_by_row
from optiforge.surrogates.repeats import Repeats

_LEAST_WEIGHT = 0.1  # of the largest; a smaller share changes little and would slow every prediction
_MOST_MEMBERS = 8
_MANY_SETTINGS = 100  # from here on the candidates agree so well that half as many members do
_SHARPNESS = 0.85


@dataclass(frozen=True, eq=False)
class Entry:
    surrogate: Surrogate
    held_out: HeldOut
    errors: Array  # by setting
    favour: float  # the logarithm of its prior weight
    noise: float  # its mean squared error, if it has no variance of its own

    @property
    def miss(self) -> float:
        """The mean absolute error."""
        return float(np.abs(self.errors).mean())


@dataclass(eq=False)
class Contest:
    X: Array
    y: Array
    names: list[str]
    entries: list[Entry] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.runs = Repeats.of(self.X, self.y)
        self._centre = repeated_centre(self.runs)

    def enter(self, candidate: Surrogate, favour: float = 0.0) -> Entry | None:
        """Fit a candidate. One that fails is noted, and one that the runs are too few to judge is passed over."""
        try:
            with np.errstate(divide="raise", over="raise", invalid="raise"):
                surrogate = clone(candidate).learn(self.X, self.y, self.names)
                if (held_out := surrogate.held_out()) is None:
                    return None
        except (OptiforgeError, ArithmeticError, ValueError) as error:
            self.failures[" ".join(repr(candidate).split())] = str(error)
            return None
        kept = self._centre | lone_levels(self.runs.X, surrogate.encoding_.levels)
        moments = row_by_row(held_out.moments, surrogate.predictor_, self.runs, self.y, kept)
        held_out = held_out._replace(moments=moments)
        errors = self.runs.y - np.bincount(self.runs.index, held_out.moments.mean) / self.runs.count
        noise = 0.0 if held_out.moments.total.any() else float(np.mean((self.y - held_out.moments.mean) ** 2))
        self.entries.append(Entry(surrogate, held_out, errors, favour, noise))
        return self.entries[-1]

    def weights(self) -> Array:
        return self._weights(self._misses().mean(axis=1, keepdims=True))[:, 0]

    def held_out(self) -> HeldOut:
        """Each setting is predicted with weights that come from the other settings, so the choice is held out too."""
        misses = self._misses()
        others = (misses.sum(axis=1, keepdims=True) - misses) / max(len(self.runs) - 1, 1)
        moments = np.array([entry.held_out.moments for entry in self.entries])
        moments[:, 2] += np.array([entry.noise for entry in self.entries])[:, None]
        blended: Moments = mixture(moments, self._weights(others)[:, self.runs.index])
        spent = float(self.weights() @ [entry.held_out.spent for entry in self.entries])
        return HeldOut(blended, "leaving out one setting at a time, allowing for the choice of model", spent)

    def leaderboard(self) -> pd.DataFrame:
        """Each candidate's share of the blend, and its errors on the means of held-out settings."""
        rows = [
            (entry.surrogate.describe(), weight, np.sqrt(np.mean(entry.errors**2)), entry.miss)
            for entry, weight in zip(self.entries, self.weights(), strict=True)
        ]
        rows += [(f"{name} failed: {cause}", 0.0, np.nan, np.nan) for name, cause in self.failures.items()]
        table = pd.DataFrame(rows, columns=["candidate", "weight", "rmse", "mae"])
        return table.sort_values(["weight", "mae"], ascending=[False, True], ignore_index=True)

    def _misses(self) -> Array:
        return np.abs([entry.errors for entry in self.entries])

    def _weights(self, mean_misses: Array) -> Array:
        """A difference between mean errors is known to about 1 / √n, so that sets how sharply the weights tell."""
        loss = np.log(np.maximum(mean_misses, 1e-12 * self.runs.y.std() + 1e-300))
        favour = np.array([entry.favour for entry in self.entries])[:, None]
        weights = softmax(favour - _SHARPNESS * np.sqrt(len(self.runs)) * loss, axis=0)
        rank = np.argsort(np.argsort(-weights, axis=0, kind="stable"), axis=0)
        most = _MOST_MEMBERS if len(self.runs) < _MANY_SETTINGS else _MOST_MEMBERS // 2
        weights *= (weights >= _LEAST_WEIGHT * weights.max(axis=0)) & (rank < most)
        return weights / weights.sum(axis=0)
