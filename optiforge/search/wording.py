"""The numbers of a result as text, and as plain values for JSON."""

import math
from typing import Any

import pandas as pd

from optiforge.study import Factor


def percent(chance: float) -> str:
    return "over 99.99 %" if chance > 0.9999 else f"{round(100 * chance, 2):g} %"


def digits_for(spread: float, *, otherwise: str = ".6g") -> str:
    """The format that shows two digits of a spread, unless that is round-off or endless."""
    return f".{max(0, 1 - math.floor(math.log10(spread)))}f" if 1e-9 < spread < math.inf else otherwise


def setting_text(factor: Factor, value: Any) -> str:
    if factor.is_text:
        return str(value)
    low, high = factor.bounds
    return f"{value if factor.count else round(value, 5 - math.floor(math.log10(high - low))) + 0.0:.15g}"


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return [{key: finite(value) for key, value in row.items()} for row in table.to_dict("records")]


def finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
