"""What is known of a response before any run. It is only declared here; `optiforge.hybrid` computes it."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator, model_validator

from optiforge.errors import InputError
from optiforge.formula import Formula, parse
from optiforge.study.section import Real, Section, check_address, is_finite

_SOURCES = ("formula", "function", "model", "table")


class Physics(Section):
    """One of a `formula`, a Python `function`, a built-in `model` or a `table` of simulation runs.

    Each of the `constants` is a number, or [low, high] to calibrate it; a column of a table may leave the range out.
    `inputs` gives arguments of a function or model as formulas of the factors, and `output` picks one of its results,
    or the column of a table. `function` and `table` are relative to `home`, which is the folder of the study file.
    """

    formula: str | None = None
    function: Any = None
    model: str | None = None
    table: Any = None
    constants: dict[str, Any] = Field(default_factory=dict)
    inputs: dict[str, str | Real] = Field(default_factory=dict)
    output: str | None = None
    pattern: str = "auto"
    home: Path = Path()

    @classmethod
    def of(cls, source: Any) -> "Physics":
        """Text is a formula, a callable is a function, and a DataFrame or a file is a table."""
        if isinstance(source, Physics):
            return source
        if isinstance(source, Mapping):
            return cls(**source)
        is_formula = isinstance(source, str) and not re.search(r"\.[A-Za-z]+$", source)  # none ends as a file does
        return cls(**{"formula" if is_formula else "function" if callable(source) else "table": source})

    @field_validator("function")
    @classmethod
    def _callable(cls, function: Any) -> str | Callable[..., Any] | None:
        if function is not None and not callable(function):
            check_address(function)
        return function

    @field_validator("table")
    @classmethod
    def _plain(cls, table: Any) -> Path | dict[Any, Any] | None:
        """A DataFrame is kept as its columns, so that studies can still be compared."""
        if isinstance(table, pd.DataFrame):
            return table.to_dict("list")
        if not isinstance(table, str | Path | dict | None):
            raise InputError(f"expected a file or a DataFrame of simulation runs, got {type(table).__name__}")
        return Path(table) if isinstance(table, str) else table

    @field_validator("constants", mode="before")
    @classmethod
    def _ranges(cls, constants: Any) -> Any:
        if isinstance(constants, list | tuple):
            constants = dict.fromkeys(map(str, constants), ())
        if not isinstance(constants, Mapping):
            return constants
        return {name: _constant(name, value) for name, value in constants.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(getattr(self, source) is not None for source in _SOURCES) != 1:
            raise InputError(f"give exactly one of {', '.join(_SOURCES)}")
        if self.inputs and self.function is None and self.model is None:
            raise InputError("inputs go with a function or a model")
        if self.output and self.formula is not None:
            raise InputError("a formula has one result, so it takes no output")
        if self.table is None and (bare := [name for name, ends in self.unknowns.items() if not ends]):
            raise InputError(f"the constant {bare[0]} needs a range, as in constants = {{ {bare[0]} = [0, 1] }}")
        used = {name for formula in self.formulas for name in formula.names}
        if self.formula is not None and (idle := self.constants.keys() - used):
            raise InputError(f"the formula does not use the constant {min(idle)!r}")
        return self

    @property
    def formulas(self) -> list[Formula]:
        return [parse(str(text)) for text in ([self.formula] if self.formula is not None else self.inputs.values())]

    @property
    def unknowns(self) -> dict[str, tuple[float, ...]]:
        """The constants to calibrate, with their ranges."""
        return {name: ends for name, ends in self.constants.items() if isinstance(ends, tuple)}

    @property
    def knowns(self) -> dict[str, float]:
        return {name: value for name, value in self.constants.items() if not isinstance(value, tuple)}


def _constant(name: str, value: Any) -> float | tuple[float, ...]:
    match value.tolist() if isinstance(value, np.ndarray) else value:
        case []:
            return ()
        case [low, high] if is_finite(low) and is_finite(high) and low < high:
            return float(low), float(high)
        case _ if is_finite(value):
            return float(value)
    raise InputError(f"{name} is a number, or [low, high] to calibrate it; got {value!r}")
