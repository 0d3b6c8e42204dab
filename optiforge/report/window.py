"""The sections on a process window, written for whoever sets the machine."""

import numpy as np
import pandas as pd

from optiforge.model import Model
from optiforge.report import window_figures
from optiforge.report.page import Section
from optiforge.report.texts import caption, cell
from optiforge.report.yield_maps import yield_maps
from optiforge.search import Window
from optiforge.search.optimum import LEVEL
from optiforge.search.wording import digits_for, setting_text


def window_sections(model: Model, window: Window) -> list[Section | None]:
    return [_ranges(window), _maps(model, window), _confirmation(model, window)]


def _ranges(window: Window) -> Section:
    space = window.study.space
    span = np.ptp(space.bounds, axis=0)
    places = 100 * (np.vstack([window.ends, window.X]) - space.bounds[0]) / np.where(span > 0, span, 1)
    bars = {
        name: (*places[:, j].round(1), *(cell(end) for end in factor.bounds))
        for j, (name, factor) in enumerate(space.factors.items())
        if span[j] and not factor.is_categorical
    }
    shares = [row[row >= 0.005].sort_values(ascending=False) for _, row in window.variation.iterrows()]
    limits = list(zip(window.verdicts.iloc[:, :3].itertuples(name=None), shares, strict=True))
    return Section("window", window.title, {"bars": bars, "limits": limits})


def _maps(model: Model, window: Window) -> Section | None:
    if not (maps := list(yield_maps(model, window))):
        return None
    names, is_curve = list(model.study.factors), len(maps[0].columns) == 1
    draw = window_figures.yield_curve if is_curve else window_figures.yield_contours
    drawn, crossed = {j for one in maps for j in one.columns}, np.any([one.crossed for one in maps], axis=(0, 2))
    content = {
        "is_curve": is_curve,
        "plots": [draw(one, window, [caption(model.study, names[j]) for j in one.columns]) for one in maps],
        "bands": window_figures.bands(window),
        "limits": [limit for limit, seen in zip(window_figures.limit_colours(window), crossed, strict=True) if seen],
        "veiled": not all(one.supported.all() for one in maps),
        "others": [name for j, name in enumerate(names) if j not in drawn],
    }
    return Section("yield", "Where the parts are good", content)


def _confirmation(model: Model, window: Window) -> Section:
    study, plan = model.study, window.confirmation_runs()
    X = study.space.encode(plan)
    forecast, expected = model.forecast(X, "part"), {}
    for name, response in study.responses.items():
        if response.kind == "class":
            texts = list(map(cell, forecast.values[name]))
        else:
            low, high = forecast.interval(name, LEVEL)
            digits = ".0f" if response.kind == "count" else digits_for(float(np.max(high - low)))
            texts = [_between(a, b, digits) for a, b in zip(low, high, strict=True)]
        expected[caption(study, name)] = texts
    settings = {caption(study, n): [setting_text(f, value) for value in plan[n]] for n, f in study.factors.items()}
    content = {
        "is_recipe": (window.X == X).all(axis=1),
        "settings": pd.DataFrame(settings),
        "expected": pd.DataFrame(expected).loc[:, lambda table: table.ne("").any()],
    }
    return Section("confirmation", "Confirm it on the machine", content)


def _between(low: float, high: float, digits: str) -> str:
    ends = dict.fromkeys(format(end, digits) for end in (low, high))
    return " to ".join(ends) if np.isfinite([low, high]).all() else ""
