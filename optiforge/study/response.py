"""One response: what is wanted of it."""

from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from optiforge.errors import InputError
from optiforge.study.laws import Laws
from optiforge.study.physics import Physics
from optiforge.study.section import (
    FormulaText,
    Goal,
    Real,
    Section,
    check_order,
    check_target,
    is_finite,
    is_number,
    one_of,
)

Kind = Annotated[Literal["continuous", "count", "class"], one_of("kind", ("continuous", "count", "class"))]


class Response(Section):
    """An outcome of a run, measured or derived by `formula`.

    `low` and `high` are specification limits, and `possible` is the physical range. For a class, `target` is the
    wanted class: an objective with a `goal`, and a requirement without one.
    """

    goal: Goal | None = None
    target: Any = None
    low: Real | None = None
    high: Real | None = None
    possible: tuple[Any, Any] | None = None
    desirable: tuple[Real, Real] | None = None
    weight: Real = Field(default=1.0, gt=0)
    kind: Kind = "continuous"
    formula: FormulaText | None = None
    unit: str = ""
    column: str | None = None
    std_column: str | None = None
    physics: Physics | None = None
    obeys: Laws | None = None

    @field_validator("possible", mode="before")
    @classmethod
    def _ordered(cls, possible: Any) -> tuple[float, float] | None:
        match possible:
            case None:
                return None
            case (floor, ceiling) if is_number(floor) and is_number(ceiling) and floor < ceiling:
                return float(floor), float(ceiling)
        raise InputError(f"expected the lowest and the highest value, as in [0, inf], got {possible!r}")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.formula is not None and (self.column or self.std_column or self.kind != "continuous"):
            raise InputError("a response with a formula is computed, so it takes no column, std_column or kind")
        if (self.physics or self.obeys) and (self.formula is not None or self.kind == "class"):
            key = "physics" if self.physics else "obeys"
            raise InputError(f"{key} goes with a measured number, not with a formula or a class")
        if (self.desirable or self.weight != 1) and not self.goal:
            raise InputError("desirable and weight say how much a goal counts, so they need a goal")
        if self.kind == "class":
            self._check_class()
        else:
            self._check_number()
        return self

    def _check_class(self) -> None:
        if (self.low, self.high, self.possible, self.std_column, self.desirable) != (None,) * 5:
            raise InputError("a class takes no low, high, possible, desirable or std_column; name its target class")
        if self.goal and self.target is None:
            raise InputError('a goal needs the class that it is about, as in target = "pass"')
        if not isinstance(self.target, str | int | float | None):
            raise InputError(f"target must be one class, got {self.target!r}")

    def _check_number(self) -> None:
        if self.target is not None and not is_finite(self.target):
            raise InputError(f"target must be a number, got {self.target!r}")
        check_target(self.goal, self.target)
        (low, high), (floor, ceiling) = self.limits, self.physical_range
        check_order(low, high)
        if low > ceiling or high < floor:
            raise InputError(f"the limits lie outside the possible range {floor:g} to {ceiling:g}")
        if self.target is not None and not max(low, floor) <= self.target <= min(high, ceiling):
            raise InputError(f"target ({self.target:g}) lies outside {max(low, floor):g} to {min(high, ceiling):g}")
        if self.desirable and not self.desirable[0] < self.desirable[1]:
            raise InputError("desirable takes the lower value first, whatever the goal, as in [120, 170]")
        if self.desirable and self.target is not None and not self.desirable[0] < self.target < self.desirable[1]:
            raise InputError(f"target ({self.target:g}) must lie between the two values of desirable")

    @property
    def limits(self) -> tuple[float, float]:
        """The specification limits, infinite where none is given."""
        return -inf if self.low is None else self.low, inf if self.high is None else self.high

    @property
    def is_limited(self) -> bool:
        """Whether a setting must meet a specification on it."""
        if self.kind == "class":
            return self.target is not None and self.goal is None
        return self.low is not None or self.high is not None

    @property
    def physical_range(self) -> tuple[float, float]:
        floor, ceiling = self.possible or (-inf, inf)
        return max(floor, 0.0) if self.kind == "count" else floor, ceiling
