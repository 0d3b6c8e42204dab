"""The sections on a model. Each is a function here and a template of the same name; None leaves it out."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from optiforge.analysis.trial.findings import RunOrder
from optiforge.arrays import Array
from optiforge.files import PathLike
from optiforge.learning import History
from optiforge.model import Model
from optiforge.model.fits import NumberFit
from optiforge.report import figures
from optiforge.report.page import Section
from optiforge.report.profiler import Profiler, is_doubtful
from optiforge.report.slices import Slices
from optiforge.report.texts import aligned, caption, cell, three_digits
from optiforge.search import Optimum, Window
from optiforge.study import Study
from optiforge.tables import match

_MOST_EFFECTS = 8  # plots for one response
_FRONT_ROWS = 9  # shown before the full table is opened
_LISTED = 30  # readings, likewise


def recommendation(result: Optimum | None) -> Section | None:
    if result is None:
        return None
    predictions = result.predictions.loc[:, lambda table: table.ne("").any()]
    return Section("recommendation", result.title, {"predictions": predictions})


def front(result: Optimum | None) -> Section | None:
    if result is None or len(result.front) < 2:
        return None
    table, chosen, goals = result.front, result.chosen, result.objectives
    titles = {column: caption(result.study, str(column)) for column in table}
    pairs = combinations(goals, 2) if len(goals) <= 4 else []
    rows = np.union1d(np.linspace(0, len(table) - 1, _FRONT_ROWS).round().astype(int), [chosen])
    content = {
        "pairs": [figures.trade_off(table, chosen, x, y, titles) for x, y in pairs],  # type: ignore[arg-type]
        "paths": figures.value_paths(table, chosen, goals) if len(goals) > 2 else None,
        "table": aligned(table, keep=[n for n, f in result.study.factors.items() if f.count]).rename(columns=titles),
        "rows": rows,
    }
    return Section("front", "The trade-off", content)


def profiler(model: Model, result: Optimum | Window | None) -> Section:
    live = Profiler(model)
    start = _middle(model.study) if result is None else result.X
    controls = live.controls(start[0]) | {"ranges": result.ends.T.tolist() if isinstance(result, Window) else None}
    start_up = any(isinstance(fit, NumberFit) and fit.shots and fit.shots.start_up for fit in model.fits.values())
    content = {"script": live.script, "controls": controls, "notes": list(live.notes()), "start_up": start_up}
    return Section("profiler", "Try a setting", content)


def convergence(study: Study, table: pd.DataFrame | PathLike | None) -> Section | None:
    if table is None:
        return None
    history = History(study, runs := match(study, table))
    if not len(names := history.costs.columns):
        return None
    numbers = runs.table.get("run", pd.Series())
    in_order = numbers.dtype.kind == "i" and numbers.is_monotonic_increasing and numbers.is_unique
    x = numbers.to_numpy() if in_order else np.arange(1, len(runs.X) + 1)
    plots = [
        figures.convergence(
            x,
            np.where(runs.finished, history.values[name], np.nan),
            history.best_so_far(name),
            feasible=history.feasible,
            failed=runs.failed,
            title=caption(study, name),
        )
        for name in names
    ]
    if len(names) > 1 and len(history.front()):
        plots.append(figures.growth(x, 100 * history.hypervolumes(), "hypervolume (% of the last)"))
    best = sorted({history.leaders(name)[-1] for name in names} - {-1})
    shown = {caption(study, name): history.values[name][best] for name in [*study.factors, *study.responses]}
    content = {
        "plots": plots,
        "best": pd.DataFrame(shown, index=x[best]),
        "summary": history.tally(),
    }
    return Section("convergence", "How the runs converged", content)


def trial(model: Model, result: Optimum | Window | None) -> Section | None:
    numbers = {caption(model.study, name): fit for name, fit in model.fits.items() if isinstance(fit, NumberFit)}
    content: dict[str, Any] = {
        "notes": [] if isinstance(result, Optimum) else model.notes,  # a recommendation lists them itself
        "orders": {label: figures.run_order(order) for label, fit in numbers.items() if (order := _telling_order(fit))},
        "start_ups": {label: figures.start_up(fit.shots) for label, fit in numbers.items() if fit.shots},
        "set_aside": model.set_aside.astype({"row": str}),
    }
    if not any(map(len, content.values())):
        return None
    return Section("trial", "About the runs", content | {"listed": _LISTED})


def _telling_order(fit: NumberFit) -> RunOrder | None:
    """The run order, unless its residuals are mere round-off, or a misfit that the model itself does not have."""
    if not (order := fit.run_order) or order.steps or order.drift:
        return order
    round_off = 1e-9 * np.abs(fit.validation.observed).max()
    return order if round_off < order.residuals.std() < 2 * fit.validation.rmse else None


def accuracy(model: Model) -> Section | None:
    panels = []
    for name, fit in model.fits.items():
        response, held_out = model.study.responses[name], fit.validation
        observed, predicted = np.asarray(held_out.observed), np.asarray(held_out.predicted)
        panel: dict[str, Any] = {"name": name, "unit": response.unit, "fit": fit}
        if response.kind == "class":
            counts = pd.crosstab(observed.astype(str), predicted.astype(str))
            labels = counts.index.union(counts.columns)
            panel["confusion"] = counts.reindex(index=labels, columns=labels, fill_value=0)
            panel["right"] = int((observed == predicted).sum())
        else:
            panel["figure"] = figures.parity(observed, predicted, response.unit)
        panels.append(panel)
    return Section("accuracy", "How well it predicts", {"panels": panels}) if panels else None


def effects(model: Model, result: Optimum | Window | None) -> Section | None:
    study = model.study
    middle = _middle(study)
    slices = Slices(model, middle if result is None else result.X)
    groups = []
    for name, response in study.responses.items():
        if response.kind == "class" and response.target is None:
            continue
        curves = slices.curves(name)
        shown = list(curves)[:_MOST_EFFECTS]
        extent = np.ravel([value for factor in shown for value in curves[factor][["low", "value", "high"]].to_numpy()])
        lines = [limit for limit in response.limits if np.isfinite(limit)]
        plots = {
            caption(study, factor): figures.effect(
                curves[factor], levels=slices.levels(factor), lines=lines, extent=extent
            )
            for factor in shown
        }
        title = f"Chance that {name} is {response.target}" if response.kind == "class" else caption(study, name)
        doubtful = is_doubtful(model, name)
        groups.append({"title": title, "doubtful": doubtful, "plots": plots, "weaker": list(curves)[_MOST_EFFECTS:]})
    held = ", ".join(f"{name} = {cell(column[0])}" for name, column in study.space.decode(middle).items())
    return Section("effects", "What each factor does", {"groups": groups, "middle": held}) if groups else None


def fits(model: Model) -> Section | None:
    boards = {name: three_digits(fit.leaderboard) for name, fit in model.fits.items() if fit.leaderboard is not None}
    return Section("fits", "The models", {"boards": boards}) if model.fits else None


def _middle(study: Study) -> Array:
    return study.space.snap(study.space.bounds.mean(axis=0, keepdims=True))
