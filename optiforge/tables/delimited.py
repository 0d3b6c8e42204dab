"""Text to rows of cells, by the delimiter that makes most sense of it."""

import csv
import io
import re
from itertools import islice

from optiforge.errors import InputError
from optiforge.tables.aligned import Rows, aligned_rows
from optiforge.tables.cells import is_number
from optiforge.tables.headers import COMMENT, HEAD, filled, header_index
from optiforge.tables.limits import check_size

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "aligned columns"}
_MARKS = "\t;,|"
_PARTED = re.compile(r"[0-9][;\t][-0-9]")  # numbers that another delimiter would free


def delimited_rows(text: str, name: str) -> tuple[Rows, str]:
    """The rows, and their delimiter."""
    if "\0" in text:
        raise InputError(
            f"{name} is not a text file, or is UTF-16 without its byte-order mark; "
            "if it is a workbook, give it the suffix .xlsx or .xls"
        )
    check_size(name, rows=max(map(text.count, "\r\n")))
    lines = io.StringIO(text, newline="").readlines()
    head = list(islice(filter(str.strip, lines), HEAD))
    check_size(name, columns=max((line.count(mark) + 1 for line in head for mark in _MARKS), default=0))
    marks = [mark for mark in _MARKS if mark == "\t" or any(mark in line for line in head)]
    tried = {mark: _split(head, mark, name, strict=False) for mark in marks}
    delimiter = max(tried, key=lambda mark: _plausibility(tried[mark] or [[]]))
    if _is_aligned(head, delimiter, tried[delimiter]):
        return aligned_rows(text, name), " "
    check_size(name, cells=text.count(delimiter))
    rows = _split(lines, delimiter, name, strict=True)
    if delimiter == "\t" and _is_padded([row for row in rows if len(row) - row.count("") > 1]):
        rows = list(map(filled, rows))
    return rows, delimiter


def _split(lines: list[str], delimiter: str, name: str, *, strict: bool) -> Rows:
    rows: Rows = []
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict):
            rows.append(list(map(str.strip, row)))
    except csv.Error as error:
        raise InputError(f"{name}, row {len(rows) + 1}: {error}; look for a stray quotation mark") from None
    return rows


def _plausibility(rows: Rows) -> tuple[bool, int, int]:
    """The right delimiter splits the header, frees the most numbers, and gives rows as long as the header."""
    header, *body = rows[header_index(rows) :]
    whole = [row for row in body if not any(row[len(header) :]) and not any(map(_PARTED.search, row))]
    numbers = sum(is_number(cell) for row in whole for cell in row)
    return len(header) > 1, numbers, sum(len(row) == len(header) for row in body)


def _is_aligned(head: list[str], delimiter: str, rows: Rows) -> bool:
    """Whether most lines of figures have gaps in them, and the delimiter at most inside a number, as in 1,5."""
    lines = [line for line in head if not COMMENT.match(line)]
    lines = [line for line in lines if any(map(is_number, re.split(r'[\s;,|"]', line)))] or lines
    spaced = [
        line
        for line in map(str.strip, lines)
        if " " in line and not is_number(line) and "\t" not in line and f'"{delimiter}' not in line
        if all(is_number(word) and delimiter not in word[0] + word[-1] for word in line.split() if delimiter in word)
    ]
    if 2 * len(spaced) <= len(lines):
        return False
    header, *body = rows[header_index(rows) :]
    return (
        len(header) == 1
        or header[0].startswith("# ")
        or "  " in "".join(header)
        or any(len(row) != len(header) for row in body)
    )


def _is_padded(rows: Rows) -> bool:
    """Whether extra tabs only line the columns up: the rows have equally many cells, but in different places."""
    if not all(row[0] and row[-1] for row in rows) or not any("" in row for row in rows[1:]):
        return False
    return len({len(filled(row)) for row in rows}) == 1 and len({tuple(map(bool, row)) for row in rows}) > 1
