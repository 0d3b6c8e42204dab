"""Commands that come before the runs: init and design."""

from __future__ import annotations

import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from optiforge.cli.inputs import Reader, read_study
from optiforge.cli.options import Json, Seed, StudyFile, Terms, chosen_terms, entries, output_option
from optiforge.cli.outputs import TableOutput, check_output
from optiforge.cli.printing import note, print_json, print_table
from optiforge.errors import InputError
from optiforge.files import write_bytes

if TYPE_CHECKING:
    from optiforge.designs import Diagnosis
    from optiforge.study import Study

_KINDS = (
    "full-factorial, fractional, fold-over, plackett-burman, definitive-screening, taguchi, star, central-composite, "
    "box-behnken, optimal, split-plot, mixture, lhs or sobol."
)


def init(
    table: Annotated[Path, Argument(metavar="TABLE", help="A table of runs.", show_default=False)],
    reader: Reader,
    output: Annotated[Path, output_option("The study file to write.")] = Path("study.toml"),
    responses: Annotated[
        list[str] | None, Option(metavar="NAMES", help="The measured columns, with commas or repeated.")
    ] = None,
) -> None:
    """Draft a study file from a table, to edit."""
    import tomllib

    from optiforge.study import Study
    from optiforge.tables import draft_study

    check_output(output, [".toml"])
    if output.exists():
        raise InputError(f"{output} exists, so it is not overwritten; choose another name with -o")
    runs = reader.read(None, table)
    data, folder = table.resolve(), output.resolve().parent
    relative = os.path.relpath(data, folder) if data.drive == folder.drive else data
    text = draft_study(runs, responses=entries(responses, runs.columns), data=relative, reading=asdict(reader))
    study = Study.from_dict(tomllib.loads(text))
    write_bytes(output, text.encode())
    typer.echo(f"Factors: {', '.join(study.factors)}\nResponses: {', '.join(study.responses) or 'none'}")
    note(f"Wrote {output}. Check the roles and the ranges there, and give a response a goal.")


def design(
    study_file: StudyFile,
    reader: Reader,
    kind: Annotated[str | None, Option(metavar="NAME", help=_KINDS)] = None,
    purpose: Annotated[
        str | None, Option(metavar="NAME", help="screen, model or explore: choose the kind for it. Otherwise, lhs.")
    ] = None,
    runs: Annotated[int | None, Option(metavar="N", help="How many runs; with a purpose, the most.")] = None,
    levels: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]N", help="Levels in full-factorial or taguchi: of all factors, or one."),
    ] = None,
    resolution: Annotated[int | None, Option(metavar="N", help="Of a fraction: 3, 4, 5 or more.")] = None,
    fold: Annotated[
        list[str] | None, Option(metavar="NAME", help="A factor that fold-over mirrors; by default all.")
    ] = None,
    alpha: Annotated[
        str | None, Option(metavar="VALUE", help="Of central-composite: face, rotatable, orthogonal or a number.")
    ] = None,
    outside: Annotated[bool, Option("--outside", help="Let the axial runs lie outside the bounds.")] = False,
    terms: Terms = None,
    criterion: Annotated[str | None, Option(metavar="D|I", help="What an optimal design is best in.")] = None,
    pattern: Annotated[
        str | None, Option(metavar="NAME", help="Of a mixture: lattice, centroid, vertices or optimal.")
    ] = None,
    degree: Annotated[int | None, Option(metavar="N", help="Of a mixture's lattice: shares in steps of 1/N.")] = None,
    whole_plots: Annotated[int | None, Option(metavar="N", help="How often hard-to-change factors are set.")] = None,
    blocks: Annotated[int | None, Option(metavar="N", help="Days or lots to divide the runs among.")] = None,
    replicates: Annotated[int | None, Option(metavar="N", help="How often to run the whole design.")] = None,
    centre_points: Annotated[int | None, Option(metavar="N", help="Runs in the middle of the ranges.")] = None,
    centre: Annotated[bool | None, Option(help="Whether a star has its centre point; by default it does.")] = None,
    previous: Annotated[Path | None, Option(metavar="TABLE", help="Earlier runs to add to.")] = None,
    check: Annotated[Path | None, Option(metavar="TABLE", help="Only diagnose this existing plan.")] = None,
    effect: Annotated[float | None, Option(metavar="SIZE", help="For the power; by default twice the noise.")] = None,
    noise: Annotated[float, Option(metavar="STD", help="The standard deviation from run to run.")] = 1.0,
    output: Annotated[Path | None, output_option("Write the sheet as .csv, .xlsx or .json.")] = None,
    as_json: Json = False,
    seed: Seed = None,
) -> None:
    """Plan runs, as a randomized sheet to fill in, and say what they can show."""
    from optiforge import designs
    from optiforge.tables import holds_only_plan, run_sheet

    study = read_study(study_file)
    file = TableOutput(output, lambda path: holds_only_plan(path, study), [previous])
    earlier = reader.read(study, previous) if previous else None
    model = chosen_terms(terms, study.factors)
    diagnose = partial(designs.diagnose, study, terms=model, effect=effect, noise=noise, previous=earlier)
    options: dict[str, Any] = {
        "purpose": purpose,
        "runs": runs,
        "levels": _level_counts(study, levels) if levels else None,
        "resolution": resolution,
        "factors": entries(fold, study.factors) or None,
        "alpha": float(alpha) if alpha and alpha.replace(".", "", 1).isdecimal() else alpha,
        "outside": outside or None,
        "criterion": criterion,
        "pattern": pattern,
        "degree": degree,
        "whole_plots": whole_plots,
        "blocks": blocks,
        "replicates": replicates,
        "centre_points": centre_points,
        "centre": centre,
    }
    if check:
        if any(value is not None for value in (kind, output, *options.values())):
            raise InputError("--check makes no plan; it goes with --terms, --effect, --noise, --previous and --json")
        _print_diagnosis(diagnose(reader.read(study, check)), as_json)
        return

    is_modelled = purpose != "explore" and pattern in (None, "optimal") and degree is None
    if is_modelled and (kind is None or "terms" in designs.options_of(kind)):
        options["terms"] = model  # for the others, only the diagnostics use it
    plan = designs.design(study, kind, previous=earlier, seed=seed, **options)
    try:
        diagnosis = str(diagnose(plan))
    except InputError as error:
        if terms or effect is not None or noise != 1:
            raise
        diagnosis = f"Not diagnosed: {error}"
    rows = run_sheet(study, plan)
    file.write(rows)
    if as_json:
        print_json(rows)
    elif not output:
        print_table(rows, digits=10)
    note("\n".join(filter(None, [plan.attrs.get("reason"), diagnosis])))


def _print_diagnosis(diagnosis: Diagnosis, as_json: bool) -> None:
    if as_json:
        tables = {"terms": diagnosis.terms.reset_index(), "alias_matrix": diagnosis.alias_matrix.to_dict("index")}
        print_json(vars(diagnosis) | tables | {"resolution": diagnosis.resolution})
    else:
        typer.echo(diagnosis)


def _level_counts(study: Study, options: list[str]) -> int | dict[str, int]:
    """What the --levels options ask for. A bare number is for the factors that none of them names."""
    counts = {}
    for text in options:
        name, _, count = text.rpartition("=")
        if not count.isdecimal():
            raise InputError(f"--levels takes a whole number, or NAME=NUMBER for one factor; got {text!r}")
        counts[name] = int(count)
    if (common := counts.pop("", None)) is None:
        return counts
    ranges = {name: min(common, f.count or common) for name, f in study.factors.items() if not f.levels}
    return ranges | counts if counts else common
