"""Commands that search a model: optimize and window."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from optiforge.cli.inputs import ModelSource
from optiforge.cli.options import Json, Report, output_option
from optiforge.cli.outputs import TableOutput, write_page
from optiforge.cli.printing import print_json
from optiforge.errors import InputError


def optimize(
    source: ModelSource,
    probability: Annotated[float, Option(metavar="P", help="The chance that limits on responses must hold.")] = 0.95,
    desirability: Annotated[
        bool | None, Option(help="Weigh the goals into one score; the default if the study has desirable or weight.")
    ] = None,
    output: Annotated[Path | None, output_option("Write the front as .csv, .xlsx or .json.")] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Recommend the best setting. Exits with 1 if none meets the limits."""
    from optiforge import search
    from optiforge.tables import holds_only_predictions, sealed

    front = TableOutput(output, holds_only_predictions, source.files)
    search.check_goals(source.study, probability)

    result = search.optimize(source.model, probability=probability, desirability=desirability, seed=source.seed)
    if as_json:
        print_json(result.to_dict())
    else:
        typer.echo(result)
    front.write(sealed(result.front))
    write_page(report, source.model, result)
    if not result.feasible:
        raise typer.Exit(1)


def window(
    source: ModelSource,
    min_yield: Annotated[float, Option(metavar="P", help="The share of good parts to make at every setting.")] = 0.9,
    confidence: Annotated[float, Option(metavar="P", help="How sure that promise must be.")] = 0.95,
    output: Annotated[Path | None, output_option("Write the ranges as .csv, .xlsx or .json.")] = None,
    confirm: Annotated[Path | None, Option(metavar="FILE", help="Write a sheet of confirmation runs.")] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Find the largest ranges that hold a yield in any combination. Exits with 1 if none do."""
    from optiforge import search
    from optiforge.tables import holds_only_plan, holds_only_predictions, run_sheet, sealed

    if output and confirm and output.resolve() == confirm.resolve():
        raise InputError(f"the ranges and the confirmation runs cannot both go to {output}")
    ranges = TableOutput(output, holds_only_predictions, source.files)
    plan = TableOutput(confirm, partial(holds_only_plan, study=source.study), source.files)
    search.check_window(source.study, min_yield, confidence)

    result = search.process_window(source.model, min_yield=min_yield, confidence=confidence, seed=source.seed)
    if as_json:
        print_json(result.to_dict())
    else:
        typer.echo(result)
    ranges.write(sealed(result.sheet()))
    plan.write(run_sheet(source.study, result.confirmation_runs()))
    write_page(report, source.model, result)
    if not result.reached:
        raise typer.Exit(1)
