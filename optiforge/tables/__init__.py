"""Files to DataFrames and back, and matching a table to a study.

A file becomes runs in four steps:

1. `grids` gives its cells, through `delimited`, `aligned`, `workbooks` or `logs`.
2. `parts` finds the headers and the runs among them, through `headers`; `workbench` does so for Ansys.
3. `notation` tells numbers from labels, and `read` hands out the DataFrame.
4. `match` finds a study's `columns` in it, reads its `times`, and refuses `summaries`.

`write` goes the other way, `sheets` are the tables that optiforge hands out, and `draft` guesses a study from `roles`.
"""

from optiforge.tables.draft import draft_study
from optiforge.tables.match import Runs, match, settings
from optiforge.tables.read import read_runs, read_table
from optiforge.tables.sheets import holds_only_logged, holds_only_plan, holds_only_predictions, run_sheet, sealed
from optiforge.tables.write import write_table

__all__ = [
    "Runs",
    "draft_study",
    "holds_only_logged",
    "holds_only_plan",
    "holds_only_predictions",
    "match",
    "read_runs",
    "read_table",
    "run_sheet",
    "sealed",
    "settings",
    "write_table",
]
