"""Expressions as a list of steps, to be printed or evaluated."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from math import isqrt
from typing import Any

import numpy as np
from scipy import linalg, special

from optiforge.arrays import Array
from optiforge.model.export.expression import ELEMENTWISE, SIGNS, Expression, Value, expression

Templates = Mapping[str, str]  # by operation, its text, with {0}, {1} and so on for the arguments
Spelling = Callable[[Expression], str]

ARITHMETIC = {name: f"({{0}} {sign} {{1}})" for name, sign in SIGNS.items()} | {"negative": "(-{0})"}

_LONGEST = 60  # operations and operands in one step; Excel nests 64 functions, and takes 8,192 characters
_MOST_HELD = 2**22  # values at once, in an evaluation
_LEAVES = ("input", "constant")


class Listing:
    """A step is an expression that gets a name: one that is used twice, is needed whole, or has grown long.

    The others are printed inside the step that uses them. Steps that no input affects come first.
    """

    def __init__(self, outputs: Sequence[Value]) -> None:
        self.outputs = list(map(expression, outputs))
        self._nodes = sorted(_in_order(self.outputs), key=lambda node: node.varies)
        self.tables = [node for node in self._nodes if node.operation == "constant" and node.size]

    @cached_property
    def steps(self) -> list[Expression]:
        uses = Counter(argument for node in self._nodes for argument in node.arguments)
        named = {*self.outputs, *(argument for node in self._nodes for argument in _whole(node))}
        named |= {one for node in self._nodes if node.size for one in node.arguments if not one.size}
        lengths: dict[Expression, int] = {}
        for node in self._nodes:
            if node.operation not in ELEMENTWISE or uses[node] > 1:
                named.add(node)
            inner = sorted((one for one in node.arguments if one not in named), key=lengths.__getitem__)
            while (length := 1 + len(node.arguments) + sum(lengths[one] - 1 for one in inner)) > _LONGEST and inner:
                named.add(inner.pop())
            lengths[node] = length
        return [node for node in self._nodes if node in named and node.operation not in _LEAVES]

    @property
    def numbers(self) -> int:
        """How many must be stored."""
        return sum(table.size for table in self.tables)

    @property
    def work(self) -> int:
        """About how many operations one setting takes."""
        busy = [node for node in self._nodes if node.varies]
        matrices = sum(node.arguments[0].size for node in busy if node.operation in ("dot", "solve"))
        return matrices + sum(node.size or 1 for node in busy)

    @property
    def preparation(self) -> float:
        """About how many operations are done once, for all settings."""
        once = [node for node in self._nodes if not node.varies]
        return sum(node.size**1.5 / 6 if node.operation == "cholesky" else node.size for node in once)

    @cached_property
    def slots(self) -> dict[Expression, int]:
        """A variable's number for each step. One that is no longer needed serves again, for the same size."""
        readers = {read: step for step in self.steps for read in self._reads(step)}
        freed = defaultdict(list)
        for read, last in readers.items():
            if read.varies == last.varies:  # a step that is computed once must outlast every setting
                freed[last].append(read)
        slots: dict[Expression, int] = {}
        spare: defaultdict[int, list[int]] = defaultdict(list)
        count, kept = 0, set(self.outputs)
        for step in self.steps:
            slots[step] = spare[step.size].pop() if spare[step.size] else (count := count + 1)
            for read in freed[step]:
                if read not in kept:
                    spare[read.size].append(slots[read])
        return slots

    def arguments(self, node: Expression, templates: Templates, element: Spelling, whole: Spelling) -> list[str]:
        """The text of a step's arguments. `element` spells a step, input or constant, and `whole` a whole vector."""
        vectors = len(_whole(node))

        def inner(one: Expression) -> str:
            if one in self._named or one.operation in _LEAVES:
                return element(one)
            return templates[one.operation].format(*self.arguments(one, templates, element, whole))

        return [*map(whole, node.arguments[:vectors]), *map(inner, node.arguments[vectors:])]

    def values(self, X: Array) -> Iterator[tuple[Expression, Array]]:
        """Each expression with its value, shape (settings or 1, size or 1)."""
        known: dict[Expression, Array] = {}
        for node in self._nodes:
            with np.errstate(all="ignore"):
                known[node] = np.asarray(_value(node, [known[one] for one in node.arguments], X), dtype=float)
            yield node, known[node]
            for argument in self._done.get(node, ()):
                del known[argument]

    def evaluate(self, X: Array) -> Array:
        """The outputs, shape (outputs, settings)."""
        results, wanted = np.empty((len(self.outputs), len(X))), set(self.outputs)
        count = max(_MOST_HELD // self._held, 1)
        for rows in (slice(start, start + count) for start in range(0, len(X), count)):
            found = {node: value[:, 0] for node, value in self.values(X[rows]) if node in wanted}
            for result, output in zip(results, self.outputs, strict=True):
                result[rows] = found[output]
        return results

    @cached_property
    def _done(self) -> dict[Expression, list[Expression]]:
        """By expression, the arguments that no later one needs."""
        done = defaultdict(list)
        for argument, last in {argument: node for node in self._nodes for argument in node.arguments}.items():
            done[last].append(argument)
        return done

    @cached_property
    def _held(self) -> int:
        """The most values that one setting needs at once."""
        sizes = {node: node.varies * (node.size or 1) for node in self._nodes}
        changes = (size - sum(map(sizes.__getitem__, self._done.get(node, ()))) for node, size in sizes.items())
        return max(accumulate(changes, initial=1))

    @cached_property
    def _named(self) -> set[Expression]:
        return set(self.steps)

    def _reads(self, node: Expression) -> Iterator[Expression]:
        for argument in node.arguments:
            yield from [argument] if argument in self._named else self._reads(argument)


_ON_VECTORS: dict[str, Callable[..., Any]] = {
    "total": lambda vector: vector.sum(axis=1, keepdims=True),
    "least": lambda vector: vector.min(axis=1, keepdims=True),
    "dot": lambda matrix, vector: vector @ matrix.T,
    "cholesky": lambda flat: np.linalg.cholesky(flat.reshape(isqrt(flat.size), -1)),
    "solve": lambda factor, vector: linalg.solve_triangular(factor, vector.T, lower=True, check_finite=False).T,
}


def _whole(node: Expression) -> tuple[Expression, ...]:
    """The first arguments, which it needs as whole vectors and not element by element."""
    if node.operation in _ON_VECTORS:
        return node.arguments
    return node.arguments[:1] if node.operation == "take" else ()


def _value(node: Expression, arguments: list[Array], X: Array) -> Any:
    match node.operation:
        case "input":
            return X[:, [node.value]]
        case "constant":
            return np.atleast_2d(node.value)
        case "position":
            return np.arange(node.size)[None]
        case "stack":
            return np.hstack(np.broadcast_arrays(*arguments))
        case "take":
            return np.take_along_axis(arguments[0], arguments[1].astype(int), axis=1)
        case "erf":
            return special.erf(*arguments)
    return (_ON_VECTORS.get(node.operation) or getattr(np, node.operation))(*arguments)


def _in_order(outputs: list[Expression]) -> list[Expression]:
    """All that the outputs need, each after its arguments. Chains can be longer than Python's recursion allows."""
    order, seen, pending = [], set(), [(output, False) for output in reversed(outputs)]
    while pending:
        node, ready = pending.pop()
        if ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((argument, False) for argument in reversed(node.arguments))]
    return order
