"""Refitting a kriging model of simulations to measurements."""

from copy import copy
from typing import Self

import numpy as np
from sklearn.base import clone

from optiforge.arrays import Array
from optiforge.errors import InputError
from optiforge.predictors import Predictor
from optiforge.predictors.kernels import RADIAL
from optiforge.surrogates import Kriging
from optiforge.surrogates.base import Categorical, HeldOut, Surrogate

_LEAST_LOG_NUGGET = -9.0  # to start from; simulations leave one so small that the search would not find the noise


class Updated(Surrogate):
    """The fitted model `before`, fitted anew to the runs alone, searching from its θ. The result is `after_`.

    Only θ carries over, so away from the runs the simulations no longer count; `MultiFidelity` keeps them.
    """

    def __init__(self, before: Kriging, *, categorical: Categorical = None) -> None:
        self.before = before
        self.categorical = categorical

    def __sklearn_clone__(self) -> Self:
        """A copy keeps what `before` has learnt."""
        return type(self)(copy(self.before), categorical=self.categorical)

    def _fit(self, X: Array, y: Array) -> Predictor:
        before = self.before
        if not isinstance(before, Kriging) or not hasattr(before, "parameters_") or len(before.names_) != X.shape[1]:
            raise InputError(f"an update starts from kriging that is fitted to the same inputs, not from {before!r}")
        if all(hasattr(one, "feature_names_in_") for one in (self, before)) and before.names_ != self.names_:
            raise InputError(f"an update takes the columns {before.names_} in that order, not {self.names_}")
        # θ refers to standardized inputs, so the same reach is another θ for runs with another spread.
        stretch = np.log(self.encoding_.scale / before.encoding_.scale) * (2 if before.correlation in RADIAL else 1)
        stretch = stretch.mean(keepdims=True) if before.isotropic else stretch
        self.start_ = before.parameters_.copy()
        self.start_[: len(stretch)] += stretch
        self.start_[-1] = max(self.start_[-1], _LEAST_LOG_NUGGET)
        after = clone(before).set_params(start=self.start_, categorical=self.categorical or before.categorical)
        if hasattr(self, "feature_names_in_"):
            after.feature_names_in_ = self.feature_names_in_
        self.after_ = after.learn(X, y, self.names_)
        return self.after_.predictor_

    def held_out(self) -> HeldOut | None:
        return self.after_.held_out()

    def describe(self) -> str:
        return f"{self.after_.describe()}, starting from the simulations"
