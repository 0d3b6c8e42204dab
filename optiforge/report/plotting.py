"""What figures are made of, as plain data for Plotly. They use SVG only, so they print and need no graphics card."""

import html
import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.report.texts import cell

Figure = dict[str, Any]

BLUE, BAND, ORANGE, GREY, RED = "#1f5fa8", "rgba(31,95,168,0.16)", "#e07b00", "#8a94a0", "#b3261e"
CHOSEN = {"symbol": "diamond", "size": 12, "color": ORANGE, "line": {"color": "white", "width": 1.5}}
INK = "#1c2530"
_MOST_POINTS = 2000


def chart(traces: list[dict[str, Any]], x_axis: dict[str, Any], y_axis: dict[str, Any]) -> Figure:
    axis = {"automargin": True, "zeroline": False, "gridcolor": "#e9ecf0", "linecolor": GREY, "exponentformat": "e"}
    layout = {
        "xaxis": axis | x_axis,
        "yaxis": axis | y_axis,
        "margin": {"l": 44, "r": 12, "t": 8, "b": 24},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "hoverlabel": {"bgcolor": "white", "align": "left"},
        "showlegend": False,
    }
    return {"data": traces, "layout": layout}


def trace(x: Any, y: Any, **style: Any) -> dict[str, Any]:
    return {"type": "scatter", "mode": "lines", "hoverinfo": "skip", "x": plain(x), "y": plain(y)} | style


def plain(values: Any) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in np.asarray(values, dtype=float).tolist()]


def thinned(count: int) -> Array:
    """The positions of the points to draw, evenly spread if there are too many."""
    return np.arange(0, count, math.ceil(count / _MOST_POINTS))


def padded(values: Array) -> list[float]:
    low, high = float(values[np.isfinite(values)].min()), float(values[np.isfinite(values)].max())
    pad = 0.06 * (high - low) or 1.0
    return [low - pad, high + pad]


def escaped(text: object) -> str:
    """Plotly reads tags in labels. It knows &lt;, &gt; and &amp;, but not &quot;."""
    return html.escape(str(text), quote=False)


def titled(title: str, **axis: Any) -> dict[str, Any]:
    return {"title": {"text": escaped(title), "standoff": 8}} | axis


def ticks(places: Any, labels: Iterable[object], *, width: int) -> dict[str, Any]:
    wrapped = ["<br>".join(map(escaped, textwrap.wrap(str(label), width))) for label in labels]
    return {"tickvals": plain(places), "ticktext": wrapped, "ticklabeloverflow": "allow"}


def hovering(table: pd.DataFrame) -> dict[str, Any]:
    rows = table.to_dict("records")
    texts = ["<br>".join(escaped(f"{name}: {cell(value)}") for name, value in row.items()) for row in rows]
    return {"hoverinfo": "text", "hovertext": texts}
