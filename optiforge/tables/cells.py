"""What the text of a cell means: a number in either notation, a missing value, or a label."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from optiforge.arrays import Array

_GAP = "[ '’\u00a0\u202f\u2009]"  # between groups of digits
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"


def _notation(mark: str, separator: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{separator}|{_GAP})[0-9]{{3}})+(?:{mark}[0-9]*)?"
    return rf"[-+−]?(?:(?:[0-9]+(?:{mark}[0-9]*)?|{mark}[0-9]+){_EXPONENT}|{grouped}|(?i:inf(?:inity)?))"


NOTATIONS = {".": _notation(r"\.", ","), ",": _notation(",", r"\.")}  # by decimal mark
NUMBER = re.compile("|".join(NOTATIONS.values()))
MISSING = re.compile(r"(?i:[-–—]+|#?n/?a|n\.\s?a\.|nan|null|#nv|k\.\s?a\.|[*?.]|)")
SURELY_MISSING = re.compile(r"(?i:[-–—]{2,}|#?n/a|n\.\s?a\.|\*)")  # even among labels, where NA and - may be meant
CODE = re.compile("0[0-9]+")  # such as 01, which would change as a number

# Spreadsheets run =1+1, and # 2 reads as a comment. In a CSV file, an apostrophe in front keeps a cell text.
FORMULA = re.compile(rf"(?!(?:{NUMBER.pattern}|{MISSING.pattern})\Z)(?:[-+=@].|# )", re.DOTALL)
PROTECTED = re.compile(rf"'+(?:[-+=@].|# |(?=.)(?:{NUMBER.pattern}|{MISSING.pattern})\Z)", re.DOTALL)

# These work on all the cells of a column at once, one to a line.
_LINES = {mark: re.compile(rf"(?:(?:{number}|{MISSING.pattern})\n)*+") for mark, number in NOTATIONS.items()}
_CODE_LINE = re.compile(rf"\n{CODE.pattern}\n")
_NOT_FIGURES = str.maketrans("", "", "0123456789.eE+-\n")
_MISSING_LINE = re.compile(rf"^{MISSING.pattern}$", re.MULTILINE)
_TO_PYTHON = {
    mark: str.maketrans({mark: ".", separator: None, "−": "-", **dict.fromkeys(_GAP[1:-1])})
    for mark, separator in (".,", ",.")
}


def readings(cells: Sequence[str], *, codes_are_labels: bool = False) -> dict[str, Array]:
    """The numbers in a column of trimmed cells, under each decimal mark that makes sense of all of them.

    There is no reading for a column of labels, and there are two for one such as 1,234 and 950.
    """
    lines = "\n".join(cells) + "\n" if cells else ""
    if lines.count("\n") != len(cells) or (codes_are_labels and _CODE_LINE.search("\n" + lines)):
        return {}
    if "." in lines and not lines.translate(_NOT_FIGURES) and not _LINES[","].fullmatch(lines):
        with suppress(ValueError):  # the usual column, which float can judge alone
            return {".": np.array(lines.split("\n")[:-1], dtype=float)}
    marks = [mark for mark, pattern in _LINES.items() if pattern.fullmatch(lines)]
    if "." not in lines and "," not in lines:
        return dict.fromkeys(marks, _floats(lines, ".")) if marks else {}
    return {mark: _floats(lines, mark) for mark in marks}


def _floats(lines: str, mark: str) -> Array:
    try:
        return np.array(lines.translate(_TO_PYTHON[mark]).split("\n")[:-1], dtype=float)
    except ValueError:  # only missing values are left for float to refuse
        return _floats(_MISSING_LINE.sub("nan", lines[:-1]) + "\n", mark)


def is_number(cell: object) -> bool:
    return isinstance(cell, int | float) or (isinstance(cell, str) and NUMBER.fullmatch(cell) is not None)


def is_word(cell: object) -> bool:
    return isinstance(cell, str) and not NUMBER.fullmatch(cell) and not MISSING.fullmatch(cell)


def label(cell: object) -> str:
    """A cell as text, the way that a spreadsheet shows it."""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def folded(text: object) -> str:
    """What is left of a header or a level when case and spacing do not count."""
    return re.sub(r"[\s\u200b\ufeff]|(?<=\w)_+(?=\w)", "", unicodedata.normalize("NFKC", label(text))).casefold()
