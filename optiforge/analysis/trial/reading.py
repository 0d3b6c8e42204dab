"""A table as a trial: which rows make a run, which readings are wrong, and what changed over time."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from optiforge.analysis.trial import wording
from optiforge.analysis.trial.findings import RunOrder, Shots, change_columns, misreadings_table
from optiforge.analysis.trial.misreadings import find_misreadings
from optiforge.analysis.trial.near_repeats import pool_near_repeats
from optiforge.analysis.trial.ordering import follows_a_pattern, looks_sorted, rarely_changed, stretches
from optiforge.analysis.trial.pooling import pool, runs_of_rows
from optiforge.analysis.trial.run_order import LEAST_RUNS, MOST_GROUPS, changes_in_time
from optiforge.analysis.trial.shots import settle
from optiforge.analysis.trial.timeline import Timeline, labels
from optiforge.arrays import Array, one_thread, setting_index
from optiforge.files import PathLike
from optiforge.study import Study
from optiforge.tables import Runs, match
from optiforge.tables.cells import folded
from optiforge.tables.read import row_numbers

WHOLE_PLOTS = "whole plot to whole plot"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trial:
    """Labels have an entry for each row of `runs`. The checks in run order are made when they are first asked for."""

    study: Study
    rows: Runs  # as in the table, with the misreadings blank and the settings rid of their logged scatter
    run_of_row: Array
    runs: Runs  # a row for each run; of shots, the mean of the settled ones
    logged: Array  # the settings of the runs, before near repeats were moved together
    blocks: Array | None
    whole_plots: Array | None  # as declared
    shots: Mapping[str, Shots]  # by response; empty if each row is a run
    shot_std: Mapping[str, Array]  # of each run's settled shots
    set_aside: pd.DataFrame  # response, row, value, reason
    timeline: Timeline
    reading: tuple[str, ...]  # the notes on rows and readings

    @property
    def notes(self) -> tuple[str, ...]:
        """How the rows were understood and what was found in them, in plain sentences."""
        notes = list(self.reading)
        if self.hidden_plots is not None:
            names = [name for name, rare in zip(self.study.factors, self._rare, strict=True) if rare]
            notes.append(wording.hidden_plots(names, self.hidden_plots.max() + 1, len(self._sequence)))
        for name, order in self.run_order.items():
            notes += wording.changes(name, self.study.responses[name].unit, order)
        return tuple(notes)

    @cached_property
    def hidden_plots(self) -> Array | None:
        """The stretches over which the rarely changed factors stood still, if no whole plots are declared."""
        X = self.runs.X[self._sequence]
        if self.whole_plots is not None or not self._in_time or not self._rare.any():
            return None
        if (plot := stretches(X[:, self._rare]))[-1] >= len(X) / 2:
            return None
        plots = np.full(len(self.runs.X), -1)
        plots[self._sequence] = plot
        return plots

    @cached_property
    def groups(self) -> dict[str, Array]:
        """By source of variation, a number for each group of runs that may have shifted together."""
        plots = self.hidden_plots if self.whole_plots is None else self.whole_plots
        if self.whole_plots is not None and self.blocks is not None:  # each block may number its whole plots anew
            plots = setting_index(np.column_stack([pd.factorize(self.blocks)[0], pd.factorize(self.whole_plots)[0]]))
        groups = {}
        for source, marks in {"block to block": self.blocks, WHOLE_PLOTS: plots}.items():
            if marks is not None and not self.study.deterministic:
                codes = pd.factorize(marks)[0]
                if 1 < len(set(codes[self._sequence])) <= min(MOST_GROUPS, len(self._sequence) - 2):
                    groups[source] = codes
        return groups

    @cached_property
    def run_order(self) -> dict[str, RunOrder]:
        """By numeric response; empty for a simulation, a handful of runs or a sorted table."""
        if not self._in_time:
            return {}
        found = {}
        positions = self.timeline.positions(self.rows.table, self.timeline.first_rows(self.run_of_row))
        for name in _numbers(self.study):
            y = self.runs.y[name]
            if len(runs := self._sequence[~np.isnan(y[self._sequence])]) < LEAST_RUNS:
                continue
            groups = [codes[runs] for codes in self.groups.values()]
            with one_thread():
                residuals, steps, drift = changes_in_time(self.study.space, self.runs.X[runs], y[runs], groups)
            found[name] = RunOrder(
                axis=self.timeline.axis,
                positions=positions[runs],
                runs=(np.cumsum(self.runs.finished) - 1)[runs],
                residuals=residuals,
                steps=steps,
                drift=drift,
            )
        return found

    def changes(self, responses: Iterable[str]) -> dict[str, Array]:
        """Each step and drift of these responses by a label, as a column that goes from -1 to 1 over the runs."""
        orders = [self.run_order[name] for name in responses if name in self.run_order]
        times = np.zeros(len(self.runs.X), int)
        times[self._sequence] = np.arange(len(self._sequence))
        starts = {times[self.runs.finished][order.runs[step.run]] for order in orders for step in order.steps}
        found = {f"step {k}": start for k, start in enumerate(sorted(starts), 1)}
        if any(order.drift for order in orders):
            found["drift"] = 0
        columns = change_columns(list(found.values()), len(self._sequence))[times]
        return dict(zip(found, 2 * columns.T - 1, strict=True))

    def __repr__(self) -> str:
        return "\n".join([f"Trial of {len(self.runs.X)} runs in {len(self.rows.X)} rows", *self.notes])

    @cached_property
    def _sequence(self) -> Array:
        """The finished runs, earliest first."""
        runs = pd.unique(self.run_of_row[self.timeline.rows])
        return runs[self.runs.finished[runs]]

    @cached_property
    def _rare(self) -> Array:
        return rarely_changed(self.runs.X[self._sequence])

    @cached_property
    def _in_time(self) -> bool:
        """Whether the sequence is one in time. Shots are a log; other rows may merely have been sorted."""
        if self.study.deterministic or len(self._sequence) < LEAST_RUNS:
            return False
        X, table = self.runs.X[self._sequence], self.runs.table.iloc[self._sequence]
        results = [self.runs.y[name][self._sequence] for name in _numbers(self.study)]
        if any(map(_monotone, results)) and not self.study.order:
            return False
        if self.timeline.column or self.shots:  # a run column may just number the rows of a sorted table
            numbered = not (self.shots or self.study.order) and folded(self.timeline.axis) == "run"
            return not (numbered and follows_a_pattern(X, self._rare))
        others = [column for column in table.select_dtypes(float).to_numpy(float).T if (column % 1 > 0).any()]
        return not any(map(_monotone, [*others, *X.T])) and not looks_sorted(X, self._rare)


def read_trial(study: Study, table: pd.DataFrame | PathLike | None = None) -> Trial:
    """Match a table to a study, by default its `data`, and work out its runs."""
    return as_trial(study, match(study, table))


def as_trial(study: Study, given: Runs) -> Trial:
    timeline = Timeline.of(study, given.table)
    blocks = labels(study, given.table, study.block, "block")
    plots = labels(study, given.table, study.whole_plot, "whole_plot")
    run, X, notes = runs_of_rows(study, given, timeline, [blocks, plots])
    if study.order and not timeline.column:
        notes.append(wording.no_order(study.order))
    first = timeline.first_rows(run)
    y, set_aside, doubts = _without_misreadings(study, replace(given, X=X), run)
    runs = rows = replace(given, X=X, y=y)
    notes += [*doubts, *wording.set_aside(set_aside)]

    shots, shot_std, means = {}, {}, {}
    if len(first) < len(run):
        for name in _numbers(study):
            values, order = y[name][timeline.rows], run[timeline.rows]
            settled, found = settle(values, order)
            by_run = pd.Series(values).where(settled).groupby(order)
            means[name] = by_run.mean().to_numpy()
            if found:
                shots[name], shot_std[name] = found, by_run.std().to_numpy()
                with_start_up = pd.Series(values).groupby(order).var().mean()
                notes += wording.start_up(name, study.responses[name].unit, found, with_start_up)
        runs = pool(rows, run, first, means)
    if (together := pool_near_repeats(study, runs)) is not runs:
        notes.append(wording.near_repeats(setting_index(together.X[together.finished]).max() + 1))
    return Trial(
        study=study,
        rows=replace(rows, X=together.X[run]),
        run_of_row=run,
        runs=together,
        logged=runs.X,
        blocks=None if blocks is None else blocks[first],
        whole_plots=None if plots is None else plots[first],
        shots=shots,
        shot_std=shot_std,
        set_aside=set_aside,
        timeline=timeline,
        reading=tuple(notes),
    )


def _without_misreadings(study: Study, rows: Runs, run: Array) -> tuple[dict[str, Array], pd.DataFrame, list[str]]:
    """The responses with their misreadings blank, a table of those, and notes on the doubtful readings that stay."""
    y, aside, numbers = dict(rows.y), [], row_numbers(rows.table)
    notes: list[str] = []
    are_checked = study.misreadings != "keep" and not _simulated(study, rows)
    for name, response in study.measured.items():
        if are_checked and response.kind == "continuous":
            reasons, doubtful = find_misreadings(study.space, rows.X, y[name], run)
            notes += wording.doubtful(name, numbers[doubtful].tolist())
            wrong = np.flatnonzero(reasons != "").tolist()
            aside += [(name, int(numbers[row]), y[name][row], reasons[row]) for row in wrong]
            y[name] = np.where(reasons == "", y[name], np.nan)
    return y, misreadings_table(aside), notes


def _simulated(study: Study, runs: Runs) -> bool:
    """No gauge was read. The log of a run loop shows by its columns."""
    return study.is_simulated or {"status", "message", "reason"} <= set(runs.table.columns)


def _numbers(study: Study) -> Iterator[str]:
    return (name for name, response in study.measured.items() if response.kind != "class")


def _monotone(values: Array) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool(steps.any() and (steps.min() >= 0 or steps.max() <= 0))
