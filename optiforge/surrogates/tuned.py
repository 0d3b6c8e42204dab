"""A surrogate whose options are chosen by cross-validation."""

from __future__ import annotations

import hashlib
import sys
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from optiforge.arrays import Array
from optiforge.errors import FitError, InputError
from optiforge.predictors import Moments, Predictor
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate
from optiforge.surrogates.candidates import candidates
from optiforge.surrogates.folds import folds_by_setting, splits
from optiforge.surrogates.foreign import as_surrogate
from optiforge.surrogates.options import private_seed
from optiforge.surrogates.tuning import Tuning

if TYPE_CHECKING:
    from optiforge.surrogates.trials import Outcome


class Tuned(Surrogate):
    """The trial with the least squared error in cross-validation, fitted to all rows.

    `folds` gives each row's fold, by default by setting, and `method` describes them.
    The first trial is `surrogate` as given. An `AutoSurrogate` competes with the other backends and their options.
    The winner is `best_`, and its options are `best_options_`.
    """

    def __init__(
        self,
        surrogate: Any,
        *,
        tuning: Tuning | None = None,
        folds: Array | None = None,
        method: str = "cross-validation by setting",
        random_state: int | None = None,
        categorical: Categorical = None,
    ) -> None:
        self.surrogate = surrogate
        self.tuning = tuning
        self.folds = folds
        self.method = method
        self.random_state = random_state
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> Predictor:
        from optiforge.surrogates.trials import search

        tuning, surrogate, seed = self.tuning or Tuning(), as_surrogate(self.surrogate), private_seed(self.random_state)
        if levels := self.encoding_.categories:
            surrogate.set_params(categorical=levels)
        folds = folds_by_setting(X) if self.folds is None else np.asarray(self.folds)
        if len(np.unique(folds)) < 2:
            raise InputError(f"tuning needs two or more folds, and these {len(y)} sample(s) make only one")
        name = _fingerprint(
            [X, y, folds], surrogate.get_params(), type(surrogate), tuning.space, tuning.grid, self.random_state
        )
        unset = [key for key, value in surrogate.get_params().items() if key.endswith("random_state") and value is None]
        self._candidates = candidates(surrogate.set_params(**dict.fromkeys(unset, seed)), tuning.space)
        self._inputs, self._y, self._splits = pd.DataFrame(X, columns=self.names_), y, list(splits(X, folds))
        self._outcomes = search(
            self._candidates, self._scores, folds=len(self._splits), tuning=tuning, name=name, seed=seed
        )
        if not any(outcome.complete for outcome in self._outcomes):
            raise FitError(f"none of {len(self._outcomes)} trials worked; the first {self._outcomes[0].status}")
        best = self._winner(np.ones(len(self._splits)))
        self.best_options_ = self._candidates[best.candidate].options(best.point)
        self.best_ = self._candidates[best.candidate].at(best.point).fit(self._inputs, y)
        return self.best_.predictor_

    def held_out(self) -> HeldOut:
        """Each fold is predicted by the trial that wins on the other folds, which leaves out the winner's luck."""
        moments = np.empty((3, len(self._y)))
        for others, (train, test) in zip(1 - np.eye(len(self._splits)), self._splits, strict=True):
            winner = self._winner(others)
            moments[:, test] = self._predict(self._candidates[winner.candidate].at(winner.point), train, test)
        return HeldOut(Moments(*moments), f"{self.method}, allowing for the tuning")

    def leaderboard(self) -> pd.DataFrame:
        """The distinct trials, best first. The winner's `rmse` is optimistic, since it was chosen for it."""
        rows = []
        for number, outcome in enumerate(self._outcomes):
            candidate = self._candidates[outcome.candidate]
            options = {name: _plain(value) for name, value in candidate.options(outcome.point).items()}
            if len(self._candidates) > 1:
                text = (f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in options.items())
                options = {"surrogate": candidate.name, "options": ", ".join(text)}
            rmse = np.sqrt(sum(outcome.errors) / len(self._y)) if outcome.complete else np.nan
            rows.append({"trial": number + 1, **options, "rmse": rmse, "status": outcome.status})
        board = pd.DataFrame(rows)
        return board.drop_duplicates(board.columns[1:]).sort_values(["rmse", "trial"], ignore_index=True)

    def describe(self) -> str:
        failed = sum(outcome.status.startswith("failed") for outcome in self._outcomes)
        failures = f" ({failed} failed)" if failed else ""
        return f"{self.best_.describe()}, the best of {len(self._outcomes)} trials{failures}"

    def _winner(self, weights: Array) -> Outcome:
        """By the errors on the folds, each with its weight."""
        return min((one for one in self._outcomes if one.complete), key=lambda one: weights @ one.errors)

    def _scores(self, surrogate: Surrogate) -> Iterator[float]:
        for train, test in self._splits:
            yield float(np.sum((self._y[test] - self._predict(surrogate, train, test).mean) ** 2))

    def _predict(self, surrogate: Surrogate, train: Array, test: Array) -> Moments:
        with warnings.catch_warnings(action="ignore"):  # only the winner's are of interest, and its last fit gives them
            fitted = clone(surrogate).fit(self._inputs[train], self._y[train])
            moments: Moments = fitted.predictor_.moments(self._inputs.to_numpy()[test])
        if not np.isfinite(np.square(moments.mean).sum() + moments.total.sum()):
            raise FitError("its predictions are not finite")
        return moments


def _fingerprint(arrays: list[Array], *described: Any) -> str:
    """A name that changes with anything that would make stored trials wrong."""
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return hashlib.sha256(repr([[array.tolist() for array in arrays], described]).encode()).hexdigest()


def _plain(value: Any) -> Any:
    return value if isinstance(value, str | int | float | np.generic) else repr(value)
