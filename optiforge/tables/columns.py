"""One column of a table, found by its header and read as numbers or as levels."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.errors import InputError, OptiforgeWarning, unknown
from optiforge.tables.cells import CODE, NUMBER, folded, label, readings
from optiforge.tables.notation import first_doubt, two_meanings
from optiforge.tables.read import place
from optiforge.tables.units import agree, is_unit, split_unit

_MINITAB = {"run": "RunOrder", "order": "RunOrder", "block": "Blocks", "whole_plot": "WP"}
_PREFIX = re.compile(r"^(?:#\s*|P[0-9]+ - )(?=.)")  # of a header in a comment, and of a parameter in Workbench


@dataclass(frozen=True)
class Column:
    table: pd.DataFrame
    position: int

    @cached_property
    def cells(self) -> pd.Series:
        return self.table.iloc[:, self.position]

    @property
    def name(self) -> str:
        return label(self.table.columns[self.position])

    @property
    def is_numeric(self) -> bool:
        return self.cells.dtype.kind in "iufb"

    @property
    def unit(self) -> str:
        """As the file gives it, in a row of units or in the header."""
        return self.table.attrs.get("units", {}).get(self.name) or split_unit(self.name)[1]

    def check_unit(self, name: str, unit: str) -> None:
        """Refuse a unit other than that of the study. Nothing is converted, as limits and results would not be."""
        if not unit or not self.unit or (same := agree(self.unit, unit)):
            return
        problem = (
            f"{place(self.table)}: the column {self.name!r} is in {self.unit}, but the study has {name!r} in {unit}"
        )
        if same is not None:
            raise InputError(f"{problem}; convert the column, or give the study's unit and limits in {self.unit}")
        warnings.warn(f"{problem}; these are taken to be the same", OptiforgeWarning, stacklevel=2)

    @property
    def doubt(self) -> str | None:
        """Why its numbers were left as text, if they can be read in two ways."""
        return self.table.attrs.get("doubts", {}).get(self.name)

    @property
    def assumption(self) -> str | None:
        """The doubt that remains, if a number such as 1.200 was taken for a fraction."""
        if self.is_numeric or "decimal" in self.table.attrs:
            return self.table.attrs.get("assumed", {}).get(self.name)
        texts = [text or "" for text in self.labels()]  # as a workbook may store its numbers
        found = readings(texts)
        row = first_doubt(found, None)
        return None if row is None else str(self.error(row, two_meanings(texts[row], found, row)))

    def check_notation(self) -> None:
        if self.doubt:
            raise InputError(self.doubt)

    def error(self, row: int, problem: object) -> InputError:
        return InputError(f"{place(self.table, row)}, column {self.cells.name!r}: {problem}")

    def refuse(self, wrong: Array, problem: str) -> None:
        """Raise for the first wrong cell, if there is one."""
        if wrong.any():
            cell = self.cells.iloc[row := int(wrong.argmax())]
            shown = "the cell" if pd.isna(cell) else repr(cell) if isinstance(cell, str) else label(cell)
            raise self.error(row, f"{shown} {problem}")

    def labels(self) -> Array:
        """The cells as trimmed text, with None for a blank."""
        codes, cells = pd.factorize(self.cells)
        return np.array([*(label(cell).strip() or None for cell in cells), None], dtype=object)[codes]

    def holds(self, words: Sequence[str]) -> Array:
        """Whether each cell is one of the words, whatever its case, spacing and last sign."""
        codes, cells = pd.factorize(self.cells)
        found = [isinstance(cell, str) and folded(cell).rstrip(".:!") in words for cell in cells]
        return np.array([*found, False])[codes]

    def numbers(self, skip: Array | None = None) -> Array:
        """The cells as finite numbers, with NaN for a blank and for the rows to skip."""
        cells = self.cells if skip is None else self.cells.mask(skip)
        if self.is_numeric:
            values = cells.to_numpy(dtype=float, na_value=np.nan, copy=True)
        else:
            self.check_notation()
            codes, distinct = pd.factorize(cells)
            values = np.append(self._parsed(codes, list(distinct)), np.nan)[codes]
        self.refuse(np.isinf(values), "is not finite; give a number, or leave the cell blank")
        return values

    def _parsed(self, codes: Array, cells: list[Any]) -> Array:
        """Numbers for the distinct cells of a column with text in it, even if they mix 1.5 and 1,5."""
        texts = [label(cell).strip() for cell in cells]
        options = readings(texts) if all(isinstance(cell, str) for cell in cells) else {}
        if (mark := self.table.attrs.get("decimal")) in options:
            return options[mark]
        if len(options) == 1:
            return options.popitem()[1]
        commas = any("," in text for text in texts)
        values = np.empty(len(cells))
        for code, (cell, text) in enumerate(zip(cells, texts, strict=True)):
            if not (found := [float(option[0]) for option in readings([text]).values()]):
                figure = NUMBER.match(text)
                has_unit = figure and is_unit(text[figure.end() :])
                remedy = "put its unit in the header, and only the figure here" if has_unit else "correct it"
                self.refuse(codes == code, f"is not a number; {remedy}")
            if commas and isinstance(cell, str) and abs(found[0] - found[-1]) > 0:
                self.refuse(codes == code, f"may mean {found[0]:g} or {found[-1]:g}; use one decimal mark throughout")
            values[code] = found[0]
        return values

    def levels(self, name: str, levels: Sequence[Any]) -> Array:
        """The index of each cell among the levels, with NaN for a blank."""
        codes, cells = pd.factorize(self.cells)
        indices, texts = np.full(len(cells) + 1, np.nan), tuple(map(label, levels))
        for code, cell in enumerate(cells):
            if not label(cell).strip():
                continue
            found = meanings(cell, texts)
            if len(found) != 1:
                several = f"{label(cell)!r} may be any of the levels {[levels[k] for k in found]}; store it as text"
                problem = several if found else unknown(f"{name} level", label(cell), levels)
                raise self.error(int((codes == code).argmax()), problem)
            indices[code] = found[0]
        return indices[codes]


def meanings(cell: object, texts: tuple[str, ...]) -> list[int]:
    """The levels that a cell may stand for: the same text, else up to case and spacing, else the same number."""
    if isinstance(cell, str | bool | np.bool_):
        for form in (label, folded):
            if found := _index(texts, form).get(form(cell)):
                return found
    found = [] if np.isnan(value := _value(label(cell).strip())) else _index(texts, _value).get(value, [])
    return [k for k in found if not CODE.fullmatch(texts[k])] or found  # a cell 01 would have stayed text


@lru_cache(maxsize=64)
def _index(texts: tuple[str, ...], form: Callable[[str], object]) -> dict[object, list[int]]:
    index: dict[object, list[int]] = {}
    for k, text in enumerate(texts):
        index.setdefault(form(text), []).append(k)
    return index


def _value(text: str) -> float:
    return float(next(iter(readings([text]).values()), [np.nan])[0])


def find(table: pd.DataFrame, *headers: str, unit: str = "") -> Column | None:
    """The column under the first of the headers that the table has.

    Case, spacing and units count only if they must, and `unit` decides between columns that differ in nothing else.
    """
    for header, found in _candidates(table, headers):
        if len(found) > 1 and (wanted := unit or split_unit(header)[1]):
            found = [j for j in found if (own := Column(table, j).unit) and agree(own, wanted)] or found
        if len(found) > 1:
            names = list(dict.fromkeys(Column(table, j).name for j in found))
            remedy = f'choose one of {names} with column = "..."' if len(names) > 1 else "rename all but one"
            raise InputError(f"{place(table)} has {len(found)} columns named {header!r}; {remedy}")
        if found:
            return Column(table, found[0])
    return None


def _candidates(table: pd.DataFrame, headers: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
    """The columns that each header may mean, by ever looser rules."""
    names = list(map(label, table.columns))
    aliases = [table.attrs.get("aliases", {}).get(name, ()) for name in names]
    for form in (label, folded):
        for header in headers:
            yield header, [j for j, name in enumerate(names) if form(name) == form(header)]
    for header in headers:
        if found := [j for j, name in enumerate(names) if _stem(name) == _stem(header)]:
            # Beside Width (max), Width (min) is not in minutes.
            siblings = [j for j, name in enumerate(names) if folded(name).startswith(f"{_stem(header)}(max")]
            yield header, sorted({*found, *siblings})
    for loose in (label, _stem):
        for header in headers:
            yield header, [j for j, others in enumerate(aliases) if loose(header) in map(loose, others)]
    if "runorder" in map(folded, names):
        for header in filter(_MINITAB.__contains__, headers):
            found = [j for j, name in enumerate(names) if folded(name) == folded(_MINITAB[header])]
            yield header, [j for j in found if names[j] not in table.attrs.get("declared", ())]


def _stem(header: object) -> str:
    """A header without its unit, its case, and the spaces or hyphens between its words."""
    return re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", "", folded(_PREFIX.sub("", split_unit(label(header))[0])))


def require(table: pd.DataFrame, *headers: str, unit: str = "") -> Column:
    """As `find`, but a missing column is an error that offers the nearest."""
    if column := find(table, *headers, unit=unit):
        return column
    names = {folded(name): str(name) for name in table.columns}
    wanted = folded(headers[0])
    near = [name for name in names if name.startswith(wanted)] + get_close_matches(wanted, names, n=1)
    hint = f"did you mean {names[near[0]]!r}?" if near else f"it has {', '.join(map(repr, names.values())) or 'none'}."
    raise InputError(
        f'{place(table)} has no column {headers[0]!r}; {hint} In the study, column = "..." names a different header'
    )
