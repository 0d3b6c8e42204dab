"""The physics as a surrogate of its own: as given, or with its constants fitted to the runs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.stats import qmc

from optiforge.arrays import Array
from optiforge.errors import InputError, listed
from optiforge.hybrid.physics import Physics
from optiforge.hybrid.posterior import PRIOR_STD, Errors, Posterior
from optiforge.predictors import Fixed, Moments
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate
from optiforge.surrogates.repeats import Repeats

MAX_SETTINGS = 2000
MOST_LEVERAGE = 0.999  # past this, a constant hangs on a single setting
_FEW_SETTINGS = 100  # up to here, physics that costs little is not taken as linear in its constants
_STEP = 1e-4  # of a range, for slopes
_FINEST = 1e-3  # of a constant's effect; on a smaller scale of errors, rounding would swamp the prior
_UNDEFINED = 1e6  # the residual where the physics has no value
_WIDE = 0.5  # of its range; a 90 % interval from no runs at all spans 0.9
_INTERVAL = 3.3  # the width of a 90 % interval, in standard errors


class Uncalibrated(Surrogate):
    """The physics alone, at the nominal values of its constants. The runs only show how far off it is."""

    def __init__(self, physics: Physics, *, categorical: Categorical = None) -> None:
        self.physics = physics
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> Fixed:
        self.physics_, self._moments = self.physics, self.physics.on_runs(X)
        return replace(self.physics.at(), noise=float(np.mean((y - self._moments.mean) ** 2)))

    def held_out(self) -> HeldOut | None:
        assert isinstance(self.predictor_, Fixed)
        return HeldOut(self._moments._replace(noise=self._moments.noise + self.predictor_.noise), spent=0)

    def describe(self) -> str:
        return "the physics"


class Calibrated(Surrogate):
    """The physics alone, with its constants fitted to the runs (feature learning, FL).

    The estimates are least squares, or with `discrepancy` allow for a smooth error in the physics, which `Delta` then
    adds. After `fit`, `constants_` has each constant's `estimate`, the `low` and `high` ends of a 90 % interval that
    always allows for such an error, whether it is `identified`, and if not a `note` that says why.
    """

    def __init__(self, physics: Physics, *, discrepancy: bool = False, categorical: Categorical = None) -> None:
        self.physics = physics
        self.discrepancy = discrepancy
        self.categorical = categorical

    def _fit(self, X: Array, y: Array) -> Fixed:
        if not self.physics.constants:
            raise InputError("the physics has no constants to calibrate; give at least one a range")
        runs = self._runs = Repeats.of(X, y)
        if len(runs) > MAX_SETTINGS:
            raise InputError(f"calibration takes up to {MAX_SETTINGS:,} different settings, not {len(runs):,}")
        shares = self._least_squares()
        size, grid = self._error_models(shares, y)

        def linearized(errors: Errors, shares: Array) -> Posterior:
            return Posterior(errors, shares, self._residuals(shares) / size, self._slopes(shares) / size)

        errors = grid(discrepancy=self.discrepancy)
        shares = self._descend(shares, linearized(errors, shares).whitening / size, 1 / PRIOR_STD)
        posterior = linearized(errors, shares)
        cautious = posterior if self.discrepancy else linearized(grid(discrepancy=True), shares)
        self.constants_ = self._table(shares, cautious, size)

        leverage, shift = posterior.influence(self._residuals(shares) / size)
        self.physics_, self._leverage = Physics(self._at(shares), leverage=leverage[runs.index]), leverage
        mean, variance, _ = self.physics_.on_runs(X)
        noise = float(np.mean((y - mean) ** 2)) / max(1 - leverage.sum() / len(y), 1e-9)
        variance = variance + (noise * leverage / (1 - leverage) / runs.count)[runs.index]
        self._left_out = Moments(mean + size * shift[runs.index], variance, np.full(len(y), noise))
        return replace(self._at(shares), noise=noise)

    def _error_models(self, shares: Array, y: Array) -> tuple[float, Callable[..., Errors]]:
        """The size of the errors at these constants, and `Errors.grid` for residuals in units of that size."""
        runs = self._runs
        emulation = Physics(self._at(shares)).on_runs(runs.X).variance.mean()
        squares = np.mean(self._residuals(shares) ** 2) + emulation + runs.pure_error
        if len(runs) <= len(shares):  # with no run to spare, a close fit says nothing
            squares += y.var()
        size = max(np.sqrt(squares), _FINEST * np.abs(self._slopes(shares)).max()) or 1.0
        known = {"emulation": emulation / size**2, "pure_error": runs.pure_error / size**2, "dof": runs.dof}
        return size, partial(Errors.grid, self.encoding_.expanded(runs.X), runs.count, **known)

    @property
    def _is_costly(self) -> bool:
        return self.physics.is_code or len(self._runs) > _FEW_SETTINGS

    def _values(self, shares: Array) -> Array:
        """The constants in their own units. Inside this class each is a share of its range, from 0 to 1."""
        return np.array([c.at(share) for c, share in zip(self.physics.constants.values(), shares.T, strict=True)]).T

    def _at(self, shares: Array) -> Fixed:
        return self.physics.at(self._values(shares))

    def _predictions(self, trials: Array) -> Array:
        """The physics at each trial of the constants and each setting, in one call."""
        X = self._runs.X
        rows = np.hstack([np.tile(X, (len(trials), 1)), self._values(trials).repeat(len(X), axis=0)])
        return self.physics.predictor.mean(rows).reshape(len(trials), len(X))

    def _residuals(self, shares: Array) -> Array:
        return self._runs.y - self._predictions(shares[None])[0]

    def _slopes(self, shares: Array) -> Array:
        steps = np.where(shares > 0.5, -_STEP, _STEP)
        values = self._predictions(np.vstack([shares, shares + np.diag(steps)]))
        return np.nan_to_num((values[1:] - values[0]).T / steps, posinf=0, neginf=0)

    def _least_squares(self) -> Array:
        """From the best of trials spread over the ranges, as the misfit can have several valleys."""
        count, runs = len(self.physics.constants), self._runs
        spread = qmc.Halton(count, seed=0).random((8 if self._is_costly else 128) * count)
        trials = np.vstack([np.full(count, 0.5), spread])
        with np.errstate(all="ignore"):
            costs = np.nan_to_num(np.square(runs.y - self._predictions(trials)) @ runs.count, nan=np.inf, posinf=np.inf)
        start = trials[costs.argmin()]
        Physics(self._at(start)).on_runs(runs.X)
        return self._descend(start, np.diag(np.sqrt(runs.count / (costs.min() or 1))), 1e-8)

    def _descend(self, start: Array, whitening: Array, pull: float) -> Array:
        """`pull` draws the constants to the middle of their ranges, which settles those that the runs do not."""

        def residuals(shares: Array) -> Array:
            with np.errstate(all="ignore"):
                misses = np.nan_to_num(whitening @ self._residuals(shares), nan=_UNDEFINED)
            return np.append(np.clip(misses, -_UNDEFINED, _UNDEFINED), pull * (shares - 0.5))

        def jacobian(shares: Array) -> Array:
            return np.vstack([-whitening @ self._slopes(shares), pull * np.eye(len(shares))])

        with np.errstate(all="ignore"):
            return least_squares(residuals, start, jacobian, bounds=(0, 1), ftol=1e-4, xtol=1e-7, max_nfev=40).x

    def _table(self, shares: Array, posterior: Posterior, size: float) -> pd.DataFrame:
        if self._is_costly:
            draws, weights = posterior.draws()
        else:
            draws, weights = posterior.exact_draws(lambda trials: (self._runs.y - self._predictions(trials)) / size)
        low, high = np.quantile(draws, [0.05, 0.95], axis=0, weights=weights, method="inverted_cdf")
        low, high = np.minimum(low, shares), np.maximum(high, shares)
        names = list(self.physics.constants)
        notes = list(_notes(names, shares, high - low, posterior))
        columns = dict(zip(["estimate", "low", "high"], self._values(np.array([shares, low, high])), strict=True))
        return pd.DataFrame({"constant": names, **columns, "identified": [not note for note in notes], "note": notes})

    def held_out(self) -> HeldOut | None:
        """By one Newton step towards the constants without each setting."""
        return HeldOut(self._left_out, spent=self._leverage.sum()) if self._leverage.max() < MOST_LEVERAGE else None

    def describe(self) -> str:
        return "the calibrated physics"


def _notes(names: list[str], shares: Array, widths: Array, posterior: Posterior) -> Iterator[str]:
    """For each constant, why the runs cannot identify it; nothing if they can."""
    J = posterior.whitening @ posterior.slopes
    alone = np.linalg.norm(J, axis=0)  # how many standard errors its range spans, were the others known
    for j, (share, width) in enumerate(zip(shares, widths, strict=True)):
        others = np.delete(np.arange(len(names)), j)
        mimics = np.linalg.lstsq(J[:, others], J[:, j], rcond=1e-6)[0]
        own = np.linalg.norm(J[:, j] - J[:, others] @ mimics)  # and how many, as they are not
        if np.abs(posterior.slopes[:, j]).max() < 1e-3:
            yield "it has no effect at these runs"
        elif own < min(alone[j] / 4, _INTERVAL / _WIDE) or own < alone[j] / 1000:
            parts = np.abs(mimics) * alone[others]
            yield f"it is confounded with {listed(names[i] for i in others[parts >= parts.max() / 5])}"
        elif min(share, 1 - share) < 1e-3:
            yield f"it is at the {'low' if share < 0.5 else 'high'} end of its range, so that or the physics is off"
        elif width > _WIDE:
            yield "its effect cannot be told from noise and from the error of the physics"
        else:
            yield ""
