"""The command on the runs themselves: analyze."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import optiforge as of
from optiforge.cli.inputs import StudySource
from optiforge.cli.options import Json, Report, Terms, chosen_terms, output_option
from optiforge.cli.outputs import TableOutput, check_output
from optiforge.cli.printing import note, print_json, print_table
from optiforge.errors import InputError

if TYPE_CHECKING:
    from optiforge.analysis.analyses import Analyses


def analyze(
    source: StudySource,
    terms: Terms = None,
    reduce: Annotated[bool, Option("--reduce", help="Drop the terms that are not significant.")] = False,
    screen: Annotated[bool, Option("--screen", help="Say which factors matter, and which can be held.")] = False,
    output: Annotated[
        Path | None,
        output_option("Write the tables as .csv, .xlsx or .json; or screen, and write the next study as .toml."),
    ] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Estimate and test the effects of the factors."""
    from optiforge.analysis.screening import check_new
    from optiforge.tables import holds_only_predictions, sealed
    from optiforge.tables.write import WRITERS

    check_output(output, [*WRITERS, ".toml"])
    if next_study := output if output and output.suffix.lower() == ".toml" else None:
        check_new(next_study)
    if reduce and (screen or next_study):
        raise InputError("screening judges every factor in the full model; leave out --reduce")
    file = TableOutput(None if next_study else output, holds_only_predictions, source.files)
    study, runs, chosen = source.study, source.runs, chosen_terms(terms, source.study.factors)

    screening = of.screen(study, runs, terms=chosen) if screen or next_study else None
    analyses = screening.analyses if screening else of.analyze(study, runs, terms=chosen, reduce=reduce)
    if as_json:
        print_json(analyses.to_dict() | ({"screening": screening.to_dict()} if screening else {}))
    else:
        _print(analyses)
        if screening:
            typer.echo(f"\n{screening}")
    if screening and next_study:
        screening.save(next_study)
        note(f"Wrote the next stage's study to {next_study}")
    elif output:
        file.write(sealed(analyses.to_frame()))
    if report:
        from optiforge.report.analysis import write_analysis

        write_analysis(report, screening or analyses)
        note(f"Wrote the report to {report}")


def _print(analyses: Analyses) -> None:
    if analyses.notes:
        typer.echo("\n".join(analyses.notes))
    for name, chance in analyses.classes.items():
        print_table(chance.coefficients.reset_index(), title=f"\n{name}: log odds of {chance.event}", digits=5)
        print_table(chance.anova.reset_index(), title=f"\n{name}: likelihood-ratio tests", digits=5)
    for k, (name, one) in enumerate(analyses.items()):
        if k or analyses.notes:
            typer.echo()
        typer.echo("\n".join([*one.summary, *one.notes]))
        print_table(one.coefficients.reset_index(), title=f"\n{name}: coefficients in coded units", digits=5)
        print_table(one.anova.reset_index(), title=f"\n{name}: analysis of variance, R² = {one.r2:.4f}", digits=5)
