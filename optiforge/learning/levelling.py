"""Taking out of the results what blocks, whole plots, steps and drift added to them, as `fit` does."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from optiforge.analysis.trial.reading import Trial
from optiforge.learning.evidence import Evidence
from optiforge.model.fits import Shifts
from optiforge.model.shifts import adjustment
from optiforge.model.training import LEAST_SETTINGS
from optiforge.tables import Runs

_SLIGHT = 0.01  # of the spread of the runs


def levelled(evidence: Evidence, table: Runs) -> tuple[Runs, dict[str, Shifts]]:
    """The table without its shifts, and those by response."""
    trial, y, found = evidence.trial(table), dict(table.y), {}
    for name, response in evidence.study.measured.items():
        is_modelled = response.kind != "class" and evidence.settings_with(table, name) >= LEAST_SETTINGS
        if is_modelled and (shifts := _shifts(trial, name)):
            found[name], of_runs = shifts, np.zeros(len(trial.runs.X))
            of_runs[~np.isnan(trial.runs.y[name])] = shifts.of_runs
            y[name] = np.clip(trial.rows.y[name] - of_runs[trial.run_of_row], *response.physical_range)
    return replace(table, y=y) if found else table, found


def shift_notes(shifts: Mapping[str, Shifts]) -> Iterator[str]:
    for name, shift in shifts.items():
        sources = " and ".join(shift.variances)
        yield f"As in fit, {name} is modelled without what varies apart from the settings: {sources}."


def _shifts(trial: Trial, name: str) -> Shifts | None:
    rows = ~np.isnan(trial.runs.y[name])
    adjusted = adjustment(trial, name, rows)
    if adjusted and adjusted.shifts.of_runs.std() > _SLIGHT * trial.runs.y[name][rows].std():
        return adjusted.shifts
    return None
