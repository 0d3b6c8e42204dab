"""The exceptions and warnings that optiforge raises, and the checks and phrases that their messages share."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from numbers import Integral
from typing import TypeVar

T = TypeVar("T")


class OptiforgeError(Exception):
    """The root of all of optiforge's errors."""


class InputError(OptiforgeError, ValueError):
    """A study, table, file or option is wrong. The message names the place and the remedy."""


class FitError(OptiforgeError):
    """A surrogate could not be fitted to sound input."""


class MissingExtraError(OptiforgeError, ImportError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(f'{feature} needs the {extra} extra; in the optiforge folder, run: pip install ".[{extra}]"')


class OptiforgeWarning(UserWarning):
    """The result stands, but needs care."""


class ExtrapolationWarning(OptiforgeWarning):
    """A prediction was made where no run supports it."""


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is none of the known ones. It offers the nearest."""
    by_lower = {str(option).lower(): str(option) for option in known}
    if nearest := get_close_matches(str(name).lower(), by_lower, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {by_lower[nearest[0]]!r}?")
    return InputError(f"unknown {what} {name!r}; known: {', '.join(by_lower.values()) or 'none'}")


def look_up(what: str, name: str, table: Mapping[str, T]) -> T:
    """`table[name]`, or the error that offers the nearest name."""
    if name not in table:
        raise unknown(what, name, table)
    return table[name]


def whole_number(option: str, value: object, least: int = 1, most: int | None = None) -> int:
    """The value of an option that counts something."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    span = f", {least} or more" if most is None else f" from {least} to {most:,}"
    raise InputError(f"{option} must be a whole number{span}, not {value!r}")


def check_seed(seed: object) -> None:
    if seed is not None:
        whole_number("seed", seed, least=0)


def listed(items: Iterable[object], most: int = 6) -> str:
    """Names or numbers in a sentence: `A, B and C`, or with too many of them `A, B and 5 more`."""
    names = list(map(str, items))
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
