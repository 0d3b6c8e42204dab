"""The page of an analysis: what matters, then the figures and tables that show it."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from optiforge.analysis.analyses import Analyses, Analysis
from optiforge.analysis.screening import Screening
from optiforge.arrays import Array
from optiforge.errors import listed
from optiforge.files import PathLike
from optiforge.report import analysis_figures as figures
from optiforge.report.page import Section, write_page
from optiforge.report.plotting import Figure
from optiforge.report.texts import caption, cell, three_digits, with_unit

_POINTS = 41
_MOST_MAINS, _MOST_INTERACTIONS, _MOST_CONTOURED = 12, 6, 3

Plots = list[tuple[str, Figure]]  # with their captions


def write_analysis(path: PathLike, result: Analyses | Screening) -> None:
    """Write one HTML page, which needs no network, about the result of `analyze` or `screen`."""
    analyses = result.analyses if isinstance(result, Screening) else result
    screening = result.summary if isinstance(result, Screening) else []

    def gallery(template: str, title: str, draw: Callable[[Analysis], Plots]) -> Section | None:
        drawn = {name: draw(one) for name, one in analyses.items() if one.model.effects and one.inference.total}
        groups = {name: plots for name, plots in drawn.items() if plots}
        return Section(template, title, {"groups": groups}) if groups else None

    every = dict(analyses) | analyses.classes
    tables = {name: (_short(one.coefficients), _short(one.anova)) for name, one in every.items()}
    on_classes = {line for one in analyses.classes.values() for line in one.summary}
    notes = [note for note in analyses.notes if note not in on_classes]
    parts = [
        Section("what-matters", "What matters", {"screening": screening, "responses": every, "notes": notes}),
        gallery("effect-sizes", "Sizes of the effects", _sizes),
        gallery("main-effects", "Main effects", _main_effects),
        gallery("interactions", "Interactions", _interactions),
        gallery("contours", "Contours", _contours),
        gallery("residuals", "Residuals", _residuals),
        Section("anova", "Tables", {"tables": tables}),
    ]
    runs = int(analyses.trial.runs.finished.sum())
    write_page(path, parts, title=f"Analysis of {listed(every)}", study=analyses.study, runs=runs, analyses=analyses)


def _sizes(one: Analysis) -> Plots:
    sizes = np.sqrt([one.inference.sum_sq(source) / len(one.layout.y) for source in one.verdicts])
    unit = one.layout.study.responses[one.response].unit
    labels, title = [source.label for source in one.verdicts], with_unit("size", unit)
    verdicts = list(one.verdicts.values())
    plots = [("Pareto chart", figures.pareto(labels, sizes, verdicts, title))]
    single = [k for k, s in enumerate(one.verdicts) if one.inference.df(s) == 1 and not one.is_between_plots(s)]
    if len(single) >= 5:  # effects between whole plots have a noise of their own
        picked = [labels[k] for k in single], sizes[single], [verdicts[k] for k in single]
        df, squares = one.inference.within
        noise = np.sqrt(squares / df / len(one.layout.y)) if df else np.nan
        plots.append(("Half-normal plot", figures.half_normal(*picked, title, noise=noise)))
    return plots


def _main_effects(one: Analysis) -> Plots:
    lines = {j: _along(one, {j: _grid(one, j)}) for j in _factors(one, active=False)[:_MOST_MAINS]}
    extent = np.concatenate([[one.layout.y.mean()], *lines.values()])
    return [_curves(one, j, {"": line}, extent) for j, line in lines.items()]


def _interactions(one: Analysis) -> Plots:
    layout, plots = one.layout, []
    terms = [source.terms[0] for source, verdict in one.verdicts.items() if verdict != "idle" and source.role == "term"]
    pairs = [term for term in terms if len(term) == len(set(term)) == 2 and not set(term) <= set(layout.mixture)]
    for pair in pairs[:_MOST_INTERACTIONS]:
        # A number runs along the axis, and of two categories that with more levels, so that there are few lines.
        j, by = sorted(pair, key=lambda j: -(layout.levels[j] or np.inf))
        settings = _grid(one, by) if layout.levels[by] else _grid(one, by)[[0, -1]]
        names = layout.categories.get(by) or list(map(cell, _natural(one, by, settings)))
        lines = {name: _along(one, {j: _grid(one, j), by: z}) for name, z in zip(names, settings, strict=True)}
        plots.append(_curves(one, j, lines, np.concatenate(list(lines.values())), by=_title(one, by)))
    return plots


def _contours(one: Analysis) -> Plots:
    numbers = [j for j in _factors(one, active=True) if not one.layout.levels[j]][:_MOST_CONTOURED]
    plots = []
    for i, j in combinations(numbers, 2):
        x, y = np.meshgrid(_grid(one, i), _grid(one, j))
        heights = _along(one, {i: x.ravel(), j: y.ravel()}).reshape(x.shape)
        if np.isfinite(heights).mean() > 0.1:  # two components alone allow only a line
            axes, titles = (_natural(one, i, x[0]), _natural(one, j, y[:, 0])), [_title(one, i), _title(one, j)]
            plots.append(("", figures.contour(*axes, heights, one.layout.X[:, [i, j]], titles)))
    return plots


def _residuals(one: Analysis) -> Plots:
    if not one.model.df or one.r2 > 1 - 1e-14:
        return []
    residuals = one.inference.fit.residuals if one.variances.get("whole_plot") else one.residuals
    return [
        ("", figures.residual_plot(one.layout.y - residuals, residuals, "fitted value")),
        ("", figures.normal_plot(residuals)),
        ("", figures.residual_plot(one.layout.rows + 1, residuals, "run, from the top of the table")),
    ]


def _factors(one: Analysis, *, active: bool) -> list[int]:
    """Those that the model has coefficients for, by their largest effect."""
    sources = [s for s, verdict in one.verdicts.items() if s.names and not (active and verdict == "idle")]
    return list(dict.fromkeys(j for s in sources if s.role != "curvature" for term in s.terms for j in term))


def _grid(one: Analysis, j: int) -> Array:
    """Coded settings over the range that was run."""
    z = one.layout.Z[:, j]
    return np.linspace(z.min(), z.max(), one.layout.levels[j] or _POINTS)


def _natural(one: Analysis, j: int, z: Array) -> Array:
    origin, unit = one.layout.coding
    return z if one.layout.levels[j] else origin[j] + unit[j] * z


def _along(one: Analysis, moved: Mapping[int, Any]) -> Array:
    """The model with some inputs moved. Other components of a mixture fill it up in their mean proportions."""
    layout = one.layout
    low, high = layout.Z.min(axis=0), layout.Z.max(axis=0)
    Z = np.tile(np.where(layout.levels, -1, (low + high) / 2), (max(map(np.size, moved.values())), 1))
    parts, rest = list(layout.mixture), [j for j in layout.mixture if j not in moved]
    Z[:, parts] = 0
    for j, z in moved.items():
        Z[:, j] = z
    if not parts:
        return one.surface(Z)
    means = layout.Z[:, rest].mean(axis=0)
    Z[:, rest] = (1 - Z[:, parts].sum(axis=1, keepdims=True)) * means / means.sum()
    was_run = ((low - 1e-9 <= Z) & (high + 1e-9 >= Z))[:, parts].all(axis=1) & np.isclose(Z[:, parts].sum(axis=1), 1)
    return np.where(was_run, one.surface(Z), np.nan)


def _curves(one: Analysis, j: int, lines: Mapping[str, Array], extent: Array, by: str = "") -> tuple[str, Figure]:
    x, extent = _natural(one, j, _grid(one, j)), extent if np.isfinite(extent).any() else one.layout.y
    return _title(one, j), figures.curves(x, lines, levels=one.layout.categories.get(j), extent=extent, by=by)


def _title(one: Analysis, j: int) -> str:
    return caption(one.layout.study, one.layout.names[j])


def _short(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**three_digits(table.filter(["t", "f", "chi_sq", "error_df", "p_value"])))
