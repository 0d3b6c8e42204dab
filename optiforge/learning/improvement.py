"""The expected gain from a run, for one objective or several."""

from dataclasses import replace
from functools import cached_property

import moocore
import numpy as np

from optiforge.arrays import Array
from optiforge.learning.boxes import open_boxes
from optiforge.learning.knowledge import Knowledge
from optiforge.learning.outlook import Cost, Outlook

_NEGLIGIBLE = 1e-3  # a gain, in units of the runs' spread or of the volume that the front spans
_MARGIN = 0.002  # of the front's size: a trade-off must beat the others by this much


class Improvement:
    """The expected gain in hypervolume over the acceptable runs, times the chance of meeting the limits.

    For one objective that is the expected improvement. Objectives count as independent, so the gain within a box is a
    product. The runs to beat are taken at their predicted values, which keeps a lucky reading from setting the bar.
    `doubt` multiplies the beliefs' standard deviations: the lower, the less it explores.
    """

    def __init__(self, known: Knowledge, costs: list[Cost], doubt: float) -> None:
        self.known, self.costs, self.doubt = known, costs, doubt
        medians, self._stepped = known.at_runs.medians, [name for name, b in known.beliefs.items() if b.stepped]
        counted = {
            name: np.where(np.isnan(known.y[name]), medians[name].round(), known.y[name]) for name in self._stepped
        }
        F = np.column_stack([cost.of(medians | counted) for cost in costs])
        X, self._accepted, F = known.X[known.acceptable], F[known.acceptable], F[np.isfinite(F).all(axis=1)]
        self._spread = np.array([_spread(f, 2 * X.shape[1] + 2) for f in F.T])
        floor = np.array([cost.floor for cost in costs], float)
        if len(costs) == 1:
            self.anchors, self.front = X[np.argsort(self._accepted[:, 0])[:3]], self._accepted.min(axis=0)[None]
            self._reference = self.front[0]
        else:
            leading = moocore.is_nondominated(self._accepted)
            self.anchors, self.front = X[leading], self._accepted[leading]
            extends = len(known.X) % (3 if len(self.front) <= len(costs) else 9) == 0
            self._reference = self._beyond(F if extends else self._proper_front())
            self._spread = self._reference - self.front.min(axis=0)
            floor = np.maximum(floor, self._plateaus()) if len(known.X) % 6 != 5 else floor
        lower, upper = open_boxes(self.front - _MARGIN * np.ptp(self.front, axis=0), floor, self._reference)
        self.is_open = len(lower) > 0  # whether any gain is possible
        self._axes = [np.unique(edges, return_inverse=True) for edges in np.vstack([lower, upper]).T]

    def _beyond(self, F: Array) -> Array:
        """A reference point. One just past the front fills it in, and one past all the runs extends it."""
        worst = F.max(axis=0)
        return worst + 0.2 * np.maximum(worst - self.front.min(axis=0), self._spread)

    def _proper_front(self) -> Array:
        """Without the trade-offs that give up much for next to nothing."""
        scaled = self.front / np.where(np.ptp(self.front, axis=0) > 0, np.ptp(self.front, axis=0), 1)
        return self.front[moocore.is_nondominated(scaled + 0.02 * scaled.sum(axis=1, keepdims=True))]

    def _plateaus(self) -> Array:
        """A best value that several runs share exactly is most likely a floor, which kriging would overshoot."""
        floors = np.full(len(self.costs), -np.inf)
        for j, cost in enumerate(self.costs):
            if cost.name in self.known.y and cost.name not in self._stepped:  # whole numbers tie anywhere
                seen = cost.of(self.known.y)
                if (seen <= seen.min() + 1e-9 * self._spread[j]).sum() > 1:
                    floors[j] = seen.min()
        return floors

    @cached_property
    def _wary(self) -> Knowledge:
        """Kriging expects an average result wherever it has no runs, which draws a search to every corner in turn."""
        beliefs, responses = dict(self.known.beliefs), self.known.study.responses
        for cost in self.costs:
            if cost.name in beliefs and cost.target is None and responses[cost.name].kind == "continuous":
                beliefs[cost.name] = beliefs[cost.name].wary(cost.sign)
        return replace(self.known, beliefs=beliefs)

    def __call__(self, X: Array) -> Array:
        outlook = self._wary.outlook(X, self.doubt)
        classes = [limit.response for limit in self.known.limits if limit.response and not limit.sides]
        walls = sum(outlook.indicator(name).log_safety(X) for name in classes)
        score = self._log_gain(outlook) + self._log_novelty(outlook)
        return 30 * np.arcsinh(score / 30) + walls  # flattened, or a hopeless score would outweigh any wall

    def _log_gain(self, outlook: Outlook) -> Array:
        scale, volumes = self.known.log_within(outlook) - np.log(self._spread).sum(), np.ones(1)
        for cost, (levels, corners) in zip(self.costs, self._axes, strict=True):
            finite = np.isfinite(levels)
            gains = cost.log_gains(outlook, levels[finite])
            shares = np.zeros((len(levels), len(outlook.X)))
            shares[finite] = np.exp(np.maximum(gains - gains[-1], -100))
            lower, upper = corners.reshape(2, -1)
            scale, volumes = scale + gains[-1], volumes * np.maximum(shares[upper] - shares[lower], 0)
        return scale + np.log(volumes.sum(axis=0) + 1e-300)

    def _log_novelty(self, outlook: Outlook) -> Array | float:
        """A discount where one more noisy run would teach little (Huang, Allen, Notz and Zeng, 2006)."""
        beliefs = self.known.beliefs
        if not beliefs or not all(belief.is_noisy for belief in beliefs.values()):
            return 0.0
        ratio = np.max([(outlook.normal(n)[1] / self.doubt) ** 2 / b.process.noise for n, b in beliefs.items()], axis=0)
        return np.log(-np.expm1(-np.log1p(ratio) / 2))

    def reason(self, x: Array) -> str:
        medians = self.known.outlook(x).medians
        predicted = np.array([cost.of(medians)[0] for cost in self.costs])
        if (self.front <= predicted).all(axis=1).any():
            rival = "the best run" if len(self.costs) == 1 else "the best trade-offs"
            return f"uncertain enough that it may beat {rival} so far"
        if len(self.costs) == 1:
            return f"expected to beat the best {self.costs[0].name} so far"
        if (lowest := predicted < self.front.min(axis=0)).any():
            return f"expected to be the best trade-off yet for {self.costs[lowest.argmax()].name}"
        return "expected to give a trade-off that no run so far matches"

    def at_stake(self, x: Array, doubt: float = 1.0) -> float:
        gains = self._log_gain(self.known.outlook(x, doubt)) + self.known.log_safety(x)
        gain = float(np.exp(np.minimum(gains.max(), 100)))
        if len(self.costs) == 1:
            return gain / _NEGLIGIBLE
        spanned = np.maximum(np.ptp(self._proper_front(), axis=0) / self._spread, 0.02).prod()
        lacking = 2 * len(self.front) * gain  # there are about as many gaps as points, and a run fills half of one
        return float(lacking / spanned / _NEGLIGIBLE)

    @property
    def idle_runs(self) -> int:
        """How many acceptable runs have followed the last one that joined the front."""
        return int(moocore.is_nondominated(self._accepted)[::-1].argmax())

    @property
    def has_stalled(self) -> bool:
        """Whether the latest runs bear the model out, by having gained next to nothing themselves."""
        earlier = self._accepted[: -(self.known.X.shape[1] + 4)]
        if not len(earlier):
            return False
        if len(self.costs) == 1:
            return bool(earlier.min() - self.front[0, 0] < 5 * _NEGLIGIBLE * self._spread[0])
        shortfalls = ((earlier[:, None] - self.front) / self._spread).max(axis=2).min(axis=0)
        return bool(shortfalls.max() < 10 * _NEGLIGIBLE)


def _spread(costs: Array, first: int) -> float:
    """From the best run to a typical one. Runs gather at the best, so the first ones set a lower bound."""
    excess = costs - costs.min()
    return max(np.median(excess[excess > 0]), 0.1 * np.median(excess[:first])) if excess.any() else 1.0
