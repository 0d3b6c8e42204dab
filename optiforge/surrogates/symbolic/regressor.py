"""The backend whose model is a formula."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import clone

from optiforge.arrays import Array
from optiforge.errors import InputError, check_seed, look_up, whole_number
from optiforge.formula import Call, Formula, Name, Text, is_condition, latex, parse
from optiforge.predictors import Equation, Names
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate
from optiforge.surrogates.folds import cross_validate, folds_by_setting
from optiforge.surrogates.options import check_positive
from optiforge.surrogates.repeats import Repeats
from optiforge.surrogates.symbolic.operon import engine
from optiforge.surrogates.symbolic.progress import progress_of
from optiforge.surrogates.symbolic.sample import LOSSES, Sample

FUNCTIONS = ("sqrt", "exp", "log", "power", "sin", "cos", "tanh")
_MOST_NODES = 200
_FOLDS = 5
SEARCHES_IN_A_FIT = 1 + _FOLDS / 2  # its own, and those that validate it at half the effort


class SymbolicRegressor(Surrogate):
    """Searches for a formula of at most `max_nodes` nodes that is proved to have no pole within `domain`.

    `formula_` is exactly what `predict` evaluates. `front_` is the trade-off of accuracy against length, with each
    formula as text and as LaTeX. The options are in docs/formulas.md.
    """

    search_space: ClassVar = {"max_nodes": [15, 30, 60, 100]}

    def __init__(
        self,
        *,
        max_nodes: int = 100,
        functions: Sequence[str] = FUNCTIONS[:4],
        loss: str = "auto",
        restarts: int = 4,
        evaluations: int = 100_000,
        subset: int = 300,
        seconds: float | None = None,
        operon: Mapping[str, Any] | None = None,
        domain: Mapping[str, tuple[float, float]] | None = None,
        levels: Mapping[str, Sequence[Any]] | None = None,
        progress: bool = False,
        random_state: int | None = None,
        categorical: Categorical = None,
    ) -> None:
        self.max_nodes = max_nodes
        self.functions = functions
        self.loss = loss
        self.restarts = restarts
        self.evaluations = evaluations
        self.subset = subset
        self.seconds = seconds
        self.operon = operon
        self.domain = domain
        self.levels = levels
        self.progress = progress
        self.random_state = random_state
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> Equation:
        from optiforge.surrogates.symbolic.reshaping import Rules  # these load numba
        from optiforge.surrogates.symbolic.search import search

        self._check_options()
        deadline = time.monotonic() + (self.seconds or math.inf)
        operon = engine(self.operon or {}).set_params(max_evaluations=self.evaluations)
        names, runs, rng = self._names(), Repeats.of(X, y), np.random.default_rng(self.random_state)
        rules = Rules(self._box(X, names), frozenset(self.functions), self.max_nodes, deadline)
        sample = Sample(self._columns(runs.X, names), runs.y, self.loss)
        losses = self._losses(sample, y)
        with np.errstate(all="ignore"), progress_of(self.restarts + 2, shown=self.progress) as advance:
            found = search(
                sample,
                rules,
                losses=losses,
                operon=operon,
                restarts=self.restarts,
                subset=self.subset,
                rng=rng,
                report=lambda so_far: advance(f"{so_far.winner.nodes} nodes, error {so_far.winner.error:.2%}"),
            )
        winner = found.winner
        self.formula_, self.loss_, self._rows = winner.formula, found.loss, (X, y)
        self.front_ = pd.DataFrame(
            _row(Equation(names, str(one.formula)).mean(X), y, one.formula, chosen=one is winner) for one in found.front
        )
        return Equation(names, str(winner.formula), 0.0 if found.loss == "absolute" else winner.error)

    def _losses(self, sample: Sample, y: Array) -> list[str]:
        """Those that the search chooses among. `sample` holds the means of the rows `y`."""
        if self.loss == "auto":
            return ["absolute", "log"] if y.min() > 0 or y.max() < 0 else ["absolute"]
        if (self.loss == "log" and not sample.one_sign) or (self.loss == "relative" and not sample.y.all()):
            raise InputError(
                f"loss={self.loss!r} cannot measure a response that runs from {y.min():g} to {y.max():g}, "
                'as it reaches 0; use loss="absolute"'
            )
        return [self.loss]

    def _check_options(self) -> None:
        whole_number("max_nodes", self.max_nodes, least=3, most=_MOST_NODES)
        whole_number("restarts", self.restarts)
        whole_number("evaluations", self.evaluations)
        whole_number("subset", self.subset, least=10)
        check_seed(self.random_state)
        if self.seconds is not None:
            check_positive("seconds", self.seconds)
        look_up("loss", self.loss, dict.fromkeys(("auto", *LOSSES)))
        if isinstance(self.functions, str):
            raise InputError(f"functions is a list of names, such as [{self.functions!r}]")
        for function in self.functions:
            look_up("function", function, dict.fromkeys(FUNCTIONS))
        for name, ends in (self.domain or {}).items():
            look_up("input in domain", name, dict.fromkeys(self.names_))
            if np.shape(ends) != (2,) or not np.isfinite(ends).all():
                raise InputError(f"the domain of {name} must be two finite numbers, low and high; got {ends!r}")

    def _names(self) -> Names:
        """A backtick cannot stand in a formula's name, so an apostrophe takes its place.

        Nor can a level with both kinds of quotation mark, so such a factor's levels are counted.
        """
        levels = {}
        for name, count in zip(self.names_, self.encoding_.levels, strict=True):
            levels[name] = tuple((self.levels or {}).get(name, ())) if count else ()
            if 0 < len(levels[name]) < count:
                raise InputError(f"{name} has {count} levels, but levels names only {len(levels[name])}")
            if any({'"', "'"} <= set(str(label)) for label in levels[name]):
                levels[name] = ()
        return Names({name.replace("`", "'"): labels for name, labels in levels.items()}, {})

    def _box(self, X: Array, names: Names) -> dict[str, tuple[float, float]]:
        """The declared ranges, widened to hold the rows."""
        box = {}
        for given, name, x in zip(self.names_, names.columns, X.T, strict=True):
            reach = np.append(x, (self.domain or {}).get(given, ()))
            box[name] = float(reach.min()), float(reach.max())
        return box

    def _columns(self, X: Array, names: Names) -> dict[Formula, Array]:
        columns: dict[Formula, Array] = {}
        for (name, labels), count, x in zip(names.columns.items(), self.encoding_.levels, X.T, strict=True):
            if not count:
                columns[Name(name)] = x
            for index, label in enumerate(labels or range(count)):
                level = Text(label) if isinstance(label, str) else parse(str(float(label)))
                columns[Call("==", (Name(name), level))] = (x == index).astype(float)
        return {leaf: column for leaf, column in columns.items() if np.ptp(column) > 1e-13 * np.abs(column).max()}

    def held_out(self) -> HeldOut:
        """Each fold has a search of its own, at half the effort, so no formula is chosen on the rows that test it."""
        X, y = self._rows
        lighter = clone(self).set_params(
            restarts=math.ceil(self.restarts / 2), seconds=self.seconds and self.seconds / 2
        )
        folds = folds_by_setting(X, _FOLDS)
        moments = cross_validate(lighter, pd.DataFrame(X, columns=self.names_), y, folds)
        return HeldOut(moments, f"{folds.max() + 1}-fold cross-validation by setting, with a new search in each fold")

    def leaderboard(self) -> pd.DataFrame:
        return self.front_

    def describe(self) -> str:
        labels = self._names().columns
        coded = any(not labels[name] for node in filter(is_condition, self.formula_.walk()) for name in node.names)
        return f"the formula {self.formula_}" + (", in which levels count from 0" if coded else "")


def _row(predicted: Array, y: Array, formula: Formula, *, chosen: bool) -> dict[str, Any]:
    return {
        "nodes": formula.nodes,
        "training_rmse": np.sqrt(np.mean((predicted - y) ** 2)),
        "training_mre": np.mean(np.abs(predicted / y - 1)) if y.all() else np.nan,
        "chosen": chosen,
        "formula": str(formula),
        "latex": latex(formula),
    }
