"""The command that makes a model: fit."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import optiforge as of
from optiforge.cli.inputs import ModelSource
from optiforge.cli.options import Json, Report, output_option
from optiforge.cli.outputs import check_output, write_page
from optiforge.cli.printing import note, print_json, print_table
from optiforge.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from optiforge.model import Model


def fit(
    source: ModelSource,
    folds: Annotated[str | None, Option(metavar="N", help="Folds to validate on: a number, time, or a column.")] = None,
    tune: Annotated[bool, Option("--tune", help="Search for the best options. The next four imply it.")] = False,
    trials: Annotated[int | None, Option(metavar="N", help="Trials for each response; 30 by default.")] = None,
    seconds: Annotated[
        float | None, Option(metavar="S", help="Time to tune each response, or to find its formula.")
    ] = None,
    grid: Annotated[bool, Option("--grid", help="Try every point of a grid of options.")] = False,
    storage: Annotated[Path | None, Option(metavar="FILE", help="Keep the trials, and resume from them.")] = None,
    sensitivity: Annotated[bool, Option("--sensitivity", help="Show how much each factor matters.")] = False,
    curve: Annotated[bool, Option("--learning-curve", help="Show how the error falls with more runs.")] = False,
    output: Annotated[Path | None, output_option("Save the model as .ofm.")] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Fit a model to the runs, and say how well it predicts."""
    check_output(output, [".ofm"])
    if seconds is not None and not seconds > 0:
        raise InputError(f"--seconds must be above 0, got {seconds:g}")
    tuning = None
    if tune or grid or trials is not None or storage or (seconds and source.surrogate != "symbolic"):
        tuning = of.Tuning(trials=trials, seconds=seconds, grid=grid, storage=storage, progress=True)
    if source.is_saved and (folds or tuning or curve):
        raise source.fitted_already()

    options = {"surrogate": source.regressor(seconds=seconds, tuning=tuning), "seed": source.seed}
    split = int(folds) if folds and folds.isdecimal() else folds
    model = source.model if source.is_saved else of.fit(source.study, source.runs, folds=split, tune=tuning, **options)
    if output:
        model.save(output)
        note(f"Wrote the model to {output}")
    tables = {"validation": _labelled(model.validation), "set_aside": model.set_aside}
    if len(model.constants):
        tables["constants"] = _labelled(model.constants)
    if sensitivity:
        tables["sensitivity"] = _labelled(model.sensitivity(seed=source.seed))
    if curve:
        tables["learning_curve"] = of.learning_curve(source.study, source.runs, **options)
    if as_json:
        fits = {
            name: {"summary": one.summary, "informative": one.informative, "leaderboard": _leaderboard(model, name)}
            for name, one in model.fits.items()
        }
        print_json({**tables, "fits": fits, "notes": model.notes})
    else:
        _print(model, tables)
    write_page(report, model)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(drop=not any(table.index.names))


def _leaderboard(model: Model, name: str) -> pd.DataFrame | None:
    leaderboard = model.fits[name].leaderboard
    return None if leaderboard is None else _labelled(leaderboard)


def _print_leaderboard(leaderboard: pd.DataFrame) -> None:
    used = leaderboard[leaderboard["weight"] > 0] if "weight" in leaderboard else leaderboard
    print_table(used.drop(columns="latex", errors="ignore"))
    if unused := len(leaderboard) - len(used):
        typer.echo(f"Candidates with no weight, which --json and --report list: {unused}")
    if "latex" in leaderboard:
        typer.echo(f"In LaTeX: {leaderboard['latex'][leaderboard['chosen']].item()}")


def _print(model: Model, tables: dict[str, pd.DataFrame]) -> None:
    if not model.fits:
        typer.echo("Every response is a formula, so there is nothing to fit.")
    else:
        print_table(tables["validation"], title="Errors on held-out runs")
    for name, one in model.fits.items():
        typer.echo(f"\n{name}: {one.summary}")
        if (leaderboard := _leaderboard(model, name)) is not None:
            _print_leaderboard(leaderboard)
    if "constants" in tables:
        print_table(tables["constants"].drop(columns="note"), title="\nCalibrated constants, with 90 % intervals")
    if "sensitivity" in tables:
        print_table(tables["sensitivity"].round(3), title="\nShare of the variance: alone (first), with others (total)")
    if "learning_curve" in tables:
        print_table(tables["learning_curve"], title="\nHeld-out error by the number of training settings")
    if len(model.set_aside):
        print_table(model.set_aside, title="\nReadings that are set aside", digits=8)
    if model.notes:
        typer.echo("\n" + "\n".join(model.notes))
