"""Scatter within a run, or among repeats, as a function of the setting, and how several sources of variation add up."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtrc
from scipy.stats import levene

from optiforge.analysis.trial.rough import polynomials
from optiforge.arrays import Array
from optiforge.model.fits import Noise, NumberFit
from optiforge.predictors import KernelSum, Predictor
from optiforge.study import Study
from optiforge.surrogates import Kriging
from optiforge.surrogates.repeats import Repeats

_MOST_RUNS = 400  # that the scatter of shots is learnt from
_AMPLE = 5  # repeats, from which a setting can have a scatter of its own


def scatter_model(study: Study, inputs: pd.DataFrame, std: Array) -> Predictor | None:
    known = ~np.isnan(std)
    if not known.any():
        return None
    surrogate = Kriging(correlation="matern32", categorical=study.space.categories)
    return surrogate.fit(inputs[known], std[known]).predictor_


def shot_model(study: Study, inputs: pd.DataFrame, std: Array) -> Predictor | None:
    """None unless an F test on ranks shows that the scatter depends on the setting."""
    known = np.flatnonzero(~np.isnan(std))
    known = known[:: len(known) // _MOST_RUNS + 1]
    X, ranks = inputs.to_numpy()[known], pd.Series(std[known]).rank().to_numpy() - (len(known) + 1) / 2
    for encoding, basis in list(polynomials(study.space, X, spare=3))[1:]:
        matrix, terms, dof = basis.matrix(encoding.scaled(X)), len(basis) - 1, len(X) - len(basis)
        left = np.sum((ranks - matrix @ np.linalg.lstsq(matrix, ranks)[0]) ** 2) + 1e-9
        if terms and fdtrc(terms, dof, (ranks @ ranks - left) / terms / (left / dof)) < 0.01:
            return scatter_model(study, inputs.iloc[known], std[known])
    return None


def with_repeat_scatter(fit: NumberFit, study: Study, runs: Repeats, y: Array) -> NumberFit:
    """The fit, with a model of the scatter of repeats if most settings have some, and it clearly differs."""
    repeated = runs.count > 1
    if not runs.pure_error or repeated.mean() < 0.5:
        return fit
    groups, inputs = pd.Series(y).groupby(runs.index), pd.DataFrame(runs.X, columns=list(study.factors))
    std = groups.std().to_numpy() / (1 - 1 / np.maximum(4 * runs.count - 3, 5))  # unbiased
    model = shot_model(study, inputs, std)
    if not model and runs.count.min() >= _AMPLE and len(runs) <= _MOST_RUNS:  # too few settings to show a trend
        with np.errstate(divide="ignore", invalid="ignore"):
            differs = levene(*(rows for _, rows in groups)).pvalue < 1e-3
        error = float(np.median(std / np.sqrt(2 * runs.count - 2)))
        own = Kriging(correlation="matern32", noise=error, categorical=study.space.categories)
        model = own.fit(inputs, std).predictor_ if differs else None
    if not isinstance(model, KernelSum):
        return fit
    noise = fit.calibration.apply(fit.predictor.moments(runs.X[:: len(runs) // 100 + 1])).noise.mean()
    smooth = replace(model, noise=0.0)  # a few repeats miss their true scatter widely, which is no noise of the process
    return replace(fit, repeat_std=smooth, unrepeated=max(float(noise) - runs.pure_error, 0.0))


def joint_dofs(fit: NumberFit, X: Array) -> dict[str, float]:
    """Satterthwaite's degrees of freedom for the mean, a row and a part, at the average of these settings.

    An error of the mean and the noise that it comes from are one estimate, so they count as one source.
    """
    X = X[:: len(X) // 200 + 1]
    noise = fit.production(X)[1]
    errors = {"run to run": fit.calibration.apply(fit.predictor.moments(X)).variance}
    if shifts := fit.shifts:
        share = shifts.error.moments(X).variance / max(sum(shifts.variances.values()), 1e-300)
        errors |= {source: share * variance for source, variance in shifts.variances.items()}
    part = {source: Noise(variance + errors.get(source, 0), dof) for source, (variance, dof) in noise.items()}
    return {
        "mean": _satterthwaite([Noise(variance, noise[source].dof) for source, variance in errors.items()]),
        "row": _satterthwaite([one for source, one in part.items() if source != "part to part"]),
        "part": _satterthwaite(list(part.values())),
    }


def _satterthwaite(sources: list[Noise]) -> float:
    variances, dofs = np.array([(source.variance.mean(), source.dof) for source in sources]).T
    shares = (variances + 1e-300) / np.sum(variances + 1e-300)
    return float(1 / np.sum(shares**2 / dofs))
