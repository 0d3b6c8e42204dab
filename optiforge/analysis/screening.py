"""`screen`: the factors that matter, and the study for the next stage."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optiforge.analysis.analyses import Analyses, Analysis, analyze
from optiforge.errors import InputError, listed
from optiforge.files import PathLike, write_bytes
from optiforge.study import Factor, Study
from optiforge.tables.cells import label
from optiforge.tables.read import OPTIONS
from optiforge.terms import Terms

_COMPARABLE = 0.25  # of the largest sum of squares: an effect half as large
_OF_THE_TABLE = ("data", *OPTIONS, "block", "whole_plot", "order")  # the next stage has a table of its own


@dataclass(frozen=True, eq=False, repr=False)
class Screening:
    analyses: Analyses
    important: list[str]  # the factors that matter to any response, the strongest first
    undecided: dict[str, str]  # the others that stay free, with the reason
    held: dict[str, Any]  # the rest, with the value that each is held at
    study: Study  # for the next stage

    @property
    def summary(self) -> list[str]:
        factors = self.study.factors
        held = [f"{name} = {label(value)} {factors[name].unit}".strip() for name, value in self.held.items()]
        lines = [f"Factors that matter: {listed(self.important, len(factors)) or 'none stands out'}."]
        for reason in dict.fromkeys(self.undecided.values()):
            names = [name for name, why in self.undecided.items() if why == reason]
            lines.append(f"Left free, as {reason}: {listed(names, len(factors))}.")
        if held:
            lines.append(f"Held fixed in the next stage: {', '.join(held)}.")
        return lines

    def save(self, path: PathLike) -> None:
        """Write the next stage's study file. An existing file is never replaced."""
        import tomli_w

        check_new(path)
        write_bytes(path, tomli_w.dumps(_plain(self.study.to_dict())).encode())

    def to_dict(self) -> dict[str, Any]:
        return {"important": self.important, "undecided": self.undecided, "held": self.held}

    def __repr__(self) -> str:
        return "\n".join(self.summary)


def screen(study: Study, runs: pd.DataFrame | PathLike | None = None, *, terms: Terms | None = None) -> Screening:
    """Analyze the runs, and hold each factor fixed that was tested and matters to no response."""
    analyses = analyze(study, runs, terms=terms)
    strengths: dict[str, float] = {}
    for analysis in analyses.values():
        for name, share in _important(analysis):
            strengths[name] = max(share, strengths.get(name, 0))
    for one in analyses.classes.values():
        strengths |= {name: 0.0 for name in one.factors if name not in strengths}
    important = sorted(strengths, key=lambda name: -strengths[name])

    keys = {key: value for key, value in study.to_dict().items() if key not in _OF_THE_TABLE}
    undecided, held = {}, {}
    for name, factor in study.factors.items():
        if name in important or factor.count == 1:
            continue
        if reason := _doubt(analyses, name) if important else "the runs may have been too few or too noisy":
            undecided[name] = reason
            continue
        held[name] = _resting_value(factor)
        kept = {key: value for key, value in keys["factors"][name].items() if key in ("unit", "column", "std")}
        keys["factors"][name] = {"levels": [held[name]], **kept} | ({"categorical": True} if factor.categorical else {})
    return Screening(analyses, important, undecided, held, Study.from_dict(keys))


def check_new(path: PathLike) -> None:
    if Path(path).exists():
        raise InputError(f"{path} exists, so it is not overwritten; choose another name for the next stage's study")


def _important(analysis: Analysis) -> Iterator[tuple[str, float]]:
    """The factors of each effect that counts, with its share of the variation.

    Interactions are many, so one that is merely possible counts only if a search found it. Of an interaction's
    aliases, those count that hold a factor with a main effect, or all if none does.
    """
    layout = analysis.layout
    counting = [
        source
        for source, verdict in analysis.verdicts.items()
        if verdict == "clear"
        or (
            verdict == "possible"
            and (sum(j not in layout.mixture for j in source.terms[0]) < 2 or source.terms[0] in analysis.found)
        )
    ]
    mains = {term[0] for source in counting for term in source.terms if len(term) == 1}
    for source in counting:
        order = len(source.terms[0])
        rivals = [*source.terms, *(term for term in analysis.twins.get(source, ()) if len(term) <= order)]
        likely = [term for term in rivals if mains & set(term)] if order > 1 else []
        for j in dict.fromkeys(j for term in likely or rivals for j in term):
            yield layout.names[j], analysis.inference.share(source) / (1 if j in mains else 100)


def _doubt(analyses: Analyses, name: str) -> str | None:
    """Why a factor without a significant effect cannot be held all the same."""
    study = analyses.study
    j, factor = list(study.factors).index(name), study.factors[name]
    if analyses.skipped.keys() & study.measured.keys():
        return f"{listed(analyses.skipped)} could not be analyzed"
    if analyses.classes:
        return f"a class such as {next(iter(analyses.classes))} tells too little to rule a factor out"
    for analysis in analyses.values():
        if j in analysis.layout.mixture:
            return "a mixture needs all its components"
        own = {(j,), *analysis.layout.crossed((j,))}  # beside a mixture, these products replace the main effect
        sources = [source for source in analysis.verdicts if own & set(source.terms)]
        powerful = [analysis.inference.is_noiseless or analysis.inference.test(s).error_df > 1.5 for s in sources]
        if not sources or not all(powerful):
            return "the runs could not test it"
        share = analysis.inference.share
        if analysis.active and sum(map(share, sources)) > _COMPARABLE * max(map(share, analysis.verdicts)):
            return "its effect is unsure but may be large"
    formulas = [*study.space.constraints, *study.response_constraints, *study.derived.values()]
    for response in study.responses.values():
        formulas += response.physics.formulas if response.physics else []
    if factor.goal or any(name in formula.names for formula in formulas):
        return "a goal, constraint or formula uses it"
    return None


def _resting_value(factor: Factor) -> Any:
    """The first level of a category, and the middle of any other factor."""
    if factor.is_categorical:
        return (factor.levels or ())[0]
    middle = float(factor.snap(np.array([float(f"{np.mean(factor.bounds):.12g}")]))[0])
    return int(middle) if middle.is_integer() else middle


def _plain(value: Any) -> Any:
    """What TOML can hold. Folders are absolute, as the new file may lie anywhere."""
    if isinstance(value, dict):
        return {
            key: _plain(item.absolute() if key == "home" and isinstance(item, Path) else item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if callable(value):
        raise InputError(f'a study file cannot hold the function {value!r}; give it as "file.py:name"')
    return value.as_posix() if isinstance(value, Path) else value
