"""Which runs share one setting of the hard-to-change factors, and on what evidence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from optiforge.analysis.trial.ordering import stretches
from optiforge.analysis.trial.reading import Trial
from optiforge.arrays import Array, setting_index
from optiforge.errors import listed

_REMEDY = "number each new setting in a whole_plot column"


@dataclass(frozen=True, eq=False)
class WholePlots:
    numbers: Array | None = None  # one for each run of the trial
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, trial: Trial) -> "WholePlots":
        """As the table numbers them; else from the hard-to-change factors; else those hidden in a log."""
        study = trial.study
        hard = {name: j for j, (name, factor) in enumerate(study.factors.items()) if factor.hard_to_change}
        hard = {name: j for name, j in hard.items() if np.ptp(trial.runs.X[:, j])}
        blocks = np.zeros(len(trial.runs.X)) if trial.blocks is None else trial.blocks
        settings = numbered(blocks, *trial.runs.X[:, list(hard.values())].T)  # a new block is a new whole plot
        if trial.whole_plots is not None:
            return _declared(trial.whole_plots, blocks, settings, trial.runs.X)
        if study.deterministic:
            return cls()
        if hard:
            return _inferred(trial, settings, listed(hard))
        if trial.hidden_plots is None:
            return cls()
        if trial.shots or study.order:
            return cls(numbered(trial.hidden_plots, blocks))
        note = (
            "The tests take every factor as set anew for each run. If one was not, they can be far off: "
            f"give it hard_to_change = true, and {_REMEDY}."
        )
        return cls(None, (note,))


def numbered(*columns: Array) -> Array:
    """A number for each distinct combination of values."""
    codes = [pd.factorize(column, use_na_sentinel=False)[0] for column in columns]
    return setting_index(np.column_stack(codes[::-1]))


def _declared(labels: Array, blocks: Array, settings: Array, X: Array) -> WholePlots:
    """Labels may start again in each block. If they hold no factor constant, they also do at each hard setting."""
    blank, notes = pd.isna(labels), []
    plots = numbered(labels, np.cumsum(blank) * blank, blocks)
    if blank.any():
        notes.append(f"The whole plot is blank in {blank.sum()} of the {len(blank)} runs; each counts as its own.")
    holds_one = any(np.ptp(column) and numbered(plots, column).max() == plots.max() for column in X.T)
    parts = numbered(plots, settings)
    if not holds_one and plots.max() < parts.max() < len(parts) / 2:  # more parts are logged values that scatter
        notes.append("The whole plots' labels recur at other hard-to-change settings, where they count as new ones.")
        plots = parts
    return WholePlots(plots, tuple(notes))


def _inferred(trial: Trial, settings: Array, names: str) -> WholePlots:
    if not trial.timeline.column and trial.hidden_plots is None:
        note = (
            f"The table has no whole_plot column and no order, so all runs at one setting of {names} count as one "
            f"whole plot. If the order was random, give it in a run column; otherwise {_REMEDY}."
        )
        return WholePlots(settings, (note,))
    order = pd.unique(trial.run_of_row[trial.timeline.rows])
    plots = np.empty_like(settings)
    plots[order] = stretches(settings[order, None])
    if _is_shuffled(np.bincount(plots), settings, trial.blocks):
        note = f"{names} changed as in a random order, so the tests take each run as set anew. If not, {_REMEDY}."
        return WholePlots(None, (note,))
    note = (
        f"The table has no whole_plot column, so each stretch of runs at one setting of {names} counts as a whole "
        f"plot. If it was set anew within a stretch, {_REMEDY}."
    )
    return WholePlots(plots, (note,))


def _is_shuffled(lengths: Array, settings: Array, blocks: Array | None) -> bool:
    """Whether stretches are about as many as a random order within blocks gives, and as often a single run."""
    counts = pd.crosstab(np.zeros(len(settings)) if blocks is None else numbered(blocks), settings).to_numpy()
    sizes = counts.sum(axis=1)
    expected = np.sum(sizes - (counts**2).sum(axis=1) / sizes)
    return bool(len(lengths) - len(sizes) > 0.6 * expected and np.mean(lengths == 1) > 0.15)
