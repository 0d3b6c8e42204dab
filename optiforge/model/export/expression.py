"""Arithmetic on one setting, recorded so that it can be printed in any language.

An expression is a scalar or a vector, and a scalar combines with any vector. numpy's operators and functions work on
expressions, so elementwise code that was written for arrays records itself. What involves no expression stays a
plain number or array.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from optiforge.arrays import Array

Value = Any  # an expression, a number or a vector of numbers

# What each language must have, by numpy's names. A comparison gives 1 or 0.
SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
COMPARISONS = {"less": "<", "less_equal": "<=", "equal": "==", "not_equal": "!="}
FUNCTIONS = (
    *("negative", "absolute", "square", "sqrt", "power", "exp", "log", "log10", "floor", "minimum", "maximum"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "tanh", "erf", "isfinite"),
)
ELEMENTWISE = {*SIGNS, *COMPARISONS, *FUNCTIONS, "where", "take", "position"}

_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "power": 1, "minimum": np.inf, "maximum": -np.inf}
_MADE: WeakValueDictionary[tuple[Any, ...], Expression] = WeakValueDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Expression(NDArrayOperatorsMixin):
    """Equal expressions are one object, so what several predictors share is computed and stored once."""

    operation: str
    arguments: tuple[Expression, ...]
    size: int  # 0 for a scalar
    value: Any  # a constant's array, or an input's column
    varies: bool  # with the inputs

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("an expression has no value yet; use np.where")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Value, out: Any = None) -> Value:
        name = ufunc.__name__
        if name in _COMPOSED:
            return _COMPOSED[name](*values)
        if method != "__call__" or name not in ELEMENTWISE:
            return NotImplemented
        if name in ("add", "multiply") and not isinstance(values[0], Expression):
            values = values[::-1]
        if name in _NEUTRAL and _is(values[1], _NEUTRAL[name]):
            return values[0]
        return np.square(values[0]) if name == "power" and _is(values[1], 2) else _node(name, values)

    def __array_function__(self, function: Any, types: Any, values: Any, options: Any) -> Value:
        composed = _COMPOSED.get(function.__name__)
        return composed(*values, **options) if composed else NotImplemented


def inputs(count: int) -> list[Value]:
    return [_made("input", (), 0, j) for j in range(count)]


def expression(value: Value) -> Expression:
    if isinstance(value, Expression):
        return value
    array = np.array(value, dtype=float)
    return _made("constant", (), array.size if array.ndim else 0, array)


def stack(scalars: Sequence[Value]) -> Value:
    return _node("stack", scalars, len(scalars)) if _recorded(*scalars) else np.array(scalars, dtype=float)


def take(vector: Value, places: Value) -> Value:
    """`vector[places]`."""
    if not _recorded(vector, places):
        return np.asarray(vector)[np.asarray(places, dtype=int)]
    return _node("take", (vector, places), expression(places).size)


def total(vector: Value) -> Value:
    return _node("total", [vector], 0) if _recorded(vector) else float(np.sum(vector))


def least(vector: Value) -> Value:
    return _node("least", [vector], 0)


def dot(matrix: Array, vector: Value) -> Value:
    """`matrix @ vector`."""
    if not len(matrix):
        return np.zeros(0)
    return _node("dot", (matrix, vector), len(matrix)) if _recorded(vector) else matrix @ vector


def pairs(count: int) -> tuple[Value, Value]:
    """The row and the column of each element of a square matrix, row after row."""
    position = _made("position", (), count**2, None)
    rows = np.floor(position / count)
    return rows, position - rows * count


def whiten(matrix: Value, vector: Value) -> Value:
    """L⁻¹ `vector`, where L Lᵀ is the matrix, given row after row. Only uncertainty needs it, and `pairs`."""
    return _node("solve", (_node("cholesky", [matrix]), vector), vector.size)


def _node(operation: str, values: Sequence[Value], size: int | None = None) -> Expression:
    arguments = tuple(map(expression, values))
    return _made(operation, arguments, max(one.size for one in arguments) if size is None else size, None)


def _made(operation: str, arguments: tuple[Expression, ...], size: int, value: Any) -> Expression:
    content = (value.shape, value.tobytes()) if operation == "constant" else value
    varies = operation == "input" or any(argument.varies for argument in arguments)
    key = (operation, size, content, *map(id, arguments))
    return _MADE.setdefault(key, Expression(operation, arguments, size, value, varies))


def _recorded(*values: Value) -> bool:
    return any(isinstance(value, Expression) for value in values)


def _is(value: Value, number: float) -> bool:
    return bool(np.isscalar(value) and value == number)


def _where(condition: Value, yes: Value, no: Value) -> Value:
    if np.isscalar(condition):
        return yes if condition else no
    return _node("where", (condition, yes, no))


def _nearest_whole(x: Value) -> Value:
    """Halves go to the even neighbour, as in numpy but not in a spreadsheet."""
    up = np.floor(x + 0.5)
    return up - (up - x == 0.5) * (up - 2 * np.floor(up / 2))


# The rest of numpy that predictors and formulas use, in terms of what each language has.
_COMPOSED: dict[str, Callable[..., Value]] = {
    "where": _where,
    "full_like": lambda like, value: value,
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "polyval": lambda coefficients, x: reduce(lambda value, next_one: value * x + next_one, coefficients),
    "fmax": lambda a, b: np.where(np.not_equal(b, b), a, np.where(np.greater(a, b), a, b)),
    "greater": lambda a, b: np.less(b, a),
    "greater_equal": lambda a, b: np.less_equal(b, a),
    "logical_and": lambda a, b: np.not_equal(a, 0) * np.not_equal(b, 0),
    "logical_or": lambda a, b: np.maximum(np.not_equal(a, 0), np.not_equal(b, 0)),
    "ceil": lambda x: -np.floor(-x),
    "rint": _nearest_whole,
    "expm1": lambda x: np.exp(x) - 1,
    "expit": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    "ndtr": lambda x: 0.5 + 0.5 * _node("erf", [x * np.sqrt(0.5)]),
    "logaddexp": lambda a, b: np.maximum(a, b) + np.log(1 + np.exp(-np.abs(a - b))),
    "boxcox": lambda x, power: (x**power - 1) / power if power else np.log(x),
    "inv_boxcox": lambda z, power: (1 + power * z) ** (1 / power) if power else np.exp(z),
}
