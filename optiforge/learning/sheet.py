"""Suggested runs as numbered rows to fill in, alone or below the earlier ones."""

from typing import Any

import numpy as np
import pandas as pd

from optiforge.study import Study
from optiforge.tables.columns import find
from optiforge.tables.sheets import SEAL


def next_sheet(suggested: pd.DataFrame, runs: pd.DataFrame | None) -> pd.DataFrame:
    """The rows of `suggest` with `run`, numbered on, and a blank `status` in which to mark a failure."""
    sheet, runs = suggested.copy(), pd.DataFrame() if runs is None else runs
    numbers, status = find(runs, "run"), find(runs, "status")
    if not find(sheet, "run"):
        used = pd.to_numeric(numbers.cells if numbers else pd.Series(), errors="coerce")
        last = int(max([len(runs), *filter(np.isfinite, used)]))
        sheet.insert(0, numbers.cells.name if numbers else "run", last + 1 + np.arange(len(sheet)))
    if not find(sheet, "status"):
        sheet[status.cells.name if status else "status"] = None
    return sheet


def below(study: Study, runs: pd.DataFrame, sheet: pd.DataFrame) -> pd.DataFrame:
    """One table. It is built row by row, as a user's table may repeat a header that the study does not use."""
    earlier = runs.drop(columns=SEAL, errors="ignore").astype(object)
    if not find(earlier, "run"):
        earlier.insert(0, "run", range(1, len(earlier) + 1))
    new = [header for header in sheet if header not in earlier]
    headers = [*earlier.columns, *new]
    rows = [[*row, *[None] * len(new)] for row in earlier.to_numpy().tolist()]
    rows += [[row.get(header) for header in headers] for row in sheet.to_dict("records")]
    units = runs.attrs.get("units", {})  # from a row of units, which the new table does not have
    names = {header: header for header in headers} | _known_by_alias(study, runs)
    columns = [f"{names[h]} [{units[h]}]" if h in units else names[h] for h in headers]
    return pd.DataFrame(rows, columns=columns, dtype=object)


def _known_by_alias(study: Study, runs: pd.DataFrame) -> dict[Any, str]:
    """The study's header for each column that it finds only by a further row of names, which the new table lacks."""
    flat = runs.head(0)
    flat.attrs = {"units": runs.attrs.get("units", {})}
    wanted = [(study.column(name), name) for name in [*study.factors, *study.measured]]
    others = [study.order, study.block, study.whole_plot, *(r.std_column for r in study.measured.values())]
    return {
        column.cells.name: headers[0]
        for headers in [*wanted, *((header,) for header in others if header)]
        if (column := find(runs, *headers)) and not find(flat, *headers)
    }
