"""Readings that look like a known kind of mistake, too closely for a heavy tail to have landed there by chance."""

import numpy as np

from optiforge.arrays import Array

LEAST = 6  # sound readings, to judge another by
NEAR_ZERO = 0.02  # of the expected value
FAR = "far from every other reading"

SLIP = "a slipped decimal point"
_FACTORS = {0: "near zero", -1: "the wrong sign"} | dict.fromkeys([0.01, 0.1, 10, 100, 1000], SLIP)
_NINES = [999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999]
_CODES = [*_NINES, *np.negative(_NINES), -1, -99, -99.9, -99.99, 32767, -32768, 65535]
_LOOSE = 0.1  # readings that miss by this share on average are too loose to show a kind of mistake
_CHANCE, _FAR_CHANCE = 3e-4, 1e-5  # that sound readings pass for a known mistake, or for one by their size alone
_PRIOR_GAPS, _PRIOR_EXPONENT = 4, 4  # the guess that a tail is light counts as so many gaps
_ZERO_WIDTH = 0.005  # real readings also pile up at zero, so a closer match proves no more


def codes(y: Array) -> Array:
    """The stand-ins for a missing reading, such as -999, if they lie far outside all the others."""
    marked = np.isin(y, _CODES)
    others = np.unique(y[~marked])
    marked &= len(others) >= np.where(y <= -99, 3, LEAST)  # a few readings may well be far from -1 or 999
    if not marked.any():
        return np.zeros(len(y), bool)
    low, high = others[[0, -1]]
    is_apart = np.maximum(low - y, y - high) > 2 * (high - low)
    return marked & is_apart & ((np.abs(y) > 3 * np.abs(others).max()) | ((y < 0) & (low > 0)))


def log_ratios(y: Array, expected: Array) -> Array:
    """The size of the logarithm of the ratio; about 14 for zero and the wrong sign."""
    return np.abs(np.log(np.maximum(np.divide(y, expected, out=np.ones(len(y)), where=expected != 0), 1e-6)))


def kinds(y: Array, expected: Array, suspect: Array) -> Array:
    """For readings of one sign, the kind of mistake that each suspect one is, or empty text."""
    found, widths = np.full(len(y), "", dtype=object), np.ones(len(y))
    if (usual := log_ratios(y, expected)[~suspect].mean()) > _LOOSE:
        return found
    ratio, misses = np.divide(y, expected, out=np.ones(len(y)), where=expected != 0), np.abs(y - expected)
    tolerance = np.clip(5 * usual, 1e-3, 0.25)
    for factor, kind in _FACTORS.items():
        slack, least = (abs(factor) * tolerance, abs(factor) * usual) if factor else (NEAR_ZERO, _ZERO_WIDTH)
        fits = suspect & ((off := np.abs(ratio - factor)) < slack)
        found[fits], widths[fits] = kind, np.maximum(off[fits], least) / abs(1 - factor)
    # A real reading would have to reach that far, and then land within that share of its miss.
    found[widths * _tail_chances(misses, misses[found == ""]) > _CHANCE] = ""
    found[(found == "") & (np.abs(ratio) > 1 / NEAR_ZERO) & beyond_any_tail(misses, suspect)] = FAR
    return found


def beyond_any_tail(misses: Array, suspect: Array) -> Array:
    """The suspect readings with the largest misses, if no tail of the others would leave such a gap below them."""
    ordered = np.sort(misses)[::-1]
    for count in np.flatnonzero(ordered[: suspect.sum()] > 2 * ordered[1 : suspect.sum() + 1])[::-1] + 1:
        if _tail_chances(ordered[count - 1], ordered[count:], count) < _FAR_CHANCE:
            return suspect & (misses >= ordered[count - 1])
    return np.zeros(len(misses), bool)


def has_more_decimals(value: float, sound: Array) -> bool:
    """A point that slips to the left leaves more decimals than the gauge gives. Without rounding, any value passes."""

    def fit(decimals: int, readings: Array | float) -> bool:
        return np.allclose(np.round(readings, decimals), readings, rtol=1e-12, atol=0)

    gauge = next((decimals for decimals in range(7) if fit(decimals, sound)), None)
    return gauge is None or not fit(gauge, value)


def _tail_chances(reached: Array, misses: Array, count: int = 1) -> Array:
    """The chance that the tail of these misses has `count` more, which are as large as `reached`.

    Under a power law, the gaps between the logarithms of the largest misses are exponential once each is multiplied by
    its rank. Their rate is uncertain, which gives Lomax's distribution. No tail is taken to be heavier than Cauchy's.
    """
    logs = np.log(np.sort(misses)[::-1][: np.clip(len(misses) // 4, 3, 10) + 1] + 1e-300)
    seen = -np.diff(logs) * (count + np.arange(1, len(logs)))
    gaps = count * np.maximum(np.log(reached + 1e-300) - logs[0], 0)
    lomax = (1 + gaps / (seen.sum() + _PRIOR_GAPS / _PRIOR_EXPONENT)) ** -(len(seen) + _PRIOR_GAPS)
    return np.minimum(lomax, np.exp(-gaps))
