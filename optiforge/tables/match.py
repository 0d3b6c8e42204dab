"""Matching a table to a study: its settings, its responses, and which runs failed or are yet to be done."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from optiforge.arrays import Array
from optiforge.errors import InputError
from optiforge.files import PathLike
from optiforge.study import Factor, Response, Study
from optiforge.tables.cells import SURELY_MISSING, folded, is_word, label
from optiforge.tables.columns import Column, find, meanings, require
from optiforge.tables.read import place, read_runs, without_rows
from optiforge.tables.summaries import check_labels, check_numbers
from optiforge.tables.times import moments
from optiforge.tables.units import split_unit

Points = pd.DataFrame | pd.Series | Mapping[str, Any] | Sequence[Mapping[str, Any]] | PathLike

LIKE_FAILED = re.compile(r"fail|abort|crash|error|invalid|fehl|abbruch|abgebrochen", re.IGNORECASE)


@dataclass(frozen=True, repr=False, eq=False)
class Runs:
    """A table as a study reads it. Every array has an entry for each row of `table`."""

    table: pd.DataFrame
    X: Array
    y: dict[str, Array]  # by measured response; NaN, or None for a class, where it is blank or the run failed
    scatter: dict[str, Array]  # by response that has a std_column
    failed: Array
    pending: Array

    @property
    def finished(self) -> Array:
        """The rows that have results."""
        return ~self.failed & ~self.pending

    def column(self, header: str) -> pd.Series:
        """Any other column of the table."""
        return require(self.table, header).cells

    def __repr__(self) -> str:
        return f"Runs({len(self.X)} rows, {self.failed.sum()} failed, {self.pending.sum()} pending)"


def settings(study: Study, points: Points) -> Array:
    """The array of settings for some points, shape (points, factors). Nothing is snapped or clipped."""
    table = _frame(study, points)
    return _settings(study, _columns(study, table, list(study.factors)))


def match(study: Study, table: pd.DataFrame | PathLike | None = None) -> Runs:
    """Read the runs of a study from a table, by default the study's `data`. Rows with nothing in them are dropped."""
    if table is None and (table := study.data) is None:
        raise InputError('there is no table of runs; give one, or name it in the study file, as in data = "runs.csv"')
    table = _frame(study, table)
    columns = _columns(study, table, [*study.factors, *study.measured])
    taken = {column.position for column in columns.values()}
    if (idle := _without_run(table, taken)).any():
        table = without_rows(table, idle)
        columns = {name: Column(table, column.position) for name, column in columns.items()}
    words = {column.position for name, column in columns.items() if _may_be_word(study, name)}
    for j in range(table.shape[1]):
        if j not in words and (j == 0 or j not in taken):
            check_labels(Column(table, j))
    X, failed = _settings(study, columns), _failed(table, taken)
    y = {name: _response(columns[name], response, failed) for name, response in study.measured.items()}
    scatter = {
        name: _scatter(_in_unit(table, [response.std_column], response.unit), failed)
        for name, response in study.measured.items()
        if response.std_column
    }
    if results := [values for values in y.values() if values.dtype != object]:
        others = [Column(table, j) for j in range(table.shape[1]) if j not in taken]
        check_numbers(study, table, X, np.column_stack(results), others)
    pending = np.all([~failed, *map(pd.isna, y.values())], axis=0)
    table = table.copy(deep=False)
    table.attrs["declared"] = [column.name for column in columns.values()]  # a factor Blocks is not also the blocks
    return Runs(_with_times(study, table, taken), X, y, scatter, failed, pending)


def _settings(study: Study, columns: dict[str, Column]) -> Array:
    settings = []
    for name, factor in study.factors.items():
        column = columns[name]
        values = column.levels(name, factor.levels or ()) if factor.is_categorical else column.numbers()
        column.refuse(np.isnan(values), "has no value; every row needs a setting for each factor")
        _check_thousands(column, values, factor)
        settings.append(values)
    return np.column_stack(settings)


def _may_be_word(study: Study, name: str) -> bool:
    return study.factors[name].is_text if name in study.factors else study.responses[name].kind == "class"


def _without_run(table: pd.DataFrame, taken: set[int]) -> Array:
    """The rows that are empty, but perhaps for a subtitle in a column that the study does not read."""
    filled = ~(table.isna() | table.eq("")).to_numpy(dtype=bool)
    idle = filled.sum(axis=1) == 0
    if 0 not in taken:
        for row in np.flatnonzero(filled[:, 0] & (filled.sum(axis=1) == 1)).tolist():
            idle[row] = is_word(table.iat[row, 0])
    return idle


