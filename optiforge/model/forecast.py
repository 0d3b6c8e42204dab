"""Predictions at an array of settings, with their uncertainty carried through formulas.

Means and intervals are worked out element by element, so that `export.outline` records them with the same code.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property, partial, reduce
from numbers import Real
from operator import itemgetter, methodcaller

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from optiforge.arrays import Array
from optiforge.errors import InputError, unknown
from optiforge.formula import Formula, Name, Values, violation
from optiforge.model.fits import At, ClassFit, Fit, NumberFit
from optiforge.study import Study

Spread = tuple[Array, Array]  # down and up

_SUBJECTS = ("row", "mean", "part")
_NUDGES = (-1, -0.5, -0.15, 0.15, 0.5, 1)  # the inner ones find the turning point of a formula such as abs(y - 5)


def _whole(count: Array) -> Array:
    """The nearest whole number. Trees and neighbours often give a half, and rounding errors must not tip that."""
    return np.rint(np.rint(count * 2**26) / 2**26)


class Forecast:
    """What a model expects at the settings X. Nothing is computed before it is asked for.

    Uncertainty is that of a new `row` of the table, of the true `mean`, or of a single `part` in production, which
    adds the scatter within a row and the factors' `std`. The errors of different responses count as independent.
    `unsure` names responses whose uncertainty will be asked for, so that their mean comes from the same pass.
    """

    def __init__(self, study: Study, fits: Mapping[str, Fit], X: Array, of: str, unsure: Collection[str] = ()) -> None:
        if of not in _SUBJECTS:
            raise unknown("value of `of`", of, _SUBJECTS)
        self.study, self.X, self.of = study, X, of
        self.numbers = {name: fit for name, fit in fits.items() if isinstance(fit, NumberFit)}
        self.classes = {name: fit for name, fit in fits.items() if isinstance(fit, ClassFit)}
        self.at: At = cache(methodcaller("moments", X))
        self._unsure = unsure
        self._variances: dict[str, Array] = {}
        self._wobbled: dict[float, list[list[Values]]] = {}

    @cached_property
    def means(self) -> dict[str, Array]:
        """Every factor and numeric response; a count is not rounded."""
        return self.completed(self.X, self._centres)

    @cached_property
    def values(self) -> dict[str, Array]:
        """Every factor and response, with whole numbers for a count and the likeliest label for a class."""
        labels = {name: fit.classes[self.chances[name].argmax(axis=1)] for name, fit in self.classes.items()}
        return self._rounded | labels

    @cached_property
    def chances(self) -> dict[str, Array]:
        """For each class response, the probabilities of its classes, shape (points, classes)."""
        return {name: fit.probabilities(self.X) for name, fit in self.classes.items()}

    def std(self, name: str) -> Array:
        """The scale of the error: its standard deviation, but for the heavier tails of Student's t."""
        return np.mean(self._spread(name, 0.95), axis=0) / self._quantile(name, 0.95)

    def interval(self, name: str, level: float) -> tuple[Array, Array]:
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, as in 0.9; got {level!r}")
        down, up = self._spread(name, (1 + level) / 2)
        centre, bounds = self.means[name], self.study.responses[name].physical_range
        with np.errstate(invalid="ignore"):  # a formula may be infinite
            low, high = np.clip(centre - down, *bounds), np.clip(centre + up, *bounds)
        return (_whole(low), _whole(high)) if self._is_count(name) and self.of != "mean" else (low, high)

    def probability(self, name: str) -> Array:
        """The chance that a response is within its limits, or that it is the target class."""
        response = self.study.responses[name]
        if name in self.classes:
            return self.chances[name] @ (self.classes[name].classes == response.target)
        (low, high), (floor, ceiling) = response.limits, response.physical_range
        low, high = -np.inf if low <= floor else low, np.inf if high >= ceiling else high
        if self._is_count(name):
            low, high = np.ceil(low) - 0.5, np.floor(high) + 0.5
        down, up = np.maximum(np.array(self._spread(name, 0.95)), 1e-150) / self._quantile(name, 0.95)
        with np.errstate(all="ignore"):
            below, above = self.means[name] - low + 1e-140, high - self.means[name] + 1e-140  # a limit itself is met
            z = np.array([below / np.where(below > 0, down, up), above / np.where(above > 0, up, down)])
        nearer, farther = np.sort(z, axis=0)
        return np.nan_to_num(stdtr(self._dof(name), nearer) - stdtr(self._dof(name), -farther))

    def violation(self, condition: Formula, probability: float) -> Array:
        """At most 0 where a condition holds with at least this probability; in the units of its sides."""
        missed = partial(violation, condition)
        down, up = self._reach(missed, condition, max(probability, 1 - probability))
        return missed(self.means) + (up if probability >= 0.5 else -down)

    def completed(self, X: Array, measured: Mapping[str, Array]) -> dict[str, Array]:
        """The factors, these measured responses and all that follow from them, each kept in its physical range."""
        values, responses = self._factors(X), self.study.responses
        values |= {name: np.clip(value, *responses[name].physical_range) for name, value in measured.items()}
        for name, formula in self.study.derived.items():
            if values.keys() >= formula.names & responses.keys():
                values[name] = np.clip(self._evaluated(formula, values), *responses[name].physical_range)
        return values

    def _factors(self, X: Array) -> dict[str, Array]:
        return self.study.space.values(X)

    def _evaluated(self, formula: Formula, values: Values) -> Array:
        """With a value for each setting, even if the formula is a constant."""
        return formula.evaluate(values) + np.zeros(len(next(iter(values.values()))))

    def _spread(self, name: str, probability: float) -> Spread:
        """How far below and above its mean the two quantiles of a response lie."""
        if name not in self.numbers:
            return self._reach(itemgetter(name), Name(name), probability)
        drift = sum((wobble[1][name] - wobble[0][name]) ** 2 / 4 for wobble in self._wobbles(1))
        reach = np.sqrt(self._variance(name) + drift) * self._quantile(name, probability)
        return reach, reach

    def _reach(self, quantity: Callable[[Values], Array], formula: Formula, probability: float) -> Spread:
        """The same for any quantity. Each source of error moves alone to its quantiles, and the effects add in squares.

        That is exact for a monotone function of one response, and for a linear function of normal errors.
        """
        centre = quantity(self.means)
        down = up = none = np.full_like(centre, 0.0)
        with np.errstate(invalid="ignore", over="ignore"):
            for scenarios in self._scenarios(formula, probability):
                changes = [quantity(values) - centre for values in scenarios]
                down = down + np.square(reduce(np.fmax, map(np.negative, changes), none))
                up = up + np.square(reduce(np.fmax, changes, none))
        return np.sqrt(down), np.sqrt(up)

    def _scenarios(self, formula: Formula, probability: float) -> Iterator[list[Values]]:
        for name in self.study.sources(formula):
            reach = np.sqrt(self._variance(name)) * self._quantile(name, probability)
            moved = (self._centres | {name: self.means[name] + nudge * reach} for nudge in _NUDGES)
            yield [self.completed(self.X, measured) for measured in moved]
        yield from self._wobbles(float(ndtri(probability)))

    def _wobbles(self, sigmas: float) -> list[list[Values]]:
        """For each loose factor, the means when the machine misses it by so many standard deviations, down and up."""
        stds = np.array([factor.std or 0 for factor in self.study.factors.values()])
        if self.of != "part" or not stds.any():
            return []
        if sigmas not in self._wobbled:
            misses = np.diag(sigmas * stds)[stds > 0, None]
            moved = np.stack([self.X - misses, self.X + misses], axis=1)
            X = moved.reshape(-1, len(stds))
            values = {
                name: value.reshape(moved.shape[:-1]) for name, value in self.completed(X, self._predicted(X)).items()
            }
            self._wobbled[sigmas] = [
                [{name: value[j, side] for name, value in values.items()} for side in (0, 1)]
                for j in range(len(misses))
            ]
        return self._wobbled[sigmas]

    def _variance(self, name: str) -> Array:
        if name not in self._variances:
            of = "row" if self.of == "mean" and self.study.deterministic else self.of
            self._variances[name] = self.numbers[name].variance(self.X, of, self.at)
        return self._variances[name]

    def _dof(self, name: str) -> float:
        return min((self.numbers[source].t_dof(self.of) for source in self.study.sources(Name(name))), default=1e9)

    def _quantile(self, name: str, probability: float) -> float:
        return float(stdtrit(self._dof(name), probability))

    def _is_count(self, name: str) -> bool:
        return self.study.responses[name].kind == "count"

    @cached_property
    def _rounded(self) -> dict[str, Array]:
        """`means`, with whole numbers for the counts and in what follows from them."""
        counts = {name: _whole(self.means[name]) for name in self.numbers if self._is_count(name)}
        return self.completed(self.X, self._centres | counts) if counts else self.means

    @cached_property
    def _centres(self) -> dict[str, Array]:
        return {
            name: self.at(fit.predictor).mean if name in self._unsure else fit.predictor.mean(self.X)
            for name, fit in self.numbers.items()
        }

    def _predicted(self, X: Array) -> dict[str, Array]:
        return {name: fit.predictor.mean(X) for name, fit in self.numbers.items()}
