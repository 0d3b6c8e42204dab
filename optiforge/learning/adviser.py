"""Choosing the next runs, on arrays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from optiforge.arrays import Array, one_thread
from optiforge.errors import check_seed, whole_number
from optiforge.learning.acquisition import Accuracy, Acquisition, Boundary, Feasibility
from optiforge.learning.basins import Basins
from optiforge.learning.climb import climb
from optiforge.learning.evidence import Evidence
from optiforge.learning.improvement import Improvement
from optiforge.learning.knowledge import Knowledge
from optiforge.learning.outlook import Cost
from optiforge.learning.purposes import needs, objectives, purpose_of
from optiforge.learning.stock import Stock
from optiforge.study import Study
from optiforge.tables import Runs

MOST_AT_ONCE = 1000
_POOL = 400
_WORTH_A_CHANGE = np.log(30)  # how much more a run must promise to justify changing a hard-to-change factor
_LONG_IDLE = 25  # runs without a new trade-off, after which the model may be wrong about a region that it avoids
_ENDGAME = 10  # over so many last runs of a budget, exploration fades
_CAUTIOUS, _ALONG_A_FRONT = 0.4, 0.35  # multiply the doubt; runs along a front are spread out anyway

_Best = Callable[[Acquisition], Array]  # finds the setting with the highest score


@dataclass(frozen=True, eq=False)
class Advice:
    X: Array  # in the order in which to run them; fewer than were asked for if the space is used up
    reasons: list[str]
    notes: list[str]
    worthwhile: bool  # False if more runs are unlikely to pay


class _Choice(NamedTuple):
    x: Array  # (1, factors)
    reason: str
    worthwhile: bool


class Adviser:
    """Chooses runs for one study. It keeps its fits between calls, so that a loop pays little for each run."""

    def __init__(self, study: Study, *, purpose: str | None = None, seed: int | None = None) -> None:
        check_seed(seed)
        self.study, self.purpose = study, purpose_of(study, purpose)
        self.evidence = Evidence(study, warped=self.purpose != "explore")
        self._costs = [Cost(study, name) for name in objectives(study, self.purpose)]
        self._needs = needs(study, self.purpose) or needs(study, "explore")
        self._rng = np.random.default_rng(seed)
        self._stock, self._local_learners = Stock(study.space, self._rng), self.evidence.learners()

    def advise(self, runs: Runs, n: int, *, remaining: int | None = None) -> Advice:
        """The next n runs. `remaining` is how many the budget has left, these included; the last take few risks."""
        n, stock, notes = whole_number("n", n, most=MOST_AT_ONCE), self._stock, list(_notes(runs))
        least = min(max(len(self.study.factors) + 2, 5), 20, len(stock.pool))
        with one_thread():
            if short := [name for name in self._needs if self.evidence.settings_with(runs, name) < least]:
                choices = self._design(runs, n, least)
                notes.append(f"These runs are a design: a model needs {short[0]} at {least} different settings.")
            else:
                choices = list(self._batch(runs, n, np.inf if remaining is None else remaining))
        X = np.vstack([runs.X[:0], *(choice.x for choice in choices)])
        is_early = self.evidence.trial(runs).runs.finished.sum() < 4 * len(self.study.factors) + 6
        worthwhile = bool(choices) and bool(choices[0].worthwhile or is_early or runs.pending.any())
        if not len(stock.unused(np.vstack([runs.X, X]), 1)):
            notes.append("The space is used up: every allowed setting is done, pending or suggested here.")
        if choices and not worthwhile:
            notes.append("More runs are unlikely to pay: the model expects next to nothing from any setting.")
        order = stock.order(X, runs.X)
        return Advice(X[order], [choices[i].reason for i in order], notes, worthwhile)

    def _design(self, runs: Runs, n: int, least: int) -> list[_Choice]:
        X = self._stock.design(runs.X, n, least - len(runs.X))
        choices = [_Choice(x[None], "fills the space, as there are too few results for a model", True) for x in X]
        if not self.study.deterministic:
            pool = self._stock.unused(runs.X[runs.failed], n)
            repeats = np.resize(pool, (n - len(X) if len(pool) else 0, X.shape[1]))
            choices += [_Choice(x[None], "a repeat, to measure the noise", True) for x in repeats]
        return choices

    def _batch(self, runs: Runs, n: int, remaining: float) -> Iterator[_Choice]:
        """One run after another, each chosen as if those before it had come out as predicted.

        A setting is repeated only if the results are noisy, or if no other is left and they may be.
        """
        known, batch = self.evidence.knowledge(runs, self._needs), runs.X[:0]
        may_vary = not self.study.deterministic and not self.evidence.repeats_agree(runs, self._needs)
        noisy = may_vary and known.is_noisy
        for made in range(n):
            known, taken = known.expecting(batch[-1:]), np.vstack([runs.X, batch])
            unfinished, failed = np.vstack([runs.X[~runs.finished], batch]), runs.X[runs.failed]
            bars = [unfinished, failed] if noisy else [taken, unfinished, failed] if may_vary else [taken]
            for barred in bars:  # the strictest that leaves a setting
                if len(pool := self._stock.unused(barred, _POOL)):
                    break
            else:
                return
            best = partial(self._best, known, pool, barred, batch)
            choice = self._next(known, pool, best, remaining - made, np.vstack([runs.X[runs.pending], batch]))
            if self._stock.is_among(choice.x, taken)[0]:
                choice = choice._replace(reason=f"a repeat, to tell noise from effect; {choice.reason}")
            batch = np.vstack([batch, choice.x])
            yield choice

    def _next(self, known: Knowledge, pool: Array, best: _Best, remaining: float, under_way: Array) -> _Choice:
        acquisition: Acquisition
        if self.purpose != "explore" and not known.acceptable.any():
            acquisition = Feasibility(known, self._costs)
        elif self.purpose in ("explore", "limit"):
            acquisition = (Boundary if self.purpose == "limit" else Accuracy)(known, self._stock.pool, self._rng)
        else:
            return self._improve(known, pool, best, remaining, under_way)
        x = best(acquisition)
        return _Choice(x, acquisition.reason(x), acquisition.at_stake(x) > 1)

    def _improve(self, known: Knowledge, pool: Array, best: _Best, remaining: float, under_way: Array) -> _Choice:
        """Bold runs take turns with cautious ones. For one objective, a spent basin is left for its rivals."""
        turn = len(known.X)
        is_cautious = turn % 2 == 1 and not known.is_noisy
        doubt = (_CAUTIOUS if is_cautious else 1.0) * min(max(remaining / _ENDGAME, 0.1), 1)
        if len(self._costs) > 1 and not known.is_noisy:
            doubt *= _ALONG_A_FRONT
        overall = Improvement(known, self._costs, doubt)
        if len(self._costs) > 1 and turn % 2 == 0 and overall.idle_runs >= _LONG_IDLE:
            return self._look_around(known, best, "the front has long stood still")
        if not overall.is_open:
            return self._look_around(known, best, "no setting can beat the best run")
        basins = Basins(known, self._costs[0], self._local_learners) if len(self._costs) == 1 else None
        search = (basins and is_cautious and basins.bottom(doubt)) or overall
        x = best(search)
        is_spent = search.at_stake(x) < 1
        is_twin = self._stock.is_near(x, under_way) and overall.at_stake(x) < 1
        if basins and (is_spent or is_twin) and remaining > 4 and (rival := self._rival(basins, best, under_way)):
            stays = turn % 4 == 1 and not is_twin  # every fourth run still refines the best basin
            return _Choice(x, search.reason(x), True) if stays else rival
        if is_twin:
            return self._look_around(known, best, "another run is already planned where the best result is expected")
        is_spent = is_spent and overall.has_stalled and overall.at_stake(np.vstack([x, pool]), doubt=1.5) < 1
        return _Choice(x, search.reason(x), not is_spent)

    def _rival(self, basins: Basins, best: _Best, under_way: Array) -> _Choice | None:
        """A run in the best other basin that has something left to give, unless it is as good as planned already."""
        for search in basins.rivals():
            if search.at_stake(x := best(search)) > 1 and not self._stock.is_near(x, under_way):
                return _Choice(x, search.reason(x), True)
        return None

    def _look_around(self, known: Knowledge, best: _Best, cause: str) -> _Choice:
        x = best(accuracy := Accuracy(known, self._stock.pool, self._rng))
        return _Choice(x, f"{cause}; this {accuracy.reason(x)}", False)

    def _best(self, known: Knowledge, pool: Array, barred: Array, batch: Array, acquisition: Acquisition) -> Array:
        """The setting with the highest score, or a good one that keeps hard-to-change factors as in the batch."""
        space, hard = self.study.space, self._stock.hard

        def score(X: Array) -> Array:
            return np.nan_to_num(acquisition(X) + known.log_safety(X), nan=-1e300, neginf=-1e300)

        def is_open(X: Array) -> Array:
            return space.allows(X) & ~self._stock.is_among(X, barred)

        search = partial(climb, score, is_open, space, rng=self._rng)
        x, value = search(pool, space.snap(acquisition.anchors), free=np.ones_like(hard))
        if not hard.any() or not len(batch):
            return x
        starts = [pool.copy(), space.snap(np.vstack([acquisition.anchors, x]))]
        for X in starts:
            X[:, hard] = self._rng.choice(batch, len(X))[:, hard]
        held, held_value = search(*starts, free=~hard)
        return held if held_value > value - _WORTH_A_CHANGE else x


def _notes(runs: Runs) -> Iterator[str]:
    if runs.pending.any():
        yield f"Runs with no results yet, taken as under way: {runs.pending.sum()}."
    if runs.failed.any():
        yield f"Failed runs: {runs.failed.sum()}. They enter no fit; settings that are likely to fail are avoided."
