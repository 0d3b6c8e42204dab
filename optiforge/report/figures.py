"""The figures of a model, a search and a loop."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from optiforge.analysis.trial.findings import RunOrder, Shots
from optiforge.arrays import Array
from optiforge.report.plotting import (
    BAND,
    BLUE,
    CHOSEN,
    GREY,
    ORANGE,
    RED,
    Figure,
    chart,
    hovering,
    padded,
    plain,
    thinned,
    ticks,
    titled,
    trace,
)
from optiforge.report.texts import with_unit

_ABOUT_ZERO = {"zeroline": True, "zerolinecolor": GREY}


def trade_off(front: pd.DataFrame, chosen: int, x: str, y: str, titles: Mapping[str, str]) -> Figure:
    """The front in two of its objectives."""
    hover = hovering(front)
    traces = [
        trace(front[x], front[y], mode="markers", marker={"color": BLUE, "size": 7}, **hover),
        trace(front[x][[chosen]], front[y][[chosen]], mode="markers", marker=CHOSEN, **hovering(front.loc[[chosen]])),
    ]
    return chart(traces, titled(titles[x]), titled(titles[y]))


def value_paths(front: pd.DataFrame, chosen: int, goals: Mapping[str, str]) -> Figure:
    """A line for each setting across all objectives, each scaled from its worst to its best on the front."""
    scores = front[list(goals)].to_numpy(float) * [1 if goal == "maximize" else -1 for goal in goals.values()]
    span, places = np.ptp(scores, axis=0), np.arange(len(goals))
    shares = 1 - (scores.max(axis=0) - scores) / np.where(span > 0, span, 1)
    broken = np.column_stack([shares, np.full(len(front), np.nan)])  # a gap ends each line
    traces = [
        trace(np.indices(broken.shape)[1].ravel(), broken.ravel(), line={"color": BAND, "width": 1.2}),
        trace(places, shares[chosen], mode="lines+markers", line={"color": ORANGE, "width": 3}, marker=CHOSEN),
    ]
    return chart(
        traces,
        ticks(places, goals, width=24) | {"range": [-0.3, len(goals) - 0.7]},
        ticks([0, 1], ["worst", "best"], width=5),
    )


def parity(observed: Array, predicted: Array, unit: str) -> Figure:
    """Held-out predictions against what was measured, with the line where they agree."""
    shown, ends = thinned(len(observed)), padded(np.concatenate([observed, predicted]))
    marker = {"color": BLUE, "size": 7, "opacity": 0.75}
    traces = [
        trace(ends, ends, line={"color": GREY, "width": 1}),
        trace(observed[shown], predicted[shown], mode="markers", marker=marker, hoverinfo="x+y"),
    ]
    return chart(traces, *(titled(with_unit(axis, unit), range=ends) for axis in ("measured", "predicted")))


def effect(curve: pd.DataFrame, *, levels: Iterable[object] | None, lines: list[float], extent: Array) -> Figure:
    """A response along one factor. The curve has x, value, low, high, and the flags chosen and supported."""
    x, value, low, high = (curve[column] for column in ("x", "value", "low", "high"))
    solid = value.where(curve["supported"])
    if levels is None:
        traces = [
            trace(x, low, line={"width": 0}),
            trace(x, high, line={"width": 0}, fill="tonexty", fillcolor=BAND),
            trace(x, value, line={"color": GREY, "width": 1.5, "dash": "dot"}, hoverinfo="x+y"),
            trace(x, solid, line={"color": BLUE, "width": 2}),
        ]
    else:
        bars = {"array": plain(high - value), "arrayminus": plain(value - low), "color": BAND, "thickness": 14}
        marker = {"size": 8, "color": np.where(curve["supported"], BLUE, GREY).tolist()}
        traces = [trace(x, value, mode="markers", marker=marker, error_y=bars | {"width": 0}, hoverinfo="y")]
    traces.append(trace(x[curve["chosen"]], value[curve["chosen"]], mode="markers", marker=CHOSEN))
    x_axis = {} if levels is None else ticks(x, levels, width=10) | {"range": [-0.5, len(x) - 0.5]}
    figure = chart(traces, x_axis, {"range": padded(np.append(extent, lines))})
    across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": RED, "width": 1, "dash": "dash"}}
    figure["layout"]["shapes"] = [across | {"y0": line, "y1": line} for line in lines]
    return figure


def convergence(runs: Array, values: Array, best: Array, *, feasible: Array, failed: Array, title: str) -> Figure:
    """An objective run by run, with the best so far. Failed runs have no value, so they get a strip of their own."""
    dots = {"mode": "markers", "hoverinfo": "x+y"}
    crosses = {"color": RED, "symbol": "x", "size": 7}
    traces = [
        trace(runs, best, line={"color": ORANGE, "width": 2.5, "shape": "hv"}),
        trace(runs[feasible], values[feasible], marker={"color": BLUE, "size": 6}, **dots),
        trace(runs[~feasible], values[~feasible], marker={"color": GREY, "symbol": "circle-open", "size": 6}, **dots),
        trace(runs[failed], np.zeros(failed.sum()), mode="markers", marker=crosses, hoverinfo="x", yaxis="y2"),
    ]
    figure = chart(traces, titled("run", anchor="free"), titled(title, domain=[0.06 if failed.any() else 0, 1]))
    figure["layout"]["yaxis2"] = {"domain": [0, 0.06], "visible": False}
    return figure


def growth(runs: Array, values: Array, title: str) -> Figure:
    """A measure of all the runs so far."""
    line = trace(runs, values, line={"color": ORANGE, "width": 2.5, "shape": "hv"}, hoverinfo="x+y")
    return chart([line], titled("run"), titled(title))


def run_order(order: RunOrder) -> Figure:
    """The residuals with their steps and drift. Dates are evenly spaced, so that nights and weekends leave no gaps."""
    shown = thinned(len(order.runs))
    x, x_axis = order.positions[shown], titled(order.axis)
    if x.dtype.kind not in "iuf":
        marked = np.linspace(0, len(shown) - 1, 4).astype(int)
        x, x_axis = shown, x_axis | ticks(shown[marked], x[marked], width=12)
    traces = [trace(x, order.residuals[shown], mode="markers", marker={"color": BLUE, "size": 5}, hoverinfo="x+y")]
    if order.steps or order.drift:
        line = order.trend[shown] + order.residuals.mean()
        traces.append(trace(x, line, line={"color": ORANGE, "width": 2.5}))
    return chart(traces, x_axis, _ABOUT_ZERO)


def start_up(shots: Shots) -> Figure:
    """The mean deviation of each shot of a run from the settled ones, with its scatter."""
    x, mean = np.arange(1, len(shots.offsets) + 1), shots.offsets
    scatter = np.sqrt(np.maximum(shots.deviations**2 - mean**2, 0))
    marker = {"color": np.where(x <= shots.start_up, ORANGE, BLUE).tolist(), "size": 7 if len(x) < 40 else 4}
    traces = [
        trace(x, mean - scatter, line={"width": 0}),
        trace(x, mean + scatter, line={"width": 0}, fill="tonexty", fillcolor=BAND),
        trace(x, mean, mode="lines+markers", line={"color": BLUE, "width": 1.5}, marker=marker, hoverinfo="x+y"),
    ]
    return chart(traces, titled("shot", **{"dtick": 1} if len(x) < 16 else {}), _ABOUT_ZERO)
