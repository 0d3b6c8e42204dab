"""What was found in a trial, in sentences for someone who is no statistician."""

from collections.abc import Iterator

import pandas as pd

from optiforge.analysis.phrases import amount
from optiforge.analysis.trial.findings import RunOrder, Shots
from optiforge.errors import listed

_LISTED = 20


def shots(rows: int, runs: int, usual: int, *, jitter: bool, declared: bool) -> str:
    return (
        f"The {rows:,} rows are shots of {runs:,} runs, typically {usual} in a row at one setting"
        + (", about which the logged values scatter" if jitter else "")
        + ". Each run counts once."
        + ("" if declared else ' If the machine was set up anew for every row, write rows = "runs" in the study file.')
    )


def doubtful_shots(usual: int) -> str:
    return (
        f"Most settings fill {usual} rows in a row, which count as separate runs. "
        'If they are shots of one run, write rows = "shots" in the study file.'
    )


def near_repeats(settings: int) -> str:
    return f"Rows with nearly the same setting count as repeats, which leaves {settings} settings."


def no_order(header: str) -> str:
    return f"The column {header!r} gives no order by numbers or by dates as in 2026-03-01 14:30, so the rows' is used."


def set_aside(readings: pd.DataFrame) -> Iterator[str]:
    for name, rows in readings.groupby("response", sort=False)["row"]:
        count = (
            f"{len(rows)} misreadings are set aside, in rows" if len(rows) > 1 else "1 misreading is set aside, in row"
        )
        yield (
            f"{name}: {count} {listed(rows, _LISTED)}. "
            'To keep every reading, write misreadings = "keep" in the study file.'
        )


def doubtful(name: str, rows: list[int]) -> Iterator[str]:
    if rows:
        which = f"readings in rows {listed(rows, _LISTED)} are" if len(rows) > 1 else f"reading in row {rows[0]} is"
        yield (
            f"{name}: the {which} far from all others, but may be real, as a short shot is. Such a reading is kept, "
            "and weighs heavily on the results. Check it, and clear the cell if it is wrong."
        )


def start_up(name: str, unit: str, found: Shots, variance_with: float) -> Iterator[str]:
    if found.start_up:
        which = f"{found.start_up} shots of a run are" if found.start_up > 1 else "shot of a run is"
        yield (
            f"{name}: the first {which} left out as start-up. Shots scatter by "
            f"{amount(variance_with**0.5, unit)} with start-up and by {amount(found.variance**0.5, unit)} without."
        )


def hidden_plots(factors: list[str], plots: int, runs: int) -> str:
    return (
        f"{listed(factors)} changed only {'once' if plots == 2 else f'{plots - 1} times'} in {runs:,} runs, "
        "which makes the trial a hidden split plot: whatever else changed at those times looks like an effect of "
        f"{'these factors' if len(factors) > 1 else 'this factor'}, so that effect is less sure than the others."
    )


def changes(name: str, unit: str, order: RunOrder) -> Iterator[str]:
    steps = []
    for step in sorted(order.steps, key=lambda step: -abs(step.size)):
        at = order.positions[step.run]
        steps.append(
            f"{amount(step.size, unit, sign='+')} near {order.axis} {at if isinstance(at, str) else f'{at:.12g}'}"
        )
    found = [f"stepped by {', by '.join(steps)}"] if steps else []
    found += [f"drifted by {amount(order.drift, unit, sign='+')} from the first run to the last"] if order.drift else []
    if found:
        yield (
            f"{name} {', and '.join(found)}. No setting explains that: "
            "look for what else changed, such as the material lot, the room or a gauge."
        )
