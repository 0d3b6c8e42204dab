"""Writing an export, and saying how far it is from the model."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.errors import InputError, OptiforgeWarning, listed, look_up
from optiforge.files import PathLike, naming, read_bytes, write_bytes
from optiforge.formula import Name
from optiforge.model.export.c import C
from optiforge.model.export.contents import Contents, Format
from optiforge.model.export.listing import Listing
from optiforge.model.export.outline import Outline
from optiforge.model.export.python import PYTHON
from optiforge.model.export.stand_ins import CODE, LARGE, PHYSICS, StandIns, deviations, in_words
from optiforge.model.export.workbook import WORKBOOK
from optiforge.model.fits import ClassFit, Fit
from optiforge.model.model import Model
from optiforge.study import Study

Columns = dict[str, Array]  # by response

FORMATS: dict[str, Format] = {".py": PYTHON, ".c": C, ".xlsx": WORKBOOK}

_SETTINGS = 600
_EXACT = 1e-6  # of a response's range
_ROUGH = 0.1  # of that range, or of the settings for a class
_REMEDIES = {
    PHYSICS: "Narrow the factors' ranges to where the physics has a value and is smooth, give it as a formula or as a "
    "table of simulations, or fit without it",
    CODE: "Fit with one of optiforge's own surrogates",
    LARGE: "Export to .py or .c",
}
_OVERRIDE = "With --allow-rough, or allow_rough=True in Python, it is written all the same"


@dataclass(frozen=True, eq=False, repr=False)
class Export:
    """`deviation` compares the file with `predict` at fresh settings, by response.

    It has the `rms` and the `largest` difference, the `range` of the predictions, and the `reason` if the response is
    not exact. A class that differs counts as a difference of 1.
    """

    path: Path
    deviation: pd.DataFrame
    notes: tuple[str, ...]  # the deviation in words, as in the file

    @property
    def exact(self) -> bool:
        return not self.deviation["reason"].any()

    def __repr__(self) -> str:
        return "\n".join([f"Exported {', '.join(self.deviation.index)} to {self.path}", *self.notes])


def write_export(model: Model, path: PathLike, *, allow_rough: bool) -> Export:
    path, stand_ins = Path(path), StandIns(model, _SETTINGS)
    with naming(path):
        form = look_up("export format", path.suffix.lower(), FORMATS)
    check_replaceable(path)
    with naming(path):
        outline, reasons = stand_ins.outline(form.holds)
    copies, originals = _compared(stand_ins, outline)
    deviation = _deviation(model.study, copies, originals, reasons)
    inexact = deviation[deviation["reason"] != ""]
    words = {str(name): _words(stand_ins, str(name), row, copies, originals) for name, row in inexact.iterrows()}
    for name, reason in reasons.items():
        if not allow_rough and _is_rough(model.fits[name], deviation.loc[name]):
            raise InputError(
                f"{path} is not written, as it would mislead: {words[name]} {_REMEDIES[reason]}. {_OVERRIDE}"
            )
    notes = list(words.values())
    if len(inexact) < len(deviation):
        which = "The other predictions" if notes else "The predictions"
        notes.append(f"{which} equal the model's, to a millionth of their range or better.")
    trust = [f"{name}: {fit.summary}" for name, fit in model.fits.items()]
    write_bytes(path, form.write(Contents(path.stem, outline, [*notes, *trust, *model.notes])))
    if len(inexact):
        warnings.warn(f"{path}: {' '.join(words.values())}", OptiforgeWarning, stacklevel=3)
    return Export(path, deviation, tuple(notes))


def check_replaceable(path: Path) -> None:
    """Only an earlier export or an empty file gives way. Any other may be the user's results, physics or script."""
    if path.is_file() and (data := read_bytes(path)) and not FORMATS[path.suffix.lower()].is_own(data):
        raise InputError(f"{path} exists and is more than an export, so it is not overwritten; choose another name")


def _compared(stand_ins: StandIns, outline: Outline) -> tuple[Columns, Columns]:
    """What the export and the model give at the fresh settings."""
    study, X = outline.study, stand_ins.fresh
    copies = dict(zip(outline.values, Listing(list(outline.values.values())).evaluate(X), strict=True))
    values = stand_ins.model.forecast(X).values
    originals = {name: values[name] for name in study.responses}
    for name, fit in outline.classes.items():
        copies[name], originals[name] = 1.0 * (fit.classes[copies[name].astype(int)] != values[name]), np.zeros(len(X))
    return copies, originals


def _deviation(study: Study, copies: Columns, originals: Columns, reasons: dict[str, str]) -> pd.DataFrame:
    table = deviations(copies, originals)
    rounding = [1e-12 * np.abs(one[np.isfinite(one)]).max(initial=0) for one in originals.values()]
    close = table["largest"] <= _EXACT * table["range"] + rounding

    def reason(name: str) -> str:
        if name in reasons:
            return f"a stand-in, as {reasons[name]}"
        if copied := [source for source in study.sources(Name(name)) if source in reasons]:
            return f"computed from the stand-in for {listed(copied)}"
        return "" if close[name] else "so ill-conditioned that rounding shows, in `predict` too"

    return table.assign(reason=list(map(reason, study.responses)))


def _is_rough(fit: Fit, deviation: Any) -> bool:
    """A stand-in that errs less than the model itself does, as when it smooths over a forest's steps, is not."""
    if isinstance(fit, ClassFit):
        return bool(deviation["rms"] ** 2 > max(_ROUGH, 1 - fit.validation.accuracy))
    return bool(deviation["largest"] > _ROUGH * deviation["range"] and deviation["rms"] > fit.validation.rmse)


def _words(stand_ins: StandIns, name: str, row: pd.Series, copies: Columns, originals: Columns) -> str:
    response = stand_ins.model.study.responses[name]
    start = f"{name} is {row['reason']}. At {_SETTINGS} fresh settings"
    if response.kind == "class":
        return f"{start}, it gave another class than the model at {100 * row['rms'] ** 2:.1f} %."
    words = f"{start}, its deviation from the model was {in_words(row, response.unit)}."
    if not 0 < (held := stand_ins.has_physics(name)).mean() < 1:
        return words
    there = in_words(deviations({name: copies[name][held]}, {name: originals[name][held]}).iloc[0], response.unit)
    return f"{words} Its physics has a value at {held.sum()} of them, and there the deviation was {there}."
