"""Where runs finish, and how near to go to where they fail."""

import numpy as np
from scipy.special import log_ndtr

from optiforge.arrays import Array
from optiforge.surrogates.probit import fit_finishing

_WALL = 1.3  # the normal deviate of a 90 % chance
_RECENT, _CAUTION = 8, 0.15  # each failure but one among the latest runs moves the wall in by this share


class Safety:
    """A penalty for the risk that a run fails: the log of the chance that it finishes, and a wall.

    Without the wall most runs would fail, as what lies beyond an edge is never seen and so looks the most promising.
    Failures that strike anywhere make all settings alike, and the wall then retreats, or it would bar them all.
    """

    def __init__(self, X: Array, finished: Array, categories: dict[int, int]) -> None:
        self._process, _ = fit_finishing(X[~finished], X[finished], categories)
        caution = 1 + _CAUTION * max(np.sum(~finished[-_RECENT:]) - 1, 0)
        self._wall = caution * min(_WALL, 0.35 * float(np.ptp(self._process.moments(X).probit)))

    def __call__(self, X: Array) -> Array:
        margin = self._process.moments(X).probit
        return log_ndtr(margin) - 300 * np.minimum(margin - self._wall, 0) ** 2
