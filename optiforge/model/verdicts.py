"""The sentences of a fit's summary, which say how far to trust it."""

import numpy as np

from optiforge.arrays import Array
from optiforge.errors import listed
from optiforge.model.fits import Shifts
from optiforge.model.validation import Validation


def constant(value: str, *, sure: bool) -> str:
    doubt = "" if sure else " Its chances allow for a rare exception that the runs may have missed."
    return f"It is {value} in every run, so the model is that constant.{doubt}"


def accuracy(validation: Validation, unit: str) -> str:
    return f"Its error is {_amount(validation.rmse, unit)} (RMSE, {validation.method})."


def no_finding(baseline: str, *, settings_differ: bool = False) -> str:
    advice = " The settings do differ by more than their repeats, so compare their own means."
    verdict = f"It predicts held-out runs no better than {baseline}, so draw no conclusions from it."
    return verdict + (advice if settings_differ else "")


def trust(r2: float, *, few_runs: bool, two_level: list[str]) -> str:
    share = f"It explains {min(np.floor(1000 * r2) / 10, 99.9):g} % of the variation in held-out runs"
    if few_runs:
        return f"{share}, but so few runs can hide curvature and interactions: confirm its results with a run."
    if r2 < 0.8:
        return f"{share}: {'good for trends' if r2 >= 0.5 else 'a rough guide'} only, so confirm results with a run."
    if two_level:
        return (
            f"{share}, but runs at only two values of {listed(two_level)} cannot show curvature, "
            "so its intervals may be too narrow between them: add centre points, or confirm its results with a run."
        )
    return f"{share}, and can be trusted within its intervals, near the runs."


def outlier(validation: Validation) -> str:
    """A mistyped value spoils the whole model, and shows as one held-out error that dwarfs the rest."""
    misses = np.abs(validation.errors)
    if misses.max() <= max(8 * np.median(misses), np.linalg.norm(misses) / np.sqrt(2), validation.observed.std()):
        return ""
    return f"Most of the error comes from one row, with the value {validation.observed[misses.argmax()]:g}: check it."


def shifting(shifts: Shifts, unshifted: Array, unit: str) -> str:
    sizes = ", ".join(f"{source} {_amount(variance**0.5, unit)}" for source, variance in shifts.variances.items())
    swamped = (
        " The shifts outweigh the settings, which makes R² low or negative. Until they are under control, "
        "rely on the model only for which way to move, and check the level with a run."
    )
    included = f"That is apart from shifts, which the error and the intervals include (standard deviations: {sizes})."
    return included + (swamped if sum(shifts.variances.values()) > unshifted.var() else "")


def _amount(value: float, unit: str) -> str:
    return f"{value:.2g} {unit}".strip()
