"""Files to grids of cells. A new format is one function and one line in `READERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optiforge.errors import InputError, look_up
from optiforge.files import naming, parse_json, read_text
from optiforge.tables import logs, workbooks
from optiforge.tables.cells import label
from optiforge.tables.delimited import delimited_rows
from optiforge.tables.limits import check_size


@dataclass(frozen=True)
class Grid:
    """Every row that a spreadsheet would show. A cell is trimmed text, empty if blank, or a stored number."""

    name: str
    rows: list[list[Any]]
    delimiter: str | None = None  # None where cells have types
    sheet: str | None = None  # which one, if the workbook has several
    records: bool = False  # the first row names the columns, and each other is a run

    def __post_init__(self) -> None:
        width = max(map(len, self.rows), default=0)
        check_size(self.name, rows=len(self.rows), columns=width, cells=len(self.rows) * width)

    def row(self, number: int) -> list[Any]:
        """By its number in the file, counted from 1."""
        return self.rows[number - 1]

    def error(self, number: int, problem: str) -> InputError:
        return InputError(f"{self.name}, row {number}: {problem}")


def read_grid(path: Path, sheet: str | None) -> Grid:
    with naming(path):
        reader = look_up("table format", path.suffix.lower() or ".csv", READERS)
    if sheet is None:
        return reader(path)
    if reader is not _read_workbook:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}")
    return _read_workbook(path, sheet)


def _read_text(path: Path) -> Grid:
    return Grid(str(path), *delimited_rows(read_text(path), str(path)))


def _read_workbook(path: Path, sheet: str | None = None) -> Grid:
    rows, chosen = workbooks.sheet_rows(path, sheet)
    return Grid(f"{path}, sheet {chosen!r}" if chosen else str(path), _plain(rows), sheet=chosen)


def _read_json(path: Path) -> Grid:
    text = read_text(path)
    check_size(path, rows=text.count("{") + text.count("[") - 1, cells=text.count(","))
    records = parse_json(text, path)
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise InputError(f'{path}: expected a list with an object for each row, as in [{{"a": 1, "b": 2}}]')
    return _of_records(path, records)


def _read_log(path: Path) -> Grid:
    return _of_records(path, logs.logged_rows(path))


def _of_records(path: Path, records: list[dict[str, Any]]) -> Grid:
    header = list(dict.fromkeys(key for record in records for key in record))
    check_size(path, columns=len(header), cells=len(header) * len(records))
    rows = [["" if cell is None else cell for cell in map(record.get, header)] for record in records]
    return Grid(str(path), _plain([header, *rows]), records=True)


def _plain(rows: list[list[Any]]) -> list[list[Any]]:
    """Numbers stay. Dates, truth values and errors such as #DIV/0!, which must not pass for blanks, become text."""
    return [[x if type(x) is float else _cell(x) for x in row] if row.count("") < len(row) else [] for row in rows]


def _cell(cell: Any) -> Any:
    if type(cell) is int and cell.bit_length() < 1024:  # a float holds no more
        return cell
    return label(getattr(cell, "value", cell)).strip()


READERS: dict[str, Callable[[Path], Grid]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), _read_text),
    **dict.fromkeys(workbooks.SUFFIXES, _read_workbook),
    ".json": _read_json,
    **dict.fromkeys(logs.SUFFIXES, _read_log),
}
