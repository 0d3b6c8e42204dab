"""The next runs as a table: rows to fill in, each with its prediction and its reason."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtr

from optiforge.arrays import Array, one_thread
from optiforge.files import PathLike
from optiforge.learning.adviser import Adviser
from optiforge.learning.evidence import Evidence
from optiforge.learning.levelling import levelled, shift_notes
from optiforge.learning.outlook import Outlook
from optiforge.model.fits import Shifts
from optiforge.model.training import LEAST_SETTINGS
from optiforge.search.limits import limits_of
from optiforge.study import Study
from optiforge.tables import Runs, match
from optiforge.tables.columns import require


@one_thread()
def suggest(
    study: Study,
    runs: pd.DataFrame | PathLike | None = None,
    *,
    n: int = 1,
    purpose: str | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """The next n runs, given the table so far, which defaults to the study's `data` or else to no runs.

    The factors and the blank measured responses have the table's own headers, so the rows can be appended to it.
    Then come `NAME_predicted`, the 90 % interval `NAME_low` to `NAME_high` (for a class, `NAME_chance`), and `reason`.
    `attrs["notes"]` is a list of sentences. `purpose` is "optimize", "target", "explore" or "limit"; by default it
    follows from the study.
    """
    adviser = Adviser(study, purpose=purpose, seed=seed)
    names = [*study.factors, *study.measured]
    if runs is None and study.data is None:
        runs = pd.DataFrame(columns=[study.column(name) for name in names] + _scatter_columns(study))
    table, shifts = levelled(adviser.evidence, match(study, runs))
    advice = adviser.advise(table, n)

    rows = study.space.decode(advice.X).reindex(columns=names)
    rows.columns = pd.Index([require(table.table, study.column(name), name).cells.name for name in names])
    for header in _scatter_columns(study):
        rows[table.column(header).name] = np.nan
    outlook = _single_runs(adviser.evidence, table, advice.X, shifts)
    reasons = [reason + chance for reason, chance in zip(advice.reasons, _chances(outlook), strict=True)]
    for header, column in [*_predictions(adviser.evidence, table, outlook), ("reason", np.array(reasons, object))]:
        while header in rows:
            header += "_"
        rows[header] = column
    rows.attrs["notes"] = [*advice.notes, *shift_notes(shifts), *_unused(study)]
    return rows


def _unused(study: Study) -> Iterator[str]:
    """What only `fit` follows."""
    for name, response in study.measured.items():
        keys = ["obeys"] * bool(response.obeys)
        if response.physics and response.physics.pattern != "auto":
            keys.append(f'pattern = "{response.physics.pattern}"')
        if keys:
            how = "kriging, on its physics where that helps" if response.physics else "kriging"
            yield f"Suggestions leave aside {' and '.join(keys)}: they model {name} with {how}, unlike fit."


def _scatter_columns(study: Study) -> list[str]:
    return list(dict.fromkeys(response.std_column for response in study.measured.values() if response.std_column))


def _single_runs(evidence: Evidence, runs: Runs, X: Array, shifts: Mapping[str, Shifts]) -> Outlook:
    """How one run at each setting may come out, with its noise and a new shift, where there are enough results."""
    study = evidence.study
    known = [name for name in study.measured if evidence.settings_with(runs, name) >= LEAST_SETTINGS]
    beliefs = {name: evidence.belief(runs, name, calibrated=True) for name in known}
    added = {name: sum(shift.variances.values()) for name, shift in shifts.items()}
    return Outlook(study, beliefs, X, scatter=added)


def _chances(outlook: Outlook) -> list[str]:
    """A clause for each run, from the same beliefs as its intervals. They cannot vouch for the last per cent."""
    limits = limits_of(outlook.study)
    if not limits or any(name not in outlook.beliefs for limit in limits for name in limit.sources(outlook.study)):
        return [""] * len(outlook.X)
    chances = np.exp(np.sum([outlook.log_chance(limit) for limit in limits], axis=0))
    texts = ["over 99" if p > 0.99 else "under 1" if p < 0.01 else f"about {100 * p:.0f}" for p in chances]
    return [f"; the chance that this run's results meet all limits is {text} %" for text in texts]


def _predictions(evidence: Evidence, runs: Runs, outlook: Outlook) -> Iterator[tuple[str, Array]]:
    """Blank for a response that has too few results."""
    study, blank = evidence.study, np.full(len(outlook.X), np.nan)
    for name, response in study.responses.items():
        if response.kind == "class":
            chance = ndtr(outlook.indicator(name).margin(outlook.X)) if name in outlook.beliefs else blank
            wanted = evidence.wanted_class(runs, name)
            others = pd.Series([label for label in runs.y[name] if label != wanted]).mode()
            labels = np.array([others[0] if len(others) else None, wanted, None], dtype=object)
            yield f"{name}_predicted", labels[np.where(np.isnan(chance), 2, chance >= 0.5)]
            yield f"{name}_chance", chance
            continue
        middle = low = high = outlook.medians.get(name, blank)
        if name in outlook.draws and outlook.draws[name].ndim > 1:
            low, high = np.quantile(outlook.draws[name], [0.05, 0.95], axis=0, method="hazen")
        for suffix, column in {"predicted": middle, "low": low, "high": high}.items():
            yield f"{name}_{suffix}", np.rint(column) if response.kind == "count" else column
