"""The default surrogate: a blend of whichever candidates predict held-out runs best."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.base import clone

from optiforge.arrays import Array, setting_index
from optiforge.crowds import is_crowded, remote_first
from optiforge.errors import FitError, InputError
from optiforge.predictors import Blend, Predictor
from optiforge.surrogates.bagged_trees import BaggedTrees
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate
from optiforge.surrogates.contest import Contest
from optiforge.surrogates.kriging import LARGEST_EXACT, Kriging
from optiforge.surrogates.response_surface import ResponseSurface
from optiforge.surrogates.shrunk_surface import ShrunkSurface
from optiforge.surrogates.warped import Warped, warpable_inputs, warpable_response
from optiforge.terms import choose_basis

Powers = tuple[float, float]  # of the inputs, and of the response

_PLAIN, _LOGS = (1.0, 1.0), (0.0, 0.0)
_POWERS = [_PLAIN, (0.0, 1.0), (1.0, 0.0), _LOGS, (0.5, 0.5)]
_SAMPLE = 400  # with more settings than this, the candidates are compared on a sample first
_LEAST_FOR_TREES = 30
_HOPELESS = 3  # times the best error on the sample; trees that far behind are not worth their time on all runs
_MOST_TRANSFORMS = 3  # that go on from the screening
_FEW_SETTINGS, _FEW_TERMS = 40, 13  # the most for a shrunk surface; the terms are those of a plane
_FAVOUR_FOR_SHRUNK = 2.0  # it is an average already, so its held-out error owes less to luck than a rival's


class AutoSurrogate(Surrogate):
    """Kriging with several correlations and trends, response surfaces and trees, over log and root transforms.

    They are weighted by their errors on held-out settings; see `leaderboard`. With `noise` given, as for `Kriging`,
    only kriging takes part. The result is the same every time unless `random_state` changes.
    """

    def __init__(
        self, *, noise: float | None = None, random_state: int | None = None, categorical: Categorical = None
    ) -> None:
        self.noise = noise
        self.random_state = random_state
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> Predictor:
        index = setting_index(X)
        if not index.any():
            raise InputError("all rows are 1 sample of the same setting; comparing surrogates takes two or more")
        settings = X[np.unique(index, return_index=True)[1]]
        order = np.random.default_rng(0).permutation(len(settings)).argsort()
        sample = np.isin(index, (remote_first(settings, order) if is_crowded(settings) else order)[:_SAMPLE])
        contest = self._compare(Contest(X[sample], y[sample], self.names_))
        if contest.entries and not sample.all():
            contest = self._final(contest, Contest(X, y, self.names_, failures=contest.failures))
        if not contest.entries:
            causes = "; ".join(dict.fromkeys(contest.failures.values()))
            raise FitError(f"no candidate surrogate could be fitted: {causes}")
        self._contest, self._weights = contest, contest.weights()
        members = [entry for entry, weight in zip(contest.entries, self._weights, strict=True) if weight]
        noise = float(self._weights @ [entry.noise for entry in contest.entries])
        return Blend(tuple(entry.surrogate.predictor_ for entry in members), self._weights[self._weights > 0], noise)

    def _compare(self, contest: Contest) -> Contest:
        settings, terms = len(contest.runs), self.encoding_.plane_terms
        promising = self._screen(contest)
        for powers in dict.fromkeys([*promising, _PLAIN]):  # a rough screen can miss that the plain data are smooth
            for candidate in self._refinements(settings, terms, smooth_only=powers not in promising):
                contest.enter(self._warped(candidate, powers))
        if self.noise is not None:
            return contest
        contest.enter(ResponseSurface(terms="constant"))
        if 3 < settings <= _FEW_SETTINGS and terms <= _FEW_TERMS:
            for powers in self._applicable([_PLAIN, _LOGS], contest):
                contest.enter(self._warped(ShrunkSurface(), powers), favour=_FAVOUR_FOR_SHRUNK)
        if settings >= _LEAST_FOR_TREES:
            contest.enter(BaggedTrees(random_state=self.random_state or 0, categorical=self.encoding_.categories))
        return contest

    def _screen(self, contest: Contest) -> list[Powers]:
        """One kriging model and a plane try every transform. The result is the promising ones."""
        settings, misses = len(contest.runs), {}
        for powers in self._applicable(_POWERS, contest):
            entry = contest.enter(self._warped(Kriging(correlation="matern32", noise=self.noise), powers))
            misses[powers] = entry.miss if entry else np.inf
            if self.noise is None and self.encoding_.plane_terms < settings:
                plane = self._warped(ResponseSurface(terms="linear"), powers)
                contest.enter(plane, favour=self._favour_for_plane(contest.runs.X) if powers == _PLAIN else 0)
        within = min(misses.values()) * np.exp(1.5 / np.sqrt(settings))
        return sorted((p for p in misses if misses[p] <= within), key=misses.__getitem__)[:_MOST_TRANSFORMS]

    def _favour_for_plane(self, settings: Array) -> float:
        """A handful of runs cannot tell curvature from noise, so a plane is favoured if they determine it well."""
        basis = choose_basis("linear", self.names_, self.encoding_.levels)
        Z = self.encoding_.scaled(settings)
        elsewhere = np.random.default_rng(0).permuted(np.tile(Z, (8, 1)), axis=0)
        variance = np.square(basis.matrix(elsewhere) @ np.linalg.pinv(basis.matrix(Z))).sum(axis=1).mean()
        return 0.0 if variance > 0.8 else 2.5 * min(len(basis) / (len(Z) - len(basis)), 1.5) ** 2

    def _applicable(self, powers: list[Powers], contest: Contest) -> list[Powers]:
        """With 1 in place of a power that the inputs or the response cannot take, and then without repeats."""
        inputs = warpable_inputs(contest.X, self.encoding_.levels).any()
        response = warpable_response(contest.y) and not self.noise  # a given noise is in the response's own units
        return list(dict.fromkeys((a if inputs else 1.0, b if response else 1.0) for a, b in powers))

    def _refinements(self, settings: int, terms: int, *, smooth_only: bool) -> Iterator[Surrogate]:
        yield Kriging(correlation="gaussian", noise=self.noise)
        if not smooth_only:
            yield Kriging(correlation="matern52", harmonics=5, noise=self.noise)
            yield Kriging(correlation="matern32", harmonics=5, noise=self.noise)
            if settings >= (terms + 2 if self.noise is not None else 4 * terms):
                yield Kriging(correlation="matern52", trend="linear", noise=self.noise)
        if self.noise is None:
            for model, size in [
                ("interactions", terms * (terms - 1) // 2 + 1),
                ("quadratic", terms * (terms + 1) // 2),
            ]:
                if terms < size <= settings - 3:
                    yield ResponseSurface(terms=model)

    def _warped(self, surrogate: Surrogate, powers: Powers) -> Surrogate:
        if powers == _PLAIN:
            return surrogate.set_params(categorical=self.encoding_.categories)
        return Warped(surrogate, inputs=powers[0], response=powers[1], categorical=self.encoding_.categories)

    def _final(self, heats: Contest, final: Contest) -> Contest:
        """The best kriging models of the sample meet the other candidates on all the runs."""
        places = 1 if len(final.runs) > LARGEST_EXACT // 2 else 3
        ranked = sorted(heats.entries, key=lambda entry: entry.miss)
        for entry in ranked:
            surrogate = entry.surrogate.inner_ if isinstance(entry.surrogate, Warped) else entry.surrogate
            if isinstance(surrogate, Kriging):
                if places and final.enter(clone(entry.surrogate)):
                    places -= 1
            elif not isinstance(surrogate, BaggedTrees) or entry.miss <= _HOPELESS * ranked[0].miss:
                final.enter(clone(entry.surrogate))
        return final

    def held_out(self) -> HeldOut:
        return self._contest.held_out()

    def leaderboard(self) -> pd.DataFrame:
        return self._contest.leaderboard()

    def describe(self) -> str:
        leader = self._contest.entries[self._weights.argmax()].surrogate.describe()
        members, failed = np.count_nonzero(self._weights), len(self._contest.failures)
        chosen = (
            f"a blend of {members} models, led with {self._weights.max():.0%} by {leader}" if members > 1 else leader
        )
        return chosen + (f" ({failed} of the candidates failed; see the leaderboard)" if failed else "")
