"""Files to write. They are checked before the work begins, and never take the place of results."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from optiforge.cli.printing import note
from optiforge.errors import InputError
from optiforge.files import check_free

if TYPE_CHECKING:
    import pandas as pd

    from optiforge.model import Model
    from optiforge.search import Optimum, Window


def check_output(path: Path | None, suffixes: Collection[str]) -> None:
    if path is None:
        return
    if path.suffix.lower() not in suffixes or path.resolve().suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: the file's name must end in {' or '.join(suffixes)}")
    try:
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"cannot write {path}: it is write-protected")
    except OSError as error:  # such as a folder that is closed to this user
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    check_free(path)


@dataclass(frozen=True)
class TableOutput:
    """A table to write, if a path is given. An existing file gives way only if it is `replaceable` and no input."""

    path: Path | None
    replaceable: Callable[[Path], bool]
    inputs: Collection[Path | None]

    def __post_init__(self) -> None:
        self._check()

    def write(self, table: pd.DataFrame) -> None:
        from optiforge.tables import write_table

        if self.path:
            self._check()  # again, as results may have been entered during a long search
            write_table(table, self.path)
            note(f"Wrote {len(table)} row{'s' * (len(table) != 1)} to {self.path}")

    def _check(self) -> None:
        from optiforge.tables.write import WRITERS

        if not self.path:
            return
        check_output(self.path, WRITERS)
        if self.path.resolve() in [path.resolve() for path in self.inputs if path]:
            raise InputError(f"{self.path} is an input, so it is not overwritten; choose another name")
        if self.path.exists() and not self.replaceable(self.path):
            raise InputError(f"{self.path} exists and may hold results, so it is not overwritten; choose another name")


def write_page(
    path: Path | None, model: Model, result: Optimum | Window | None = None, runs: pd.DataFrame | None = None
) -> None:
    if path:
        from optiforge.report import write_report

        write_report(path, model, result, runs=runs)
        note(f"Wrote the report to {path}")
