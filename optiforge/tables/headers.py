"""The rows that name the columns of a table: which they are, and what names and units they give."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

from optiforge.tables.cells import MISSING, folded, is_number, is_word, label
from optiforge.tables.units import is_unit

Row = Sequence[Any]

HEAD = 100  # the header is among this many rows that hold something
COMMENT = re.compile(r"#(?!N/?[AV]\b|[A-Z/0]+[!?])|//|```|%\s|!\s")
_RULE = re.compile(r"[-=_+:|*~– ]*")
_MINITAB = re.compile(r"C[0-9]+(?:-[TD])?")
_UNITS_LABEL = re.compile(r"(?i:units?|einheit(?:en)?):?")


def filled(row: Row) -> list[Any]:
    return [cell for cell in row if cell != ""]


def is_remark(row: Row) -> bool:
    """Whether a row begins as a comment does, or as `Operator:` does."""
    first, *others = map(label, filled(row))
    return bool(COMMENT.match(first)) or (first.endswith(":") and not (others and others[0].endswith(":")))


def is_numbering(row: Row) -> bool:
    """Whether a row is the C1, C2-T and so on that Minitab shows above the names."""
    return all(_MINITAB.fullmatch(label(cell)) for cell in filled(row))


def is_rule(row: Row) -> bool:
    """Whether a row is a drawn line."""
    cells = list(map(label, filled(row)))
    return all(len(cell) > 1 and _RULE.fullmatch(cell) for cell in cells)


@dataclass(frozen=True)
class Profile:
    """What the runs among some rows look like, which is what tells other rows from them."""

    rows: Sequence[Row]

    @cached_property
    def runs(self) -> list[Row]:
        """The rows that are richest in numbers."""
        counts = [sum(map(is_number, row)) for row in self.rows]
        usual = sorted(filter(None, counts), reverse=True)[:3]
        return [row for row, count in zip(self.rows, counts, strict=True) if usual and 2 * count > usual[-1]]

    @cached_property
    def numeric(self) -> list[int]:
        """The columns that hold more numbers than words, fullest first."""
        columns = list(zip_longest(*self.runs, fillvalue=""))
        counts = {j: sum(map(is_number, cells)) for j, cells in enumerate(columns)}
        numeric = [j for j, cells in enumerate(columns) if counts[j] > sum(map(is_word, cells))]
        return sorted(numeric, key=lambda j: -counts[j])

    def over_numbers(self, row: Row) -> list[Any]:
        return [row[j] for j in self.numeric if j < len(row) and row[j] != ""]

    def has_key_number(self, row: Row) -> bool:
        """The quick test that most runs pass: a number in the fullest column, and no comment sign in front."""
        if not self.numeric or self.numeric[0] >= len(row):
            return False
        return is_number(row[self.numeric[0]]) and not COMMENT.match(str(row[0]))

    def is_run(self, row: Row) -> bool:
        cells = self.over_numbers(row)
        return (
            not is_remark(row) and 2 * sum(map(is_number, cells)) > len(self.numeric) and not any(map(is_word, cells))
        )

    def likeness(self, row: Row) -> float:
        """How much a row is like a header: it has words where the runs have anything, and above all numbers."""
        width = max(map(len, self.runs), default=len(row))
        handicap = 0.5 if self.numeric and is_remark(row) else 0
        return sum(map(is_word, row[:width])) + sum(map(is_word, self.over_numbers(row))) - handicap

    def holds_units(self, row: Row) -> bool:
        """Units above numbers, or nothing but dashes there."""
        cells = [label(cell) for cell in filled(row) if not _UNITS_LABEL.fullmatch(label(cell))]
        words, above = list(filter(is_word, cells)), self.over_numbers(row)
        if any(is_number(cell) and cell != "1" for cell in cells) or not above:
            return False
        if not words:
            return "1" not in cells and not self._recurs(row, [j for j in range(len(row)) if j not in self.numeric])
        units = [word for word in words if word[0] + word[-1] in ("[]", "()") or is_unit(word)]
        if "1" in cells and len(units) < max(2, len(words)):
            return False
        return 2 * len(units) >= len(words) and any(unit in above for unit in units) and not self._repeats_words(row)

    def holds_names(self, row: Row, least: int = 2) -> bool:
        """Several words above numbers, none of them a level."""
        words = set(filter(is_word, self.over_numbers(row)))
        return len(words) >= least and not any(map(is_number, row)) and not self._repeats_words(row)

    def _repeats_words(self, row: Row) -> bool:
        return self._recurs(row, [j for j, cell in enumerate(row) if is_word(cell)])

    def _recurs(self, row: Row, columns: list[int]) -> bool:
        others = [run for run in self.runs if run is not row]
        return any(row[j] != "" and j < len(run) and run[j] == row[j] for j in columns for run in others)


def header_index(rows: Sequence[Row]) -> int:
    """Which of the first rows is most like a header. Of equals it is the first, unless that is a title of its own."""
    used = [i for i, row in enumerate(rows) if any(cell != "" for cell in row)]
    profile = Profile([rows[i] for i in used])
    scores = {i: profile.likeness(rows[i]) for i in used}
    best = max(scores, key=scores.__getitem__, default=0)
    if best - 1 in scores and profile.holds_units(rows[best]):  # they may outnumber the names, if some are merged
        above = rows[best - 1]
        best -= len(above) == len(rows[best]) and profile.holds_names(above) and not is_remark(above)
    for i in (i for i in used if i > best):
        if profile.is_run(rows[i]) or not profile.numeric:
            break
        if scores[i] == scores[best] and i - 1 not in scores and not profile.holds_units(rows[i]):
            best = i if profile.holds_names(rows[i]) else best
    return best


@dataclass(frozen=True)
class Heading:
    """What stands above one column."""

    name: str
    unit: str = ""
    aliases: tuple[str, ...] = ()  # from the other rows of the header

    @property
    def meaning(self) -> tuple[str, str]:
        return folded(self.name), self.unit


def headings(names: Sequence[Row], units: Row) -> list[Heading]:
    """The headings under rows of names. The row that tells most columns apart gives the name, if it can do so alone."""
    if len(names) == 1:
        return _told_apart(
            [Heading(label(name), _bare(unit)) for name, unit in zip_longest(*names, units, fillvalue="")]
        )
    width = max(map(len, [*names, units]))
    rows = [["" if MISSING.fullmatch(label(cell)) else label(cell) for cell in row] for row in names]
    rows = [row + [""] * (width - len(row)) for row in rows]
    numbered = [row for row in rows if is_numbering(row)][:1]
    rows = [row for row in rows if row not in numbered] or numbered
    main = max(range(len(rows)), key=lambda i: len(set(filled(rows[i]))))
    spread = [_spread(row, rows[i + 1 :]) for i, row in enumerate(rows)]
    counts = [Counter(row) for row in spread]
    found = []
    for j, unit in enumerate([*units, *[""] * (width - len(units))]):
        own = [row[j] if count[row[j]] == 1 else "" for row, count in zip(spread, counts, strict=True)]
        whole = " ".join(dict.fromkeys(filled([row[j] for row in spread])))
        name = own[main] or whole
        others = dict.fromkeys(filled([*own, whole, *(row[j] for row in numbered)]))
        found.append(Heading(name, _bare(unit), tuple(other for other in others if other != name)))
    return _told_apart(found)


def _spread(row: list[str], below: list[list[str]]) -> list[str]:
    """A merged cell is saved in its first column only; it reaches as far as there are names below it."""
    spread = row[:1]
    for j in range(1, len(row)):
        spread.append(row[j] or (spread[-1] if any(lower[j - 1] and lower[j] for lower in below) else ""))
    return spread


def _bare(cell: object) -> str:
    text = label(cell)
    text = text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()") else text
    return "" if MISSING.fullmatch(text) or text == "1" or _UNITS_LABEL.fullmatch(text) else text


def _told_apart(found: list[Heading]) -> list[Heading]:
    """Columns of one name, such as shrinkage in mm and in %, take their units into it."""
    counts = Counter(heading.name for heading in found)
    return [
        Heading(f"{one.name} [{one.unit}]", "", one.aliases) if one.name and one.unit and counts[one.name] > 1 else one
        for one in found
    ]
