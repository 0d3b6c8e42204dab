"""The effects of the factors on the chance of a class, such as pass or fail."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from optiforge.analysis import selection
from optiforge.analysis.anova import as_text, twins
from optiforge.analysis.inference import Inference, verdicts_of
from optiforge.analysis.layout import Layout
from optiforge.analysis.logistic import Logistic
from optiforge.analysis.sentences import dependence, inseparable
from optiforge.analysis.sources import Source, Sources
from optiforge.analysis.trial.reading import Trial
from optiforge.arrays import Array
from optiforge.tables.cells import label
from optiforge.terms import Terms

_RUNS_PER_COEFFICIENT = 2  # from which the default has second-order terms
_USUAL_WORK, _MOST_WORK = 2e8, 4e9  # runs times coefficients cubed, as each term's test is a fit of its own


@dataclass(frozen=True, eq=False, repr=False)
class ClassAnalysis:
    """A logistic model of one class against the rest."""

    response: str
    event: object  # the class whose chance is modelled
    model: Sources
    fit: Logistic

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """By term, in log odds for each coded unit: estimate, std_error."""
        rows = {
            name: (self.fit.coefficients[column], self.fit.std_errors[column] if source in self._tested else np.nan)
            for source, places in self.model.places.items()
            for name, column in zip(source.names, places, strict=False)
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=["estimate", "std_error"]).rename_axis("term")

    @cached_property
    def anova(self) -> pd.DataFrame:
        """By term: df, chi_sq of the likelihood ratio, p_value."""
        rows = {}
        for source in self.model.effects:
            chi_sq, chance = self.fit.test(contrasts := self.model.contrasts(source))
            rows[source.label] = len(contrasts), chi_sq, chance if source in self._tested else np.nan
        return pd.DataFrame.from_dict(rows, orient="index", columns=["df", "chi_sq", "p_value"]).rename_axis("term")

    @property
    def r2(self) -> float:
        return self.fit.r2

    @property
    def factors(self) -> list[str]:
        """Those with a clear effect, the strongest first."""
        terms = [term for source, verdict in self._verdicts.items() if verdict == "clear" for term in source.terms]
        return list(dict.fromkeys(self.model.layout.names[j] for term in terms for j in term))

    @cached_property
    def summary(self) -> list[str]:
        """What matters, and what to beware of."""
        return list(self._sentences())

    def to_dict(self) -> dict[str, Any]:
        tables = {key: getattr(self, key).reset_index().to_dict("records") for key in ("coefficients", "anova")}
        return {"event": self.event, "summary": self.summary, "r2": self.r2} | tables

    def __repr__(self) -> str:
        return as_text(self.summary, self.coefficients, self.anova)

    @cached_property
    def _tested(self) -> list[Source]:
        """The model has no error for whole plots, so it cannot judge what is constant in them."""
        inference = Inference(self.model)
        return [source for source in self.model.kept if not inference.is_between_plots(source)]

    @cached_property
    def _verdicts(self) -> dict[Source, str]:
        judged = zip(self.model.effects, verdicts_of(self.anova["p_value"].to_numpy(float)), strict=True)
        return dict(sorted(judged, key=lambda pair: -self.anova["chi_sq"][pair[0].label]))

    def _sentences(self) -> Iterator[str]:
        model, layout, verdicts = self.model, self.model.layout, self._verdicts
        subject = f"the chance that {self.response} is {label(self.event)}"
        yield from (line[0].upper() + line[1:] for line in dependence(subject, verdicts, layout, twins(model)))
        for source, verdict in verdicts.items():
            if verdict == "clear" and source.role == "term" and len(source.terms[0]) == 1:
                yield f"From the middle of the ranges, {self._direction(source, subject)}."
        if all(len(term) == 1 for term in model.terms):
            yield f"The model of {self.response} has main effects only, so it misses a factor that is best in between."
        if model.aliased:
            yield inseparable(layout, model.aliased)
        if self.fit.separates:
            yield f"The model separates the classes of {self.response}, so effects may be far larger than estimated."

    def _direction(self, source: Source, subject: str) -> str:
        values = self.fit.coefficients[self.model.places[source]]
        if not (levels := self.model.layout.categories.get(source.terms[0][0])):
            return f"raising {source.label} {'raises' if values[0] > 0 else 'lowers'} {subject}"
        odds = np.append(values, -values.sum())
        best, worst = levels[odds.argmax()], levels[odds.argmin()]
        return f"{subject} is highest with {source.label} {best} and lowest with {worst}"


def class_analysis(trial: Trial, X: Array, plots: Array | None, name: str, terms: Terms | None) -> ClassAnalysis | str:
    """Of the target class, or else of the rarer of two; or the reason why there is none."""
    results = pd.Series(trial.rows.y[name])
    seen, target = results.value_counts(), trial.study.responses[name].target
    if len(seen) > 2 and target is None:
        return f"{name} has {len(seen)} classes; name one as its target, to analyze it against the rest."
    if len(seen) < 2 or (event := seen.index[-1] if target is None else target) not in seen.index.tolist():
        return f"{name} needs runs with and without {'a class' if target is None else label(target)} to be analyzed."
    counts = np.bincount(trial.run_of_row, results.notna())
    shares = np.bincount(trial.run_of_row, results == event) / np.where(counts > 0, counts, np.nan)
    if not (layout := Layout.of(trial, X, shares, plots)).varied:
        return f"{name} needs values at two settings or more."
    model = _default(layout) if terms is None else selection.requested(layout, terms)
    if len(layout.y) * model.width**3 > _MOST_WORK:
        return f"{name} has too many runs and terms for a logistic model; give fewer terms."
    return ClassAnalysis(name, event, model, Logistic(model.columns.matrix[:], layout.y, counts[layout.rows]))


def _default(layout: Layout) -> Sources:
    """A class tells less than a number, so second-order terms need more runs, and none is searched for."""
    model, found = selection.supported(layout)
    runs = len(layout.y)
    is_ample = _RUNS_PER_COEFFICIENT * model.width <= runs <= _USUAL_WORK / model.width**3
    return model if is_ample and not found else selection.requested(layout, "linear")
