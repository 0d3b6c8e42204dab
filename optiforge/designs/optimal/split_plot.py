"""Split-plot designs: hard-to-change factors are set once for each whole plot of runs."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.blocks import in_whole_plots
from optiforge.designs.classical.fractional import fraction
from optiforge.designs.coding import from_coded, hard_to_change, varied
from optiforge.designs.layout import Earlier, Layout
from optiforge.designs.optimal.goal import Goal, criterion_named, group_sizes, lacking
from optiforge.designs.optimal.plain import MOST_RUNS, search
from optiforge.designs.optimal.regressors import SPARE_RUNS, Regressors, choose_model
from optiforge.designs.region import Region
from optiforge.errors import InputError, OptiforgeWarning, whole_number
from optiforge.study import Space
from optiforge.terms import Terms

_SPARE_PLOTS = 2  # degrees of freedom for the whole-plot error
_MOST_REGULAR = 64  # runs; a larger fraction takes longer to find than the design


def split_plot(
    space: Space,
    rng: np.random.Generator,
    earlier: Earlier,
    *,
    runs: int,
    whole_plots: int | Sequence[int] | None = None,
    terms: Terms | None = None,
    criterion: str = "D",
    blocks: int | None = None,
) -> Layout:
    """The optimal design for generalized least squares with a random effect for each whole plot (Goos, 2002).

    `whole_plots` is their number or their sizes. Without `terms` it serves the richest of "quadratic", "interactions"
    and "linear" that leaves degrees of freedom for both errors. Each of the `blocks` holds whole plots.
    """
    runs = whole_number("runs", runs, 2, MOST_RUNS)
    if not hard_to_change(space):
        raise InputError("a split plot needs a factor that varies and has hard_to_change = true; or use optimal")
    given, days = group_sizes("whole_plots", whole_plots, runs), group_sizes("blocks", blocks, runs)
    useful = earlier.useful
    made = len(useful.X if useful.whole_plot is None else np.unique(useful.whole_plot))
    if 0 < len(given) < len(days):
        raise InputError(f"{len(given)} whole plots cannot fill {blocks} blocks; use more whole plots or fewer blocks")

    def aim(model: Regressors) -> tuple[Goal, Array]:
        """The goal, and the part of the previous runs' matrix that only whole plots can estimate."""
        goal = Goal(model, criterion_named(criterion), runs, useful, blocks=days)
        between = np.delete(goal.known, np.flatnonzero(_varies_within(model)), axis=1)
        count = _default_count(runs, lacking(between), goal.fewest_runs - lacking(between), len(days) or 1)
        plots = given if len(given) else group_sizes("whole_plots", min(count, runs), runs)
        sizes = np.bincount(np.arange(len(plots)) * len(days) // len(plots), plots).astype(int) if len(days) else days
        return replace(goal, blocks=sizes, plots=plots), between

    def is_affordable(model: Regressors) -> bool:
        goal, between = aim(model)
        spare = made + len(goal.plots) - between.shape[1]
        fits = goal.fewest_runs <= runs and lacking(between) <= len(goal.plots)
        return fits and spare >= _SPARE_PLOTS and goal.spare_runs - spare >= SPARE_RUNS

    goal, between = aim(choose_model(Region(space, rng), terms, is_affordable))
    goal.check_runs()
    if (plots := len(goal.plots)) < (least := lacking(between)):
        raise InputError(
            f"the {'blocks' if len(days) else 'intercept'} and the terms of hard-to-change factors need at least "
            f"{least} whole plots, not {plots}; {least + _SPARE_PLOTS} also allow tests of them"
        )
    X = search(goal, chain(_fraction_starts(goal), _mirrored_starts(goal)))
    if made + plots == between.shape[1]:
        warnings.warn(
            f"{plots} whole plots leave no degree of freedom for their error, so the hard-to-change factors cannot be "
            f"tested; that takes {plots + 1} whole plots or more, in at least {goal.fewest_runs + 2} runs",
            OptiforgeWarning,
            stacklevel=4,
        )
    return goal.layout(X)


def _fraction_starts(goal: Goal) -> Iterator[Array]:
    """The fraction of minimum aberration, if there is one of this size that divides into these whole plots."""
    space, runs = goal.model.region.space, goal.runs
    if goal.model.has_two_levels and runs <= _MOST_REGULAR and not np.ptp(goal.plots):
        columns = list(dict.fromkeys(hard_to_change(space) + varied(space)))
        with suppress(InputError):
            Z = fraction(len(columns), runs=min(runs, 2 ** len(columns)))
            whole = Layout(from_coded(space, columns, np.resize(Z, (runs, len(columns)))))
            plot = in_whole_plots(space, whole, len(goal.plots), goal.model.region.rng).whole_plot
            if plot is not None and not np.ptp(np.bincount(plot)):
                yield whole.X[plot.argsort(kind="stable")]


def _mirrored_starts(goal: Goal) -> Iterator[Array]:
    """Half the whole plots and their mirror image. Where that is as efficient, it keeps main effects clear of pairs."""
    model, space, half = goal.model, goal.model.region.space, goal.plots[: len(goal.plots) // 2]
    if model.has_two_levels and np.array_equal(np.tile(half, 2), goal.plots) and len(model) - 1 <= half.sum():
        from optiforge.designs.optimal.annealing import Search

        slopes = replace(model, basis=model.basis[np.arange(1, len(model))])
        X = Search(Goal(slopes, goal.criterion, half.sum(), Layout(goal.previous.X[:0]), plots=half)).best()
        yield np.vstack([X, space.snap(space.bounds.sum(axis=0) - X)])


def _varies_within(model: Regressors) -> Array:
    """Which columns can change within a whole plot."""
    easy = [not factor.hard_to_change for factor in model.region.factors]
    if (mixture := model.region.space.mixture) and sum(easy[j] for j in mixture.columns) == 1:
        easy = [is_easy and j not in mixture.columns for j, is_easy in enumerate(easy)]  # the others fix the last
    return np.asarray(model.basis.powers[:, easy].any(axis=1))


def _default_count(runs: int, between: int, within: int, blocks: int) -> int:
    """The fewest whole plots that give their error two degrees of freedom, or up to three more for equal sizes.

    A tight budget keeps one degree of freedom for the runs within them, if it has two to spare.
    """
    most = runs - within - (runs - within - between > 1)
    least = max(between, blocks, min(between + _SPARE_PLOTS, most))
    counts = range(least, min(least + 3, most, runs // 2) + 1)
    return next((count for count in counts if runs % count == count % blocks == 0), least)
