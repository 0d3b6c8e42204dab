"""A guess at the role of each column of a table, from its name and its values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from optiforge.errors import InputError
from optiforge.tables.cells import MISSING, SURELY_MISSING, folded, is_number, label
from optiforge.tables.columns import Column, require
from optiforge.tables.read import place
from optiforge.tables.times import holds_dates
from optiforge.tables.units import split_unit

_NUMBER = r"(order|id|no\.?|nr\.?|number|nummer|#)"
_BOOKKEEPING = re.compile(
    rf"(run|std|test|trial|shot|cycle|sample|specimen|part|batch|row|exp|zyklus)?{_NUMBER}?|blocks?|wholeplot"
    r"|center(pt)?|pttype|status|notes?|comments?|remarks?|operator|machine|name|date|datum|uhrzeit|charge|split"
)
_COUNTER = re.compile(rf"(shot|cycle|schuss|zyklus){_NUMBER}?")
_LOT = re.compile(rf"(batch|charge|lot){_NUMBER}?")
_RANGE = re.compile("start|ende?|from|to|von|bis")  # of the shots of a run
_SCATTER = re.compile(r"(?P<after>.+?)[-.]?(?:std|stdev|stddev|sd)|(?:std|stdev|stddev|sd)[-.]?(?P<before>.+)")
_MOST_LEVELS = 20
_MOST_BLOCKS = 10


@dataclass(frozen=True)
class Roles:
    """Columns go by their headers."""

    columns: dict[str, Column]
    factors: list[str]
    responses: list[str]
    scatter: dict[str, str]  # by response
    counter: str | None  # of the machine's cycles
    date: str | None
    group: str | None  # a lot or a day that several settings share
    lots: bool  # the one factor is the number of a lot, as the settings are elsewhere


def guess_roles(table: pd.DataFrame, responses: Sequence[str]) -> Roles:
    headers = list(map(label, table.columns))
    columns = {header: Column(table, j) for j, header in enumerate(headers) if headers.count(header) == 1}
    named = [require(table, header).name for header in responses]
    scatter = _scatter_columns(columns, named)
    dates = [header for header, column in columns.items() if holds_dates(column)]
    usable = {
        header: column
        for header, column in columns.items()
        if header in named or not (header in (*scatter.values(), *dates) or _is_bookkeeping(column))
    }
    lots = [header for header, column in columns.items() if _LOT.fullmatch(folded(header)) and _recurs(column)]
    if by_lot := bool(lots and not named and not any(map(_looks_set, usable.values()))):
        factors, measured = lots[:1], [header for header, column in usable.items() if is_numeric(column)]
    else:
        measured = list(dict.fromkeys(named)) or _guess_responses(usable)
        factors = [header for header, column in usable.items() if header not in measured and _is_complete(column)]
    if not factors:
        raise InputError(
            f"{place(table)} has no column that could be a factor, with a value in every row and not all the same"
        )
    counters = [header for header, column in columns.items() if _COUNTER.fullmatch(folded(header)) and _rises(column)]
    scatter = {header: scatter[header] for header in measured if header in scatter}
    unused = [header for header in (*lots, *dates) if header not in (*factors, *measured)]
    groups = [header for header in unused if _groups_settings(columns[header], [columns[name] for name in factors])]
    counter, date, group = (next(iter(found), None) for found in (counters, dates, groups))
    return Roles(columns, factors, measured, scatter, counter, date, group, by_lot)


def values(column: Column) -> list[str]:
    """The distinct cells that are not blank."""
    return [text for text in dict.fromkeys(column.labels()) if text and not SURELY_MISSING.fullmatch(text)]


def _count(column: Column) -> int:
    return column.cells.nunique() if column.cells.dtype.kind in "iuf" else len(values(column))


def is_numeric(column: Column) -> bool:
    """Numbers, or mostly numbers: a slip of the pen is for `match` to point out."""
    if column.cells.dtype.kind in "iuf" or column.doubt:
        return True
    texts = [text for text in values(column) if not MISSING.fullmatch(text)]
    return len(texts) > 5 and sum(map(is_number, texts)) > 0.8 * len(texts)


def _is_complete(column: Column) -> bool:
    return bool(column.cells.notna().all()) and _count(column) > (len(column.cells) > 1)


def _recurs(column: Column) -> bool:
    return _is_complete(column) and 2 * _count(column) <= len(column.cells)


def _groups_settings(column: Column, factors: list[Column]) -> bool:
    """Whether there are a few lots or days, and the settings vary within them."""
    pairs = pd.concat([one.cells for one in (column, *factors)], axis=1).drop_duplicates()
    return _recurs(column) and _count(column) <= min(_MOST_BLOCKS, len(pairs) / 2)


def _rises(column: Column) -> bool:
    return column.cells.dtype.kind in "iu" and len(column.cells) > 4 and bool((np.diff(column.cells) > 0).all())


def _is_bookkeeping(column: Column) -> bool:
    name, rows = folded(column.name), len(column.cells)
    if _BOOKKEEPING.fullmatch(name) or (_RANGE.fullmatch(name) and _rises(column)):
        return True
    if name == "wp":
        return "runorder" in map(folded, column.table.columns)
    if not is_numeric(column):
        distinct = values(column)
        is_sparse = 0 < 1.5 * pd.Series(column.labels()).isin(distinct).sum() <= rows and rows >= 20  # remarks
        return is_sparse or len(distinct) > _MOST_LEVELS or len(distinct) == rows > 4
    return column.position == 0 and rows > 4 and column.cells.tolist() in (list(range(rows)), list(range(1, rows + 1)))


def _scatter_columns(columns: dict[str, Column], named: list[str]) -> dict[str, str]:
    """For a column such as width, the one such as width_std."""
    numeric = {folded(split_unit(header)[0]): header for header, column in columns.items() if is_numeric(column)}
    found = {header: _SCATTER.fullmatch(name) for name, header in numeric.items() if header not in named}
    owners = {header: name["after"] or name["before"] for header, name in found.items() if name}
    return {numeric[owner]: header for header, owner in owners.items() if owner in numeric}


def _looks_set(column: Column) -> bool:
    """Whether the values look chosen: a few levels that recur, or the even spread of a Latin hypercube."""
    distinct, rows = _count(column), len(column.cells)
    if not distinct or column.cells.isna().any():
        return False
    if not is_numeric(column):
        return distinct > 1 or rows == 1
    ordered = np.sort(pd.to_numeric(column.cells, errors="coerce").to_numpy(dtype=float))
    if rows == 1:  # what is typed has fewer digits than what is computed
        return bool(np.isclose(float(f"{ordered[0]:.6g}"), ordered[0], rtol=1e-12, atol=0))
    if distinct > 5 and np.ptp(ordered) < 0.06 * abs(ordered[0]) and (ordered % 1).any() and _recurs(column):
        return False  # the last digits of a gauge
    if distinct <= min(max(5, 1.5 * rows**0.5), rows / 2):
        return True
    if rows >= 20 and column.cells.value_counts().iloc[:3].sum() > rows * 0.7:  # three levels, and some trials
        return True
    return rows >= 8 and np.abs(ordered - np.linspace(ordered[0], ordered[-1], rows)).max() <= np.ptp(ordered) / rows


def _guess_responses(columns: dict[str, Column]) -> list[str]:
    """Measurements usually follow the settings. Where nothing tells them apart, it is the last column."""
    headers = [
        header
        for header, column in columns.items()
        if _count(column) != 1 or column.cells.isna().any() or len(column.cells) == 1
    ]
    if by_name := [header for header in headers if re.fullmatch("y[0-9]*", folded(header))]:
        return by_name
    chosen = [header for header in headers if _looks_set(columns[header])]
    loose = [header for header in headers if header not in chosen and is_numeric(columns[header])]
    if not chosen:
        return [header for header in loose if not _is_complete(columns[header])] or headers[-1:]
    if chosen == headers and _is_plan([columns[header] for header in headers]):
        return []
    numbers = [header for header in chosen if is_numeric(columns[header])] or chosen
    after = [j for j, header in enumerate(headers) if header in loose and j > headers.index(numbers[-1])]
    return headers[after[0] :] if after else loose or headers[-1:]


def _is_plan(columns: list[Column]) -> bool:
    """Whether the last column goes with none of the others, as a factor of a design does and a result would not."""
    if len(columns) < 3 or len(columns[0].cells) < 8 or any(column.cells.dtype.kind not in "iuf" for column in columns):
        return False
    return bool(np.abs(np.corrcoef([column.numbers() for column in columns])[-1, :-1]).max() < 0.02)
