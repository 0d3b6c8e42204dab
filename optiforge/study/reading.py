"""How to read a table, where its file leaves something open."""

from typing import Annotated, Literal

from pydantic import field_validator

from optiforge.errors import InputError
from optiforge.study.section import Section, one_of


class Reading(Section):
    """These are keys of a study, keywords of `read_table`, and options of the commands."""

    sheet: str | None = None
    decimal: Annotated[Literal[".", ","], one_of("decimal mark", (".", ","))] | None = None
    dates: Annotated[Literal["day-first", "month-first"], one_of("value", ("day-first", "month-first"))] | None = None
    part: int | Literal["all"] | None = None

    @field_validator("part", mode="before")
    @classmethod
    def _number_or_all(cls, part: object) -> object:
        if part in (None, "all") or (str(part).isdecimal() and int(str(part)) > 0):
            return part
        raise InputError(f'expected a number from 1, or "all", got {part!r}')


def option(name: str, value: str) -> str:
    """For a message: one of them, wherever it can be given."""
    return f'--{name} {value} ({name}="{value}" in Python or in the study file)'
