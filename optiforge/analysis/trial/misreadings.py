"""Gross misreadings, such as an empty scale, a slipped decimal point or a code for no reading.

Being far out is never enough. A reading must be parted from all others by an empty gap, which a heavy tail does not
leave, both as a difference and as a ratio, which a skewed response does not, and the settings must not explain it.
It must also look like a known kind of mistake. One that is only gross, or that may be real, is kept and named.
"""

import numpy as np
import pandas as pd

from optiforge.analysis.trial.mistakes import (
    FAR,
    LEAST,
    NEAR_ZERO,
    SLIP,
    beyond_any_tail,
    codes,
    has_more_decimals,
    kinds,
    log_ratios,
)
from optiforge.analysis.trial.real_extremes import gather, on_a_peak, on_an_edge
from optiforge.analysis.trial.rough import polynomials
from optiforge.arrays import Array, setting_index
from optiforge.study import Space

_TAIL = 0.25  # misreadings are at most this share on either side
_GAP, _LOG_GAP, _SIGNED_GAP = 2.5, 4, 100  # times the largest miss of any sound reading


def find_misreadings(space: Space, X: Array, y: Array, run: Array) -> tuple[Array, Array]:
    """For each reading, why it is a misreading, or empty text; and a mask of the doubtful ones, which stay."""
    reasons, doubtful = np.full(len(y), "", dtype=object), np.zeros(len(y), bool)
    rows = np.flatnonzero(~np.isnan(y))
    reasons[rows[_unexplained_codes(space, X[rows], y[rows])]] = "a code for a missing reading"
    rows = rows[reasons[rows] == ""]
    if len(np.unique(run[rows])) < len(rows):
        reasons[rows], doubtful[rows] = _among_shots(y[rows], run[rows])
    rows = rows[reasons[rows] == ""]
    _, first, index = np.unique(run[rows], return_index=True, return_inverse=True)
    medians = y[rows][first] if len(first) == len(rows) else pd.Series(y[rows]).groupby(index).median().to_numpy()
    of_runs, gross = _among_runs(space, X[rows[first]], medians)
    reasons[rows] = of_runs[index]
    doubtful[rows] |= gross[index]
    return reasons, doubtful & (reasons == "")


def _unexplained_codes(space: Space, X: Array, y: Array) -> Array:
    """A 9999 or a -1 is real if the other runs lead at least half of the way to it; as a ratio, where they can."""
    if not (coded := codes(y)).any():
        return coded
    values = np.log(y) if y.min() > 0 else y
    nearest = values.clip(values[~coded].min(), values[~coded].max())
    return coded & (np.abs(_expected(space, X, values, ~coded) - values) > np.abs(nearest - values) / 2)


def _among_runs(space: Space, X: Array, y: Array) -> tuple[Array, Array]:
    """The reasons, and which readings are gross. With no other shots to compare with, the settings may explain one."""
    reasons, suspect = np.full(len(y), "", dtype=object), _apart(y, 2)
    if not suspect.any():
        return reasons, suspect
    sound = ~suspect
    expected, setting, Z = _expected(space, X, y, sound), setting_index(X), space.scaled(X)
    gross, found = _gross(y, expected, suspect), _recognized(y, expected, suspect)
    refuted = np.bincount(setting, sound)[setting] > 0  # by a sound repeat
    for sign in (-1, 1):
        alike = suspect & (sign * y > sign * expected)
        confirmed = np.bincount(setting, alike)[setting] > np.maximum(np.bincount(setting)[setting] / 2, 1)
        if not alike.any() or gather(X, alike):
            continue
        heading = (sign * expected)[alike].min() > (sign * expected)[sound].max()
        empty = (np.abs(y) < NEAR_ZERO * np.abs(expected))[alike].any()
        cliff = (alike.sum() > 1 or empty) and (heading or on_an_edge(Z, sign * y, alike, sound))
        for i in np.flatnonzero(alike & gross & ~confirmed & (found != "")):
            may_be_short = found[i] == SLIP and abs(y[i]) < abs(expected[i]) and not has_more_decimals(y[i], y[sound])
            peak = on_a_peak(Z[sound] - Z[i], sign * y[sound], sign * (y - expected)[sound])
            if refuted[i] or not (cliff or peak or may_be_short):
                reasons[i] = f"{found[i]}: the other runs suggest about {expected[i]:.4g}"
    return reasons, gross


