"""The run log: every run in SQLite, written before it starts and when it ends. Without a file it lives in memory."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from threading import RLock
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from optiforge.errors import InputError, OptiforgeError
from optiforge.files import PathLike
from optiforge.learning.rows import Row, Rows
from optiforge.learning.simulator import Outcome
from optiforge.study import Study
from optiforge.tables.logs import APPLICATION, FORMAT, check_format, opening
from optiforge.tables.write import WRITERS

_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
    "CREATE TABLE study (name TEXT PRIMARY KEY, declared TEXT NOT NULL)",
    "CREATE TABLE runs (run INTEGER PRIMARY KEY, cells TEXT NOT NULL, copied INTEGER, started TEXT, ended TEXT)",
    "CREATE TABLE room (run INTEGER PRIMARY KEY, bytes BLOB)",
)

# A run's result must fit on a disk that has filled up since it began. So each run holds some pages of the file until
# it ends, and the journal, which SQLite keeps between writes, is grown in advance.
_ROOM, _JOURNAL = 2**15, 2**17


@contextmanager
def open_log(path: PathLike | None, study: Study) -> Iterator["Log"]:
    """The log, new or resumed, for this process alone to write to."""
    file = Path(":memory:" if path is None else path)
    with ExitStack() as stack:
        if path is not None:
            stack.enter_context(_lock(file))
        with opening(file):
            database = stack.enter_context(closing(sqlite3.connect(file, timeout=60, check_same_thread=False)))
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                _create(database, study)
            check_format(database, file)
            _check_study(database, file, study)
            log = Log(database, file, study)
        try:
            yield stack.enter_context(closing(log))
        except BaseException as error:
            if path is None and log.having("done", simulated=True):
                with suppress(OSError, sqlite3.Error):
                    error.add_note(f"The runs so far are saved; to resume, add log={str(log.rescue())!r}")
            raise


class Log:
    """`rows` mirrors the file. Any thread may write."""

    def __init__(self, database: sqlite3.Connection, path: Path, study: Study) -> None:
        self._database, self._path, self._guard, self.form = database, path, RLock(), Rows(study)
        stored = database.execute("SELECT run, cells, copied FROM runs").fetchall()
        self.rows: dict[int, Row] = {run: json.loads(cells) for run, cells, _ in stored}
        self._copied = {run for run, _, copied in stored if copied}  # finished elsewhere, not by a loop on this log
        database.execute("PRAGMA journal_mode = PERSIST")
        with self._writing():
            database.execute("REPLACE INTO room VALUES (0, randomblob(?))", [_JOURNAL])
        with self._writing():
            database.execute("UPDATE room SET bytes = randomblob(?) WHERE run = 0", [_JOURNAL])
            database.execute("DELETE FROM room")

    def having(self, status: str, *, simulated: bool = False) -> list[int]:
        """The numbers of the runs that are "pending", "done" or "failed"; with `simulated`, less the copied ones."""
        with self._guard:
            left_out = self._copied if simulated else ()
            return sorted(run for run, row in self.rows.items() if row["status"] == status and run not in left_out)

    def table(self) -> pd.DataFrame:
        with self._guard:
            return self.form.table([self.rows[run] for run in sorted(self.rows)])

    def add(self, rows: list[Row]) -> None:
        """Each row keeps its number if that is free."""
        with self._writing():
            last = max(self.rows, default=0)
            for row in rows:
                run = row["run"] if row["run"] and row["run"] not in self.rows else last + 1
                last = max(last, run)
                if row["status"] != "pending":
                    self._copied.add(run)
                self._database.execute("INSERT INTO runs VALUES (?, '', ?, NULL, NULL)", [run, run in self._copied])
                self._store(row | {"run": run})

    def merge(self, rows: list[Row], *, complete: bool) -> int:
        """Add those of the rows that the log lacks, so that the same call can be repeated.

        If the rows are `complete`, earlier copies that are no longer among them are dropped, as after a correction of
        the table. Returns how many. What was simulated is never dropped.
        """
        new, unmatched = self.form.compare(rows, self.rows)
        finished = {self.form.setting_of(row) for row in new if row["status"] != "pending"}
        overtaken = {run for run in self.having("pending") if self.form.setting_of(self.rows[run]) in finished}
        stale = unmatched & self._copied if complete else set()
        with self._writing():
            for run in stale | (unmatched & overtaken):
                self._database.execute("DELETE FROM runs WHERE run = ?", [run])
                self._copied.discard(run)
                del self.rows[run]
            self.add(new)
        return len(stale)

    def start(self, run: int) -> None:
        with self._writing():
            self._database.execute("UPDATE runs SET started = datetime('now'), ended = NULL WHERE run = ?", [run])
            self._database.execute("REPLACE INTO room VALUES (?, zeroblob(?))", [run, _ROOM])

    def finish(self, run: int, outcome: Outcome, source: str | None = None) -> None:
        cells = outcome.results | {
            "status": "failed" if outcome.failure else "done",
            self.form.message: outcome.failure,
            **({self.form.source: source} if source else {}),
        }
        with self._writing(f" Run {run} gave {outcome.failure or outcome.results}."):
            self._database.execute("DELETE FROM room WHERE run = ?", [run])
            self._database.execute("UPDATE runs SET ended = datetime('now') WHERE run = ?", [run])
            self._store(self.rows[run] | cells)

    def reopen(self, runs: list[int]) -> None:
        """Make failed runs pending again, because the simulator was at fault and not their settings."""
        with self._writing():
            for run in runs:
                self._store(self.rows[run] | {"status": "pending"})

    def rescue(self) -> Path:
        """Copy a log that is only in memory to a temporary file."""
        path = Path(mkdtemp(prefix="optiforge-"), "runs.sqlite")
        with self._guard, closing(sqlite3.connect(path)) as copy:
            self._database.backup(copy)
        return path

    def close(self) -> None:
        with self._guard, closing(self._database), suppress(sqlite3.Error):
            self._database.execute("PRAGMA journal_mode = DELETE")

    def _store(self, row: Row) -> None:
        self._database.execute("UPDATE runs SET cells = ? WHERE run = ?", [json.dumps(row, default=str), row["run"]])
        self.rows[row["run"]] = row

    @contextmanager
    def _writing(self, at_stake: str = "") -> Iterator[None]:
        try:
            with self._guard, self._database:
                yield
        except sqlite3.Error as error:
            raise OptiforgeError(
                f"cannot write to the log {self._path}: {error}. If the disk is full, free some space; the same "
                f"command then resumes.{at_stake}"
            ) from error


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """The system frees this lock when its process dies. SQLite's own would keep out readers too."""
    if path.suffix.lower() in WRITERS:
        raise InputError(f"the log is a database, not a table like {path}; name it {path.with_suffix('.sqlite')}")
    try:
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"cannot write the log {path}: name a file in a folder that exists")
        held = FileLock(path.resolve().with_name(f".{path.resolve().name}.lock")).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another process is running on the log {path}; wait for it, or name another log") from None
    except OSError as error:
        raise InputError(f"cannot write the log {path}: {error.strerror}") from error
    with held:
        yield


