"""What a response is known to obey. It is only declared here; `optiforge.hybrid` trains a network on it."""

from collections.abc import Mapping
from functools import cache
from itertools import product
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from optiforge.errors import InputError, look_up
from optiforge.formula import Call, Formula, conjuncts, parse
from optiforge.formula.tree import CONSTANTS
from optiforge.study.factor import Factor
from optiforge.study.section import FormulaText, Real, Section, check_order


@cache
def slopes(names: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """How an equation writes `u` and its first and second derivatives, with what each is differentiated by."""
    return {"_".join(("u", *by)): by for order in range(3) for by in product(names, repeat=order)}


@cache
def equation_parts(text: str, names: tuple[str, ...]) -> tuple[Formula, ...]:
    """The parts of an equation that must all hold, checked against the `names` of the factors and coordinates."""
    parts, reserved = conjuncts(parse(text)), ("physics", *slopes(names))
    for part in parts:
        for name in sorted(part.names - CONSTANTS.keys()):
            look_up("name in an equation", name, dict.fromkeys((*names, *reserved)))
            if name in names and name in reserved:
                raise InputError(f"{name} has a meaning of its own in an equation; rename the factor")
        if part.names.isdisjoint(slopes(names)):
            raise InputError(f"{part} uses neither the response u nor a slope such as u_{names[0]}")
        if isinstance(part, Call) and part.function in ("or", "!="):
            raise InputError(f"a network cannot be held to {part}; write it with ==, <=, >= and `and`")
    return tuple(parts)


class Law(Section):
    """An `equation` in the response `u`, its slopes such as `u_t`, and the factors, of which `at` may fix some."""

    equation: FormulaText
    at: dict[str, Real] = Field(default_factory=dict)
    weight: Real = Field(default=1.0, gt=0)


class Laws(Section):
    """The factors that the response rises or falls with, the `low` and `high` that it stays within, and `equations`."""

    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    low: Real | None = None
    high: Real | None = None
    equations: tuple[Law, ...] = ()

    @field_validator("equations", mode="before")
    @classmethod
    def _from_text(cls, equations: Any) -> Any:
        if not isinstance(equations, list | tuple):
            return equations
        return [{"equation": one} if isinstance(one, str) else one for one in equations]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.increasing or self.decreasing or self.equations) and self.low is None and self.high is None:
            raise InputError(f"give at least one of {', '.join(Laws.model_fields)}")
        if both := set(self.increasing) & set(self.decreasing):
            raise InputError(f"{min(both)} is listed as both increasing and decreasing")
        if self.low is not None and self.high is not None:
            check_order(self.low, self.high)
        return self

    def check(self, factors: Mapping[str, Factor]) -> None:
        for name in (*self.increasing, *self.decreasing, *(name for law in self.equations for name in law.at)):
            if look_up("factor", name, factors).is_categorical:
                raise InputError(f"{name} is categorical; name a factor that is a number")
        for law in self.equations:
            equation_parts(law.equation, tuple(factors))
            for name, value in law.at.items():
                low, high = factors[name].bounds
                if not low <= value <= high:
                    raise InputError(
                        f"at has {name} = {value:g}, but the equations hold only from {low:g} to {high:g}; "
                        "widen the factor's range to reach it"
                    )
