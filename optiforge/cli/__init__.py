"""The command line. It parses and prints; each command imports what it needs, so that help is instant."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

import typer

from optiforge.cli import analysing, examples, exporting, fitting, learning, planning, predicting, searching
from optiforge.cli.options import with_groups
from optiforge.cli.printing import plain_warnings
from optiforge.errors import InputError, OptiforgeError

app = typer.Typer(
    help="From a table of molding or casting runs to recommended settings.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    planning.init,
    planning.design,
    analysing.analyze,
    fitting.fit,
    predicting.predict,
    searching.optimize,
    searching.window,
    learning.suggest,
    learning.run,
    exporting.export,
    examples.example,
):
    app.command()(with_groups(command))


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 0 if done, 2 for bad input, and 1 for anything else."""
    # Loading the libraries makes many objects that all stay, and the collector would go through them repeatedly.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows has no θ
    with plain_warnings():
        try:
            app(arguments, prog_name="optiforge")
        except OptiforgeError as error:
            typer.echo(f"error: {error}", err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)
