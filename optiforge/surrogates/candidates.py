"""The surrogates that a tuning may try, and the points of their search spaces."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import inf, prod
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from optiforge.errors import InputError, look_up
from optiforge.surrogates.auto import AutoSurrogate
from optiforge.surrogates.base import Surrogate
from optiforge.surrogates.foreign import Foreign
from optiforge.surrogates.kriging import Kriging
from optiforge.surrogates.nearest_neighbors import NearestNeighbors
from optiforge.surrogates.options import SearchSpace
from optiforge.surrogates.response_surface import ResponseSurface
from optiforge.surrogates.tree_ensembles import Boosting, ExtraTrees

if TYPE_CHECKING:
    from optuna import Trial

Point = dict[str, Any]  # for each option, the index of a choice or a number from a range; empty for the untuned one

MAX_GRID = 10_000
_GRID_LEVELS = 5
# What the automatic choice competes with. None of them needs an extra.
_RIVALS: tuple[Any, ...] = (Kriging, ResponseSurface, NearestNeighbors, ExtraTrees, Boosting)


@dataclass(frozen=True)
class Candidate:
    surrogate: Surrogate
    space: SearchSpace

    def __post_init__(self) -> None:
        for name, values in self.space.items():
            look_up(f"option of {self.name}", name, self._owner(self.surrogate).get_params())
            if not (values if isinstance(values, list) else _is_range(values)):
                raise InputError(
                    f"the space of {name!r} must be a list of choices, (low, high), "
                    f'or (low, high, "log") with low above 0; got {values!r}'
                )

    @property
    def name(self) -> str:
        return type(self._owner(self.surrogate)).__name__

    @property
    def size(self) -> float:
        """The number of points; a range has no end of them."""
        return prod(len(values) if isinstance(values, list) else inf for values in self.space.values())

    def options(self, point: Point) -> dict[str, Any]:
        """The value of each option of the space."""
        given = self._owner(self.surrogate).get_params()
        return {
            name: given[name] if not point else values[point[name]] if isinstance(values, list) else point[name]
            for name, values in self.space.items()
        }

    def at(self, point: Point) -> Surrogate:
        surrogate = clone(self.surrogate)
        self._owner(surrogate).set_params(**clone(self.options(point), safe=False))
        return surrogate

    def grid(self) -> list[Point]:
        axes = [_levels(values) for values in self.space.values()]
        if (count := prod(map(len, axes))) > MAX_GRID:
            raise InputError(f"the grid has {count:,} points, and the limit is {MAX_GRID:,}; use trials in its place")
        return [dict(zip(self.space, point, strict=True)) for point in product(*axes)]

    def suggest(self, trial: Trial) -> Point:
        point: Point = {}
        for name, values in self.space.items():
            key = f"{self.name}.{name}"
            if isinstance(values, list):
                point[name] = trial.suggest_categorical(key, range(len(values)))
            else:
                suggest = trial.suggest_int if _is_whole(values) else trial.suggest_float
                point[name] = suggest(key, *values[:2], log="log" in values)
        return point

    @staticmethod
    def _owner(surrogate: Surrogate) -> Any:
        return surrogate.regressor if isinstance(surrogate, Foreign) else surrogate


def candidates(surrogate: Surrogate, space: SearchSpace | None) -> list[Candidate]:
    """The surrogate as given comes first. Options that the user has set are searched only if `space` names them."""
    if space is not None:
        if not isinstance(space, Mapping) or not space:
            raise InputError(f'space must give options with their values, as in {{"k": [1, 2, 3]}}; got {space!r}')
        return [Candidate(surrogate, space)]
    given = surrogate.get_params()
    if isinstance(surrogate, AutoSurrogate):
        rivals = [rival(**{key: given[key] for key in given.keys() & rival().get_params()}) for rival in _RIVALS]
        return [Candidate(surrogate, {}), *(Candidate(rival, rival.search_space) for rival in rivals)]
    declared = getattr(surrogate, "search_space", {})
    free = {name: values for name, values in declared.items() if given[name] == getattr(type(surrogate)(), name)}
    if not free:
        name = Candidate(surrogate, {}).name
        raise InputError(f"{name} has no options left to tune; name some with Tuning(space={{option: [values]}})")
    return [Candidate(surrogate, free)]


def _is_range(values: Any) -> bool:
    match values:
        case tuple([Real() as low, Real() as high, *rest]) if rest in ([], ["log"]):
            return (0 if rest else -inf) < float(low) < float(high) < inf
    return False


def _is_whole(values: tuple[Any, ...]) -> bool:
    return all(isinstance(end, Integral) for end in values[:2])


def _levels(values: list[Any] | tuple[Any, ...]) -> list[Any]:
    if isinstance(values, list):
        return list(range(len(values)))
    levels = (np.geomspace if "log" in values else np.linspace)(values[0], values[1], _GRID_LEVELS)
    return list((np.unique(levels.round().astype(int)) if _is_whole(values) else levels).tolist())
