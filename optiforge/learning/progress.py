"""The progress of a loop on standard error: a bar in a terminal, and a line for each change in a file."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from optiforge.learning.history import History
from optiforge.learning.log import Log
from optiforge.tables import match

_REST = 20  # an update reads all runs, so the next waits this many times as long as it took


@contextmanager
def progress_of(log: Log, budget: int, *, shown: bool) -> Iterator[Callable[[], None]]:
    """Gives the function to call when runs have ended."""
    if not shown:
        yield lambda: None
        return
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    total = max(budget, len(log.rows) - len(log.having("pending")))
    columns = MofNCompleteColumn(), BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    live = console.is_interactive or console.is_jupyter
    with Progress(*columns, console=console, disable=not live, refresh_per_second=2) as bar:
        task, due = bar.add_task("", total=total), 0.0

        def update() -> None:
            nonlocal due
            start = time.thread_time()
            runs = match(log.form.study, log.table())
            ended, words = int((~runs.pending).sum()), History(log.form.study, runs).summary()
            if not live and ended != bar.tasks[0].completed:
                console.print(f"{ended}/{total} runs: {words}")
            bar.update(task, completed=ended, description=words)
            due = time.monotonic() + _REST * (time.thread_time() - start)

        def update_if_due() -> None:
            if time.monotonic() >= due:
                update()

        update()
        yield update_if_due
        update()
