"""From the user's choice of folds to a fold for each run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from optiforge.analysis.trial.timeline import as_times
from optiforge.arrays import Array
from optiforge.errors import InputError, whole_number
from optiforge.study import Study
from optiforge.surrogates.folds import folds_by_setting
from optiforge.tables import Runs

_TIME_BLOCKS = 5
_MOST_FOLDS = 30  # a column with more values than this has them shared out


@dataclass(frozen=True, eq=False)
class Folds:
    index: Array  # the fold of each row
    method: str


def choose_folds(study: Study, runs: Runs, rows: Array, folds: int | str | None) -> Folds:
    """`folds` is None for the default, a number of folds, "time", or a column whose values are held out in turn."""
    if not isinstance(folds, str):
        index = folds_by_setting(runs.X[rows], None if folds is None else whole_number("folds", folds, least=2))
        return Folds(index, f"{index.max() + 1}-fold cross-validation by setting")
    if folds == "time" and "time" not in runs.table:
        rank = _ranks(runs, study.order, rows) if study.order else np.arange(rows.sum())
        index = rank * _TIME_BLOCKS // (rank.max() + 1)
        return Folds(index, f"leaving out each of {len(np.unique(index))} blocks of time")
    header = study.column(folds) if folds in study.factors else folds
    index = pd.factorize(_filled(runs, header, rows))[0]
    if not index.any():
        raise InputError(f"the column {header!r} has one value only, so it cannot make folds")
    return Folds(index % _MOST_FOLDS, f"leaving out whole groups by {header}")


def _filled(runs: Runs, header: str, rows: Array) -> pd.Series:
    cells = runs.column(header)[rows]
    if (blank := cells.isna() | cells.eq("")).any():
        raise InputError(f"the column {header!r} is blank in {blank.sum()} finished runs, so it cannot make folds")
    return cells


def _ranks(runs: Runs, header: str, rows: Array) -> Array:
    cells = as_times(_filled(runs, header, rows))
    if cells.isna().any():
        raise InputError(f"the order column {header!r} must hold numbers, or dates as in 2026-03-01 14:30")
    return pd.factorize(cells, sort=True)[0]
