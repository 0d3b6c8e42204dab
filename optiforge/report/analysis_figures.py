"""The figures of an analysis, as plain data for Plotly."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from optiforge.arrays import Array
from optiforge.report.plotting import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    Figure,
    chart,
    escaped,
    padded,
    plain,
    thinned,
    ticks,
    titled,
    trace,
)

_COLOURS = {"clear": BLUE, "possible": "#8fb4de", "idle": "#c4cad2", "untested": ORANGE}
_LINES = (BLUE, ORANGE, "#2e7d4f", RED, "#7a4fa3", GREY)
_FEWEST_ROWS, _MOST_BARS = 5, 15
_MOST_LABELS = 6


def pareto(labels: Sequence[str], sizes: Array, verdicts: Sequence[str], title: str) -> Figure:
    """The largest effects as bars. All arguments are in falling order of size."""
    labels, places = labels[:_MOST_BARS], np.arange(min(len(labels), _MOST_BARS))
    colours = {"color": [_COLOURS[verdict] for verdict in verdicts[:_MOST_BARS]]}
    bars = trace(sizes[places], places, type="bar", orientation="h", marker=colours, hoverinfo="x")
    downwards = [max(len(places), _FEWEST_ROWS) - 0.5, -0.5]
    return chart([bars], titled(title), ticks(places, labels, width=34) | {"range": downwards})


def half_normal(labels: Sequence[str], sizes: Array, verdicts: Sequence[str], title: str, *, noise: float) -> Figure:
    """As for `pareto`. The line is where `noise` alone would put the effects; if that is NaN, it meets their median."""
    quantiles = ndtri(1 - (np.arange(len(sizes)) + 0.5) / len(sizes) / 2)
    texts = list(map(escaped, labels))
    shown = [text * (verdict != "idle") for text, verdict in zip(texts[:_MOST_LABELS], verdicts, strict=False)]
    marker = {"color": [_COLOURS[verdict] for verdict in verdicts], "size": 9}
    sides = np.where(sizes > sizes.max() / 2, "middle left", "middle right").tolist()
    line = np.array([0, 1.05 * quantiles[0]])
    traces = [
        trace(line * np.nan_to_num(noise, nan=np.median(sizes) / ndtri(0.75)), line, line={"color": GREY, "width": 1}),
        trace(sizes, quantiles, mode="markers+text", marker=marker, text=shown, textposition=sides)
        | {"hoverinfo": "text", "hovertext": texts},
    ]
    return chart(traces, titled(title, range=padded(np.append(sizes, 0))), titled("half-normal quantile"))


def curves(
    x: Array, lines: Mapping[str, Array], *, levels: Sequence[str] | None, extent: Array, by: str = ""
) -> Figure:
    """The model along one factor, with a line for each setting of the factor `by`."""
    mode = "lines" if levels is None else "lines+markers"
    traces = [
        trace(x, y, mode=mode, name=escaped(name), hoverinfo="x+y", line={"color": _LINES[k % len(_LINES)], "width": 2})
        for k, (name, y) in enumerate(lines.items())
    ]
    x_axis = {} if levels is None else ticks(x, levels, width=10) | {"range": [-0.4, len(x) - 0.6]}
    figure = chart(traces, x_axis, {"range": padded(extent)})
    legend = {"orientation": "h", "y": 1, "yanchor": "bottom", "title": {"text": escaped(by), "side": "top"}}
    figure["layout"] |= {"showlegend": bool(by), "legend": legend | {"itemwidth": 30}}
    return figure


def contour(x: Array, y: Array, heights: Array, runs: Array, titles: Sequence[str]) -> Figure:
    """`heights` has a row for each y. The runs, shape (runs, 2), show where the model is supported."""
    style = {
        "z": [plain(row) for row in heights],
        "colorscale": [[0, "#f4f8fc"], [1, "#6f9fd4"]],
        "contours": {"showlabels": True, "labelfont": {"size": 11}},
        "line": {"color": BLUE, "width": 0.7},
        "showscale": False,
    }
    settings = np.unique(runs, axis=0)
    traces = [
        trace(x, y, type="contour", hoverinfo="x+y+z", **style),
        trace(*settings[thinned(len(settings))].T, mode="markers", marker={"color": ORANGE, "size": 6}),
    ]
    return chart(traces, titled(titles[0], range=padded(x)), titled(titles[1], range=padded(y)))


def residual_plot(x: Array, residuals: Array, title: str, *, slope: float = 0) -> Figure:
    """With the line that they should scatter about."""
    shown, ends = thinned(len(x)), np.array(padded(x))
    shown = np.union1d(shown, [residuals.argmin(), residuals.argmax()])
    traces = [
        trace(ends, slope * ends, line={"color": GREY, "width": 1}),
        trace(x[shown], residuals[shown], mode="markers", marker={"color": BLUE, "size": 6}, hoverinfo="x+y"),
    ]
    return chart(traces, titled(title, range=ends.tolist()), titled("residual"))


def normal_plot(residuals: Array) -> Figure:
    quantiles = ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    return residual_plot(quantiles, np.sort(residuals), "normal quantile", slope=float(residuals.std()))
