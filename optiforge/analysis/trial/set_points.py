"""The set points behind a log of actual values. Rows that follow one another at one show it by their small steps."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from optiforge.analysis.trial.near_repeats import spanned
from optiforge.analysis.trial.ordering import stretches
from optiforge.arrays import Array
from optiforge.study import Space

_CLOSE = 0.2  # of a factor's range in the table: a larger step from row to row is never scatter
_JUMP = 2.5  # a move to a new set point is so many times a step of scatter; along a search's path, steps are alike
_STEADY = 2.5  # about a set point, the variance is at most so many times what the steps imply; in a sweep it is more


def steady_stretches(space: Space, X: Array, starts: Array) -> tuple[Array, Array]:
    """For rows in order, a number for each stretch at one setting, and the settings without their scatter.

    `starts` marks the rows that begin a stretch in any case.
    """
    exact = stretches(X, starts), X
    Z = spanned(space, X)
    steps = np.abs(np.diff(Z, axis=0, prepend=np.inf))
    close = (steps.max(axis=1) < _CLOSE) & ~starts
    loose = (steps[close] > 1e-12).sum(axis=0) > 0.3 * close.sum()
    if close.mean() < 0.6 or not loose.any():
        return exact
    sizes = steps[close][:, loose]
    scatter = np.sqrt(np.mean(np.minimum(sizes, 2.5 * np.quantile(sizes, 0.75, axis=0)) ** 2, axis=0) / 2)
    W = Z[:, loose] / scatter
    stretch = _split(W, ~close | (steps[:, ~loose] > 1e-12).any(axis=1))
    inside = np.diff(stretch) == 0
    spread = np.sum((W - pd.DataFrame(W).groupby(stretch).transform("mean").to_numpy()) ** 2, axis=0)
    if inside.mean() < 0.6 or (spread > _STEADY * np.sum(np.diff(W, axis=0)[inside] ** 2, axis=0) / 2).any():
        return exact
    lengths = np.linalg.norm(steps[1:], axis=1)
    if len(jumps := lengths[~inside & ~starts[1:]]) and np.median(jumps) < _JUMP * np.median(lengths[inside]):
        return exact
    rows = pd.DataFrame(X).groupby(stretch)
    errors = np.sqrt(rows.var().mean().to_numpy() * np.mean(1.6 / np.bincount(stretch)))  # of a median
    return stretch, np.column_stack(list(map(_levels, rows.median().to_numpy().T, errors)))[stretch]


def _split(W: Array, starts: Array) -> Array:
    """Cut each stretch where the means before and after differ most, while that is more than unit scatter explains."""
    index, sums = np.arange(len(W)), np.cumsum(np.vstack([0 * W[:1], W - W.mean(axis=0)]), axis=0)
    starts, limit = starts.copy(), chdtri(W.shape[1], 1e-6)
    for _ in range(60):  # a set point is found long before; what goes on splitting is a sweep
        stretch, edges = np.cumsum(starts) - 1, np.append(np.flatnonzero(starts), len(W))
        first, end = edges[stretch], edges[stretch + 1]
        share = (index - first) / (end - first)
        bridge = sums[index] - sums[first] - share[:, None] * (sums[end] - sums[first])
        contrast = np.sum(bridge**2, axis=1) / np.maximum(share * (end - index), 0.1)
        cuts = (contrast > limit) & (contrast == np.maximum.reduceat(contrast, edges[:-1])[stretch])
        if not cuts.any():
            break
        starts |= cuts
    return np.asarray(np.cumsum(starts) - 1)


def _levels(values: Array, error: float) -> Array:
    """If a factor's values fall into groups no wider than their error, each group is one level."""
    order = np.argsort(values)
    level = np.empty(len(values), int)
    level[order] = np.cumsum(np.diff(values[order], prepend=values.min()) > 4 * error)
    centres = pd.Series(values).groupby(level).transform("median").to_numpy()
    return centres if np.sum((values - centres) ** 2) <= (len(values) - level.max() - 1) * (2 * error) ** 2 else values
