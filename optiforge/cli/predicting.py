"""The command that asks a model: predict."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from optiforge.cli.inputs import ModelSource
from optiforge.cli.options import Json, output_option
from optiforge.cli.outputs import TableOutput
from optiforge.cli.printing import note, print_json, print_table
from optiforge.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

    from optiforge.model import Model
    from optiforge.study import Study


def predict(
    source: ModelSource,
    at: Annotated[Path | None, Option(metavar="FILE", help="A table of settings.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="One setting; repeat it for each factor.")
    ] = None,
    level: Annotated[float, Option(metavar="P", help="The chance that an interval holds a new run.")] = 0.9,
    output: Annotated[Path | None, output_option("Write the predictions as .csv, .xlsx or .json.")] = None,
    as_json: Json = False,
) -> None:
    """Predict the responses at given settings, with intervals."""
    from optiforge.tables import holds_only_predictions, sealed, settings

    if (at is None) == (not assignments):
        raise InputError("give the settings either with --at FILE, or with --set NAME=VALUE for each factor")
    if not 0 < level < 1:
        raise InputError(f"--level must lie between 0 and 1, as in 0.9; got {level:g}")
    reader = source.reader.for_others()
    if at and source.is_saved:  # there are no runs to read, so the options are meant for the settings
        reader, source = source.reader, replace(source, reader=reader)
    study = source.study
    file = TableOutput(output, holds_only_predictions, [at, *source.files])
    given = reader.read(study, at) if at else _setting(study, assignments or [], reader.decimal)
    if not len(X := settings(study, given)):
        raise InputError(f"{at} holds no settings")

    model, points = source.model, study.space.decode(X)
    doubts = [f"{name}: {one.summary}" for name, one in model.fits.items() if not one.informative]
    for text in [*doubts, *model.notes]:
        note(f"warning: {text}")
    result = _predictions(model, points, level)
    file.write(sealed(result))
    if as_json:
        print_json(result)
    elif not output:
        print_table(result, title=f"Predictions with {100 * level:g} % intervals", digits=6)


def _predictions(model: Model, points: pd.DataFrame, level: float) -> pd.DataFrame:
    """The settings, each response beside its interval, and how far the runs are."""
    import pandas as pd

    interval = model.interval(points, level=level)
    parts = [points]
    for name, values in model.predict(points).items():
        parts += [values.to_frame(), interval.filter([f"{name}_low", f"{name}_high"])]
    parts.append(model.support(points)[["distance", "extrapolated"]])
    table = pd.concat(parts, axis=1)
    while (taken := table.columns.duplicated()).any():  # a response may itself be called distance
        table.columns = table.columns.where(~taken, table.columns + "_")
    return table


def _setting(study: Study, assignments: list[str], decimal: str | None) -> pd.DataFrame:
    """The table of one row that the --set options describe."""
    import pandas as pd

    from optiforge.tables.cells import readings

    names = {study.column(name): name for name in study.factors} | {name: name for name in study.factors}
    values: dict[str, object] = {}
    for text in assignments:
        if "=" not in text:
            raise InputError(f"--set takes NAME=VALUE, got {text!r}")
        key = max((key for key in names if text.startswith(f"{key}=")), key=len, default=None)  # both may contain =
        if key is None:
            raise unknown("factor", text.split("=")[0], names)
        if names[key] in values:
            raise InputError(f"--set gives {key!r} twice; for several settings, use --at FILE")
        value = text[len(key) + 1 :]
        numbers = {} if study.factors[names[key]].is_text else readings([value])
        if decimal not in numbers and len(numbers) > 1 and "," in value:
            raise InputError(f"--set {text} can be read two ways; name the mark with --decimal , or --decimal .")
        values[names[key]] = numbers[decimal][0] if decimal in numbers else value
    if missing := [name for name in study.factors if name not in values]:
        raise InputError(f"--set gives no value for {', '.join(missing)}")
    point = pd.DataFrame([{study.column(name): value for name, value in values.items()}])
    point.attrs["file"] = "--set"
    return point
