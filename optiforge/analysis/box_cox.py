"""The power of a response that a model fits best, by Box and Cox's profile likelihood."""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, fdtri

from optiforge.analysis.inference import ALPHA, Inference
from optiforge.analysis.matrices import beyond
from optiforge.arrays import Array

_COARSE = np.arange(-300, 301, 20)  # powers in hundredths
_USUAL = (1.0, 0.0, 0.5, -1.0, -0.5, 2.0, -2.0)  # the plainest first
_FEWEST_DF = 3


@dataclass(frozen=True)
class BoxCox:
    """The best `power` and its 95 % interval, searched from -3 to 3. Power 0 is the logarithm."""

    power: float
    low: float
    high: float

    @property
    def suggested(self) -> float:
        """The plainest power that the data allow; 1 means that the response can stay as it is."""
        return next((power for power in _USUAL if self.low <= power <= self.high), round(self.power, 1))


def box_cox(inference: Inference) -> BoxCox | None:
    """None unless the response is positive and noisy, and varies enough for a power to differ from a straight line."""
    layout, df = inference.model.layout, inference.within[0]
    if inference.is_noiseless or df < _FEWEST_DF or layout.y.min() <= 0 or layout.y.max() < 1.2 * layout.y.min():
        return None
    relative = layout.y / np.exp(np.log(layout.y).mean())  # so that the powers' sums of squares compare
    # F in place of the usual chi-square, which raises false alarms with few degrees of freedom
    excess = fdtri(1, df - 1, 1 - ALPHA) / (df - 1)

    def best_and_ends(hundredths: Array) -> Array:
        batches = np.array_split(hundredths / 100, len(hundredths) // 50 + 1)
        left = (beyond(inference.model.columns.with_plots, boxcox(relative[:, None], batch)) for batch in batches)
        squares = np.concatenate([np.sum(residuals**2, axis=0) for residuals in left])
        allowed = hundredths[squares <= np.nanmin(squares) * (1 + excess)]
        return np.array([hundredths[np.nanargmin(squares)], allowed[0], allowed[-1]])

    _, low, high = best_and_ends(_COARSE)
    return BoxCox(*(best_and_ends(np.arange(max(low - 19, -300), min(high + 20, 301))) / 100).tolist())
