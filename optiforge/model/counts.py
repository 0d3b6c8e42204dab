"""Counts that hardly ever differ from their prediction, such as defects in a sound process."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from optiforge.arrays import Array
from optiforge.model.calibration import Calibration
from optiforge.model.fits import NumberFit
from optiforge.predictors import Polynomial

_RARE = 0.1  # of the rows


def with_rare_misses(fit: NumberFit, observed: Array, predicted: Array, claimed: float) -> NumberFit:
    """The fit, with so much scatter that a new row rounds to another count as often as the table's rows suggest.

    A normal curve with the variance of k ones among n zeros gives next to no chance of a one. By the rule of
    succession it is (k + 1) / (n + 2). Only misses of the usual count are such events; the others are ordinary
    scatter. `predicted` holds the rows' held-out counts, and `claimed` is the surrogate's own variance for them.
    """
    if (missed := observed != predicted).mean() > _RARE:
        return fit
    counts, times = np.unique(predicted, return_counts=True)
    misses, rows = missed[predicted == counts[times.argmax()]].sum(), len(observed)
    hits = 1 - (misses + 1) / (rows + 2)
    dof = max(float(ndtri(hits) ** 4 * (misses + 1) / 2), 2)  # leaves as much doubt of that chance as a binomial does
    variance = float((0.5 - misses / rows) / stdtrit(dof, hits)) ** 2  # the misses move the mean too
    if shots := fit.shots:
        shots = replace(shots, variance=max(shots.variance, variance), dof=min(shots.dof, dof))
        return replace(fit, shots=shots, shot_std=None)
    if isinstance(fit.predictor, Polynomial) and not np.ptp(fit.validation.observed):
        constant = replace(fit.predictor, root=np.full((1, 1), rows**-0.5), noise=1.0)
        return replace(fit, predictor=constant, calibration=Calibration(variance, 0.0, dof))
    wider = fit.calibration.at_least(variance, claimed)
    return replace(fit, calibration=wider if wider is fit.calibration else replace(wider, dof=dof), repeat_std=None)
