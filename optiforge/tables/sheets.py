"""The tables that optiforge hands out, and how to tell later that nobody has entered anything in one."""

import hashlib

import numpy as np
import pandas as pd

from optiforge.errors import InputError
from optiforge.files import PathLike
from optiforge.study import Study
from optiforge.study.reading import Reading
from optiforge.tables.cells import label
from optiforge.tables.read import read_quietly

SEAL = "checksum"


def run_sheet(study: Study, plan: pd.DataFrame) -> pd.DataFrame:
    """A plan under the table's headers, with a blank column for everything that is to be measured."""
    sheet = plan.rename(columns={name: study.column(name) for name in study.factors})
    for name, response in study.measured.items():
        for header in filter(None, (study.column(name), response.std_column)):
            sheet[header] = np.nan
    return sheet


def group_headers(study: Study) -> dict[str, str]:
    """The headers under which a plan numbers its blocks and whole plots."""
    return {"block": study.block or "block", "whole_plot": study.whole_plot or "whole_plot"}


def sealed(predictions: pd.DataFrame) -> pd.DataFrame:
    """Predictions with their checksum as a last column, which is what tells them from measurements."""
    return pd.concat([predictions, pd.Series(_checksum(predictions), predictions.index, name=SEAL)], axis=1)


def holds_only_plan(path: PathLike, study: Study) -> bool:
    """Whether a file is a run sheet of this study with nothing filled in."""
    if (table := _whole_file(path)) is None:
        return False
    planned = {"run", *map(study.column, study.factors)}
    groups = set(group_headers(study).values()) - set(map(study.column, study.measured))
    filled = table.dropna(axis=1, how="all")
    return planned | groups.intersection(filled.select_dtypes("number")) == set(filled)


def holds_only_predictions(path: PathLike) -> bool:
    """Whether a file is a sealed table that nobody has changed."""
    table = _whole_file(path)
    return table is not None and is_sealed(table)


def is_sealed(table: pd.DataFrame) -> bool:
    """Whether a table is as it was when it was sealed."""
    return table.columns[-1] == SEAL and set(table.iloc[:, -1]) == {_checksum(table.iloc[:, :-1])}


def holds_only_logged(path: PathLike, log: PathLike, study: Study) -> bool:
    """Whether a file holds nothing that a run log lacks, as an earlier export of it does."""
    if (table := _whole_file(path)) is None or (logged := _whole_file(log)) is None or "run" not in table:
        return False
    table = table.drop(columns=list(study.derived), errors="ignore")
    logged = logged.set_index("run", drop=False).reindex(index=table["run"], columns=table.columns.unique())
    return _checksum(table) == _checksum(logged)


def _whole_file(path: PathLike) -> pd.DataFrame | None:
    """The table, unless the file is unreadable or has room for more: other sheets, or any row that was left out."""
    try:
        table = read_quietly(path, Reading())
    except InputError:
        return None
    return table if len(table) and "sheet" not in table.attrs and table.attrs["skipped"] == [1] else None


def _checksum(table: pd.DataFrame) -> str:
    """The same for every format: a workbook keeps fewer digits, and a CSV file loses the types."""
    cells = [*table.columns, *table.to_numpy(dtype=object).flat]
    texts = ["" if pd.isna(x) else f"{x:.10g}" if isinstance(x, float) else label(x).strip().lower() for x in cells]
    return "sha-" + hashlib.sha256(repr(texts).encode()).hexdigest()[:8]
