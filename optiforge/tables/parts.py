"""A grid as tables: each part is a header with its runs, less titles, comments and drawn lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, zip_longest
from math import inf
from typing import Any

from optiforge.errors import InputError
from optiforge.study.reading import option
from optiforge.tables.cells import folded, is_number, is_word, label
from optiforge.tables.grids import Grid
from optiforge.tables.headers import (
    COMMENT,
    HEAD,
    Heading,
    Profile,
    Row,
    filled,
    header_index,
    headings,
    is_numbering,
    is_remark,
    is_rule,
)
from optiforge.tables.limits import check_size

Cells = Sequence[Any]


@dataclass(frozen=True)
class Part:
    """Rows go by their numbers in the file, counted from 1."""

    headings: list[Heading]
    header: list[int]
    runs: list[int] = field(default_factory=list)
    units: int | None = None
    outdated: bool = False  # the file itself says that these results no longer hold

    @property
    def meanings(self) -> list[tuple[str, str]]:
        return sorted(heading.meaning for heading in self.headings if heading.name)

    @property
    def span(self) -> str:
        return f"rows {self.runs[0]} to {self.runs[-1]}" if len(self.runs) > 1 else f"row {self.runs[0]}"


def split(grid: Grid) -> list[Part]:
    numbers = [number for number, row in enumerate(grid.rows, 1) if row.count("") < len(row)]
    if not numbers:
        raise InputError(f"{grid.name} is empty")
    if grid.records:
        return [Part(headings(grid.rows[:1], []), [1], numbers[1:])]
    parts: list[Part] = []
    start = _first_header(grid, numbers[:HEAD])
    rest = numbers[numbers.index(start) :]
    while rest:
        part, rest = _part(grid, rest, after=parts[-1].runs[-1] if parts and parts[-1].runs else 0)
        parts.append(part)
    return [part for part in parts if part.runs] or parts[:1]


def _first_header(grid: Grid, numbers: list[int]) -> int:
    """The likeliest header may be that of a second table, which runs above it give away."""
    first = header_index(grid.rows[: numbers[-1]]) + 1
    header = grid.row(first)
    if not any(map(is_word, header)) and any(map(is_number, header)):
        raise grid.error(first, "expected headers, found numbers; add a row that names the columns")
    above = [number for number in numbers if number < first]
    profile = Profile([grid.row(number) for number in numbers])
    for number in above:
        row = grid.row(number)
        if not is_remark(row) and 2 * sum(map(is_number, row)) > len(filled(header)):
            if any(sum(map(is_word, grid.row(k))) >= len(filled(row)) - 1 for k in above if k < number):
                return _first_header(grid, above)
            if not any(map(is_word, profile.over_numbers(row))):
                raise InputError(
                    f"{grid.name}, row {number} holds numbers, but the header seems to be row {first}; "
                    "put a header that names every column above the runs"
                )
    return first


def _part(grid: Grid, numbers: list[int], after: int) -> tuple[Part, list[int]]:
    """The table whose header is the first of these rows, and the rows from the next header on."""
    profile = Profile(list(_sample(grid, numbers)))
    part = _header(grid, numbers, profile, after)
    repeats = {_folded(grid.row(number)) for number in part.header}
    names = {folded(heading.name) for heading in part.headings if heading.name}
    body = [number for number in numbers if number > part.header[-1]]
    last_figure = next((number for number in reversed(body) if any(map(is_number, grid.row(number)))), inf)
    foot = next((number for number in body if number > last_figure and not filled(grid.row(number - 1))), inf)
    for position, number in enumerate(body):
        row = grid.row(number)
        if not profile.has_key_number(row):
            if _is_aside(row, profile, len(names), below=number > last_figure) or _folded(row) in repeats:
                continue
            if number >= foot and len(names) > 1 and _is_sentence(row):  # even where a label could stand
                continue
            if part.runs and _begins_table(row, profile, names, apart=number - part.runs[-1] > 1):
                if not profile.holds_units(row):
                    return part, body[position:]
                if grid.row(body[position - 1]) == grid.row(numbers[0]):  # the same names in other units
                    return part, body[position - 1 :]
                raise grid.error(number, "the units change here; repeat the header above them")
        part.runs.append(number)
    return part, []


def _sample(grid: Grid, numbers: list[int]) -> Iterator[Row]:
    """The first rows below a header, up to one that may head another table."""
    runs = 0
    for number in islice(numbers, 1, HEAD):
        row = grid.row(number)
        if any(map(is_number, row)):
            runs += 1
        elif runs and sum(map(is_word, row)) > 1 and not filled(grid.row(number - 1)) and not is_remark(row):
            return
        yield row


def _header(grid: Grid, numbers: list[int], profile: Profile, after: int) -> Part:
    """The first row, with the names of groups above it, and further names and the units below it."""
    first = numbers[0]
    names, units = [first], None
    if first - 1 > after and filled(above := grid.row(first - 1)) and not is_remark(above):
        if profile.holds_units(above):
            units = first - 1
        elif _names_groups(above, grid.row(first)):
            names.insert(0, first - 1)
    for number in numbers[1:5]:
        row = grid.row(number)
        if row == grid.row(first) or _is_comment(row) or (is_rule(row) and profile.runs):
            continue
        if profile.holds_units(row):
            names += [units] if units else []  # symbols, such as h and t
            units = number
        elif profile.holds_names(row, least=1 if is_numbering(grid.row(names[-1])) else 2) and not is_remark(row):
            names.append(number)
        else:
            break
    found = headings([grid.row(number) for number in names], grid.row(units) if units else [])
    return Part(found, sorted([*names, *filter(None, [units])]), units=units)


def _names_groups(above: Row, header: Row) -> bool:
    """Whether the row above a header belongs to it. One word over its first column is a title."""
    cells = filled(above)
    is_title = len(cells) == 1 and not filled(header[: above.index(cells[0])])
    return len(above) == len(header) and not (is_title or is_rule(above) or any(map(is_number, above)))


def _is_sentence(row: Row) -> bool:
    return len(cells := filled(row)) == 1 and " " in label(cells[0])


def _is_comment(row: Row) -> bool:
    return bool(COMMENT.match(label(filled(row)[0]))) and not any(map(is_number, row))


def _folded(row: Row) -> tuple[tuple[int, str], ...]:
    return tuple((j, folded(cell)) for j, cell in enumerate(row) if cell != "")


def _is_aside(row: Row, profile: Profile, width: int, *, below: bool) -> bool:
    """A comment, a drawn line or a note between or below the runs. What may be a run is never one."""
    cells, above = filled(row), profile.over_numbers(row)
    first, has_numbers = label(cells[0]), any(map(is_number, cells))
    in_place_of_number = row.index(cells[0]) in profile.numeric
    if COMMENT.match(first) and (first[0] not in "%!" or in_place_of_number):  # #3 and % GF may be labels
        is_odd = first.startswith("# ") and 2 * sum(map(is_remark, profile.runs)) < len(profile.runs)
        return (
            in_place_of_number
            or is_odd
            or (not has_numbers and not first[1:2].isalnum() and (width > 1 or " " in first))
        )
    if is_rule(row):
        return bool(above) and width > 1
    is_note = first.endswith(":") or len(cells) == 1 or (below and not has_numbers and 2 * len(cells) <= width)
    return in_place_of_number and width > 1 and is_note and is_word(first) and not first[0].isdigit()


def _begins_table(row: Row, profile: Profile, names: set[str], *, apart: bool) -> bool:
    if any(map(is_number, row)):
        return False
    words = {folded(cell) for cell in row if is_word(cell)}
    if profile.numeric and len(words & names) > (0 if any(map(is_word, profile.over_numbers(row))) else 1):
        return True
    least = 2 if apart else max(2, len(profile.numeric))
    return profile.holds_names(row, least) or (bool(words) and profile.holds_units(row))


def choose(grid: Grid, parts: list[Part], wanted: int | str | None) -> list[Part]:
    """The parts to read. Unasked, those are all that still hold, and they must have the same columns."""
    listing = "; ".join(f"{k}: {part.span}" for k, part in islice(enumerate(parts, 1), 20) if part.runs)
    remedy = f"choose a part ({listing}) with --part N, or join them by name with {option('part', 'all')}"
    if isinstance(wanted, int):
        if wanted > len(parts):
            raise InputError(f"{grid.name} has no part {wanted}; its parts are {listing}")
        return [parts[wanted - 1]]
    chosen = [part for part in parts if wanted or not part.outdated]
    if not chosen:
        raise InputError(f"{grid.name} says that a change to the project invalidated all of its results; {remedy}")
    for part in chosen if not wanted else ():
        if changed := set(part.meanings) ^ set(chosen[0].meanings):
            names = [one.name for one in [*part.headings, *chosen[0].headings] if one.meaning in changed]
            raise grid.error(part.header[0], f"the header changes, as in {names[0]!r}; {remedy}")
    return chosen


def joined(grid: Grid, parts: list[Part]) -> list[tuple[Heading, Cells]]:
    """The columns of the parts, joined by name. Those with neither a name nor a value are left out."""
    found: dict[tuple[str, int], Heading] = {}  # by name, and by which column of that name it is
    pieces: list[dict[tuple[str, int], Cells]] = [{} for _ in parts]
    for part, piece in zip(parts, pieces, strict=True):
        seen: Counter[str] = Counter()
        for heading, cells in _columns(grid, part):
            seen[name := folded(heading.name)] += 1
            piece[name, seen[name]] = cells
            if (unit := found.setdefault((name, seen[name]), heading).unit) != heading.unit:
                raise grid.error(
                    part.header[0],
                    f"the unit of {heading.name!r} changes from {unit!r} to {heading.unit!r}; "
                    "convert the values, or choose one part with --part N",
                )
    if len(parts) == 1:
        return [(heading, pieces[0][key]) for key, heading in found.items()]
    check_size(grid.name, columns=len(found), cells=len(found) * sum(len(part.runs) for part in parts))
    blanks = [[""] * len(part.runs) for part in parts]
    return [
        (heading, [cell for piece, blank in zip(pieces, blanks, strict=True) for cell in piece.get(key, blank)])
        for key, heading in found.items()
    ]


def _columns(grid: Grid, part: Part) -> Iterator[tuple[Heading, Cells]]:
    width, rows = len(part.headings), [grid.row(number) for number in part.runs]
    for number, row in zip(part.runs, rows, strict=True):
        if len(row) > width and any(row[width:]):
            raise InputError(
                f"{grid.name}, row {number} has {len(row)} cells, but the header in row {part.header[0]} has {width}; "
                f"name every column, and put a cell that contains {grid.delimiter!r} in quotes"
            )
    columns = zip_longest(*rows, fillvalue="")
    for j, heading in enumerate(part.headings):
        cells = next(columns, None) or [""] * len(rows)
        if heading.name or cells.count("") < len(cells):
            yield replace(heading, name=heading.name or next(iter(heading.aliases), f"column {j + 1}")), cells
