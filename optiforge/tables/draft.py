"""A first study file for a table, with the role of each column guessed from its name and its values."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from optiforge.files import PathLike
from optiforge.tables.cells import folded, label
from optiforge.tables.columns import Column
from optiforge.tables.roles import guess_roles, is_numeric, values


def draft_study(
    table: pd.DataFrame,
    *,
    responses: Sequence[str] = (),
    data: PathLike | None = None,
    reading: Mapping[str, str | None] | None = None,
) -> str:
    """The text of a study file for a table. `responses` names the measured columns.

    `data` is written as given, and with it the options of `read_table` in `reading`.
    """
    roles = guess_roles(table, responses)
    lines = ["# A draft: check which columns are factors and which are responses, then give at least one a goal."]
    used = {*roles.factors, *roles.responses, *roles.scatter.values(), roles.counter}
    if unused := [_quoted(label(header)) for header in table.columns if label(header) not in used]:
        lines.append(f"# Columns left out: {', '.join(unused)}")
    if data is not None:
        lines.append(f"data = {_quoted(Path(data).as_posix())}")
    lines += [f"{key} = {_quoted(value)}" for key, value in (reading or {}).items() if value is not None]
    if roles.counter and roles.counter not in (*roles.factors, *roles.responses):
        lines.append(f"order = {_quoted(roles.counter)}  # in which the rows were made")
    elif roles.date:
        lines.append(f"# order = {_quoted(roles.date)}  # in which the rows were made")
    if roles.group:
        lines.append(f"# block = {_quoted(roles.group)}  # to keep its shifts apart from the effects")
    lines.append('# constraints = ["a + 0.5 * b <= 140"]  # any formula over factors and responses')
    for header in roles.factors:
        column = roles.columns[header]
        lines += ["", f"[factors.{_key(header)}]", *(_lot_keys if roles.lots else _factor_keys)(column), *_unit(column)]
    for header in roles.responses:
        column = roles.columns[header]
        lines += ["", f"[responses.{_key(header)}]", *_response_keys(column, roles.scatter.get(header)), *_unit(column)]
    if not roles.responses:
        lines += ["", "# No column looks measured. Add one for each result, and here:", "# [responses.NAME]"]
    return "\n".join(lines) + "\n"


def _levels(column: Column) -> str:
    if column.cells.dtype.kind in "iuf":
        return f"levels = [{', '.join(sorted(values(column), key=float))}]"
    spellings = {folded(text): text for text in reversed(values(column))}
    return f"levels = [{', '.join(map(_quoted, sorted(spellings.values())))}]"


def _lot_keys(column: Column) -> list[str]:
    return [
        "# No column looks like a setting. Add those of each lot to the table.",
        _levels(column),
        "categorical = true",
    ]


def _factor_keys(column: Column) -> list[str]:
    if not is_numeric(column):
        return [_levels(column)]
    numbers = column.numbers()
    low, high = (float(f"{bound:.14g}") for bound in (np.nanmin(numbers), np.nanmax(numbers)))
    if low == high:
        return [f"levels = [{label(low)}]  # to vary it, give low and high instead"]
    step = "step = 1" if (numbers % 1 == 0).all() and high - low >= 10 else "# step = ..."
    return [f"low = {label(low)}", f"high = {label(high)}", f"{step}  # what the machine can be set to"]


def _response_keys(column: Column, scatter: str | None) -> list[str]:
    column.check_notation()
    if not is_numeric(column) and (classes := values(column)):
        return ['kind = "class"', f"# target = {_quoted(classes[0])}  # the class that is wanted"]
    return [
        '# goal = "minimize"  # or "maximize", or "target" with target = ...',
        "# low = ...  # specification limits",
        "# high = ...",
        *([f"std_column = {_quoted(scatter)}"] if scatter else []),
    ]


def _unit(column: Column) -> list[str]:
    return [f"unit = {_quoted(column.unit)}"] if column.unit else []


def _key(header: str) -> str:
    return header if re.fullmatch(r"[A-Za-z0-9_-]+", header) else _quoted(header)


def _quoted(text: str) -> str:
    """A TOML string. JSON escapes all that TOML needs, but for one control character."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
