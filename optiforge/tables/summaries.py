"""Rows that sum up the runs above them, and would pass for runs: found by their label, or by their numbers."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.errors import InputError
from optiforge.study import Study
from optiforge.tables.cells import is_number
from optiforge.tables.columns import Column, find
from optiforge.tables.read import place

_LABELS: tuple[str, ...] = ("total", "totals", "grandtotal", "sum", "summe", "gesamt")
_LABELS += ("mean", "average", "avg", "ø", "mittelwert", "median")
_LABELS += ("stdev", "stddev", "std.dev", "standarddeviation", "standardabweichung", "stabw")
_LABELS_OF_RUNS_TOO = ("min", "minimum", "max", "maximum", "range", "std", "sd", "count", "usl", "lsl", "otg", "utg")

_STATISTICS = ("minima", "maxima", "means", "sums", "standard deviations", "standard deviations")
_EXTREMES = 2  # the first statistics, which repeat a cell above them
_LEAST_RUNS = 3
_LEAST_FOR_SCATTER = 5
_FOOT = 8  # rows at the end, each of which may sum up the runs above any other
_MOST_SUSPECTS = 20
_SAMPLE = 1000  # rows that a scatter is estimated from
_BEYOND_CHANCE = 1e-3
_MORE_DIGITS = 0.02  # the chance that a reading has more digits than all before it
_TIE = 0.02  # the chance that a run has the results of another, as at a ceiling or where a factor has no effect


def check_labels(column: Column) -> None:
    """Mean at the start of a row gives it away. Max may name a run, but not where the others have numbers."""
    if column.is_numeric:
        return
    found = column.holds(_LABELS + _LABELS_OF_RUNS_TOO)
    if found.any() and set(map(is_number, filter(None, column.labels()[~found]))) != {True}:
        found = column.holds(_LABELS if column.position == 0 else ())
    column.refuse(found, "sums up other rows and is not a run; delete the row")


def check_numbers(study: Study, table: pd.DataFrame, X: Array, Y: Array, others: list[Column]) -> None:
    """Refuse a row that holds one statistic of the rows above in every column, if chance cannot explain that.

    X holds the settings, Y the numeric responses, and `others` the columns that the study does not read.
    """
    numeric = [not factor.is_categorical for factor in study.factors.values()]
    X, bounds = X[:, numeric], study.space.bounds[:, numeric]
    measured = np.flatnonzero(np.isfinite(Y).any(axis=1))
    if status := find(table, "status"):
        measured = measured[pd.isna(status.labels()[measured])]
    with np.errstate(all="ignore"):
        for end, matches in _suspects(np.hstack([X, Y]), measured):
            extra = [column.cells.to_numpy(float, na_value=np.nan) for column in others if column.is_numeric]
            values = np.column_stack([X, Y, *extra])
            chances = np.array([_chances(values[:end], values[row], kind, bounds) for row, kind in matches.items()])
            # Without noise, many a smooth response has its mean at the centre.
            chance = chances[:, 0].prod() if study.is_simulated else chances.prod()
            tries = 1 if end >= measured[-1] - _FOOT else end  # chance has a try at every row
            if chance * tries < _BEYOND_CHANCE:
                row = min(matches)
                raise InputError(
                    f"{place(table, row)} holds the {_STATISTICS[matches[row]]} of the rows above, so it is not a run; "
                    "delete it, and any like it below. If it is a run, write ok beside it in a column named status"
                )


def _suspects(values: Array, rows: Array) -> Iterator[tuple[int, dict[int, int]]]:
    """A number of runs, and the rows below them that hold one of their statistics, each with which one."""
    rows = rows[rows >= _LEAST_RUNS]
    foot = [(end, row) for row in rows[-_FOOT:] for end in range(max(rows[-1] - _FOOT, _LEAST_RUNS), row)]
    pairs = np.vstack([np.column_stack([rows, rows]), np.reshape(foot, (-1, 2))]).astype(int)
    agree = np.ones((len(_STATISTICS), len(pairs)), bool)
    for column in values.T[::-1]:
        if not len(pairs):
            return
        ends, cells = pairs[:, 0], column[pairs[:, 1]]
        agree &= _agrees(cells, _running(column)[:, ends - 1])
        pairs, agree = pairs[agree.any(axis=0)], agree[:, agree.any(axis=0)]
    for end in np.unique(pairs[:, 0])[-_MOST_SUSPECTS:].tolist():
        below = np.flatnonzero(pairs[:, 0] == end)
        by_kind = {int(agree[:, k].argmax()): int(pairs[k, 1]) for k in below}  # each statistic counts once
        yield end, {row: kind for kind, row in by_kind.items()}


def _running(values: Array) -> Array:
    """The statistics of the rows down to each one, without blanks. The first axis goes with `_STATISTICS`."""
    low, high, count = np.fmin.accumulate(values), np.fmax.accumulate(values), np.isfinite(values).cumsum(axis=0)
    total = np.nancumsum(values, axis=0)
    offsets = values - np.take_along_axis(values, count.astype(bool).argmax(axis=0, keepdims=True), axis=0)
    squares = (np.nancumsum(offsets**2, axis=0) - np.nancumsum(offsets, axis=0) ** 2 / count).clip(0)
    return np.stack([low, high, total / count, total, np.sqrt(squares / (count - 1)), np.sqrt(squares / count)])


def _agrees(cells: Array, statistics: Array) -> Array:
    """Whether each cell is blank, or the statistic as rounded to the cell's own digits."""
    return np.isnan(cells) | (np.abs(cells - statistics) <= 0.501 * _last_digit(cells))


