"""The prediction profiler: the model, its intervals and its warnings as JavaScript, with what the sliders need."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from optiforge.arrays import Array
from optiforge.formula import Name
from optiforge.model import Model
from optiforge.model.export import flags, uncertainty
from optiforge.model.export.arithmetic import OpaqueError, moments
from optiforge.model.export.expression import Value
from optiforge.model.export.javascript import javascript
from optiforge.model.export.listing import Listing
from optiforge.model.export.stand_ins import PHYSICS, StandIns, deviations, in_words
from optiforge.report.texts import cell
from optiforge.search.optimum import LEVEL

_SETTINGS = 200  # that a stand-in learns from, and is measured on
_ROUGH = 0.05  # of a range
_MOST_NUMBERS = 1_500_000  # in the page, for the predictions; half as many may come on top for the intervals
_MOST_WORK = 12_000_000  # operations for the intervals at one setting
_MOST_PREPARATION = 1.5e9  # operations when the page opens


def is_doubtful(model: Model, response: str) -> bool:
    """Whether a response rests on a fit that is no better than the mean."""
    return not all(model.fits[source].informative for source in model.study.sources(Name(response)))


class Profiler:
    """The outputs are three for each response, then the flags.

    A number has its prediction and the ends of its interval. A class has the likeliest label's index, that label's
    chance, and the chance of the class that the curves are about.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.study, self._stand_ins = model, model.study, StandIns(model, _SETTINGS)
        self._outline, self._reasons = self._stand_ins.outline(lambda listing: listing.numbers <= _MOST_NUMBERS)
        exact = {name: self._variance(name) for name in model.fits}
        self._copied = [name for name, variance in exact.items() if variance is None]
        self._variances = exact | {name: self._copied_variance(name) for name in self._copied}
        outline = self._outline
        self._flags = [*flags.ranges(outline), *flags.extrapolations(outline), *flags.gaps(outline)]
        self._flags += flags.constraints(outline)

    @property
    def script(self) -> str:
        outputs = [output for triple in self._outputs.values() for output in triple]
        return javascript(Listing([*outputs, *(flag.raised for flag in self._flags)]))

    def controls(self, start: Array) -> dict[str, Any]:
        """What the page's script needs to know of the study."""
        mixture = self.study.space.mixture
        return {
            "start": start.tolist(),
            "factors": [self._factor(name) for name in self.study.factors],
            "responses": [self._response(name) for name in self.study.responses],
            "flags": [flag.text for flag in self._flags],
            "mixture": mixture and {"columns": np.asarray(mixture.columns).tolist(), "total": mixture.total},
        }

    def notes(self) -> Iterator[tuple[str, bool]]:
        """How far each response that involves a stand-in is from the model, and whether that calls for a warning."""
        for name, response in self.study.responses.items():
            sources = {name, *self.study.sources(Name(name))}
            reasons = sorted({self._reasons[source] for source in sources & self._reasons.keys()})
            if not reasons and not sources & {*self._copied}:
                continue
            X = self._stand_ins.fresh
            ours, forecast = Listing(self._outputs[name]).evaluate(X), self.model.forecast(X)
            if response.kind == "class":
                parts = [("chance", ours[2], forecast.chances[name][:, self._followed(name)])]
            else:
                parts = [("prediction", ours[0], forecast.values[name])] * bool(reasons)
                parts.append(("interval", ours[1:].ravel(), np.ravel(forecast.interval(name, LEVEL))))
            table = deviations({part: copy for part, copy, _ in parts}, {part: true for part, _, true in parts})
            misses = [f"its {part} by {in_words(row, response.unit)}" for part, row in table.iterrows()]
            cause = " and ".join(reasons) or "its exact uncertainty would be too slow here"
            text = (
                f"{name} uses a stand-in, as {cause}. At {_SETTINGS} fresh settings, the page differed from the model"
            )
            yield f"{text} in {', and in '.join(misses)}.", bool((table["largest"] > _ROUGH * table["range"]).any())

    @cached_property
    def _outputs(self) -> dict[str, list[Value]]:
        outline, outputs = self._outline, {}
        for name, value in outline.values.items():
            if name in outline.classes:
                chances = uncertainty.chances(outline, name, self._variances)
                likeliest = sum((value == k) * chance for k, chance in enumerate(chances))
                outputs[name] = [value, likeliest, chances[self._followed(name)]]
            else:
                outputs[name] = [value, *uncertainty.interval(outline, name, self._variances, LEVEL)]
        return outputs

    def _variance(self, name: str) -> Value | None:
        """None if the page cannot afford it, or if a stand-in has taken the place of what knew it."""
        if self._reasons.get(name, PHYSICS) != PHYSICS:
            return None
        try:
            variance = uncertainty.variance(self._outline, name)
        except OpaqueError:
            return None
        mean, both = (Listing([self._outline.values[name], *more]) for more in ([], [variance]))
        stored = 2 * (both.numbers - mean.numbers) / _MOST_NUMBERS
        shares = (both.work / _MOST_WORK, both.preparation / _MOST_PREPARATION, stored)
        return variance if max(shares) <= 1 / len(self.model.fits) else None

    def _copied_variance(self, name: str) -> Value:
        true = partial(uncertainty.true_variance, self.model.fits[name])
        return moments(self._stand_ins.copy(lambda X: np.sqrt(true(X))), self._outline.x).mean ** 2

    def _followed(self, name: str) -> int:
        """The class whose chance the curves show: the target, or else the last."""
        classes, target = self._outline.classes[name].classes.tolist(), self.study.responses[name].target
        return classes.index(target) if target in classes else len(classes) - 1

    def _factor(self, name: str) -> dict[str, Any]:
        factor, (low, high) = self.study.factors[name], self.study.factors[name].bounds
        return {
            "name": name,
            "unit": factor.unit,
            "low": low,
            "high": high,
            "step": factor.step,
            "values": factor.levels
            and (list(range(factor.count or 0)) if factor.is_categorical else sorted(factor.levels)),
            "labels": list(map(cell, factor.levels or ())) if factor.is_categorical else None,
        }

    def _response(self, name: str) -> dict[str, Any]:
        response, fit = self.study.responses[name], self._outline.classes.get(name)
        return {
            "name": name,
            "unit": response.unit,
            "low": response.low,
            "high": response.high,
            "whole": response.kind == "count",
            "classes": fit and list(map(cell, fit.classes)),
            "followed": fit and self._followed(name),
            "doubtful": is_doubtful(self.model, name),
        }
