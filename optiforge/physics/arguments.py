"""Reading and checking the arguments of a reference model."""

from collections.abc import Callable, Iterable, Mapping
from inspect import signature
from typing import Any

import numpy as np

from optiforge.arrays import Array
from optiforge.errors import InputError

Rule = tuple[str, str, Array]  # an argument, what it must be, and in which settings it is that


def with_defaults(model: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    call = signature(model).bind(**arguments)
    call.apply_defaults()
    return call.arguments


def as_arrays(arguments: Mapping[str, Any], *, ndmin: int = 0) -> dict[str, Array]:
    """Floats of one shape, with at least `ndmin` axes."""
    arrays = (np.array(value, float, ndmin=ndmin) for value in arguments.values())
    return dict(zip(arguments, np.broadcast_arrays(*arrays), strict=True))


def require(
    model: str, given: Mapping[str, Array], rules: Iterable[Rule], *, positive: Iterable[str], unsigned: Iterable[str]
) -> None:
    """All that is `given` must be finite, and follow the `rules`. What is `unsigned` may be 0, but not negative."""
    for name, rule, holds in (
        *((name, "a finite number", np.isfinite(values)) for name, values in given.items()),
        *((name, "above 0", given[name] > 0) for name in positive),
        *((name, "0 or more", given[name] >= 0) for name in unsigned),
        *rules,
    ):
        if not holds.all():
            row = int(holds.argmin())
            raise InputError(f"{model}, setting {row + 1}: {name} is {given[name].flat[row]:g}; it must be {rule}")
