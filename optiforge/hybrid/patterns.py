"""Ways to join physics and a surrogate."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from optiforge.arrays import Array
from optiforge.errors import InputError
from optiforge.hybrid.calibrated import MOST_LEVERAGE, Calibrated
from optiforge.hybrid.physics import Physics
from optiforge.predictors import Added, Guarded, Informed, Moments, Predictor
from optiforge.surrogates import Kriging
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate
from optiforge.surrogates.foreign import as_surrogate


class Hybrid(Surrogate):
    """A pattern stores `surrogate` and `physics`, and implements `_join`.

    `physics` is a `Physics` or a `Calibrated` one. A pattern inside another may leave it out to share the outer one's,
    which is then calibrated once. After `fit`, `constants_` is that of `Calibrated`, or None.
    """

    def __init__(
        self, surrogate: Surrogate, physics: Physics | Calibrated | None = None, *, categorical: Categorical = None
    ) -> None:
        self.surrogate = surrogate
        self.physics = physics
        self.categorical = categorical

    def _join(self, X: Array, y: Array) -> Predictor:
        """Learn from the runs. By then `physics_.at()` is the physics as a predictor of X, calibrated if asked."""
        raise NotImplementedError

    def _fit(self, X: Array, y: Array) -> Predictor:
        self._settle(X, y)
        return self._join(X, y)

    def _settle(self, X: Array, y: Array) -> None:
        """Set `physics_` and `constants_`."""
        self.constants_: pd.DataFrame | None = None
        if isinstance(self.physics, Calibrated):
            calibrated = clone(self.physics).set_params(categorical=self.categorical).learn(X, y, self.names_)
            self.physics_, self.constants_ = calibrated.physics_, calibrated.constants_
        elif isinstance(self.physics, Physics):
            self.physics_ = self.physics
        else:
            raise InputError(f"{type(self).__name__} takes a Physics or a Calibrated one, not {self.physics!r}")

    def _backend(self) -> Surrogate:
        """A fresh copy of `surrogate`. If that takes physics and has none, it gets this pattern's."""
        backend = as_surrogate(self.surrogate).set_params(categorical=self.categorical)
        options = backend.get_params(deep=False)
        if "physics" in options and options["physics"] is None:
            backend.set_params(physics=replace(self.physics_, leverage=0.0))
        return backend

    @property
    def _physics_words(self) -> str:
        return "the calibrated physics" if np.any(self.physics_.leverage) else "the physics"


class Preprocessed(Hybrid):
    """The physics is one more input of the surrogate (physics-based preprocessing, PP)."""

    def _join(self, X: Array, y: Array) -> Informed:
        physics = self.physics_.on_runs(X)
        joined = Informed(self.physics_.at(), self._learn(np.column_stack([X, physics.mean]), y))
        self._y, self._inherited = y, joined.inherited(X, physics)
        return joined

    def _learn(self, inputs: Array, y: Array) -> Predictor:
        """From inputs whose last column is the physics."""
        self.inner_ = self._backend()
        if isinstance(shared := getattr(self.inner_, "physics", None), Physics | Calibrated):
            raise InputError(f"a pattern inside Preprocessed would feed {shared!r} one input too many; nest it outside")
        return self.inner_.learn(inputs, y, [*self.names_, self.input_name(self.names_)]).predictor_

    @staticmethod
    def input_name(names: list[str]) -> str:
        """What a list of terms calls the physics: "physics", with underscores added while an input has that name."""
        return next(name for n in range(len(names) + 1) if (name := "physics" + "_" * n) not in names)

    def _inner_held_out(self) -> HeldOut | None:
        return self.inner_.held_out()

    def held_out(self) -> HeldOut | None:
        """The errors grow by as much as the calibrated constants have absorbed of them."""
        leverage = np.broadcast_to(self.physics_.leverage, self._y.shape)
        if leverage.max() >= MOST_LEVERAGE or (inner := self._inner_held_out()) is None:
            return None
        (mean, variance, noise), growth = inner.moments, 1 / (1 - leverage)
        variance = variance + (growth - 1) * (variance + noise) + self._inherited
        moments = Moments(self._y - growth * (self._y - mean), variance, noise)
        return HeldOut(moments, inner.method, inner.spent + leverage.sum())

    def leaderboard(self) -> pd.DataFrame | None:
        return self.inner_.leaderboard()

    def describe(self) -> str:
        return f"{self._physics_words} as an input of {self.inner_.describe()}"


class Delta(Preprocessed):
    """The surrogate learns what the physics misses, and the two are added (delta model, DM)."""

    def _learn(self, inputs: Array, y: Array) -> Added:
        self._offset = inputs[:, -1]
        self.inner_ = self._backend().learn(inputs[:, :-1], y - self._offset, self.names_)
        return Added(self.inner_.predictor_)

    def _inner_held_out(self) -> HeldOut | None:
        inner = self.inner_.held_out()
        return inner and inner._replace(moments=inner.moments._replace(mean=inner.moments.mean + self._offset))

    def describe(self) -> str:
        return f"{self._physics_words} plus {self.inner_.describe()}"


class Backed(Hybrid):
    """`surrogate` is a whole pattern. Where its physics has no value, kriging of the runs alone answers."""

    def _fit(self, X: Array, y: Array) -> Guarded:
        self.inner_ = clone(self.surrogate).learn(X, y, self.names_)
        self.constants_ = getattr(self.inner_, "constants_", None)
        plain = Kriging(correlation="matern32", categorical=self.categorical).learn(X, y, self.names_)
        return Guarded(self.inner_.predictor_, plain.predictor_)

    def held_out(self) -> HeldOut | None:
        return self.inner_.held_out()

    def leaderboard(self) -> pd.DataFrame | None:
        return self.inner_.leaderboard()

    def describe(self) -> str:
        return self.inner_.describe()
