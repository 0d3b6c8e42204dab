"""The default with physics: a blend of the plain model and of whichever patterns predict held-out runs better."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.base import clone

from optiforge.arrays import Array
from optiforge.errors import FitError, InputError
from optiforge.hybrid.multi_fidelity import MultiFidelity
from optiforge.hybrid.patterns import Delta, Hybrid, Preprocessed
from optiforge.predictors import Blend, Guarded, Informed, Predictor
from optiforge.surrogates import AutoSurrogate, Kriging, ResponseSurface
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate
from optiforge.surrogates.contest import Contest, Entry
from optiforge.surrogates.folds import cross_validate, folds_by_setting

PLAIN_FAVOUR = 3.0  # the logarithm of the plain model's prior odds against one pattern
_SIGNIFICANT = 4.0  # standard errors; made-up physics reaches 3 too often, as θ is fitted along with its multiple
_TIE = 1.1  # held-out errors up to this many times the plain model's count as equal to them


class AutoHybrid(Hybrid):
    """The plain `surrogate` meets the patterns that need no torch, and all are weighted by their held-out errors.

    The plain model is favoured until the runs are seen to follow the physics. From then on the patterns win a tie,
    since held-out runs have neighbours, and do not show that only the physics carries on where there are none.
    Physics that fails at the runs is left out. Where it has no value later on, the plain model answers.
    """

    def _fit(self, X: Array, y: Array) -> Predictor:
        contest = self._contest = Contest(X, y, self.names_)
        if len(contest.runs) < 2:
            raise InputError("all rows are 1 sample of the same setting; comparing patterns takes two or more")
        plain = contest.enter(_Judged(self._backend(), categorical=self.categorical), favour=PLAIN_FAVOUR)
        if plain is None:
            raise FitError("; ".join(contest.failures.values()))
        self._fault = self._try_physics(X, y)
        for candidate in () if self._fault else self._candidates(len(contest.runs)):
            contest.enter(candidate.set_params(categorical=self.categorical))
        if (patterns := contest.entries[1:]) and self._is_followed(X, y, plain):
            is_tied = min(np.abs(entry.errors).mean() for entry in patterns) <= _TIE * np.abs(plain.errors).mean()
            contest.entries[0] = replace(plain, favour=-np.inf if is_tied else 0.0)
        self._weights = contest.weights()
        if self.constants_ is not None and not self._weights[1:].any() and self._is_astray(X, y):
            notes = self.constants_["note"].replace("", "the physics does not help to predict them")
            self.constants_ = self.constants_.assign(identified=False, note=notes)
        return self._blend(plain.surrogate.predictor_)

    def _try_physics(self, X: Array, y: Array) -> str:
        """Calibrate it if asked, and compute it at the runs. The result is why that failed, if it did."""
        try:
            self._settle(X, y)
            self.physics_.on_runs(X)
        except (FitError, np.linalg.LinAlgError) as error:
            return str(error)
        return ""

    def _blend(self, plain: Predictor) -> Predictor:
        """The patterns are blended behind the physics, so that it is computed once for all of them."""
        entries, weights = self._contest.entries, self._weights
        noise = float(weights @ [entry.noise for entry in entries])
        if not (chosen := 1 + np.flatnonzero(weights[1:])).size:
            return Blend((plain,), np.ones(1), noise)
        members, share = tuple(cast(Informed, entries[i].surrogate.predictor_).inner for i in chosen), 1 - weights[0]
        informed = Informed(self.physics_.at(), Blend(members, weights[chosen] / share, noise / share))
        return Guarded(Blend((plain, informed), np.array([weights[0], share]), 0.0) if weights[0] else informed, plain)

    def _is_followed(self, X: Array, y: Array, plain: Entry) -> bool:
        """Whether the physics explains more of the runs than their smoothness does.

        Any physics that rises with the main factor does that. So physics that misses the runs by more than the plain
        model does must also add to a plane, if there are runs to spare for one.
        """
        is_rough = self._misfit(X, y) > np.mean((y - plain.held_out.moments.mean) ** 2)
        spare, trend = len(self._contest.runs) - 2 - np.sum(self.physics_.leverage), "constant"
        if is_rough and spare >= self.encoding_.plane_terms:
            spare, trend = spare - (self.encoding_.plane_terms - 1), "linear"
        test = MultiFidelity(Kriging(correlation="matern32", trend=trend), self.physics_, categorical=self.categorical)
        entry = Contest(X, y, self.names_).enter(test)
        return bool(entry and entry.surrogate.significance() > max(_SIGNIFICANT, stdtrit(max(spare, 1), 0.99)))

    def _is_astray(self, X: Array, y: Array) -> bool:
        """Whether the physics misses half of the variation. Being left out does not show that, as with many runs
        even the best physics adds nothing.
        """
        return not self._misfit(X, y) < y.var() / 2

    def _misfit(self, X: Array, y: Array) -> float:
        """The variance of what the physics misses, so an offset does not count."""
        with np.errstate(over="ignore", invalid="ignore"):
            return float(np.var(y - self.physics_.at().mean(X)))

    def _candidates(self, settings: int) -> Iterator[Surrogate]:
        physics, backend = self.physics_, self._backend()
        if not isinstance(backend, AutoSurrogate):
            yield from (pattern(_Judged(backend), physics) for pattern in (Delta, Preprocessed))
            if type(backend) is Kriging:
                yield MultiFidelity(backend, physics)
            return
        noise, terms = backend.noise, self.encoding_.plane_terms
        name = Preprocessed.input_name(self.names_)
        yield MultiFidelity(Kriging(correlation="gaussian", noise=noise), physics)
        if settings >= terms + 3:
            yield MultiFidelity(Kriging(correlation="matern52", trend="linear", noise=noise), physics)
        yield Delta(Kriging(correlation="matern52", noise=noise), physics)
        yield Preprocessed(Kriging(correlation="matern52", trend=[name], noise=noise), physics)
        if noise is None:
            yield Delta(ResponseSurface(terms="constant"), physics)
            yield Preprocessed(ResponseSurface(terms=[name]), physics)
            if settings >= terms + 2:
                yield Delta(ResponseSurface(terms="linear"), physics)

    def held_out(self) -> HeldOut:
        return self._contest.held_out()

    def leaderboard(self) -> pd.DataFrame:
        return self._contest.leaderboard()

    def describe(self) -> str:
        plain, *patterns = (entry.surrogate for entry in self._contest.entries)
        if self._fault:
            return f"{plain.describe()}, without physics, because {self._fault}"
        if not self._weights[1:].any():
            return f"{plain.describe()}, without physics, which did not clearly help"
        leader = patterns[self._weights[1:].argmax()].describe()
        if np.count_nonzero(self._weights) == 1:
            return leader
        if not self._weights[0]:
            return f"a blend of {np.count_nonzero(self._weights)} models with physics, led by {leader}"
        return f"a blend in which models with physics weigh {1 - self._weights[0]:.0%}, led by {leader}"


class _Judged(Surrogate):
    """`surrogate`, cross-validated if it has no shortcut to held-out predictions."""

    def __init__(self, surrogate: Surrogate, *, categorical: Categorical = None) -> None:
        self.surrogate = surrogate
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> Predictor:
        template = clone(self.surrogate).set_params(categorical=self.categorical)
        self.inner_ = clone(template).learn(X, y, self.names_)
        self._held_out = self.inner_.held_out() or HeldOut(
            cross_validate(template, pd.DataFrame(X, columns=self.names_), y, folds_by_setting(X))
        )
        return self.inner_.predictor_

    def held_out(self) -> HeldOut:
        return self._held_out

    def describe(self) -> str:
        return self.inner_.describe()
