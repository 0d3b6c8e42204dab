"""The compiled loops that evaluate a formula and differentiate it in reverse.

Importing it compiles them, so that this never counts against a time budget.

`code` has a row for each node, children first: its operation and the rows of its two arguments.
"""

import numpy as np

from optiforge.arrays import Array
from optiforge.compiled import cached_njit

OPERATIONS = ("leaf", "+", "-", "*", "/", "^", "negate", "sqrt", "exp", "log", "sin", "cos", "tanh")
LEAF, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, NEGATE, SQRT, EXP, LOG, SIN, COS, TANH = range(len(OPERATIONS))


@cached_njit(error_model="numpy")
def _function(operation: int, x: float) -> float:
    if operation == NEGATE:
        return -x
    if operation == SQRT:
        return np.sqrt(x)
    if operation == EXP:
        return np.exp(x)
    if operation == LOG:
        return np.log(x)
    if operation == SIN:
        return np.sin(x)
    return np.cos(x) if operation == COS else np.tanh(x)


@cached_njit(error_model="numpy")
def _derivative(operation: int, x: float, value: float) -> float:
    if operation == NEGATE:
        return -1.0
    if operation == SQRT:
        return 0.5 / value if value else 0.0
    if operation == EXP:
        return value
    if operation == LOG:
        return 1 / x
    if operation == SIN:
        return np.cos(x)
    return -np.sin(x) if operation == COS else 1 - value * value


@cached_njit("void(int64[:, ::1], float64[:, ::1])", error_model="numpy")
def forward(code: Array, values: Array) -> None:
    """Fill in `values`, shape (nodes, rows), whose leaves are given."""
    for node in range(len(code)):
        operation, out, a, b = code[node, 0], values[node], values[code[node, 1]], values[code[node, 2]]
        rows = len(out)
        if operation in (ADD, SUBTRACT):
            sign = 1.0 if operation == ADD else -1.0
            for i in range(rows):
                out[i] = a[i] + sign * b[i]
        elif operation == MULTIPLY or (operation == POWER and b[0] == 2):
            other = b if operation == MULTIPLY else a
            for i in range(rows):
                out[i] = a[i] * other[i]
        elif operation == DIVIDE:
            for i in range(rows):
                out[i] = a[i] / b[i]
        elif operation == POWER:
            for i in range(rows):
                out[i] = a[i] ** b[i]
        elif operation != LEAF:
            for i in range(rows):
                out[i] = _function(operation, a[i])


@cached_njit("void(int64[:, ::1], float64[:, ::1], float64[:, ::1])", error_model="numpy")
def backward(code: Array, values: Array, slopes: Array) -> None:
    """Fill in `slopes`, the derivatives by each node's value, whose last row is given."""
    for node in range(len(code) - 1, -1, -1):
        operation, left, right = code[node, 0], code[node, 1], code[node, 2]
        out, a, b = values[node], values[left], values[right]
        slope, by_a, by_b = slopes[node], slopes[left], slopes[right]
        rows = len(out)
        if operation in (ADD, SUBTRACT):
            sign = 1.0 if operation == ADD else -1.0
            for i in range(rows):
                by_a[i], by_b[i] = slope[i], sign * slope[i]
        elif operation == MULTIPLY:
            for i in range(rows):
                by_a[i], by_b[i] = slope[i] * b[i], slope[i] * a[i]
        elif operation == DIVIDE:
            for i in range(rows):
                by_a[i] = slope[i] / b[i]
                by_b[i] = -by_a[i] * out[i]
        elif operation == POWER:
            for i in range(rows):
                by_a[i] = slope[i] * b[i] * out[i] / a[i] if a[i] else 0.0
                by_b[i] = slope[i] * out[i] * np.log(a[i]) if a[i] > 0 else 0.0
        elif operation != LEAF:
            for i in range(rows):
                by_a[i] = slope[i] * _derivative(operation, a[i], out[i])