def _with_times(study: Study, table: pd.DataFrame, taken: set[int]) -> pd.DataFrame:
    """The table with its `order` column as points in time, if it holds dates or times. As text they sort wrongly."""
    if study.order in study.factors or not (column := find(table, study.order or "order")) or column.position in taken:
        return table
    column.check_notation()
    if (times := moments(column, table.attrs.get("dates") or study.dates)) is not None:
        table = table.copy()
        table.isetitem(column.position, times.to_numpy())
    return table


def _check_thousands(column: Column, values: Array, factor: Factor) -> None:
    """1.200 passes for a fraction, but not where the factor's range shows it to be 1200."""
    if not factor.is_categorical and (doubt := column.assumption):
        low, high = factor.bounds
        fits, small = (low <= values * 1000) & (values * 1000 <= high), np.abs(values) * 30 < min(abs(low), abs(high))
        if (fits & small).any() or (len(values) > 3 and fits.all()):
            raise InputError(doubt)


def _frame(study: Study, points: Points) -> pd.DataFrame:
    match points:
        case pd.DataFrame():
            return points
        case str() | os.PathLike():
            return read_runs(study, points)
        case pd.Series():
            return _frame(study, points.to_dict())
        case Mapping():
            if not all(map(_is_flat, points.values())):
                raise InputError("give each factor one value, or a flat list of values")
            lengths = {name: len(value) for name, value in points.items() if np.ndim(value)}
            if len(set(lengths.values())) > 1:
                raise InputError(f"the lists of settings differ in length: {lengths}")
            return pd.DataFrame(dict(points), index=None if lengths else [0])
        case Sequence() if all(isinstance(point, Mapping) for point in points):
            return pd.DataFrame(list(points))
    raise InputError(f"expected a DataFrame, a file, or settings by name in a dict; got {type(points).__name__}")


def _is_flat(value: object) -> bool:
    """Whether it is one value, or a list of single values."""
    if isinstance(value, list | tuple):
        return not any(map(is_list_like, value))
    return np.ndim(value) == 1 or not is_list_like(value)  # type: ignore[arg-type]


def _columns(study: Study, table: pd.DataFrame, names: list[str]) -> dict[str, Column]:
    columns = {name: _in_unit(table, [study.column(name), name], _unit(study, name)) for name in names}
    owners: dict[int, str] = {}
    for name, column in columns.items():
        if (owner := owners.setdefault(column.position, name)) != name:
            raise InputError(f"{place(table)} has only the column {column.cells.name!r} for {owner!r} and {name!r}")
    return columns


def _unit(study: Study, name: str) -> str:
    return (study.factors.get(name) or study.responses[name]).unit


def _in_unit(table: pd.DataFrame, headers: list[str], unit: str) -> Column:
    column = require(table, *headers, unit=unit)
    column.check_unit(headers[-1], unit or ("" if column.name in headers else split_unit(headers[0])[1]))
    return column


def failures(study: Study, table: pd.DataFrame) -> Array:
    """The rows whose status is failed, in a table that may lack some of the study's columns."""
    own = (find(table, study.column(name), name, unit=_unit(study, name)) for name in [*study.factors, *study.measured])
    return _failed(table, {column.position for column in own if column})


def _failed(table: pd.DataFrame, taken: set[int]) -> Array:
    """A near miss is refused, as its row would count as a good run."""
    if not (status := find(table, "status")) or status.position in taken:
        return np.zeros(len(table), bool)
    failed = status.holds(["failed"])
    alike = np.array([bool(LIKE_FAILED.match(text or "")) for text in status.labels()], dtype=bool)
    status.refuse(alike & ~failed, "looks like a failure; write failed alone to leave the run out, or ok to use it")
    return failed


def _response(column: Column, response: Response, failed: Array) -> Array:
    if response.kind == "class":
        return _classes(np.where(failed, None, column.labels()), response.target)  # type: ignore[call-overload]
    values = column.numbers(skip=failed)
    floor, ceiling = response.physical_range
    column.refuse(
        (values < floor) | (values > ceiling),
        f"is outside the possible range {floor:g} to {ceiling:g}; correct it, or leave the cell blank",
    )
    if response.kind == "count":
        column.refuse(values % 1 > 0, 'is not a whole number, as kind = "count" requires')
    return values


def _classes(labels: Array, target: object) -> Array:
    """Labels that differ only in case or spacing take one spelling: the target's, or else the first."""
    spellings: dict[str, object] = {}
    classes: dict[object, object] = {None: None}
    for text in filter(None, dict.fromkeys(labels)):
        is_target = target is not None and meanings(text, (label(target),))
        spelling = None if SURELY_MISSING.fullmatch(text) else spellings.setdefault(folded(text), text)
        classes[text] = target if is_target else spelling
    return np.array([classes[text] for text in labels], dtype=object)


def _scatter(column: Column, failed: Array) -> Array:
    values = column.numbers(skip=failed)
    column.refuse(values < 0, "is negative, which a standard deviation cannot be")
    return values
