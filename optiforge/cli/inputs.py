"""What commands read, as groups of options: tables, a study with its runs, and a model."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import optiforge as of
from optiforge.cli.options import Seed, StudyFile
from optiforge.cli.printing import note
from optiforge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from optiforge.model import Model
    from optiforge.study import Study
    from optiforge.surrogates import SymbolicRegressor, Tuning


def read_study(path: Path) -> Study:
    from optiforge.tables.grids import READERS

    if path.suffix.lower() in READERS:
        raise InputError(f"{path} is a table, but the study file comes first; to draft one, run: optiforge init {path}")
    if path.suffix.lower() == ".ofm":
        raise InputError(f"{path} is a saved model, but this command needs the study file")
    return of.Study.from_file(path)


@dataclass(frozen=True)
class Reader:
    """What a table's file may leave open."""

    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet to read, if a workbook has several.")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark, . or , if it is unclear.")] = None
    dates: Annotated[str | None, Option(metavar="ORDER", help="day-first or month-first, if it is unclear.")] = None
    part: Annotated[str | None, Option(metavar="N|all", help="Which table to read, if a file has several.")] = None

    def read(self, study: Study | None, path: Path) -> pd.DataFrame:
        """Read a table, and say how."""
        from optiforge.tables import read_runs

        table = read_runs(study, path, **asdict(self))
        note(table.attrs["reading"])
        return table

    def for_others(self) -> Reader:
        """For a second file. It has its own sheets and parts, but the same decimal mark."""
        return Reader(decimal=self.decimal)


@dataclass(frozen=True, kw_only=True)
class StudySource:
    """Each part is read when it is first needed, so that the rest of the input can be checked before long work."""

    path: StudyFile
    table: Annotated[Path | None, Argument(metavar="TABLE", help="The runs; by default the study's data.")] = None
    reader: Reader

    @cached_property
    def study(self) -> Study:
        return read_study(self.path)

    @property
    def runs_file(self) -> Path | None:
        return self.table or self.study.data

    @property
    def files(self) -> list[Path | None]:
        return [self.path, self.table, self.study.data]

    @cached_property
    def runs(self) -> pd.DataFrame | None:
        from optiforge.tables.sheets import is_sealed

        if not self.runs_file:
            return None
        table = self.reader.read(self.study, self.runs_file)
        if "extrapolated" in table and is_sealed(table):
            raise InputError(f"{self.runs_file} holds predictions, not measurements; give the table of runs")
        return table


@dataclass(frozen=True, kw_only=True)
class ModelSource(StudySource):
    """A saved model, or a study and its runs to fit one to."""

    path: Annotated[Path, Argument(metavar="STUDY", help="The study file, or a saved .ofm model.", show_default=False)]
    surrogate: Annotated[
        str | None, Option(metavar="NAME", help="The kind of model; by default the best in validation.")
    ] = None
    seed: Seed = None

    @property
    def is_saved(self) -> bool:
        return self.path.suffix.lower() == ".ofm"

    @cached_property
    def study(self) -> Study:
        return self.model.study if self.is_saved else read_study(self.path)

    @cached_property
    def model(self) -> Model:
        if not self.is_saved:
            return of.fit(self.study, self.runs, surrogate=self.regressor(), seed=self.seed)
        if self.table or self.surrogate or self.reader != self.reader.for_others():
            raise self.fitted_already()
        return of.load(self.path)

    def regressor(self, *, seconds: float | None = None, tuning: Tuning | None = None) -> str | SymbolicRegressor:
        """A formula search shows its progress, and takes `seconds` for each response, with its validation."""
        if self.surrogate != "symbolic":
            return self.surrogate or "auto"
        from optiforge.surrogates.symbolic.regressor import SEARCHES_IN_A_FIT, SymbolicRegressor

        return SymbolicRegressor(seconds=seconds and seconds / SEARCHES_IN_A_FIT, progress=not tuning)

    def fitted_already(self) -> InputError:
        return InputError(f"{self.path} is fitted already; to fit it anew, give the study file in its place")
