"""What every section of a study shares: it is immutable, and says plainly what is wrong with it."""

import math
from collections.abc import Mapping
from numbers import Real as RealNumber
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from optiforge.errors import InputError, unknown
from optiforge.formula import parse

_LARGEST = 1e100  # squares and ratios are still numbers


def one_of(what: str, known: tuple[str, ...]) -> BeforeValidator:
    """A validator that offers the nearest known word."""

    def check(word: object) -> object:
        if word not in known:
            raise unknown(what, word, known)
        return word

    return BeforeValidator(check)


def _no_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise InputError(f"expected a number, got {str(value).lower()}")
    return value


def is_number(value: Any) -> bool:
    return isinstance(value, RealNumber) and not isinstance(value, bool)


def is_finite(value: Any) -> bool:
    return is_number(value) and math.isfinite(value)


def check_order(low: float, high: float, remedy: str = "") -> None:
    if low >= high:
        raise InputError(f"low ({low:g}) must be below high ({high:g}){remedy}")


def check_target(goal: str | None, target: object) -> None:
    if (goal == "target") != (target is not None):
        raise InputError('goal = "target" and target go together')


def check_address(function: object) -> None:
    if not (isinstance(function, str) and all(function.rpartition(":"))):
        raise InputError(f'write function as "file.py:name" or "module:name", not {function!r}')


def check_magnitude(value: Any) -> Any:
    if value and not 1 / _LARGEST <= abs(value) <= _LARGEST:
        raise InputError(f"the size of {value:g} lies outside {1 / _LARGEST:g} to {_LARGEST:g}; use another unit")
    return value


def _parses(text: str) -> str:
    parse(text)
    return text


FormulaText = Annotated[str, AfterValidator(_parses)]
Goal = Annotated[Literal["minimize", "maximize", "target"], one_of("goal", ("minimize", "maximize", "target"))]
Real = Annotated[float, BeforeValidator(_no_truth_value)]
Bound = Annotated[Real, AfterValidator(check_magnitude)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise InputError(_explain(error)) from None
        except OverflowError:
            raise InputError("a number has too many digits") from None
        except RecursionError:
            raise InputError("keys or lists are nested too deeply") from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, keys: Any) -> Any:
        if isinstance(keys, Mapping):
            for key in keys:
                if key not in cls.model_fields:
                    raise unknown("key", key, cls.model_fields)
        return keys

    def __repr_args__(self) -> Any:
        fields = type(self).model_fields
        return [(key, value) for key, value in super().__repr_args__() if value != fields[str(key)].default]


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    match first["type"]:
        case "value_error":
            cause = str(first["ctx"]["error"])
        case "missing":
            cause = "this is required"
        case "model_type" | "dict_type":
            cause = f"expected a section with keys, got {first['input']!r}"
        case "too_long" if first["ctx"]["max_length"] > 2:
            cause = f"there are {len(first['input']):,}, and the limit is {first['ctx']['max_length']:,}"
        case "tuple_type":
            cause = f"expected a list in square brackets, got {first['input']!r}"
        case _:
            cause = f"{first['msg'].replace('Input should be', 'expected')}, got {first['input']!r}"
    place = ".".join(key for key in first["loc"] if isinstance(key, str))
    return f"{place}: {cause}" if place else cause
