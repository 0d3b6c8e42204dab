"""D- and I-optimal designs: the runs that estimate a model best."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.blocks import split_for_model
from optiforge.designs.classical.fractional import fraction
from optiforge.designs.classical.simple import MOST_SCREENING_RUNS, plackett_burman
from optiforge.designs.coding import varied, with_middle
from optiforge.designs.grids import spaced
from optiforge.designs.layout import Earlier, Layout
from optiforge.designs.optimal.goal import Goal, criterion_named, group_sizes
from optiforge.designs.optimal.regressors import SPARE_RUNS, Regressors, choose_model
from optiforge.designs.region import Region
from optiforge.errors import InputError, whole_number
from optiforge.study import Space
from optiforge.terms import Terms, independent_columns

MOST_RUNS = 2_000
_MOST_COLUMNS = 500
_MOST_DIVIDED = 200  # runs
_MOST_COMPOSITE = 5  # factors; with more, a composite is far from optimal


def optimal(
    space: Space,
    rng: np.random.Generator,
    earlier: Earlier,
    *,
    runs: int,
    terms: Terms | None = None,
    criterion: str = "D",
    blocks: int | None = None,
) -> Layout:
    """The `runs` that, with the previous ones, estimate the terms best ("D") or predict best over the region ("I").

    Without `terms` it serves the richest of "quadratic", "interactions" and "linear" that leaves three runs over.
    If they or the new runs have blocks, each block has an offset of its own.
    """
    runs = whole_number("runs", runs, 1, MOST_RUNS)
    aim = partial(
        Goal,
        criterion=criterion_named(criterion),
        runs=runs,
        previous=earlier.useful,
        blocks=group_sizes("blocks", blocks, runs),
    )

    def is_affordable(model: Regressors) -> bool:
        return (goal := aim(model)).fewest_runs <= runs and goal.spare_runs >= SPARE_RUNS

    goal = aim(choose_model(Region(space, rng), terms, is_affordable))
    goal.check_runs()
    return goal.layout(search(goal, _divided_starts(goal) if len(goal.blocks) > 1 else _classical_starts(goal)))


def search(goal: Goal, starts: Iterable[Array]) -> Array:
    """The best settings found, which are checked to estimate every column."""
    model, groups = goal.model, len(goal.blocks) + len(goal.plots)
    if len(model) + groups > _MOST_COLUMNS:
        raise InputError(
            f"the terms and groups have {len(model) + groups:,} coefficients, and the limit is {_MOST_COLUMNS}; screen "
            "the factors first, or list the terms that matter"
        )
    from optiforge.designs.optimal.annealing import Search

    X = Search(goal).best(starts)
    contrasts, F = goal.grouping.block_contrasts(), model.matrix(np.vstack([goal.previous.X, X]))
    told = independent_columns(np.hstack([contrasts, F]))[contrasts.shape[1] :]
    if not told.all():
        lost = model.basis[~told].names(list(model.region.space.factors))
        raise InputError(
            f"no design of {goal.runs} runs{' in these groups' if groups else ''} was found that can estimate "
            f"{', '.join(lost)}; allow more runs or looser constraints, or choose fewer terms"
        )
    return X


def _divided_starts(goal: Goal) -> Iterator[Array]:
    """The best design without blocks, divided. Exchange cannot trade runs between blocks, which this does."""
    if goal.runs <= _MOST_DIVIDED:
        X = search(replace(goal, blocks=goal.blocks[:0]), _classical_starts(goal))
        yield X[split_for_model(goal.model.matrix(X), len(goal.blocks), goal.model.region.rng).argsort(kind="stable")]


def _classical_starts(goal: Goal) -> Iterator[Array]:
    """The least aliased Hadamard matrix of the nearest size, or a face-centred composite. Exchange may miss either."""
    model, runs, size = goal.model, goal.runs, (goal.runs + 1) // 4 * 4
    columns = varied(space := model.region.space)
    if model.has_two_levels and len(columns) < size <= MOST_SCREENING_RUNS:
        yield plackett_burman(space, runs=size)[np.arange(runs) % size]
    is_curved = (model.basis.powers[:, columns].max(axis=0) == 2).all() and with_middle(space) == columns
    if is_curved and not model.region.tied and (k := len(columns)) <= _MOST_COMPOSITE:
        Z = np.vstack([fraction(k, resolution=5), np.eye(k), -np.eye(k)])
        if 0 <= runs - len(Z) <= SPARE_RUNS:
            index = np.ones((runs, len(space.factors)), dtype=int)
            index[: len(Z), columns] = Z + 1
            yield np.column_stack([spaced(f, 3)[i] for f, i in zip(model.region.factors, index.T, strict=True)])
