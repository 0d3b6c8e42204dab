"""A process window on its yield, as plain data for Plotly."""

from collections.abc import Sequence
from itertools import cycle, pairwise
from typing import Any

import numpy as np
from plotly.colors import sample_colorscale
from scipy.special import ndtr, ndtri

from optiforge.arrays import Array
from optiforge.report.plotting import BLUE, CHOSEN, GREY, INK, Figure, chart, titled, trace
from optiforge.report.yield_maps import YieldMap
from optiforge.search import Window
from optiforge.search.wording import percent

_SURE = 40  # a score whose yield rounds to 1
_SHORT = ["rgb(253,240,208)", "rgb(236,169,156)"]  # from the wanted yield down
_ENOUGH = ["rgb(227,242,223)", "rgb(147,205,156)"]  # and up
_VEIL = "rgba(120,128,138,0.55)"
_LIMITS = ("#b3261e", "#5b3a9b", "#0072c6", "#7a5200", "#d6279b", "#007a72", "#e06c00", "#14245e", "#6b7a00", "#555")


def bands(window: Window) -> dict[str, str]:
    """The colour of each band of yield, by its name, from the lowest."""
    levels = _levels(window)
    names, short = list(map(percent, levels)), levels.index(window.min_yield) + 1
    texts = [f"under {names[0]}", *(f"{low[:-2]} to {high}" for low, high in pairwise(names)), f"over {names[-1]}"]
    colours = sample_colorscale(_SHORT, np.linspace(1, 0, short))
    return dict(zip(texts, colours + sample_colorscale(_ENOUGH, np.linspace(0, 1, len(texts) - short)), strict=True))


def limit_colours(window: Window) -> list[tuple[str, str]]:
    return list(zip(window.limits.index, cycle(_LIMITS)))


def yield_contours(found: YieldMap, window: Window, titles: Sequence[str]) -> Figure:
    (x, y), ((left, bottom), (right, top)) = found.axes, window.ends[:, found.columns]
    # Plotly spaces the contours of one trace evenly, so each band is a trace that covers part of the one before.
    tops, scores = [*ndtri(_levels(window)), 2 * _SURE], found.scores.clip(-_SURE, _SURE)
    colours = bands(window).values()
    traces = [_shade(found, scores, top, colour) for top, colour in zip(tops, colours, strict=True)][::-1]
    texts = [[f"{percent(share)} good" for share in row] for row in ndtr(scores.T)]
    traces[0] |= {"hoverinfo": "x+y+text", "text": texts}
    traces.append(_shade(found, found.supported * 1.0, 0.5, _VEIL))
    for (_, colour), sides, crossed in zip(limit_colours(window), found.sides, found.crossed, strict=True):
        traces += [_contour(found, side, "=", 0, line=_dashes(colour)) for side in sides[crossed]]
    box = [left, right, right, left, left], [bottom, bottom, top, top, bottom]
    traces += [
        trace(*box, line={"color": INK, "width": 2.5}),
        trace(*window.X[0, found.columns, None], mode="markers", marker=CHOSEN, cliponaxis=False),
    ]
    return chart(traces, titled(titles[0], range=_view(x)), titled(titles[1], range=_view(y)))


def yield_curve(found: YieldMap, window: Window, titles: Sequence[str]) -> Figure:
    """For a study with one numeric factor."""
    [x], [j], good = found.axes, found.columns, 100 * ndtr(found.scores)
    traces = [
        trace(x, good, line={"color": GREY, "width": 1.5, "dash": "dot"}, hoverinfo="x+y"),
        trace(x, np.where(found.supported, good, np.nan), line={"color": BLUE, "width": 2.5}),
        trace(x[[0, -1]], [100 * window.min_yield] * 2, line=_dashes(_LIMITS[0])),
        trace(window.X[:, j], 100 * window.yields[:1], mode="markers", marker=CHOSEN),
    ]
    figure = chart(traces, titled(titles[0], range=_view(x)), titled("good parts (%)", range=[-3, 103]))
    low, high = window.ends[:, j].tolist()
    box = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "fillcolor": _ENOUGH[0], "layer": "below"}
    figure["layout"]["shapes"] = [box | {"x0": low, "x1": high, "line": {"color": INK, "width": 1.5}}]
    return figure


def _levels(window: Window) -> list[float]:
    """A poor process gets finer steps where its yield lies."""
    finer = (0.99, 0.999) if window.yields[0] > 0.9 else (0.6, 0.7, 0.8)
    return sorted({window.min_yield, 0.5, 0.9, *finer})


def _shade(found: YieldMap, heights: Array, top: float, colour: str) -> dict[str, Any]:
    """Everything below `top`: Plotly fills where a constraint is missed."""
    return _contour(found, heights, ">", top, fillcolor=colour, line={"width": 0})


def _contour(found: YieldMap, heights: Array, operation: str, value: float, **style: Any) -> dict[str, Any]:
    contours = {"type": "constraint", "operation": operation, "value": value}
    return trace(*found.axes, type="contour", z=heights.T.round(3).tolist(), contours=contours, **style)


def _dashes(colour: str) -> dict[str, Any]:
    return {"color": colour, "width": 1.8, "dash": "6px,4px"}


def _view(axis: Array) -> list[float]:
    """With room for the frame of a window that reaches the end."""
    return list(axis[[0, -1]] + np.ptp(axis) * np.array([-0.01, 0.01]))
