"""Names and numbers as a page shows them."""

from numbers import Real

import numpy as np
import pandas as pd

from optiforge.study import Study


def cell(value: object) -> str:
    """A value as the text of a table cell."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Real):
        return f"{value:.6g}" if np.isfinite(float(value)) else ""
    return "" if value is None else str(value)


def with_unit(text: str, unit: str) -> str:
    return f"{text} ({unit})" if unit else text


def caption(study: Study, name: str) -> str:
    declared = study.factors.get(name) or study.responses.get(name)
    return with_unit(name, declared.unit) if declared else name


def three_digits(table: pd.DataFrame) -> pd.DataFrame:
    return table.map(lambda value: float(f"{value:.3g}") if isinstance(value, float) else value)


def aligned(table: pd.DataFrame, *, keep: list[str]) -> pd.DataFrame:
    """Each column of real numbers as text, with the decimals that show three digits of its range."""
    table = table.copy()
    for name in table.select_dtypes(float).columns.difference(keep):
        column = table[name].where(np.isfinite(table[name]))
        if (span := column.max() - column.min()) > 1e-6 and (column % 1 > 0).any():
            decimals = max(0, 2 - int(np.floor(np.log10(span))))
            table[name] = column.map(f"{{:z.{decimals}f}}".format, na_action="ignore")
    return table
