"""The arguments and options that several commands share."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import is_dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from typer import Argument, Option

from optiforge.cli.outputs import check_output


def _checked_page(path: Path | None) -> Path | None:
    check_output(path, [".html", ".htm"])
    return path


StudyFile = Annotated[Path, Argument(metavar="STUDY", help="The study file.", show_default=False)]
Terms = Annotated[
    list[str] | None,
    Option(metavar="MODEL", help="linear, interactions, quadratic, cubic, or a list as in A,B,A:B,A^2."),
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an offline .html page.", callback=_checked_page)]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Seed = Annotated[int | None, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same result.")]


def output_option(text: str) -> Any:
    return Option("--output", "-o", metavar="FILE", help=text)


def with_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command as Typer needs it, which knows no groups: a dataclass among its parameters becomes its fields."""
    hints = get_type_hints(command, include_extras=True)
    parameters = signature(command).parameters
    groups = {name: with_groups(hints[name]) for name in parameters if is_dataclass(hints[name])}

    def call(**values: Any) -> Any:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in signature(group).parameters})
        return command(**values)

    flat = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY, annotation=hints[name])
        for name, parameter in parameters.items()
        if name not in groups
    ]
    flat += [field for group in groups.values() for field in signature(group).parameters.values()]
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    call.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    return call


def entries(options: list[str] | None, known: Iterable[str]) -> list[str]:
    """The entries of a repeated option. Commas part them, except within a known name."""
    piece = "|".join([*map(re.escape, sorted(filter(None, known), key=len, reverse=True)), "[^,]"])
    return [entry.strip() for text in options or () for entry in re.findall(f"(?:{piece})+", text) if entry.strip()]


def chosen_terms(options: list[str] | None, factors: Collection[str]) -> str | list[str] | None:
    """What --terms asks for: a list of terms, or a model by its name, which may be misspelt."""
    from optiforge.terms.choice import MODELS

    match entries(options, factors):
        case [word] if word in MODELS or (word.isalpha() and word not in factors):
            return word
        case terms:
            return terms or None
