"""The closed loop: ask for runs, hand them to workers, and learn from each as it ends."""

import os
import warnings
from concurrent.futures import Executor
from pathlib import Path

import pandas as pd

from optiforge.errors import InputError, OptiforgeWarning, whole_number
from optiforge.files import PathLike
from optiforge.learning.adviser import Adviser
from optiforge.learning.history import History
from optiforge.learning.log import Log, open_log
from optiforge.learning.progress import progress_of
from optiforge.learning.rows import Row, Rows
from optiforge.learning.simulator import Runner, Simulate
from optiforge.learning.watch import Watch
from optiforge.learning.workers import Workers, hire
from optiforge.study import Study
from optiforge.tables import match, settings
from optiforge.tables.match import Points

_PLANNED = "planned"  # the reason for a run of a design


def run(
    study: Study,
    simulator: Simulate | None = None,
    *,
    budget: int | None = None,
    seed: int | None = None,
    previous: pd.DataFrame | PathLike | None = None,
    design: Points | None = None,
    log: PathLike | None = None,
    purpose: str | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Simulate until there are `budget` runs, earlier and failed ones included, and return them all as a table.

    `simulator` maps a dict of factors to a dict of responses; by default it is the study's. `previous` holds earlier
    runs, by default the study's `data`. Its blank rows are run first, then those of `design`, then suggested ones;
    a design without a budget is only evaluated. With `log`, a file, the same call resumes after an interruption.
    `workers` runs are made at once: on this machine, on an `executor`, or on the Dask `scheduler` at an address.
    """
    _check_options(study, budget, design, workers, executor, scheduler)
    runner = Runner(study, simulator, threaded=executor is None and scheduler is None and (workers or 1) > 1)
    adviser = Adviser(study, purpose=purpose, seed=seed) if budget else None
    earlier, planned = _earlier_rows(study, previous, log), _planned_rows(study, design)
    with (
        open_log(log, study) as book,
        hire(runner, book, count=workers, executor=executor, scheduler=scheduler) as pool,
    ):
        if dropped := book.merge([*(earlier or []), *planned], complete=earlier is not None):
            message = f"the table of previous runs has changed, so {dropped} of its old rows were taken out of the log"
            warnings.warn(message, OptiforgeWarning, stacklevel=2)
        if not book.having("done", simulated=True):  # until it has worked once, a failure may be the simulator's
            book.reopen(book.having("failed", simulated=True))
        if budget and (earlier_runs := len(book.rows) - len(_own(book))) >= budget:
            message = (
                f"no run is made, as the {earlier_runs} earlier runs count toward the budget of {budget}; raise it"
            )
            warnings.warn(message, OptiforgeWarning, stacklevel=2)
        if adviser and budget and seed is not None and pool.capacity() == 1 and len(book.rows) < budget:
            _catch_up(adviser, book, budget)
        notes = _loop(book, pool, adviser, budget or len(book.rows), progress)
        table = book.table()
    table = table.assign(**_derived(study, table))
    table.attrs["notes"] = notes + ([f"Simulated with {runner.source}."] if runner.source else [])
    return table


def _loop(log: Log, pool: Workers, adviser: Adviser | None, budget: int, progress: bool) -> list[str]:
    """Returns the notes for the table."""
    notes: list[str] = []
    watch = Watch(pool)
    with progress_of(log, budget, shown=progress) as show:
        while True:
            free, remaining = pool.capacity() - len(pool.busy), budget - len(log.rows)
            if adviser and (wanted := min(free - len(pool.waiting), remaining)) > 0:
                advice = adviser.advise(match(log.form.study, log.table()), wanted, remaining=remaining)
                log.add(log.form.planned(advice.X, list(advice.reasons)))
                notes = [] if advice.worthwhile else ["More runs are unlikely to pay."]
            waiting = pool.waiting
            for number in waiting[: max(0, min(free, budget - len(log.rows) + len(waiting)))]:
                pool.start(number)
            if not pool.busy:
                break
            watch.see(pool.collect())
            show()
    watch.close()
    if len(log.rows) < budget:
        message = f"the space is used up: no new setting is left after {len(log.rows)} of {budget} runs"
        warnings.warn(message, OptiforgeWarning, stacklevel=3)
    return notes


def _catch_up(adviser: Adviser, log: Log, budget: int) -> None:
    """Ask again for each run that was suggested before, so that a resumed loop goes on as an unbroken one would."""
    study, table = log.form.study, log.table()
    reasons = table[log.form.reason]
    for made in table.index[table["run"].isin(_own(log)) & reasons.notna() & (reasons != _PLANNED)]:
        advice = adviser.advise(match(study, table[:made]), 1, remaining=budget - made)
        if advice.X.tolist() != settings(study, table[made : made + 1]).tolist():
            return  # the seed, the budget or the study was another


def _own(log: Log) -> list[int]:
    """The runs that a loop on this log has made, or is yet to make."""
    return [run for status in ("done", "failed", "pending") for run in log.having(status, simulated=True)]


def _check_options(
    study: Study, budget: object, design: object, workers: object, executor: object, scheduler: object
) -> None:
    if not study.measured:
        raise InputError("the study has no response for a simulator to give; add a [responses.NAME] section")
    if budget is None and design is None:
        raise InputError("give a budget, which is the number of runs in all, or a design to evaluate")
    for name, number in {"budget": budget, "workers": workers}.items():
        if number is not None:
            whole_number(name, number)
    if executor is not None and scheduler is not None:
        raise InputError("give either an executor or a scheduler")
    if executor is not None and workers is None:
        raise InputError("an executor does not tell its size; give workers, the number of runs to make at once")


def _earlier_rows(study: Study, previous: pd.DataFrame | PathLike | None, log: PathLike | None) -> list[Row] | None:
    """None where there is no table but the log."""
    table = study.data if previous is None else previous
    if table is None or (log and isinstance(table, str | os.PathLike) and Path(table).resolve() == Path(log).resolve()):
        return None
    return Rows(study).given(match(study, table))


def _planned_rows(study: Study, design: Points | None) -> list[Row]:
    if design is None:
        return []
    if not len(X := settings(study, design)):
        raise InputError("the design holds no runs")
    return Rows(study).planned(X, [_PLANNED] * len(X))


def _derived(study: Study, table: pd.DataFrame) -> dict[str, pd.Series]:
    values = History(study, match(study, table)).values
    return {name: pd.Series(values[name]).where(table["status"] == "done") for name in study.derived}
