"""What a trial shows of one response besides the effects of the settings. A model stores these."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from optiforge.arrays import Array


def misreadings_table(readings: Sequence[tuple[str, int, float, str]] = ()) -> pd.DataFrame:
    """A row for each reading that is set aside. `row` is the number that a spreadsheet shows."""
    return pd.DataFrame(list(readings), columns=["response", "row", "value", "reason"])


@dataclass(frozen=True, eq=False, kw_only=True)
class Shots:
    """How the shots of a run scatter about its settled mean."""

    variance: float  # of a settled shot
    dof: float
    per_run: float  # the harmonic mean of the number of settled shots
    start_up: int  # so many shots at the start of each run are left out
    start_up_variance: float  # what they add to the variance of a row of the table
    offsets: Array  # by place in the run, the mean deviation from the run's settled mean
    deviations: Array  # and the root mean square of that deviation


@dataclass(frozen=True)
class Step:
    """A lasting change of level that no setting explains."""

    run: int  # the index of the first run at the new level, in the arrays of its `RunOrder`
    size: float


@dataclass(frozen=True, eq=False, kw_only=True)
class RunOrder:
    """The runs that have a response, in the order in which they were made."""

    axis: str  # the header of the order column, or "row"
    positions: Array  # of each run on that axis: numbers, or dates as text
    runs: Array  # the index of each run among the finished ones
    residuals: Array  # what the settings leave unexplained; steps and drift are still in it
    steps: tuple[Step, ...]
    drift: float  # the steady change from the first run to the last; 0 if none was found

    @property
    def changes(self) -> Array:
        """A column that goes from 0 to 1 for each step, and a last one for the drift if there is any."""
        return change_columns(list(self._sizes), len(self.runs))

    @property
    def trend(self) -> Array:
        """The steps and the drift as a line through the residuals."""
        line = self.changes @ list(self._sizes.values())
        return np.asarray(line - line.mean())

    @property
    def _sizes(self) -> dict[int, float]:
        return {step.run: step.size for step in self.steps} | ({0: self.drift} if self.drift else {})


def change_columns(changes: Sequence[int], runs: int) -> Array:
    """Change 0 is a drift, and change k a step before run k."""
    index = np.arange(runs)
    return np.array([index >= at if at else index / (runs - 1) for at in changes], float).reshape(-1, runs).T
