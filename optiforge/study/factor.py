"""One factor: the values that it may take."""

from __future__ import annotations

from decimal import Decimal
from numbers import Integral
from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from optiforge.arrays import Array
from optiforge.errors import InputError
from optiforge.study.section import Bound, Goal, Real, Section, check_magnitude, check_order, check_target, is_finite

_MOST_STEPS = 10**15  # a float has no more digits


class Factor(Section):
    """A setting that can be chosen: a range (`low`, `high`, optionally `step`), or a list of `levels`.

    In arrays, a categorical factor is the index of its level, and any other is its value in its own unit.
    """

    low: Bound | None = None
    high: Bound | None = None
    step: Real | None = Field(None, gt=0)
    levels: tuple[Any, ...] | None = Field(default=None, max_length=10_000)
    categorical: bool | None = None
    unit: str = ""
    column: str | None = None
    goal: Goal | None = None
    target: Real | None = None
    weight: Real = Field(default=1.0, gt=0)
    std: Real | None = Field(None, ge=0)
    hard_to_change: bool = False

    @field_validator("levels")
    @classmethod
    def _plain_levels(cls, levels: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        if levels is None:
            return None
        plain = tuple(map(_plain_level, levels))
        if any(isinstance(level, str) for level in plain):
            plain = tuple(map(str, plain))
        if not plain:
            raise InputError("the list is empty")
        if len(set(plain)) < len(plain):
            raise InputError(f"{next(level for level in plain if plain.count(level) > 1)!r} is listed twice")
        return plain

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.levels is None:
            self._check_range()
        elif (self.low, self.high, self.step) != (None, None, None):
            raise InputError("give either levels, or low, high and step")
        if self.is_text and self.categorical is False:
            raise InputError("levels that are text are always categorical")
        if self.is_categorical and (self.goal or self.std):
            raise InputError("a categorical factor has no size, so it takes no goal and no std")
        check_target(self.goal, self.target)
        if self.weight != 1 and not self.goal:
            raise InputError("weight says how much a goal counts, so it needs a goal")
        return self

    def _check_range(self) -> None:
        if self.categorical:
            raise InputError("a categorical factor needs levels")
        if self.low is None or self.high is None:
            raise InputError("give low and high, or levels")
        check_order(self.low, self.high, "; levels = [x] holds it fixed")
        if (self.count or 0) > _MOST_STEPS:
            raise InputError(f"step ({self.step:g}) gives more than {_MOST_STEPS:.0e} values; leave it out")
        if self.count == 1:
            raise InputError(f"step ({self.step:g}) is larger than the range {self.low:g} to {self.high:g}")
        if self.step == 1 and not self.low.is_integer():
            raise InputError(f"step = 1 makes an integer factor, but low is {self.low:g}")

    @property
    def is_text(self) -> bool:
        return self.levels is not None and isinstance(self.levels[0], str)

    @property
    def is_categorical(self) -> bool:
        return self.is_text or bool(self.categorical)

    @property
    def is_whole(self) -> bool:
        """Whether every value that it can be set to is a whole number."""
        if self.is_text or self.count is None:
            return False
        return all(float(value or 0).is_integer() for value in self.levels or (self.low, self.step))

    @property
    def count(self) -> int | None:
        """How many values it can take; None if it is continuous."""
        if self.levels is not None:
            return len(self.levels)
        if self.step is None:
            return None
        return int((_decimal(self.high) - _decimal(self.low)) / _decimal(self.step) + Decimal("1e-9")) + 1

    @property
    def bounds(self) -> tuple[float, float]:
        """Its lowest and highest array value."""
        low, high = self.from_unit(np.array([0.0, 1.0]))
        return float(low), float(high)

    def from_unit(self, u: Array) -> Array:
        """Map 0..1 onto its array values, giving each step or level an equal share."""
        if (count := self.count) is None:
            assert self.low is not None and self.high is not None
            return np.clip((1 - u) * self.low + u * self.high, self.low, self.high)
        return self._nth(np.clip(np.floor(u * count), 0, count - 1))

    def snap(self, x: Array) -> Array:
        """The nearest array values that it can be set to."""
        if (count := self.count) is None:
            return np.clip(x, self.low, self.high)
        if self.step is not None and self.low is not None:
            return self._nth(np.clip(np.rint((x - self.low) / self.step), 0, count - 1))
        values = self._nth(np.arange(count))
        return values[np.searchsorted((values[1:] + values[:-1]) / 2, x)]

    def beside(self, value: float, steps: int) -> float:
        """The array value that lies some steps or levels from one that it can be set to, within its bounds."""
        if self.step is not None:
            return float(self.snap(np.array(value + steps * self.step)))
        values = self._nth(np.arange(self.count or 0))
        return float(values[np.clip(np.searchsorted(values, value) + steps, 0, len(values) - 1)])

    def _nth(self, index: Array) -> Array:
        if self.step is not None and self.low is not None:
            decimals = max(-int(_decimal(value).as_tuple().exponent) for value in (self.low, self.step))
            return np.round(self.low + index * self.step, decimals) + 0.0  # 0.3, and never -0.0
        if self.is_categorical:
            return index.astype(float)
        return np.sort(np.array(self.levels, dtype=float))[index.astype(int)]


def _decimal(value: float | None) -> Decimal:
    return Decimal(repr(value))


def _plain_level(level: Any) -> str | int | float:
    if isinstance(level, bool | np.bool_):
        return str(level).lower()
    if isinstance(level, str) and level.strip():
        return str(level)
    if is_finite(level):
        check_magnitude(level)
        return int(level) if isinstance(level, Integral) else float(level)
    raise InputError(f"a level is text or a number, not {level!r}")
