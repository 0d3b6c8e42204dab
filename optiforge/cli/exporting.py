"""The command that hands a model over: export."""

from pathlib import Path
from typing import Annotated

import typer

from optiforge.cli.inputs import ModelSource
from optiforge.cli.options import Json, output_option
from optiforge.cli.outputs import check_output
from optiforge.cli.printing import print_json


def export(
    source: ModelSource,
    output: Annotated[Path, output_option("The .py, .c or .xlsx file to write.")],
    allow_rough: Annotated[
        bool, typer.Option("--allow-rough", help="Write a stand-in even if it is far from the model.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the model as Python, C or an Excel workbook that works without optiforge."""
    from optiforge.model.export import FORMATS, check_replaceable

    check_output(output, FORMATS)
    check_replaceable(output)  # before a long fit
    result = source.model.export(output, allow_rough=allow_rough)
    if as_json:
        print_json({"path": str(output), "exact": result.exact, "deviation": result.deviation.reset_index()})
    else:
        typer.echo(result)
