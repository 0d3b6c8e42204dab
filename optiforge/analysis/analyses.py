"""`analyze`: the effects of the factors on each response."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from optiforge.analysis import selection, sentences
from optiforge.analysis.anova import as_text
from optiforge.analysis.classes import ClassAnalysis, class_analysis
from optiforge.analysis.effects import Effects
from optiforge.analysis.inference import Inference
from optiforge.analysis.layout import Layout
from optiforge.analysis.reduction import reduced
from optiforge.analysis.trial.reading import Trial, read_trial
from optiforge.analysis.whole_plots import WholePlots
from optiforge.arrays import Array
from optiforge.errors import InputError, OptiforgeWarning, listed, unknown
from optiforge.files import PathLike, naming
from optiforge.study import Study
from optiforge.terms import Terms


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Effects):
    """The numbers for one response, and what they say."""

    remarks: tuple[str, ...] = ()  # on the choice of terms

    @cached_property
    def summary(self) -> list[str]:
        return list(sentences.summary(self))

    @cached_property
    def notes(self) -> list[str]:
        return [*self.remarks, *sentences.cautions(self)]

    def to_dict(self) -> dict[str, Any]:
        plain = ("summary", "notes", "terms", "active", "aliased", "r2", "adjusted_r2", "predicted_r2", "rmse")
        lenth, power, stationary = self.lenth, self.box_cox, self.stationary
        return {key: getattr(self, key) for key in plain} | {
            "runs": len(self.layout.y),
            "coefficients": self.coefficients.reset_index().to_dict("records"),
            "anova": self.anova.reset_index().to_dict("records"),
            "variances": self.variances,
            "lenth": lenth
            and asdict(lenth) | {"margin": lenth.margin(), "simultaneous_margin": lenth.simultaneous_margin()},
            "box_cox": power and asdict(power) | {"suggested": power.suggested},
            "stationary": stationary and stationary.to_dict(),
        }

    def __repr__(self) -> str:
        return as_text([*self.summary, *self.notes], self.coefficients, self.anova)


class _UnknownResponse(InputError, KeyError):
    __str__ = InputError.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Analyses(Mapping[str, Analysis]):
    """An `Analysis` for each response that is a number. Those of classes have other results, and are in `classes`."""

    study: Study
    trial: Trial
    plots: WholePlots
    by_response: dict[str, Analysis]
    classes: dict[str, ClassAnalysis]
    skipped: dict[str, str]  # by response, the reason

    @property
    def notes(self) -> list[str]:
        """How the table was read, and what it shows of the classes."""
        runs = self.trial.runs
        counts = {"failed": runs.failed.sum(), "not yet measured": runs.pending.sum()}
        left_out = [f"Left out as {why}: {count} of the {len(runs.X)} runs." for why, count in counts.items() if count]
        classes = [line for one in self.classes.values() for line in one.summary]
        unheeded = [name for name, one in self.items() if self.trial.changes([name]) and not one.layout.changes]
        found = [*self.trial.notes, *sentences.unheeded(unheeded)]
        return [*found, *left_out, *self.plots.notes, *self.skipped.values(), *classes]

    def to_dict(self) -> dict[str, Any]:
        responses = {name: one.to_dict() for name, one in self.items()}
        classes = {name: one.to_dict() for name, one in self.classes.items()}
        return {"responses": responses, "classes": classes, "notes": self.notes}

    def to_frame(self) -> pd.DataFrame:
        """A row for each coefficient and each source of variation, of every response."""
        tables = {}
        for name, one in (self.by_response | self.classes).items():
            coefficients, anova = one.coefficients, one.anova
            rows = coefficients.index.union(anova.index, sort=False)
            columns = coefficients.columns.union(anova.columns, sort=False)
            tables[name] = coefficients.combine_first(anova).loc[rows, columns]
        return pd.concat(tables, names=["response"]).reset_index()

    def __getitem__(self, response: str) -> Analysis:
        if response in self.classes:
            raise _UnknownResponse(f"{response} is a class, so its analysis is in .classes[{response!r}]")
        if response not in self.by_response:
            raise _UnknownResponse(self.skipped.get(response) or str(unknown("response", response, self)))
        return self.by_response[response]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_response)

    def __len__(self) -> int:
        return len(self.by_response)

    def __repr__(self) -> str:
        parts = [self.notes, *([*one.summary, *one.notes] for one in self.values())]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)


def analyze(
    study: Study, runs: pd.DataFrame | PathLike | None = None, *, terms: Terms | None = None, reduce: bool = False
) -> Analyses:
    """Estimate and test the effects of the factors on each response, in coded units.

    `terms` is "linear", "interactions", "quadratic", "cubic" or a list such as ["A", "A:B", "A^2"]; by default, the
    richest model that the runs support. `reduce` then drops the terms that are not significant, keeping the hierarchy.
    """
    if not isinstance(terms, str | int | None):
        terms = list(terms)
        if not all(isinstance(term, str) for term in terms):
            raise InputError(f'terms are text, as in ["A", "A:B", "A^2"]; got {terms!r}')
    trial = read_trial(study, runs)
    if not trial.runs.finished.any():
        raise InputError("there is nothing to analyze: no run has a result")
    # Only the set points show which terms a design supports. Given terms are fitted to the values as logged.
    X = trial.runs.X if terms is None else trial.logged
    plots = WholePlots.of(trial)
    analyses, classes, skipped = {}, {}, {}
    layouts: dict[bytes, Layout] = {}

    def layout_of(y: Array) -> Layout:
        shared = layouts.get(rows := np.isfinite(y).tobytes())
        layouts[rows] = shared.of_another(y) if shared else Layout.of(trial, X, y, plots.numbers)
        return layouts[rows]

    for name, y in _responses(study, X, trial).items():
        if y.dtype == object:
            with naming("terms"):
                found = class_analysis(trial, X, plots.numbers, name, terms)
            if isinstance(found, str):
                skipped[name] = found
            else:
                classes[name] = found
        elif not (layout := layout_of(y)).varied:
            skipped[name] = f"{name} needs values at two settings or more."
        else:
            if terms is None:
                sources = study.sources(study.derived[name]) if name in study.derived else [name]
                layout = layout.with_changes(trial.changes(sources))
            with naming("terms"):
                analyses[name] = _analysis(name, layout, terms, reduce, int(trial.runs.finished.sum()))
    if not analyses and not classes:
        raise InputError(" ".join(["there is nothing to analyze:", *(skipped.values() or ["no response is measured"])]))
    return Analyses(study, trial, plots, analyses, classes, skipped)


def _responses(study: Study, X: Array, trial: Trial) -> dict[str, Array]:
    """The measured responses, and those that are computed from them."""
    values = study.space.values(X) | trial.runs.y
    computed = {name: formula for name, formula in study.derived.items() if study.sources(formula)}
    for name, formula in computed.items():
        blank = np.isnan([values[source] for source in study.sources(formula)]).any(axis=0)
        values[name] = np.where(blank, np.nan, formula.evaluate(values))
    return {name: values[name] for name in study.responses if name in study.measured or name in computed}


def _analysis(name: str, layout: Layout, terms: Terms | None, reduce: bool, finished: int) -> Analysis:
    model, found = selection.supported(layout) if terms is None else (selection.requested(layout, terms), [])
    remarks = []
    if blanks := finished - len(layout.y):
        remarks.append(f"{name} has no value in {blanks} of the {finished} runs.")
    lost = {term: others for term, others in model.aliased.items() if terms is not None or len(term) == 1}
    if lost:
        remarks.append(sentences.inseparable(model.layout, lost))
        warnings.warn(f"{name}: {remarks[-1]}", OptiforgeWarning, stacklevel=3)
    if terms is None and selection.omits_interactions(model):
        remarks.append("The runs cannot support every interaction, so those left out are assumed to be small.")
    if reduce:
        full, model = model, reduced(model)
        if gone := [source.label for source in full.effects if source not in model.effects]:
            remarks.append(f"Reduction dropped {listed(gone, 12)}, which flatters the p-values of the rest.")
    return Analysis(name, Inference(model), tuple(found), tuple(remarks))
