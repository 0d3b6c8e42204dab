"""From a model to recommended settings."""

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.errors import InputError
from optiforge.formula.conditions import UNDEFINED
from optiforge.model import Model, NumberFit
from optiforge.search.causes import causes
from optiforge.search.compromise import compromise
from optiforge.search.desirability import Desirability
from optiforge.search.goals import Goals
from optiforge.search.minimizer import minimize
from optiforge.search.optimum import LEVEL, SAFETY, Optimum
from optiforge.search.problem import Candidates, SpaceProblem

_MOST_STARTS = 3000  # of the runs


def optimize(
    model: Model, *, probability: float = 0.95, desirability: bool | None = None, seed: int | None = None
) -> Optimum:
    """The best setting, or for several objectives the front and one compromise on it.

    A single part meets each limit on a response with `probability`. If no setting does, the result is the closest
    one, and its `feasible` is False. With `desirability`, the goals become one score. That is the default where the
    study gives a `desirable` or a `weight`.
    """
    goals = Goals(model, probability, _desirability(model, desirability))
    found, chosen = compromise(goals, _search(goals, seed))
    forecast, support = model.forecast(found.X, of="part"), model.support(found.X)
    front = model.study.space.decode(found.X).assign(**{name: forecast.values[name] for name in model.study.responses})

    objectives = {}
    for objective in goals.objectives:
        column = objective.name
        if objective.measure != "value":
            column = _append(front, f"{objective.name}_{objective.measure}", objective.score(forecast))
        objectives[column] = "minimize" if objective.sign > 0 else "maximize"
    scores = {}
    if goals.desirability:
        objectives = {_append(front, "desirability", goals.desirability.overall(forecast)): "maximize"}
        scores = {name: float(score[chosen]) for name, score in goals.desirability.each(forecast).items()}
    for column in ("distance", "extrapolated"):
        _append(front, column, support[column].to_numpy())

    best, nearest = found[[chosen]], support.iloc[chosen]
    uninformative = _uninformative(goals, feasible=best.violation[0] == 0)
    return Optimum(
        study=model.study,
        front=front,
        chosen=chosen,
        objectives=objectives,
        aims=tuple(objective.aim for objective in goals.objectives),
        chances={o.name: float(o.score(forecast)[chosen]) for o in goals.objectives if o.measure == "chance"},
        desirabilities=scores,
        interval=_interval(model, best.X),
        error={name: fit.validation.rmse for name, fit in model.fits.items() if isinstance(fit, NumberFit)},
        limits=_verdicts(goals, best),
        probability=probability,
        distance=float(nearest["distance"]) if len(model.X) else None,
        extrapolation=str(nearest["reason"]),
        uninformative=uninformative,
        unchecked=tuple(n for n in goals.limited if not model.fits[n].informative and n not in uninformative),
        model_notes=tuple(model.notes),
        causes=tuple(causes(goals, best.X)) if best.violation[0] > 0 else (),
    )


def _desirability(model: Model, wanted: bool | None) -> Desirability | None:
    goals = model.study.objectives.values()
    if wanted is None:
        wanted = any(goal.weight != 1 or getattr(goal, "desirable", None) for goal in goals)
    if wanted and not goals:
        raise InputError('desirability weighs goals, and the study has none; add one, as in goal = "minimize"')
    return Desirability(model) if wanted else None


def _search(goals: Goals, seed: int | None) -> Candidates:
    space, runs = goals.space, goals.model.X
    found = minimize(goals, space, starts=runs[:: len(runs) // _MOST_STARTS + 1], seed=seed)
    if found.F[0, 0] >= UNDEFINED:
        names = ", ".join(goals.model.study.objectives) or "the limits"
        raise InputError(f"no setting was found at which {names} can be computed; check the formulas and the bounds")
    if found.violation[0] > 0 and not goals.objectives:  # the likeliest setting is not always the closest
        likeliest = minimize(lambda X: (goals(X)[0], X[:, :0]), space, starts=found.X, seed=seed)
        return SpaceProblem(goals, space).assess(likeliest.X)
    return found


def _append(table: pd.DataFrame, column: str, values: Array) -> str:
    """Add a column, under a name that no factor or response has taken."""
    while column in table:
        column += "_"
    table[column] = values
    return column


def _interval(model: Model, x: Array) -> pd.DataFrame:
    forecast = model.forecast(x)
    names = [name for name, response in model.study.responses.items() if response.kind != "class"]
    bounds = [np.concatenate(forecast.interval(name, LEVEL)) for name in names]
    return pd.DataFrame(bounds, index=pd.Index(names, name="response"), columns=["low", "high"], dtype=float)


def _verdicts(goals: Goals, best: Candidates) -> pd.DataFrame:
    model, exact = goals.model, goals.space.constraints
    forecast = model.forecast(best.X, of="part")
    chances = [limit.chance(forecast) if limit.is_informed(model) else np.nan for limit in goals.limits]
    shortfall, safety = best.G[0], [SAFETY] if model.hazard else []
    return pd.DataFrame(
        {
            "met": shortfall <= 0,
            "missed_by": np.where(shortfall < UNDEFINED, np.maximum(shortfall, 0), np.nan),
            "chance": np.array([np.nan] * len(exact) + chances + [np.nan] * len(safety)),
        },
        index=pd.Index([*map(str, exact), *(limit.text for limit in goals.limits), *safety], name="limit"),
    )


def _uninformative(goals: Goals, feasible: bool) -> tuple[str, ...]:
    """The models that void a result: those behind its goals, or behind the limits where those decide it."""
    always_met = [limit.response for limit in goals.limits if limit.always_met(goals.model)]
    deciding = [] if goals.aimed and feasible else [name for name in goals.limited if name not in always_met]
    return tuple(name for name in dict.fromkeys(goals.aimed + deciding) if not goals.model.fits[name].informative)