def _among_shots(y: Array, run: Array) -> tuple[Array, Array]:
    """The same for shots. Any share of a run may be wrong, as long as one shot is sound."""
    reasons, suspect = np.full(len(y), "", dtype=object), _apart(y, 1.25)
    shots = pd.Series(y)
    medians = shots.mask(suspect).groupby(run).transform("median")
    lone = medians.isna().to_numpy()  # a run that is apart as a whole is judged among the runs
    expected = medians.fillna(shots.groupby(run).transform("median")).to_numpy()
    stray = log_ratios(y, expected) > np.log(3)
    if _one_signed(y) and stray.mean() < _TAIL / 2:
        suspect |= stray
    if not (suspect := suspect & ~lone).any():
        return reasons, suspect
    gross, found = _gross(y, expected, suspect), _recognized(y, expected, suspect)
    wild = stray & ((y * expected < 0) | (np.abs(y) > np.abs(expected)))  # no short shot
    found[wild & (found == "") & beyond_any_tail(np.abs(y - expected), suspect)] = FAR
    for i in np.flatnonzero(gross & (found != "")):
        reasons[i] = f"{found[i]}: the other shots of its run read about {expected[i]:.4g}"
    return reasons, gross


def _recognized(y: Array, expected: Array, suspect: Array) -> Array:
    if _one_signed(y):
        return kinds(y, expected, suspect)
    return np.where(beyond_any_tail(np.abs(y - expected), suspect), FAR, "").astype(object)


def _one_signed(y: Array) -> bool:
    """Whether ratios mean anything: most values keep well away from zero, or at least to one side of it."""
    values = y * np.sign(np.median(y))
    low, middle = np.quantile(values, [_TAIL, 0.5])
    return bool(low > 0 and (low > 0.7 * middle or values.min() >= 0))


def _apart(y: Array, ratio: float) -> Array:
    """The readings beyond the innermost gap of this ratio in either tail."""
    if len(y) <= LEAST:
        return np.zeros(len(y), bool)
    tail = min(int(_TAIL * len(y)), len(y) - LEAST)
    signed = not _one_signed(y)
    sizes = np.abs(y - np.median(y)) if signed else y * np.sign(np.median(y))
    ordered = np.sort(sizes)
    gaps = np.flatnonzero(ordered[1:] > (_GAP * ratio if signed else ratio) * ordered[:-1])
    low, high = gaps[(gaps < tail) & (not signed)], gaps[gaps >= len(y) - 1 - tail]
    apart = (sizes <= ordered[low].max(initial=-np.inf)) | (sizes > ordered[high].min(initial=np.inf))
    return apart & (len(np.unique(y[~apart])) > 2 and np.mean(y == 0) < 0.5)  # rare events among zeros are real


def _expected(space: Space, X: Array, y: Array, sound: Array) -> Array:
    """Each reading as the other sound ones predict it, by the polynomial that does so best."""
    candidates = []
    for encoding, basis in polynomials(space, X[sound], spare=3):
        matrix = basis.matrix(encoding.scaled(X))
        inverse = np.linalg.pinv(matrix[sound])
        expected, rest = matrix @ (inverse @ y[sound]), 1 - np.vecdot(matrix[sound], inverse.T)
        if rest.min() > 1e-6:
            expected[sound] = y[sound] - (y - expected)[sound] / rest
            candidates.append(expected)
    return min(candidates, key=lambda expected: np.abs(y - expected)[sound].max())


def _gross(y: Array, expected: Array, suspect: Array) -> Array:
    """The heavier the tail of the sound readings' misses, the wider the gap must be."""
    misses = np.abs(y - expected)
    sound = misses[~suspect]
    widest = sound.max() * max(1, np.sqrt(sound.max() / (8 * sound.mean()))) if sound.any() else 0
    widest = max(widest, min(np.diff(np.unique(y[~suspect])), default=0))  # a coarse gauge hides its misses
    if not _one_signed(y):
        return suspect & (misses > _SIGNED_GAP * max(widest, np.ptp(y[~suspect]) / 4))
    ratios = log_ratios(y, expected)
    return suspect & (misses > _GAP * widest) & (ratios > _LOG_GAP * ratios[~suspect].max())
