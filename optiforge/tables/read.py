"""A file to a DataFrame that knows its rows' numbers, with a line that says how it was read."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.errors import InputError, OptiforgeWarning
from optiforge.files import PathLike
from optiforge.study import Study
from optiforge.study.reading import Reading, option
from optiforge.tables.delimited import DELIMITERS
from optiforge.tables.grids import Grid, read_grid
from optiforge.tables.headers import filled
from optiforge.tables.notation import typed_table
from optiforge.tables.parts import Part, choose, joined, split
from optiforge.tables.workbench import design_points

OPTIONS = tuple(Reading.model_fields)


def read_table(
    path: PathLike,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    part: int | str | None = None,
) -> pd.DataFrame:
    """Read text, a workbook or JSON, less titles, comments, units, empty rows and empty columns.

    A column becomes numbers if every cell is a number or missing; any other stays text. The options are needed only
    where the file leaves something open: `decimal` is "." or ",", `dates` is "day-first" or "month-first", and `part`
    is "all" or the number of one table among several. `attrs["reading"]` says in a line how the file was read.
    """
    table = read_runs(None, path, sheet=sheet, decimal=decimal, dates=dates, part=part)
    for doubt in table.attrs["doubts"].values():
        raise InputError(doubt)
    return table


def read_runs(study: Study | None, path: PathLike, **options: Any) -> pd.DataFrame:
    """As `read_table`, but a column of doubtful numbers stays text, and is refused only when it is used.

    The study's own options count for its `data`.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if study and study.data and Path(path).resolve() == study.data.resolve():
        given = {name: getattr(study, name) for name in OPTIONS} | given
    table = read_quietly(path, Reading(**given))
    if "warning" in table.attrs:
        warnings.warn(table.attrs["warning"], OptiforgeWarning, stacklevel=3)
    return table


def read_quietly(path: PathLike, reading: Reading) -> pd.DataFrame:
    """Doubts and warnings are only noted in `attrs`."""
    grid = read_grid(Path(path), reading.sheet)
    from_workbench = design_points(grid)
    parts = from_workbench or split(grid)
    chosen = choose(grid, parts, reading.part)
    numbers = [number for part in chosen for number in part.runs]
    table, notation = typed_table(grid, joined(grid, chosen), numbers, reading.decimal)

    last = next(number for number in range(len(grid.rows), 0, -1) if filled(grid.row(number)))
    skipped = np.setdiff1d(np.arange(1, last + 1), numbers, assume_unique=True).tolist()
    facts = [f"{_count(len(table), 'row')}, {_count(table.shape[1], 'column')}"]
    if from_workbench:
        facts.append("Ansys Workbench design points")
    if grid.delimiter and table.shape[1] > 1:
        facts.append(DELIMITERS[grid.delimiter])
    facts += [*notation, *_layout(grid, parts, chosen, skipped)]
    table.attrs |= {
        "file": grid.name,
        "rows": len(table),
        "skipped": skipped,  # and not the numbers of the runs, as pandas copies attrs at every step
        "reading": f"Read {grid.name}: {'; '.join(facts)}.",
    }
    settled = {"sheet": grid.sheet, "decimal": reading.decimal, "dates": reading.dates}
    table.attrs |= {name: value for name, value in settled.items() if value}
    if reading.part is None and len(chosen) < len(parts):
        table.attrs["warning"] = (
            f"{grid.name} says that a change to the project invalidated the design points above row {numbers[0]}, so "
            f"those {sum(len(part.runs) for part in parts) - len(numbers)} are left out; keep them with "
            f"{option('part', 'all')}, or leave them out without this warning with --part {len(parts)}"
        )
    return table


def place(table: pd.DataFrame, position: int | None = None) -> str:
    """The table's name, or that of one row, with the number that a spreadsheet shows."""
    name = table.attrs.get("file", "the table")
    if position is None or (len(table) == 1 and "rows" not in table.attrs):
        return name
    if (numbers := _rows_in_file(table)) is None:
        return f"{name}, row with index {table.index[position]}"
    return f"{name}, row {numbers[position]}"


def row_numbers(table: pd.DataFrame) -> Array:
    """Those that a spreadsheet shows; for a table that is not from a file, its index, or else the positions."""
    if (numbers := _rows_in_file(table)) is not None:
        return numbers
    return table.index.to_numpy(int) if table.index.dtype.kind in "iu" else np.arange(len(table))


def without_rows(table: pd.DataFrame, unwanted: Array) -> pd.DataFrame:
    """The other rows, which keep their numbers in the file."""
    kept = table[~unwanted]
    if (numbers := _rows_in_file(table)) is not None:
        kept = kept.reset_index(drop=True)
        kept.attrs |= {"rows": len(kept), "skipped": sorted(table.attrs["skipped"] + numbers[unwanted].tolist())}
    return kept


def _rows_in_file(table: pd.DataFrame) -> Array | None:
    """None if the table comes from no file, or was filtered or sorted since."""
    if table.attrs.get("rows") != len(table) or not table.index.equals(pd.RangeIndex(len(table))):
        return None
    skipped = table.attrs["skipped"]
    return np.setdiff1d(np.arange(1, len(table) + len(skipped) + 1), skipped, assume_unique=True)


def _layout(grid: Grid, parts: list[Part], chosen: list[Part], skipped: list[int]) -> Iterator[str]:
    first = chosen[0]
    if (names := [number for number in first.header if number != first.units]) != [1]:
        yield f"header in {_rows(names)}"
    if first.units:
        yield f"units in row {first.units}"
    if len(chosen) < len(parts):
        yield f"only rows {first.runs[0]} to {chosen[-1].runs[-1]}, of {len(parts)} parts"
    elif len(parts) > 1:
        yield f"{len(parts)} parts joined by name"
    taken = {number for part in parts for number in (*part.header, *part.runs)} if len(skipped) > 1 else {1}
    if others := [number for number in skipped if number not in taken and any(grid.row(number))]:
        yield f"titles or notes in {_rows(others)} left out"


def _rows(numbers: list[int]) -> str:
    stretches = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    texts = [f"{one[0]}-{one[-1]}" if len(one) > 1 else str(one[0]) for one in stretches[:6]]
    return f"row{'s' * (len(numbers) > 1)} {', '.join(texts)}{' and more' * (len(stretches) > 6)}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