def _declared(study: Study) -> dict[str, dict[str, Any]]:
    """What gives the logged cells their meaning. Goals, limits and constraints may change before a resume."""
    keys = {"low", "high", "step", "levels", "categorical", "unit", "column"}
    factors = {f"factors.{n}": f.model_dump(mode="json", include=keys) for n, f in study.factors.items()}
    keys = {"kind", "unit", "column"}
    return factors | {f"responses.{n}": r.model_dump(mode="json", include=keys) for n, r in study.measured.items()}


def _create(database: sqlite3.Connection, study: Study) -> None:
    with database:
        for statement in ("BEGIN", *_SCHEMA):
            database.execute(statement)
        database.executemany(
            "INSERT INTO study VALUES (?, ?)", [(k, json.dumps(v)) for k, v in _declared(study).items()]
        )


def _check_study(database: sqlite3.Connection, path: Path, study: Study) -> None:
    logged = {name: json.loads(declared) for name, declared in database.execute("SELECT name, declared FROM study")}
    if difference := next(_differences(logged, _declared(study)), None):
        raise InputError(
            f"the study no longer matches the log {path}: {difference}. Undo the change, or name a new log; where the "
            "old runs still apply, give the old log as the table of previous runs"
        )


def _differences(logged: Mapping[str, Any], declared: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"{name} is only in the log" for name in logged if name not in declared)
    yield from (f"{name} is only in the study" for name in declared if name not in logged)
    for name in logged:
        for key, value in declared[name].items():
            if (old := logged[name].get(key)) != value:
                yield f"{name}.{key} was {old!r} and is now {value!r}"
