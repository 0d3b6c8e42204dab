"""A formula laid out flat on a sample, to fit its constants and to see what each node does."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dposv

from optiforge.arrays import Array
from optiforge.formula import Call, Formula, Number
from optiforge.surrogates.symbolic.sample import Sample
from optiforge.surrogates.symbolic.sweeps import LEAF, OPERATIONS, backward, forward

Edit = Callable[[Formula], Formula]


class Tape:
    """Nodes are numbered children first. `values` and `slopes` have the shape (nodes, rows).

    Every number is a constant to be fitted, except an exponent that is a multiple of a half.
    """

    def __init__(self, formula: Formula, sample: Sample) -> None:
        self.sample = sample
        self.nodes: list[Formula] = []
        self.starts: list[int] = []  # the first node of each subtree
        self._code: list[tuple[int, int, int]] = []
        self._free: list[int] = []
        self._lay(formula)
        self.code, self.free = np.array(self._code), np.array(self._free, dtype=int)
        self.values, self.slopes = np.empty((2, len(self.nodes), len(sample)))
        for i in np.flatnonzero(self.code[:, 0] == LEAF):
            leaf = self.nodes[i]
            self.values[i] = leaf.value if isinstance(leaf, Number) else sample.columns[leaf]
        self.set(self.constants)

    def _lay(self, node: Formula, *, exponent: bool = False) -> int:
        start, code = len(self.nodes), (LEAF, 0, 0)
        if isinstance(node, Call) and node.function in OPERATIONS:
            children = [
                self._lay(argument, exponent=node.function == "^" and k == 1)
                for k, argument in enumerate(node.arguments)
            ]
            code = OPERATIONS.index(node.function), children[0], children[-1]
        elif isinstance(node, Number) and not (exponent and node.value % 0.5 == 0):
            self._free.append(start)
        self.nodes.append(node)
        self.starts.append(start)
        self._code.append(code)
        return len(self.nodes) - 1

    @property
    def constants(self) -> Array:
        return self.values[self.free, 0]

    def set(self, constants: Array) -> None:
        self.values[self.free] = constants[:, None]
        forward(self.code, self.values)
        self.residuals = self.sample.residuals(self.values[-1])
        self.squares = float(self.residuals @ self.residuals)

    def jacobian(self) -> Array:
        """The derivatives of the residuals, shape (constants, rows). It brings `slopes` up to date."""
        self.slopes[-1] = self.sample.slopes(self.values[-1])
        backward(self.code, self.values, self.slopes)
        return self.slopes[self.free]

    def tangents(self) -> Array:
        """Orthonormal rows that span the changes in the residuals which the constants can make."""
        jacobian = unit_rows(self.jacobian())[0]
        strengths, directions = np.linalg.eigh(jacobian @ jacobian.T)
        kept = strengths > 1e-13
        return (directions[:, kept] / np.sqrt(strengths[kept])).T @ jacobian

    def fit(self, steps: int, tolerance: float = 1e-3) -> None:
        """Levenberg-Marquardt, until a step gains less than the share `tolerance` of the sum of squares."""
        damping, identity = 1e-5, np.eye(len(self.free))
        for _ in range(steps if len(self.free) and np.isfinite(self.squares) else 0):
            start, squares, (jacobian, norms) = self.constants, self.squares, unit_rows(self.jacobian())
            gram, gradient = jacobian @ jacobian.T, jacobian @ self.residuals
            while damping < 1e3:
                self.set(start - dposv(gram + damping * identity, gradient)[1] / norms)
                if self.squares < squares:
                    break
                damping *= 10
            else:
                self.set(start)
                return
            if self.squares > (1 - tolerance) * squares and damping < 1e-3:
                break
            damping = max(damping / 20, 1e-14)

    def formula(self, constants: Array | None = None, edit: tuple[int, Edit] | None = None) -> Formula:
        """The formula with these constants, or else the present ones, and with one node edited."""
        built = list(self.nodes)
        for i, value in zip(self._free, (self.constants if constants is None else constants).tolist(), strict=True):
            built[i] = Number(value)
        for i, (operation, left, right) in enumerate(self._code):
            if operation != LEAF:
                built[i] = Call(OPERATIONS[operation], (built[left],) if left == right else (built[left], built[right]))
            if edit and edit[0] == i:
                built[i] = edit[1](built[i])
        return built[-1]


def unit_rows(matrix: Array) -> tuple[Array, Array]:
    """The rows scaled to length 1, and what they were divided by. A row that is not finite becomes 0."""
    norms = np.sqrt(np.vecdot(matrix, matrix))
    usable = np.isfinite(norms) & (norms > 0)
    norms[~usable] = 1
    scaled = matrix / norms[:, None]
    scaled[~usable] = 0
    return scaled, norms
