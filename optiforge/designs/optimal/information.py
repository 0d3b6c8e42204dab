"""The information in a design, in the form that the compiled exchange works on.

Blocks and whole plots are further columns of the model. Those of whole plots have a prior, the inverse of the variance
ratio, so that the other columns get the information of generalized least squares, and one run is still one row.
"""

from dataclasses import dataclass

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.aberration import aberration
from optiforge.designs.layout import plot_weights
from optiforge.designs.optimal.exchange import Moves, State, exchange
from optiforge.designs.optimal.goal import VARIANCE_RATIO, Goal
from optiforge.terms import Basis

_WORTHWHILE = 1e-5  # the least gain for each column, in log det, for which a run moves
_ROUGH, _SLIGHT = 1e-2, 1e-9  # ridges, in runs spread over the region: for a start that may be singular, and after it


@dataclass(frozen=True)
class Coordinate:
    """Factors that change together, and their options: the same for every run, or `count` of its own for each."""

    factors: list[int]
    values: Array
    by_plot: bool
    count: Array | None = None


class Information:
    """A design is held as atoms. For each run: its settings, each power or contrast in use, a 1, and its groups."""

    def __init__(self, goal: Goal) -> None:
        self.goal, self.model = goal, goal.model
        self.rng = goal.model.region.rng
        self.noise, self.edges = self.rng.logistic(size=4099), np.cumsum([0, *goal.plots])

        plots = np.eye(len(goal.plots)).repeat(goal.plots, axis=0).reshape(goal.runs, len(goal.plots))
        self.groups = np.hstack([goal.grouping.block_contrasts()[-goal.runs :], plots])
        fixed = goal.known.shape[1]
        self.known = np.eye(fixed + len(goal.plots)) / VARIANCE_RATIO
        self.known[:fixed, :fixed] = _known(goal)
        is_group = np.arange(len(self.known)) >= len(self.model)
        self.moments = np.zeros_like(self.known)
        self.moments[: len(self.model), : len(self.model)] = self.model.moments
        self.ridge = self.moments + np.diag(is_group)

        powers = self.model.basis.powers
        self.factors = powers.shape[1]
        used = [(j, power) for j, most in enumerate(powers.max(axis=0).tolist()) for power in range(1, most + 1)]
        singles = [[power * (j == k) for k in range(self.factors)] for j, power in [*used, (0, 0)]]
        self.singles = Basis(np.array(singles), self.model.basis.levels)
        self.owners = np.array([*range(self.factors), *(j for j, _ in used)])
        index, one = {pair: self.factors + k for k, pair in enumerate(used)}, len(self.owners)
        parts = [[index[pair] for pair in enumerate(column) if pair[1]] for column in powers.tolist()]
        parts += [[one + 1 + k] for k in range(self.groups.shape[1])]
        depth = max(1, *map(len, parts))
        self.parts = np.array([part + [one] * (depth - len(part)) for part in parts], dtype=np.uint32)

    def atoms(self, X: Array) -> Array:
        return np.ascontiguousarray(np.hstack([self._expanded(X), self.groups]))

    def settings(self, atoms: Array) -> Array:
        return atoms[:, : self.factors]

    def cost(self, atoms: Array) -> float:
        """Minus log det, or the log of the mean prediction variance; rounded, so that equal designs tie."""
        information = self._information(self._matrix(atoms), _SLIGHT)
        if self.goal.criterion == "I":
            return round(float(np.log(abs(np.trace(np.linalg.solve(information, self.moments))))), 7)
        return round(-float(np.linalg.slogdet(information)[1]), 7)

    def aliasing(self, atoms: Array) -> tuple[float, float]:
        """How much the model's columns are mixed up with their products."""
        F = self._matrix(atoms)[:, : len(self.model)]
        return aberration(F @ F.T)

    def is_orthogonal(self, atoms: Array) -> bool:
        """Whether the design meets Hadamard's bound, so that nothing can be better."""
        F = self._matrix(atoms)
        return not self.known.any() and np.abs(F.T @ F - len(F) * np.eye(F.shape[1])).max() < 1e-9

    def improved(self, atoms: Array, moves: Moves, heats: Array, *, is_start: bool = False) -> tuple[Array, float]:
        """The best design that passes at these heats come upon, and the typical loss of a move.

        A start may be singular, which only the determinant leads away from reliably.
        """
        F = self._matrix(atoms)
        D = np.linalg.inv(self._information(F, _ROUGH if is_start else _SLIGHT))
        D = (D + D.T) / 2
        B = D @ self.moments @ D if self.goal.criterion == "I" and not is_start else np.empty((0, 0))
        state = State(atoms.copy(), F, D, B, np.array([np.vdot(D, self.moments)]), self.parts, self.edges)
        best, noise = atoms.copy(), self.noise[self.rng.integers(len(self.noise) // 4) :]
        loss = exchange(state, moves, heats, noise, _WORTHWHILE * len(D), best)
        return best, loss

    def moves(self, coordinates: list[Coordinate]) -> Moves:
        ends = np.cumsum([0, *(len(coordinate.values) for coordinate in coordinates)])
        X, owned = np.zeros((ends[-1], self.factors)), np.zeros((len(coordinates), self.factors), dtype=bool)
        first, count = np.empty((2, len(coordinates), self.goal.runs), dtype=np.int64)
        for c, coordinate in enumerate(coordinates):
            X[ends[c] : ends[c + 1], coordinate.factors], owned[c, coordinate.factors] = coordinate.values, True
            count[c] = len(coordinate.values) if coordinate.count is None else coordinate.count
            first[c] = ends[c] + (0 if coordinate.count is None else count[c].cumsum() - count[c])
        moving, touched = _index_lists(owned[:, self.owners]), _index_lists(owned @ (self.model.basis.powers.T > 0))
        by_plot = np.array([coordinate.by_plot for coordinate in coordinates], dtype=bool)
        return Moves(np.ascontiguousarray(self._expanded(X)), first, count, moving, touched, by_plot)

    def _expanded(self, X: Array) -> Array:
        return np.hstack([X, self.singles.matrix(self.model.coded(X))])

    def _matrix(self, atoms: Array) -> Array:
        return np.ascontiguousarray(atoms[:, self.parts].prod(axis=2))

    def _information(self, F: Array, ridge: float) -> Array:
        return F.T @ F + self.known + ridge * self.ridge


def _known(goal: Goal) -> Array:
    """The information in the previous runs, relative to the error of a new run within its whole plot, if it has one."""
    F, plots = goal.known, goal.grouping.whole_plot
    if plots is None:
        return F.T @ F
    return F.T @ plot_weights(plots[: len(F)], VARIANCE_RATIO) @ F * (1 + VARIANCE_RATIO * (not len(goal.plots)))


def _index_lists(marks: Array) -> Array:
    """For each row, the number of marks, then the columns that have one."""
    lists = np.column_stack([marks.sum(axis=1), np.argsort(~marks, axis=1, kind="stable")])
    return np.ascontiguousarray(lists, dtype=np.uint32)
