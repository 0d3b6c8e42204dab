"""Physics on arrays: a function of the settings and of named constants."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from optiforge.arrays import Array
from optiforge.errors import FitError, InputError
from optiforge.predictors import Fixed, Moments, Predictor, Program
from optiforge.predictors.calls import Calls
from optiforge.surrogates import AutoSurrogate, Kriging, Surrogate
from optiforge.surrogates.base import Categorical
from optiforge.surrogates.repeats import Repeats

_NOISY = 1.0  # how much noise must add to the log likelihood of simulations, for them to count as noisy
_DECADES = 100  # a positive range at least this many times its low end is searched on a log scale


class Constant(NamedTuple):
    """An unknown between `low` and `high`. Uncalibrated, it is `value`, or else the middle of the range."""

    low: float
    high: float
    value: float | None = None

    def at(self, share: Any) -> Any:
        """The value this far along the range."""
        if 0 < _DECADES * self.low <= self.high:
            return self.low * (self.high / self.low) ** share
        return self.low + share * (self.high - self.low)

    @property
    def nominal(self) -> float:
        return float(self.at(0.5) if self.value is None else self.value)


@dataclass(frozen=True, eq=False, repr=False)
class Physics:
    """`predictor` takes the columns of X, followed by one column for each of the `constants`.

    Calibrated physics has no constants left. Its `leverage` is, for each row that it was calibrated on, the share of
    that row's error which the constants absorbed.
    """

    predictor: Predictor
    constants: Mapping[str, Constant] = field(default_factory=dict)
    leverage: Array | float = 0.0

    def __post_init__(self) -> None:
        for name, (low, high, value) in self.constants.items():
            if not (-np.inf < low < high < np.inf and (value is None or low <= value <= high)):
                raise InputError(f"the constant {name} needs a finite low below its high, and its value between them")

    @classmethod
    def of(cls, function: Callable[..., Any], constants: Mapping[str, Sequence[float]] | None = None) -> Physics:
        """From `function(X, **constants)`. Each constant is (low, high[, value]), and arrives as one value a row."""
        ranges = _ranges(constants)
        return cls(Calls(partial(_by_keyword, function, tuple(ranges))), ranges)

    @classmethod
    def emulating(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        constants: Mapping[str, Sequence[float]] | None = None,
        *,
        surrogate: Surrogate | None = None,
    ) -> Physics:
        """From simulation runs, whose last columns are the `constants`."""
        return cls(emulator(X, y) if surrogate is None else surrogate.fit(X, y).predictor_, _ranges(constants))

    def at(self, values: ArrayLike | None = None) -> Fixed:
        """The function of X alone, at these values of the constants or else at their nominal ones."""
        nominal = [constant.nominal for constant in self.constants.values()]
        return Fixed(self.predictor, np.array(nominal if values is None else values, dtype=float))

    def on_runs(self, X: Array) -> Moments:
        """The nominal values at runs that are to be learnt from, which must all be finite."""
        moments = self.at().moments(X)
        if (holes := ~np.isfinite(moments.mean)).any():
            setting = ", ".join(f"{value:g}" for value in X[holes.argmax()])
            cause = f" ({failure})" if (failure := getattr(self._source, "failure", "")) else ""
            raise FitError(f"the physics has no finite value at {holes.sum()} of the runs, first at {setting}{cause}")
        return moments

    @property
    def is_code(self) -> bool:
        """Whether it calls Python code, which may be slow."""
        return isinstance(self._source, Calls | Program)

    @property
    def _source(self) -> Predictor:
        source = self.predictor
        while isinstance(source, Fixed):
            source = source.inner
        return source

    def __repr__(self) -> str:
        return f"Physics({', '.join(self.constants)})"

    def __sklearn_clone__(self) -> Self:
        """Copies of a surrogate share their physics, and with it the values that it has computed."""
        return self


def emulator(X: ArrayLike, y: ArrayLike, categorical: Categorical = None) -> Predictor:
    """The default surrogate. It interpolates unless the simulations show noise."""

    def evidence(noise: float | None) -> float:
        kriging = Kriging(correlation="matern52", noise=noise, prior=False, categorical=categorical)
        return kriging.fit(X, y).log_likelihood_

    looks_noisy = evidence(None) > evidence(0.0) + _NOISY
    is_noisy = looks_noisy or Repeats.of(np.asarray(X, float), np.asarray(y, float)).pure_error > 0
    return AutoSurrogate(noise=None if is_noisy else 0.0, categorical=categorical).fit(X, y).predictor_


def _ranges(constants: Mapping[str, Sequence[float]] | None) -> dict[str, Constant]:
    return {name: Constant(*ends) for name, ends in (constants or {}).items()}


def _by_keyword(function: Callable[..., Any], names: tuple[str, ...], rows: Array) -> Any:
    X, constants = np.hsplit(rows, [rows.shape[1] - len(names)])
    return function(X, **dict(zip(names, constants.T, strict=True)))
