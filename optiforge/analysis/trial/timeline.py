"""The order in which the rows of a table were made, as far as it is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.study import Study
from optiforge.tables.cells import folded
from optiforge.tables.columns import Column, find, require
from optiforge.tables.read import row_numbers


@dataclass(frozen=True, eq=False)
class Timeline:
    rows: Array  # the positions of the table's rows, earliest first
    column: Column | None  # that gave the order; with none, it is the table's own

    @classmethod
    def of(cls, study: Study, table: pd.DataFrame) -> "Timeline":
        """By the study's `order`, else by a column named order or run. A blank follows the row above it."""
        for column in (_bookkeeping(study, table, study.order, "order"), _bookkeeping(study, table, None, "run")):
            if column and (times := as_times(column.cells)).count() == column.cells.replace("", None).count() > 1:
                ranks = pd.factorize(times.ffill(), sort=True)[0]
                restarts = np.count_nonzero(np.diff(ranks)) > ranks.max() - ranks.min()
                if np.ptp(ranks) and (study.order or not restarts):
                    return cls(np.argsort(ranks, kind="stable"), column)
        return cls(np.arange(len(table)), None)

    @property
    def axis(self) -> str:
        return str(self.column.cells.name) if self.column else "row"

    def first_rows(self, run: Array) -> Array:
        """The earliest row of each run, given the run of each row."""
        return self.rows[np.unique(run[self.rows], return_index=True)[1]]

    def positions(self, table: pd.DataFrame, rows: Array) -> Array:
        """Where these rows lie on the axis."""
        if self.column is None:
            return row_numbers(table)[rows]
        times = as_times(self.column.cells).ffill().bfill().iloc[rows]
        return times.to_numpy(float) if times.dtype.kind in "iuf" else times.astype(str).to_numpy(object)


def _bookkeeping(study: Study, table: pd.DataFrame, named: str | None, usual: str) -> Column | None:
    """The column that the study names, or else the one with the usual header, unless that is a factor or response."""
    if named:
        return require(table, study.column(named) if named in study.factors else named)
    taken = {folded(study.column(name)) for name in (*study.factors, *study.measured)}
    return None if usual in taken else find(table, usual)


def labels(study: Study, table: pd.DataFrame, named: str | None, usual: str) -> Array | None:
    column = _bookkeeping(study, table, named, usual)
    return column.labels() if column else None


def as_times(cells: pd.Series) -> pd.Series:
    """Numbers or dates, with a blank for any other cell."""
    if pd.api.types.infer_dtype(cells) not in ("string", "mixed", "mixed-integer"):
        return cells
    numbers = pd.to_numeric(cells, errors="coerce")
    dates = pd.to_datetime(cells.where(numbers.isna()), format="ISO8601", errors="coerce", utc=True)
    return dates.dt.tz_localize(None) if dates.count() > numbers.count() else numbers
