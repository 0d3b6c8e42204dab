"""The result of a search, for scripts and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from optiforge.arrays import Array
from optiforge.errors import listed
from optiforge.formula import Name
from optiforge.search.wording import digits_for, finite, percent, records, setting_text
from optiforge.study import Study

LEVEL = 0.9  # of the intervals in a result
SAFETY = "a safe distance from failed runs"  # the name of that limit


@dataclass(frozen=True, repr=False, eq=False)
class Optimum:
    """A recommended setting, the front that it was chosen from, and how far to trust it."""

    study: Study
    front: pd.DataFrame  # factors, responses, objectives that are neither, distance, extrapolated; one row at least
    chosen: int  # the row of the front that is recommended
    objectives: dict[str, str]  # the front's columns that were optimized, each with "minimize" or "maximize"
    aims: tuple[str, ...]  # the same in words
    chances: dict[str, float]  # of the target class at the best setting, for each class with a goal
    desirabilities: dict[str, float]  # of each goal at the best setting, if desirability was maximized
    interval: pd.DataFrame  # by response: low, high; holds a new run at the best setting with a chance of 90 %
    error: dict[str, float]  # the cross-validated root-mean-square error of each measured response
    limits: pd.DataFrame  # by limit or constraint: met, missed_by, chance
    probability: float  # with which limits on responses had to be met
    distance: float | None  # to the nearest run, in factor ranges; None without runs
    extrapolation: str  # why the runs do not support the best setting; empty if they do
    uninformative: tuple[str, ...]  # responses that the result rests on, whose model is no better than the mean
    unchecked: tuple[str, ...]  # the same for responses that only a limit rests on
    model_notes: tuple[str, ...]  # what the model says of its runs
    causes: tuple[str, ...]  # a sentence for each limit that is missed for variation, and not for the level

    @property
    def best(self) -> pd.Series:
        """The recommended factors and their predicted responses."""
        names = [*self.study.factors, *self.study.responses]
        return pd.Series(self.front.loc[[self.chosen], names].to_dict("records")[0], name="best")

    @property
    def X(self) -> Array:
        """The recommended setting as an array of one row."""
        return self.study.space.encode(self.front.loc[[self.chosen]])

    @property
    def desirability(self) -> float | None:
        """The overall desirability of the best setting, if that is what was maximized."""
        return float(self.front[next(iter(self.objectives))][self.chosen]) if self.desirabilities else None

    @property
    def feasible(self) -> bool:
        return bool(self.limits["met"].all())

    @property
    def informative(self) -> bool:
        """False if the result rests on a model that is no better than the mean, and so is no finding."""
        return not self.uninformative

    @property
    def extrapolated(self) -> bool:
        return bool(self.extrapolation)

    @property
    def title(self) -> str:
        if not self.informative:
            return "Setting found, not a recommendation"
        if not self.feasible:
            return "Closest setting, not feasible"
        return "Recommended setting" + (", beyond the runs" if self.extrapolated else "")

    @property
    def choice(self) -> str:
        """How the setting was chosen, as a sentence."""
        if not self.aims:
            return "It is the setting most likely to meet the limits."
        if not self.feasible:
            return "It is the setting that misses the limits least."
        if self.desirabilities:
            each = ", ".join(f"{name} {score:.2f}" for name, score in self.desirabilities.items())
            return f"By the model, it has the highest desirability, {self.desirability:.3f} of 1 ({each})."
        goals = listed(self.aims, most=len(self.aims))
        if len(self.front) == 1:
            return f"By the model, it gives {goals}{' within the limits' if len(self.limits) else ''}."
        return (
            f"It is the balanced compromise between {goals}: of the {len(self.front)} settings on the front, "
            "the one nearest to the ideal of having the best of each."
        )

    @property
    def warnings(self) -> list[str]:
        """What stands against using the setting, the gravest first."""
        warnings = [
            f"The model of {name} is no better than the mean of its runs, so this result is no finding. "
            "Add runs, or look for a factor that is missing."
            for name in self.uninformative
        ]
        missed = self.limits[~self.limits["met"]]
        if len(missed):
            misses = "; ".join(self._miss(*row) for row in missed[["missed_by", "chance"]].itertuples())
            warnings.append(f"No setting was found that meets all limits. The closest misses {misses}.")
            warnings += self.causes
        if hopeless := [name for name, score in self.desirabilities.items() if not score]:
            warnings.append(f"No setting was found that is desirable in every goal. This one fails {hopeless[0]}.")
        if self.extrapolated:
            warnings.append(
                f"The runs do not support this setting: {self.extrapolation.rstrip('.')}. "
                "Try it first, or narrow the factors' ranges to the runs."
            )
        for name in self.unchecked:
            warnings.append(
                f"The runs do not show what moves {name}, so its limit is judged by their values alone. "
                "Check it at this setting."
            )
        for name, low, high in self.interval.itertuples():
            target = self.study.responses[name].target
            if target is not None and max(low - target, target - high) > 1e-4 * max(abs(target), 1):
                warnings.append(f"At this setting {name} misses its target of {target:.12g}.")
        return warnings

    @property
    def remarks(self) -> list[str]:
        """How the setting was chosen, which limits it meets, how far the runs are, and the model's notes."""
        remarks = [self.choice]
        for name, chance in self.chances.items():
            remarks.append(f"The chance that {name} is {self.study.responses[name].target} is {percent(chance)}.")
        for text, chance in self.limits.loc[self.limits["met"], "chance"].items():
            odds = "" if math.isnan(chance) else f" with a chance of {percent(chance)}"
            remarks.append(f"It {'keeps' if text == SAFETY else 'meets'} {text}{odds}.")
        if len(chances := self.limits["chance"].dropna()) > 1:
            remarks.append(f"The chance that a part meets all these limits is about {percent(math.prod(chances))}.")
        return [*remarks, self._nearest_run, *self.model_notes]

    @property
    def notes(self) -> list[str]:
        return self.warnings + self.remarks

    @property
    def settings(self) -> dict[str, str]:
        """Each factor of the best setting as text, with its unit."""
        factors = self.study.factors.items()
        return {
            name: f"{setting_text(factor, self.front[name][self.chosen])} {factor.unit}".strip()
            for name, factor in factors
        }

    @property
    def predictions(self) -> pd.DataFrame:
        """Each response at the best setting as text, with no more digits than its interval supports."""
        rows = {}
        for name, response in self.study.responses.items():
            value, unit = self.front[name][self.chosen], f" {response.unit}".rstrip()
            if response.kind == "class":
                rows[name] = [str(value), "", ""]
                continue
            low, high = self.interval.loc[name].to_numpy(float)
            style = ".0f" if response.kind == "count" else digits_for(high - low)
            ends = f"{low:{style}}", f"{high:{style}}"
            rows[name] = [
                f"{value:{style}}{unit}" if math.isfinite(value) else "undefined",
                " to ".join(ends) if high > low and ends[0] != ends[1] else "",
                self._error(name),
            ]
        columns = ["prediction", f"{percent(LEVEL)} interval", "cross-validated error"]
        return pd.DataFrame(list(rows.values()), index=list(rows), columns=columns)

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for what is undefined."""
        front = records(self.front)
        return {
            "informative": self.informative,
            "feasible": self.feasible,
            "extrapolated": self.extrapolated,
            "notes": self.notes,
            "best": {name: front[self.chosen][name] for name in self.best.index},
            "interval": dict(zip(self.interval.index, records(self.interval), strict=True)),
            "error": {name: finite(error) for name, error in self.error.items()},
            "chances": self.chances,
            "desirability": self.desirability,
            "desirabilities": self.desirabilities,
            "distance": self.distance,
            "probability": self.probability,
            "limits": records(self.limits.reset_index()),
            "objectives": self.objectives,
            "front": front,
        }

    def __repr__(self) -> str:
        width = max(map(len, [*self.study.factors, *self.study.responses]))
        settings = [f"  {name:{width}}  {text}" for name, text in self.settings.items()]
        predictions = []
        for name, row in self.predictions.iterrows():
            details = ", ".join(f"{label} {text}" for label, text in row.iloc[1:].items() if text)
            predictions.append(f"  {name:{width}}  {row.iloc[0]}" + (f"  ({details})" if details else ""))
        blocks = [self.warnings, [self.title, *settings], ["Predicted", *predictions], self.remarks]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    @property
    def _nearest_run(self) -> str:
        if self.distance is None:
            return "All responses are formulas, so no runs were used."
        if self.distance == 0:
            return "This very setting is among the runs."
        return f"The nearest run is {self.distance:.2g} away, where 1 is the whole range of a factor."

    def _error(self, name: str) -> str:
        """A measured response's cross-validated error; for a derived one, those of the responses that it uses."""
        texts = []
        for source in self.study.sources(Name(name)):
            error, unit = self.error[source], self.study.responses[source].unit
            texts.append(
                f"{error:{digits_for(error, otherwise='.1g')}} {unit}".strip()
                + ("" if source == name else f" in {source}")
            )
        return listed(texts)

    def _miss(self, text: str, by: float, chance: float) -> str:
        if math.isnan(by):
            return f"{text}, which is undefined there"
        odds = "" if math.isnan(chance) else f" (chance {percent(chance)}, needed {percent(self.probability)})"
        return f"{text} by {by:.3g}{odds}"
