"""Dates and times as the order of the runs."""

import re
import warnings

import numpy as np
import pandas as pd

from optiforge.errors import OptiforgeWarning
from optiforge.study.reading import option
from optiforge.tables.cells import MISSING, folded
from optiforge.tables.columns import Column

_MONTH = r"[^\W\d]{3,9}\.?"
_DATE = rf"(?:\d{{1,4}}[-/.]\s?\d\d?[-/.]\s?\d{{1,4}}|\d\d?\.?[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[AaPp])?(?:\.?[Mm]\.?|Uhr)?"
)
_STAMP = re.compile(rf"^(?P<date>{_DATE})?(?:[,T ]*(?<![\d:]){_CLOCK} ?(?P<zone>Z|[-+]\d\d:?\d\d)?)?$")
_MONTHS = ("jan", "feb", "mar|mär|mrz", "apr", "may|mai", "jun", "jul", "aug", "sep", "oct|okt", "nov", "dec|dez")
_TIME_OF_DAY = re.compile(r"(start|clock|mess|uhr)?(time|zeit)(ofday|stamp)?")


def moments(column: Column, dates: str | None) -> pd.Series | None:
    """The cells as points in time, or None if they are something else. A date and a time may be in two columns."""
    if (stamps := _stamps(column)) is None:
        return None
    column.refuse(stamps["wrong"].to_numpy(), "is not a date or a time like the others; correct it")
    others = [Column(column.table, j) for j in range(column.table.shape[1]) if j != column.position]
    clock = _clock(stamps)
    if stamps["date"].isna().all():
        dated = [(other, found) for other in others if (found := _stamps(other)) is not None and found["date"].count()]
        if not dated:
            return _without_dates(column, clock)
        nearest, found = min(dated, key=lambda pair: abs(pair[0].position - column.position + 0.25))
        return _days(nearest, found["date"].ffill(), dates) + clock
    for other in others if clock.isna().all() else ():
        if _TIME_OF_DAY.fullmatch(folded(other.cells.name)) and (found := _stamps(other)) is not None:
            clock = _clock(found)
    days = stamps["date"].where(stamps["date"].notna() | clock.isna(), stamps["date"].ffill())
    return _days(column, days, dates) + clock.fillna(pd.Timedelta(0))


def holds_dates(column: Column) -> bool:
    return (stamps := _stamps(column)) is not None and not stamps["wrong"].any() and bool(stamps["date"].count())


def _stamps(column: Column) -> pd.DataFrame | None:
    """The pieces of each cell, if most of the cells are dates or times."""
    if column.cells.dtype.kind in "iufbMm":
        return None
    codes, texts = pd.factorize(column.labels())
    found = [_STAMP.match(text) for text in texts]
    blank = np.array([bool(MISSING.fullmatch(text)) for text in texts], dtype=bool)
    if 2 * sum(map(bool, found)) <= np.count_nonzero(~blank):
        return None
    pieces = pd.DataFrame([one.groupdict() if one else {} for one in [*found, None]], columns=list(_STAMP.groupindex))
    pieces["wrong"] = [*(~blank & ~np.array(list(map(bool, found)))), False]
    return pieces.iloc[codes].reset_index(drop=True)


def _clock(stamps: pd.DataFrame) -> pd.Series:
    texts = stamps[["hour", "minute", "second", "half", "zone"]].astype("string")
    hour, minute, second = (texts[name].str.replace(",", ".").astype(float) for name in ("hour", "minute", "second"))
    half = texts["half"].str.lower().fillna("")
    hour = hour.where(half == "", hour % 12 + 12 * (half == "p").astype(int))
    zone = texts["zone"].str.replace(":", "").replace("Z", "0").astype(float).fillna(0)
    ahead = np.trunc(zone / 100) * 60 + np.fmod(zone, 100)
    return pd.to_timedelta((hour * 60 + minute - ahead) * 60 + second.fillna(0), unit="s")


def _days(column: Column, texts: pd.Series, dates: str | None) -> pd.Series:
    """Day and month are in the order that is named, or in the only one that fits. With dots, the day comes first."""
    codes, distinct = pd.factorize(texts)
    readings = {
        order: pd.Series(pd.DatetimeIndex([*(_day(text, order) for text in distinct), pd.NaT])[codes])
        for order in ([dates] if dates else ["day-first", "month-first"])
    }
    fitting = [days for days in readings.values() if days.count() == texts.count()]
    if not fitting:
        wrong = max(readings.values(), key=pd.Series.count).isna() & texts.notna()
        column.refuse(wrong.to_numpy(), f"is no {dates or 'valid'} date, or not written like the others; correct it")
    if len(fitting) == 1 or fitting[0].equals(fitting[1]) or all("." in text for text in distinct):
        return fitting[0]
    row = int((fitting[0].ne(fitting[1]) & texts.notna()).argmax())
    doubt = column.error(
        row,
        f"{texts[row]!r} may mean {fitting[0][row]:%Y-%m-%d} or {fitting[1][row]:%Y-%m-%d}; say which with "
        f"--dates month-first or {option('dates', 'day-first')}",
    )
    if not fitting[0].rank().equals(fitting[1].rank()):
        raise doubt
    warnings.warn(f"{doubt}. The order of the runs is the same either way", OptiforgeWarning, stacklevel=2)
    return min(fitting, key=lambda days: days.max() - days.min())


def _day(text: str, order: str) -> pd.Timestamp | None:
    numbers = re.findall(r"\d+", text)
    if len(numbers) == 2:
        day, year = numbers
        month = next((str(k) for k, name in enumerate(_MONTHS, 1) if re.search(name, text.lower())), "0")
    elif len(numbers) != 3:
        return None
    elif len(numbers[0]) == 4:
        year, month, day = numbers
    else:
        day, month, year = numbers if order == "day-first" else (numbers[1], numbers[0], numbers[2])
    try:
        return pd.to_datetime(f"{year}-{month}-{day}", format="%Y-%m-%d" if len(year) == 4 else "%y-%m-%d")
    except ValueError:
        return None


def _without_dates(column: Column, clock: pd.Series) -> pd.Series:
    """Hours from the first midnight. Rows in the order of time may pass midnight; other leaps back are unclear."""
    hours = clock.dt.total_seconds() / 3600
    steps = hours.ffill().diff()
    back, midnight = steps < 0, steps < -18
    if back.equals(midnight):
        return hours + 24 * midnight.cumsum()
    if 10 * back.sum() <= len(hours):
        column.refuse((steps < -4).to_numpy(), "may be on the next day; add a column with the date")
    return hours
