"""Which rows are shots of one run, and the table with a row for each run."""

import numpy as np
import pandas as pd

from optiforge.analysis.trial import wording
from optiforge.analysis.trial.near_repeats import moves_a_response
from optiforge.analysis.trial.ordering import stretches
from optiforge.analysis.trial.set_points import steady_stretches
from optiforge.analysis.trial.timeline import Timeline, labels
from optiforge.arrays import Array, setting_index
from optiforge.study import Study
from optiforge.tables import Runs

_SHOTS = 5  # rows in a stretch, from which they count as shots
_NUMBERED_SHOTS = 8  # the same, where a run column gives each row a number of its own
_DOUBTFUL = 3
_FEW = 6  # possible settings; one stretch of each is a sorted replicated design, and as shots would leave no model


def runs_of_rows(
    study: Study, given: Runs, timeline: Timeline, groups: list[Array | None]
) -> tuple[Array, Array, list[str]]:
    """The run of each row, the rows' settings, and a note. Runs of shots are numbered in the order of time."""
    singly, order = np.arange(len(given.X)), timeline.rows
    if study.rows == "runs" or (study.deterministic and not study.rows) or given.finished.sum() < 2:
        return singly, given.X, []
    numbers = labels(study, given.table, None, "run")
    numbered = numbers is not None and len(set(numbers)) == len(numbers)
    starts = singly == 0
    for column in [*groups, None if numbered else numbers]:
        if column is not None:
            starts[1:] |= np.diff(pd.factorize(pd.Series(column[order]).ffill())[0]) != 0
    stretch, X = steady_stretches(study.space, given.X[order], starts)
    back = np.argsort(order)
    if not study.rows and moves_a_response(study, given, X[back]):
        stretch, X = stretches(given.X[order], starts), given.X[order]
    lengths = np.bincount(stretch, given.finished[order])
    usual = int(np.quantile(lengths[lengths > 0], 0.5, method="lower"))
    by_cell = (numbers is None or numbered) and len(lengths) == setting_index(X).max() + 1 == study.space.size <= _FEW
    if not study.rows and (by_cell or usual < (_NUMBERED_SHOTS if numbered else _SHOTS)):
        return singly, given.X, [wording.doubtful_shots(usual)] if usual >= _DOUBTFUL else []
    if stretch[-1] + 1 == len(stretch):
        return singly, given.X, []
    jitter = not np.array_equal(X, given.X[order])
    note = wording.shots(
        int(lengths.sum()), int(np.count_nonzero(lengths)), usual, jitter=jitter, declared=bool(study.rows)
    )
    return stretch[back], X[back], [note]


def pool(rows: Runs, run: Array, first: Array, means: dict[str, Array]) -> Runs:
    """A run has failed only if none of its shots has a result. Its class is that of most of its shots."""
    finished, failed = (np.bincount(run, marks) > 0 for marks in (rows.finished, rows.failed))
    y = {name: means[name] if name in means else _commonest(values, run) for name, values in rows.y.items()}
    scatter = {name: np.sqrt(pd.Series(std**2).groupby(run).mean().to_numpy()) for name, std in rows.scatter.items()}
    return Runs(rows.table.iloc[first], rows.X[first], y, scatter, failed & ~finished, ~failed & ~finished)


def _commonest(results: Array, run: Array) -> Array:
    codes, classes = pd.factorize(results)
    ranked = pd.DataFrame({"run": run, "code": codes})[codes >= 0].value_counts().reset_index().drop_duplicates("run")
    commonest = np.full(run.max() + 1, None)
    commonest[ranked["run"]] = classes[ranked["code"]]
    return commonest
