"""The search for options: Optuna proposes and stores the trials."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from math import inf
from pathlib import Path

import numpy as np
import optuna
from optuna.trial import TrialState
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from optiforge.errors import InputError, MissingExtraError
from optiforge.files import PathLike
from optiforge.surrogates.base import Surrogate
from optiforge.surrogates.candidates import MAX_GRID, Candidate, Point
from optiforge.surrogates.tuning import Tuning

Scores = Callable[[Surrogate], Iterator[float]]  # the sum of squared errors on one fold after another

_RANDOM_START = 8  # trials before the sampler begins to learn


@dataclass(frozen=True)
class Outcome:
    candidate: int
    point: Point
    errors: list[float]  # of the folds that were run
    status: str  # "complete", "pruned", or "failed: " and the reason

    @property
    def complete(self) -> bool:
        return self.status == "complete"


def search(
    candidates: list[Candidate], scores: Scores, *, folds: int, tuning: Tuning, name: str, seed: int
) -> list[Outcome]:
    """All trials so far of the search called `name`, stored ones included. The first is the untuned surrogate."""
    deadline, most = time.monotonic() + (tuning.seconds or inf), tuning.most_trials or inf
    listed = tuning.grid or sum(candidate.size for candidate in candidates) < min(most, MAX_GRID)
    plan: list[tuple[int, Point]] = [(0, {})]
    if listed:
        plan += [(i, point) for i, candidate in enumerate(candidates) if candidate.space for point in candidate.grid()]
        most = min(most, len(plan))
    columns = "Tuning", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), disable=not tuning.progress, redirect_stdout=False)
    shown = bar if tuning.progress else nullcontext()  # older versions of rich end even a disabled bar with a new line
    with _study(tuning.storage, name) as study, shown:
        outcomes = [Outcome(**trial.user_attrs["outcome"]) for trial in study.trials if trial.user_attrs]
        task = bar.add_task("", total=None if most == inf else most, completed=len(outcomes))
        while len(outcomes) < most and (not outcomes or time.monotonic() < deadline):
            # A seed for each trial lets a resumed search go on as an unbroken one would.
            own_seed = int(np.random.default_rng([seed, len(outcomes)]).integers(2**32))
            study.sampler = optuna.samplers.TPESampler(seed=own_seed, n_startup_trials=_RANDOM_START)
            trial = study.ask()
            index, point = plan[len(outcomes)] if len(outcomes) < len(plan) else _propose(trial, candidates)
            records = _records([] if tuning.grid else outcomes, folds)
            known = next((past for past in outcomes if (past.candidate, past.point) == (index, point)), None)
            outcome = known or Outcome(index, point, *_run(scores(candidates[index].at(point)), records))
            trial.set_user_attr("outcome", asdict(outcome))
            if outcome.status.startswith("failed"):
                study.tell(trial, state=TrialState.FAIL)
            else:
                study.tell(trial, _estimate(outcome, outcomes))
            outcomes.append(outcome)
            bar.advance(task)
    return outcomes


def _totals(errors: list[float], folds: int) -> np.ndarray:
    """The error without each fold in turn, and last the error on all. Folds that were not run count as zero."""
    return sum(errors) - np.pad(errors, (0, folds + 1 - len(errors)))


def _records(outcomes: list[Outcome], folds: int) -> np.ndarray:
    """The lowest so far of each of the `_totals`."""
    return np.min([np.full(folds + 1, inf), *(_totals(past.errors, folds) for past in outcomes if past.complete)], 0)


def _run(scores: Iterator[float], records: np.ndarray) -> tuple[list[float], str]:
    """A trial is pruned once it is past all the `records`, so pruning never removes a winner or flatters an error."""
    errors: list[float] = []
    folds = len(records) - 1
    try:
        for error in scores:
            errors.append(error)
            if len(errors) < folds and (_totals(errors, folds) > records).all():
                return errors, "pruned"
    except MissingExtraError:
        raise
    except Exception as error:  # a user's regressor may raise anything
        return errors, "failed: " + (str(error).strip().partition("\n")[0] or type(error).__name__)
    return errors, "complete"


def _estimate(outcome: Outcome, earlier: list[Outcome]) -> float:
    """What the sampler learns from. A pruned trial is taken to go on as far behind the leader as it was."""
    if outcome.complete:
        return sum(outcome.errors)
    leader = min((past.errors for past in earlier if past.complete), key=sum)
    return sum(outcome.errors) * (sum(leader) / begun if (begun := sum(leader[: len(outcome.errors)])) else 1)


def _propose(trial: optuna.Trial, candidates: list[Candidate]) -> tuple[int, Point]:
    index = trial.suggest_categorical("candidate", [i for i, candidate in enumerate(candidates) if candidate.space])
    return index, candidates[index].suggest(trial)


@contextmanager
def _study(path: PathLike | None, name: str) -> Iterator[optuna.Study]:
    logger = logging.getLogger("optuna")
    with ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        storage = None
        if path is not None:
            connection = stack.enter_context(closing(_connect(Path(path))))
            storage = _storage(connection, path)
            stack.callback(storage.engine.dispose)
        yield optuna.create_study(storage=storage, study_name=name, load_if_exists=True)


def _storage(connection: sqlite3.Connection, path: PathLike) -> optuna.storages.RDBStorage:
    try:
        return optuna.storages.RDBStorage("sqlite://", engine_kwargs={"creator": lambda: connection})
    except Exception as error:  # Optuna, SQLAlchemy and Alembic each raise their own
        reason = str(error).partition("\n")[0]
        raise InputError(f"this version of Optuna cannot keep trials in {path} ({reason}); name a new file") from error


def _connect(path: Path) -> sqlite3.Connection:
    try:
        with closing(sqlite3.connect(path)) as connection:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error as error:
        raise InputError(f"cannot keep trials in {path} ({error}); name a new file in an existing folder") from error
    if tables and "studies" not in tables:
        raise InputError(f"{path} is a database of something other than tuning trials; name a new file")
    return sqlite3.connect(path)
