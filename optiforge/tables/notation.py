"""Columns of cells to a DataFrame: which hold numbers, and which decimal mark those have."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.study.reading import option
from optiforge.tables.cells import PROTECTED, label, readings
from optiforge.tables.grids import Grid
from optiforge.tables.headers import Heading

Readings = dict[str, Array]  # a column as numbers, by decimal mark


def typed_table(
    grid: Grid, columns: list[tuple[Heading, Sequence[Any]]], numbers: list[int], decimal: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table for the rows with these numbers, and the facts of its notation.

    By column, its `attrs` hold `units` and `aliases`, and a message for numbers that read two ways: under `doubts` if
    they were left as text, and under `assumed` if they were taken for fractions.
    """
    names = _labels([heading.name for heading, _ in columns], grid)
    all_readings = [_readings(cells, grid) for _, cells in columns]
    usual = decimal or _usual_mark(all_readings, grid)
    typed: dict[int, Any] = {}
    doubts: dict[str, str] = {}
    assumed: dict[str, str] = {}
    marks, blanks = set(), set()
    for j, (name, (_, cells), found) in enumerate(zip(names, columns, all_readings, strict=True)):
        row = first_doubt(found, None)
        if row is not None and decimal is None:
            doubt = f"{grid.name}, row {numbers[row]}, column {name!r}: {two_meanings(cells[row], found, row)}"
            (assumed if first_doubt(found, usual) is None else doubts)[name] = doubt
        if not found or (row is not None and name in doubts):
            typed[j] = _labels(cells, grid)
            continue
        mark = usual if usual in found else next(iter(found))
        typed[j] = _whole_if_so(found[mark])
        if len(found) == 1 or row is not None:
            marks.add("points" if mark == "." else "commas")
        blanks |= {cells[i] for i in np.flatnonzero(np.isnan(found[mark])).tolist()} - {""}
    table = pd.DataFrame(typed)
    table.columns = pd.Index(names)
    headings = dict(zip(names, (heading for heading, _ in columns), strict=True))
    table.attrs = {
        "units": {name: heading.unit for name, heading in headings.items() if heading.unit},
        "aliases": {name: list(heading.aliases) for name, heading in headings.items() if heading.aliases},
        "doubts": doubts,
        "assumed": assumed,
    }
    facts = [
        marks and f"decimal {' and '.join(sorted(marks))}",
        blanks and f"{', '.join(map(repr, sorted(map(str, blanks))))} as blank",
        doubts and f"unclear numbers in {', '.join(map(repr, doubts))} kept as text",
    ]
    return table, [str(fact) for fact in facts if fact]


def _readings(cells: Sequence[Any], grid: Grid) -> Readings:
    """Nothing if the column holds labels, which include codes such as 01."""
    if grid.delimiter is None:
        return _stored_readings(cells)
    found = readings(cells, codes_are_labels=True)
    only_markers = any(cells) and all(np.isnan(values).all() for values in found.values())
    return {} if only_markers else found


def _stored_readings(cells: Sequence[Any]) -> Readings:
    """Where cells have types, text counts as a number only in a column that also has a stored one."""
    stored = np.array([np.nan if type(cell) is str else cell for cell in cells], dtype=float)
    others = np.flatnonzero(np.isnan(stored))
    if len(others) == len(cells) and any(cells):
        return {}
    found = {}
    for mark, values in readings([str(cells[i]) for i in others.tolist()]).items():
        found[mark] = stored.copy()
        found[mark][others] = values
    return found


def _usual_mark(columns: list[Readings], grid: Grid) -> str | None:
    """The decimal mark that the columns which leave no doubt agree on. Failing those, the delimiter's companion."""
    if certain := {mark for found in columns if len(found) == 1 for mark in found}:
        return certain.pop() if len(certain) == 1 else None
    if grid.delimiter == ",":
        return "."
    both = [found for found in columns if found]
    dotted = any((np.abs(found["."]) < np.abs(found[","])).any() for found in both)
    mark = "," if grid.delimiter == ";" and not dotted else "."
    for found in both:
        plain = found["."] == found[","]
        if (found[mark][plain] >= 100).any() and (found[mark][~plain] < 10).any():  # 950 and 1.050
            return None
    return mark


def first_doubt(found: Readings, usual: str | None) -> int | None:
    """The first cell that reads two ways, unless it is a fraction under the file's usual mark.

    A separator of thousands is never assumed: a wrong guess would be off by a factor of 1,000.
    """
    if len(found) < 2:
        return None
    point, comma = np.abs(found["."]), np.abs(found[","])
    doubts = ((point < comma) & (usual != ".")) | ((comma < point) & (usual != ","))
    return int(doubts.argmax()) if doubts.any() else None


def two_meanings(cell: str, found: Readings, row: int) -> str:
    return (
        f"{cell!r} may mean {found['.'][row]:g} or {found[','][row]:g}; "
        f"name the decimal mark with --decimal . or {option('decimal', ',')}"
    )


def _whole_if_so(values: Array) -> Array:
    whole = len(values) and (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return values.astype("int64") if whole else values


def _labels(cells: Sequence[Any], grid: Grid) -> list[Any]:
    if grid.delimiter is None:
        return [None if cell == "" else label(cell) for cell in cells]
    return [cell[1:] if PROTECTED.match(cell) else cell or None for cell in cells]
