"""The tables of a fitted model: its coefficients and its analysis of variance."""

from itertools import combinations

import numpy as np
import pandas as pd

from optiforge.analysis.inference import UNTESTED, Inference
from optiforge.analysis.matrices import beyond, parallel
from optiforge.analysis.mixed import FTest
from optiforge.analysis.sources import Source, Sources, matrix_of, source_of
from optiforge.analysis.whole_plots import numbered
from optiforge.terms import Term

_MOST_FACTORS = 64  # whose interactions are searched for aliases
_PROBES = 12

Twins = dict[Source, list[Term]]
Row = tuple[str, int, float, FTest]


def twins(model: Sources) -> Twins:
    """For each single effect, the other terms with the same column: of those asked for, and of all up to order two."""
    return model.layout.once((model.kept, *model.aliased), lambda: _twins(model))


def _twins(model: Sources) -> Twins:
    layout = model.layout
    simple = [j for j in layout.varied if layout.levels[j] < 3]
    pairs = combinations(simple, 2) if len(simple) <= _MOST_FACTORS else ()
    asked = [term for term in model.aliased if set(term) <= set(simple)]
    pool = list(dict.fromkeys([*((j,) for j in simple), *pairs, *asked]))
    single = [source for source in model.effects if source.role == "term" and len(source.basis) == 1]
    if not single:
        return {}
    # Columns are parallel, but for their means, if their products with a few random contrasts are.
    probes = np.random.default_rng(0).normal(size=(len(layout.y), _PROBES))
    matrix = matrix_of(layout, [*single, *(source_of(layout, term) for term in pool)])
    same = parallel(*np.hsplit(matrix.transposed_times(probes - probes.mean(axis=0)).T, [len(single)]))
    return {
        source: [pool[k] for k in np.flatnonzero(row) if pool[k] not in source.terms]
        for source, row in zip(single, same, strict=True)
    }


def coefficient_table(inference: Inference, aliases: Twins) -> pd.DataFrame:
    rows = {}
    for source, places in inference.model.places.items():
        names = ", ".join(map(inference.model.layout.label, aliases.get(source, ())))
        for name, column in zip(source.names, places, strict=False):
            estimate, (error, test) = inference.coefficients[column], inference.column_test(column)
            if source.role == "blending":  # the response at a corner of the mixture, where zero is nothing special
                test = UNTESTED
            rows[name] = estimate, error, np.sign(estimate) * np.sqrt(test.f), test.error_df, test.p_value, names
    columns = ["estimate", "std_error", "t", "error_df", "p_value", "aliases"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("term")
    return table if any(aliases.values()) else table.drop(columns="aliases")


def anova_table(inference: Inference) -> pd.DataFrame:
    model = inference.model
    rows = [(s.label, inference.df(s), inference.sum_sq(s), inference.test(s)) for s in model.kept if s.role != "base"]
    errors: list[Row] = [("whole-plot error", *inference.between, UNTESTED), ("residual", *inference.within, UNTESTED)]
    if not inference.is_noiseless:
        errors += _curvature(inference) + lack_of_fit(inference)
    rows += [(model.layout.own(name), df, ss, test) for name, df, ss, test in errors]
    table = {name: (df, ss, ss / df, test.f, test.error_df, test.p_value) for name, df, ss, test in rows if df}
    columns = ["df", "sum_sq", "mean_sq", "f", "error_df", "p_value"]
    return pd.DataFrame.from_dict(table, orient="index", columns=columns).rename_axis("term")


def as_text(sentences: list[str], *tables: pd.DataFrame) -> str:
    shown = (table.to_string(na_rep="", float_format="{:.5g}".format) for table in tables)
    return "\n\n".join(["\n".join(sentences), *shown])


def _part(name: str, inference: Inference, df: int, rest: float) -> Row:
    """A part of the residual, tested against the `rest`."""
    sum_sq, rest_df = max(inference.within[1] - rest, 0.0), inference.within[0] - df
    is_noise = df > 0 and rest_df > 0 and rest > 1e-20 * inference.total
    return name, df, sum_sq, FTest.of(sum_sq / df / (rest / rest_df), df, rest_df) if is_noise else UNTESTED


def _curvature(inference: Inference) -> list[Row]:
    """Centre points let all squares together add one column to a model that has none."""
    model, layout = inference.model, inference.model.layout
    if layout.mixture or layout.plots is not None or any(len(set(term)) < len(term) for term in model.terms):
        return []
    squares = [source_of(layout, (j, j)) for j in layout.varied if not layout.levels[j]]
    Q, _ = matrix_of(layout, [*model.kept, *squares]).factors()
    if Q.shape[1] != model.width + 1:
        return []
    return [_part("curvature", inference, 1, float(np.sum(beyond(Q, inference.least_squares.residuals) ** 2)))]


def lack_of_fit(inference: Inference) -> list[Row]:
    """Pure error is the scatter of runs that share the block, the whole plot and the setting of every factor."""
    layout, residuals = inference.model.layout, inference.least_squares.residuals
    cells = layout.cells if layout.plots is None else numbered(layout.cells, layout.plots)
    df = len(cells) - cells.max() - 1
    if not 0 < df < inference.within[0]:
        return []
    pure = float(np.sum((residuals - (np.bincount(cells, residuals) / np.bincount(cells))[cells]) ** 2))
    return [_part("lack of fit", inference, inference.within[0] - df, pure), ("pure error", df, pure, UNTESTED)]
