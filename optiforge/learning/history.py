"""How good the runs were, in the order of their table. Everything here is observed; nothing is predicted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.formula import violation
from optiforge.study import Response, Study
from optiforge.tables import Runs


@dataclass(frozen=True)
class History:
    study: Study
    runs: Runs

    @cached_property
    def values(self) -> dict[str, Array]:
        """Each factor and response, derived ones included."""
        values = self.study.space.values(self.runs.X) | self.runs.y
        for name, formula in self.study.derived.items():
            values[name] = formula.evaluate(values) + np.zeros(len(self.runs.X))
        return values

    @cached_property
    def feasible(self) -> Array:
        """Whether each run has results, lies inside the bounds, and met every limit and constraint."""
        X, space = self.runs.X, self.study.space
        low, high = space.bounds
        met = [~self.runs.failed, ~self.runs.pending, space.allows(X), ((low <= X) & (high >= X)).all(axis=1)]
        met += [violation(condition, self.values) <= 0 for condition in self.study.response_constraints]
        for name, response in self.study.responses.items():
            if response.is_limited:
                value, (least, most) = self.values[name], response.limits
                met.append(value == response.target if response.kind == "class" else (least <= value) & (value <= most))
        return np.all(met, axis=0)

    @cached_property
    def costs(self) -> pd.DataFrame:
        """A column for each objective that is a number, lower being better. NaN where a run is not feasible."""
        costs = {}
        for name, item in self.study.objectives.items():
            if not (isinstance(item, Response) and item.kind == "class"):
                value = self.values[name]
                cost = np.abs(value - item.target) if item.goal == "target" else value
                costs[name] = np.where(
                    self.feasible & np.isfinite(cost), -cost if item.goal == "maximize" else cost, np.nan
                )
        return pd.DataFrame(costs, index=range(len(self.runs.X)))

    def leaders(self, name: str) -> Array:
        """After each run, the position of the best so far in one objective; -1 before the first feasible run."""
        cost = self.costs[name].fillna(np.inf)
        record = cost < cost.cummin().shift(fill_value=np.inf)
        return np.maximum.accumulate(np.where(record, np.arange(len(cost)), -1))

    def best_so_far(self, name: str) -> Array:
        return np.append(self.values[name], np.nan)[self.leaders(name)]

    def front(self) -> Array:
        """The positions of the feasible runs that no other beats in every objective."""
        from moocore import is_nondominated

        costs = self.costs.dropna()
        return costs.index[is_nondominated(costs.to_numpy())].to_numpy() if costs.size else np.empty(0, int)

    def hypervolumes(self) -> Array:
        """After each run, the share of the final hypervolume, up to a tenth beyond the final front's worst values."""
        from moocore import hypervolume

        costs, front = self.costs.dropna(), self.costs.loc[self.front()]
        scaled = (costs - front.min()) / (front.max() - front.min()).replace(0, 1)
        steps = np.unique(np.linspace(0, len(self.costs) - 1, 100).round().astype(int))
        volumes = {k: hypervolume(scaled.loc[:k].to_numpy(), ref=1.1) for k in steps if k >= costs.index[0]}
        shares = pd.Series(volumes).reindex(self.costs.index).ffill().fillna(0).to_numpy()
        return shares / shares[-1]

    def summary(self) -> str:
        """A few words on the best so far."""
        if self.feasible.any():
            best = [f"best {name} {self.best_so_far(name)[-1]:.6g}" for name in self.costs.columns]
            words = ", ".join(best) or f"{self.feasible.sum()} within the limits"
        else:
            words = "none within the limits yet" if self.runs.finished.any() else "no result yet"
        return words + (f"; {self.runs.failed.sum()} failed" if self.runs.failed.any() else "")

    def tally(self) -> str:
        """The summary, with how many runs it is about."""
        pending = self.runs.pending.sum()
        words = f"{len(self.runs.X) - pending} runs: {self.summary()}"
        return f"{words}; {pending} more pending" if pending else words
