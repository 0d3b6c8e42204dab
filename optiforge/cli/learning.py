"""Commands that choose the next runs: suggest, for a person to make them, and run, for a simulator."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import optiforge as of
from optiforge.cli.inputs import StudySource
from optiforge.cli.options import Json, Report, Seed, output_option
from optiforge.cli.outputs import TableOutput, write_page
from optiforge.cli.printing import note, print_json, print_table
from optiforge.errors import InputError
from optiforge.files import naming

if TYPE_CHECKING:
    import pandas as pd

    from optiforge.study import Study

Purpose = Annotated[
    str | None, Option(metavar="NAME", help="optimize, target, explore or limit; by default as the study implies.")
]


def suggest(
    source: StudySource,
    count: Annotated[int, Option("--runs", "-n", metavar="N", min=1, help="How many runs to suggest.")] = 1,
    purpose: Purpose = None,
    output: Annotated[Path | None, output_option("Write the rows as .csv, .xlsx or .json.")] = None,
    merge: Annotated[bool, Option("--merge", help="Write the earlier runs too, above the new ones.")] = False,
    as_json: Json = False,
    seed: Seed = None,
) -> None:
    """Suggest the next runs, as rows to fill in."""
    from optiforge.learning.sheet import below, next_sheet
    from optiforge.tables import holds_only_predictions, sealed

    if merge and not output:
        raise InputError("--merge needs -o FILE, a new file for the earlier and the new runs")
    file = TableOutput(output, holds_only_predictions, source.files)
    study, runs = source.study, source.runs

    suggested = of.suggest(study, runs, n=count, purpose=purpose, seed=seed)
    rows = next_sheet(suggested, runs)
    if as_json:
        print_json(rows)
    elif len(rows):
        _print_runs(rows.dropna(axis=1, how="all"), list(suggested.columns[: len(study.factors)]))
    for text in suggested.attrs["notes"]:
        typer.echo(text, err=as_json)
    if len(rows):
        file.write(below(study, runs, rows) if merge and runs is not None else sealed(rows))


def run(
    source: StudySource,
    budget: Annotated[int | None, Option(metavar="N", help="Runs in all, earlier and failed ones included.")] = None,
    design: Annotated[Path | None, Option(metavar="FILE", help="A plan to run first, or alone.")] = None,
    purpose: Purpose = None,
    workers: Annotated[int | None, Option(metavar="N", help="Runs at once; by default 1, or all on Dask.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    log: Annotated[
        Path | None, Option(metavar="FILE", help="The log; by default the study's name with .sqlite.")
    ] = None,
    output: Annotated[Path | None, output_option("Write all runs as .csv, .xlsx or .json.")] = None,
    report: Report = None,
    as_json: Json = False,
    seed: Seed = None,
) -> None:
    """Run the study's simulator in a closed loop. The same command resumes after an interruption."""
    from optiforge.tables import holds_only_logged

    study, log = source.study, log or source.path.with_suffix(".sqlite")
    file = TableOutput(output, lambda path: holds_only_logged(path, log, study), [*source.files, design, log])
    previous = log if source.runs_file and source.runs_file.resolve() == log.resolve() else source.runs
    plan = source.reader.for_others().read(study, design) if design else None

    try:
        with redirect_stdout(sys.stderr):  # what a simulator prints is no result
            runs = of.run(
                study,
                budget=budget,
                seed=seed,
                previous=previous,
                design=plan,
                log=log,
                purpose=purpose,
                workers=workers,
                scheduler=scheduler,
                progress=True,
            )
    except KeyboardInterrupt:
        note(f"Stopped. The finished runs are in {log}; the same command resumes.")
        raise typer.Exit(1) from None
    note(f"The runs are in {log}")
    if as_json:
        print_json(runs)
    else:
        _print_best(study, runs)
    file.write(runs)
    if report:
        with naming(f"cannot fit a model for {report}"):
            model = of.fit(study, runs, seed=seed)
        write_page(report, model, of.optimize(model, seed=seed) if study.objectives else None, runs)


def _print_runs(rows: pd.DataFrame, settings: list[str], title: str = "") -> None:
    """The columns of `settings` in full, as they are to be typed in; anything else to six digits."""
    shown = rows.map(lambda cell: float(f"{cell:.6g}") if isinstance(cell, float) else cell)
    shown[settings] = rows[settings]
    print_table(shown, title=title, digits=10)


def _print_best(study: Study, runs: pd.DataFrame) -> None:
    from optiforge.learning import History
    from optiforge.tables import match

    history = History(study, match(study, runs))
    typer.echo(history.tally())
    if len(front := history.front()):
        settings, responses = (list(map(study.column, names)) for names in (study.factors, study.responses))
        title = "The best run" if len(front) == 1 else "The runs that no other beats in every objective"
        _print_runs(runs.iloc[front][["run", *settings, *responses]], settings, title)
    for text in runs.attrs["notes"]:
        typer.echo(text)
