"""A model's goals and limits as one vectorized function to minimize."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from optiforge.arrays import Array
from optiforge.errors import InputError
from optiforge.formula import Name, parse
from optiforge.model import Forecast, Model
from optiforge.model.fits import Fit
from optiforge.search.desirability import Desirability
from optiforge.search.limits import Limit, limits_of, measured_by, risk
from optiforge.search.problem import SpaceProblem
from optiforge.study import Factor, Response, Space, Study


@dataclass(frozen=True)
class Objective:
    """A factor or response with a goal."""

    name: str
    declared: Factor | Response

    @property
    def measure(self) -> Literal["value", "mean", "chance", "deviation"]:
        """Which number stands for it."""
        kind = self.declared.kind if isinstance(self.declared, Response) else "continuous"
        if kind == "class":
            return "chance"
        if self.declared.goal == "target":
            return "deviation"
        return "mean" if kind == "count" else "value"

    @property
    def sign(self) -> int:
        """1 if a low score is good, and -1 if a high one is."""
        return 1 if self.declared.goal == "minimize" or self.measure == "deviation" else -1

    @property
    def aim(self) -> str:
        extreme = "lowest" if self.sign > 0 else "highest"
        if self.measure == "chance":
            return f"the {extreme} chance that {self.name} is {self.declared.target}"
        if self.measure == "deviation":
            return f"the {self.name} nearest to {self.declared.target:.12g}"
        return f"the {extreme} {self.name}"

    def score(self, forecast: Forecast) -> Array:
        """Its measure, in its own unit. The deviation from a target is a root mean square."""
        if self.measure == "chance":
            return forecast.probability(self.name)
        exact = isinstance(self.declared, Factor)
        mean = forecast.values[self.name] if exact else forecast.means[self.name]
        if self.measure == "deviation":
            return np.hypot(mean - self.declared.target, 0 if exact else forecast.std(self.name))
        return mean

    def cost(self, forecast: Forecast) -> Array:
        return self.score(forecast) ** 2 if self.measure == "deviation" else self.sign * self.score(forecast)


@dataclass(frozen=True)
class Goals:
    """Settings to (F, G). With limits and no goal, the one objective is the risk of missing them."""

    model: Model
    probability: float
    desirability: Desirability | None = None  # makes one objective of all

    def __post_init__(self) -> None:
        check_goals(self.model.study, self.probability)

    @cached_property
    def space(self) -> Space:
        """A factor that no run varied keeps its value, unless a goal or a formula gives a reason to move it."""
        study, runs = self.model.study, self.model.X
        formulas = [*study.derived.values(), *map(parse, study.constraints)]
        named = set(study.objectives).union(*(formula.names for formula in formulas))
        values = {j: np.unique(runs[:, j]) for j, name in enumerate(study.factors) if name not in named}
        return replace(study.space, held={j: seen[0] for j, seen in values.items() if len(seen) == 1})

    @cached_property
    def objectives(self) -> list[Objective]:
        return [Objective(name, declared) for name, declared in self.model.study.objectives.items()]

    @cached_property
    def limits(self) -> list[Limit]:
        return limits_of(self.model.study)

    @cached_property
    def aimed(self) -> list[str]:
        """The measured responses that the objectives rest on."""
        study = self.model.study
        return [name for objective in study.objectives for name in study.sources(Name(objective))]

    @cached_property
    def limited(self) -> list[str]:
        return measured_by(self.limits, self.model.study)

    @cached_property
    def _fits(self) -> dict[str, Fit]:
        """Other responses have no say in the search, and are not predicted."""
        return {name: self.model.fits[name] for name in [*self.aimed, *self.limited]}

    def __call__(self, X: Array) -> tuple[Array, Array]:
        forecast = Forecast(self.model.study, self._fits, X, "part", self.limited)
        objectives = [self.desirability] if self.desirability else self.objectives
        costs = [objective.cost(forecast) for objective in objectives] or [risk(self.limits, forecast)]
        shortfalls = [limit.shortfall(forecast, self.probability) for limit in self.limits]
        shortfalls += [self.model.hazard.shortfall(X)] if self.model.hazard else []
        return np.column_stack(costs), np.column_stack([np.empty((len(X), 0)), *shortfalls])


def check_goals(study: Study, probability: float) -> None:
    """Refuse a search that makes no sense. It needs no model, so it can come before a long fit."""
    if not 0.5 <= probability < 1:
        raise InputError(f"probability must lie between 0.5 and 1, as in 0.95; got {probability!r}")
    if not study.objectives and not limits_of(study):
        raise InputError(
            'there is nothing to optimize; give a response or a factor a goal, as in goal = "minimize", '
            "or give a response the limits low and high"
        )


def as_pymoo(model: Model, *, probability: float = 0.95) -> SpaceProblem:
    """The study as a vectorized pymoo problem, for any algorithm on real variables.

    F has a column for each of `study.objectives`, with maximized ones negated. G has one for each constraint on
    factors, each specification and each constraint on responses, in that order, and a last one if runs failed.
    `problem.decode(res.X)` gives the table of settings.
    """
    goals = Goals(model, probability)
    return SpaceProblem(goals, goals.space)
