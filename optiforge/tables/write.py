"""DataFrames to files that read back the same. A new format is one function and one line in `WRITERS`."""

import csv
import io
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optiforge.errors import InputError, look_up
from optiforge.files import PathLike, naming, write_bytes
from optiforge.tables.cells import FORMULA, PROTECTED, is_number, label, readings

_INFINITE = (math.inf, -math.inf)

Columns = list[list[Any]]  # each begins with its header; a cell is text, a number, a truth value or None


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table, without its index, as .csv, .xlsx or .json. A failure leaves the file as it was."""
    columns = [[str(name), *_cells(column)] for name, column in frame.items()]
    with naming(path):
        data = look_up("table format", Path(path).suffix.lower(), WRITERS)(columns)
    write_bytes(path, data)


def _cells(column: pd.Series) -> list[Any]:
    cells = column.astype(object).where(column.notna(), None).tolist()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return cells
    plain = (cell.item() if hasattr(cell, "item") else cell for cell in cells)
    return [cell if isinstance(cell, int | float | None) else str(cell) for cell in plain]


def _finite(column: list[Any]) -> list[Any]:
    """Workbooks and JSON have no infinity, so it goes as text."""
    return [str(cell) if cell in _INFINITE else cell for cell in column]


def _csv(columns: Columns) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(zip(*map(_protected, columns), strict=True))
    # Excel needs the mark for °, and without it takes a file that begins with ID for its SYLK format.
    plain = text.getvalue().isascii() and not text.getvalue().startswith("ID")
    return text.getvalue().encode("utf-8" if plain else "utf-8-sig")


def _protected(column: list[Any]) -> list[Any]:
    """Put an apostrophe before text that a spreadsheet would run, or that would change if read as a number."""
    labels = [cell for cell in column[1:] if isinstance(cell, str) and cell]
    numeric = any(map(is_number, labels)) and readings(labels, codes_are_labels=True)
    risky = {text for text in (column[0], *labels) if FORMULA.match(text) or PROTECTED.match(text)}
    if numeric:
        risky |= {text for text in labels if text not in (label(float(x[0])) for x in readings([text]).values())}
    return [f"'{cell}" if cell in risky else cell for cell in column] if risky else column


def _xlsx(columns: Columns) -> bytes:
    from xlsxwriter import Workbook

    data = io.BytesIO()
    with Workbook(data, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.set_row(0, None, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for j, column in enumerate(columns):
            sheet.set_column(j, j, max(len(column[0]) + 2, 10))
        writers = {str: sheet.write_string, bool: sheet.write_boolean}
        for i, row in enumerate(zip(*map(_finite, columns), strict=True)):
            for j, cell in enumerate(row):
                if cell is not None and writers.get(type(cell), sheet.write_number)(i, j, cell):
                    header = columns[j][0]
                    raise InputError(f"row {i + 1}, column {header!r} does not fit a workbook; write a .csv file")
    return data.getvalue()


def _json(columns: Columns) -> bytes:
    header, *rows = list(zip(*map(_finite, columns), strict=True)) or [()]
    records = [dict(zip(header, row, strict=True)) for row in rows]
    return (json.dumps(records, indent=2, ensure_ascii=False) + "\n").encode()


WRITERS: dict[str, Callable[[Columns], bytes]] = {".csv": _csv, ".xlsx": _xlsx, ".json": _json}
