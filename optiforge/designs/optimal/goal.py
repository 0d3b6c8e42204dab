"""What the search for an optimal design is asked for: a model, a criterion, and runs in groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.layout import Layout, joined
from optiforge.designs.optimal.regressors import Regressors
from optiforge.errors import InputError, look_up, whole_number
from optiforge.terms import independent_columns

VARIANCE_RATIO = 1.0  # of whole plots to runs within them. Optimal designs hardly depend on it (Goos, 2002)


@dataclass(frozen=True, eq=False)
class Goal:
    """The `runs` to add to the previous ones, by the criterion "D" or "I". `blocks` and `plots` hold groups' sizes."""

    model: Regressors
    criterion: str
    runs: int
    previous: Layout
    blocks: Array = field(default_factory=lambda: np.empty(0, dtype=int))
    plots: Array = field(default_factory=lambda: np.empty(0, dtype=int))

    def layout(self, X: Array) -> Layout:
        """The new runs in their groups."""
        block, plot = (
            np.arange(len(sizes)).repeat(sizes) if len(sizes) else None for sizes in (self.blocks, self.plots)
        )
        return Layout(X, block, plot, self.model.terms)

    @cached_property
    def grouping(self) -> Layout:
        """The groups of the previous runs and then of the new ones, as the analysis will see them."""
        return joined(self.previous, self.layout(np.zeros((self.runs, self.previous.X.shape[1]))))

    @cached_property
    def known(self) -> Array:
        """The previous runs' rows of the model matrix, with the contrasts of all blocks after the model's columns."""
        X = self.previous.X
        rows = self.model.matrix(X) if len(X) else np.empty((0, len(self.model)))
        return np.hstack([rows, self.grouping.block_contrasts()[: len(X)]])

    @property
    def fewest_runs(self) -> int:
        return lacking(self.known)

    @property
    def spare_runs(self) -> int:
        """The degrees of freedom for error."""
        return self.runs + len(self.known) - self.known.shape[1]

    def check_runs(self) -> None:
        if self.runs < self.fewest_runs:
            blocks = self.known.shape[1] - len(self.model) + 1
            where = f"in {blocks} blocks " if blocks > 1 else ""
            besides = " besides the previous ones" if len(self.known) else ""
            raise InputError(
                f"the terms have {len(self.model)} coefficients, so {where}they need at least {self.fewest_runs} "
                f"runs{besides}, not {self.runs}; allow more runs, or choose fewer terms"
            )


def criterion_named(name: str) -> str:
    return look_up("criterion", str(name).upper(), {"D": "D", "I": "I"})


def lacking(matrix: Array) -> int:
    """How many more rows it takes to tell all columns apart."""
    return int((~independent_columns(matrix)).sum()) if len(matrix) else matrix.shape[1]


def group_sizes(option: str, groups: int | Sequence[int] | None, runs: int) -> Array:
    """The sizes of so many groups, as equal as can be, or the listed sizes."""
    if groups is None:
        return np.empty(0, dtype=int)
    if not isinstance(groups, list | tuple | np.ndarray):
        return np.bincount(np.arange(runs) % whole_number(option, groups, 1, runs))
    sizes = np.array([whole_number(f"each size in {option}", size, 1, runs) for size in groups], dtype=int)
    if sizes.sum() != runs:
        raise InputError(f"the sizes in {option} sum to {sizes.sum()}, but runs is {runs}; make them agree")
    return sizes