def _last_digit(values: Array) -> Array:
    """Such as 0.01 for 19.64, and 1 for 200. Beyond nine digits, programs may differ."""
    step = np.abs(values) * 1e-9
    for decimals in range(12, -1, -1):
        fits = np.abs(values.round(decimals) - values) <= np.abs(values) * 1e-14
        step = np.where(fits, np.maximum(step, 10.0**-decimals), step)
    return step


def _chances(above: Array, row: Array, kind: int, bounds: Array) -> tuple[float, float]:
    """How likely a real run's setting and its results are to come this close to a statistic.

    The first columns are the factors, which have the `bounds`.
    """
    known = np.isfinite(row)
    statistics, count = _running(above)[kind, -1], bounds.shape[1]
    same = (above == row) | ~known
    if same.all(axis=1).any():
        return 1.0, 1.0  # a run made twice
    chances = np.ones(len(row))
    for j in np.flatnonzero(known & _agrees(row, statistics)).tolist():
        earlier = above[np.isfinite(above[:, j]), j]
        if j < count and (same[:, :count].all(axis=1).any() or _is_likely_level(row[j], earlier, bounds[:, j])):
            continue
        if j < count and kind < _EXTREMES:
            chances[j] = 1 / len(earlier)
            continue
        scatter = earlier.std() if j < count else _scatter(above[:, j], above[:, :count], above[:, count:j])
        chances[j] = _chance_of_cell(row[j], statistics[j], earlier, scatter)
        if kind < _EXTREMES:  # at a floor, or where a factor has no effect, readings tie anyway
            chances[j] = max(chances[j], 1 - len(np.unique(earlier)) / len(earlier))
    of_setting, of_results = float(chances[:count].prod()), float(chances[count:].prod())
    if not _agrees(row, statistics).all():  # it has an entry of its own, such as a run number
        return of_setting, 1.0
    return of_setting, max(of_results, _TIE * same[:, count:].all(axis=1).any() * (kind < _EXTREMES))


def _is_likely_level(value: float, earlier: Array, bounds: Array) -> bool:
    """Whether an experimenter would choose it: a level that recurs, a bound or a centre."""
    chosen = np.array([*bounds, bounds.mean(), (earlier.min() + earlier.max()) / 2])
    return bool((earlier == value).sum() > 1 or _agrees(np.array(value), chosen).any())


def _chance_of_cell(value: float, statistic: float, earlier: Array, scatter: float) -> float:
    """The width of the window that the cell has hit, against the scatter. Far from the others, it is less."""
    own, usual = _last_digit(np.array(value)), _last_digit(earlier[earlier != 0]).min(initial=1)
    window = max(2 * abs(value - statistic), min(own, usual))
    if own < 0.5 * usual and own > abs(value) * 1e-9:
        window *= _MORE_DIGITS
    elif len(earlier) < _LEAST_FOR_SCATTER:
        window = scatter
    distance = (value - earlier.mean()) / earlier.std()
    return float(np.fmin(window / (scatter * (1 + distance**2)), 1))


def _scatter(y: Array, X: Array, judged: Array) -> float:
    """What the factors, their products and the columns already `judged` leave unexplained, as far as the runs tell.

    Where nothing is left, a centre point is sure to equal the mean. So it is with a simulator that is linear, that
    multiplies its factors, or whose results mirror each other about the mean.
    """
    rows = np.flatnonzero(np.isfinite(y))[-_SAMPLE:]
    y, X, judged = y[rows], X[rows], judged[rows]
    if len(y) >= _LEAST_FOR_SCATTER and np.ptp(np.sort(y) + np.sort(y)[::-1]) < 1e-6 * np.ptp(y):
        return 0.0
    coded = _standardized(X)
    products = np.column_stack([coded, *(a * b for a, b in combinations(coded.T, 2))])
    plain = [_left(y, columns) for columns in (X, products, np.hstack([X, judged]))]
    return float(np.nanmin([y.std(), *plain, _left(np.log(y), np.log(X)) * y.mean()]))


def _left(y: Array, columns: Array) -> float:
    """The standard deviation about a plane. NaN if no run is left over, or a value is not finite."""
    if not np.isfinite(y).all():
        return np.nan
    y, matrix = y - y.mean(), np.column_stack([np.ones(len(y)), _standardized(columns)])
    solution, _, rank, _ = np.linalg.lstsq(matrix, y)
    return float(np.linalg.norm(y - matrix @ solution) / np.sqrt(len(y) - rank)) if rank < len(y) else np.nan


def _standardized(columns: Array) -> Array:
    return np.nan_to_num((columns - columns.mean(axis=0)) / columns.std(axis=0), posinf=0, neginf=0)
