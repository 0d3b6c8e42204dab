"""The model as users see it: tables in, tables out."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from optiforge.analysis.trial.findings import misreadings_table
from optiforge.arrays import Array
from optiforge.errors import ExtrapolationWarning, InputError
from optiforge.files import PathLike
from optiforge.model.fits import ClassFit, Fit, NumberFit
from optiforge.model.forecast import Forecast
from optiforge.model.hazard import Hazard
from optiforge.model.programs import Functions
from optiforge.model.sensitivity import sobol_indices
from optiforge.model.storage import read_archive, write_archive
from optiforge.model.support import FAILED, Support
from optiforge.study import Study
from optiforge.tables import settings
from optiforge.tables.match import Points

if TYPE_CHECKING:
    from optiforge.model.export import Export

_BATCH = 4096
_MOST_TRIED = 1000  # runs, up to which `load` tries the intervals too


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A study with a fit for each measured response. `fit` and `load` make one."""

    study: Study
    X: Array  # the settings of the finished runs
    fits: Mapping[str, Fit]
    notes: Sequence[str]
    hazard: Hazard | None = None  # if any runs failed
    set_aside: pd.DataFrame = field(default_factory=misreadings_table)  # response, row, value, reason

    def predict(self, points: Points) -> pd.DataFrame:
        """One column for each response. Points that no run supports raise an `ExtrapolationWarning`."""
        values = self._columns(points, lambda at: {name: at.values[name] for name in self.study.responses})
        table = _table(values, points)
        if all(response.kind == "continuous" for response in self.study.responses.values()):
            return table
        counts = [name for name, response in self.study.responses.items() if response.kind == "count"]
        return table.astype(dict.fromkeys(counts, "int64")).infer_objects()

    def interval(self, points: Points, level: float = 0.9, *, of: str = "row") -> pd.DataFrame:
        """`<response>_low` and `<response>_high` for one new "row" of the table, the true "mean" or a single "part"."""

        def ends(forecast: Forecast) -> dict[str, Array]:
            pairs = {name: forecast.interval(name, level) for name in self._numeric}
            return {f"{name}_{end}": pair[k] for name, pair in pairs.items() for k, end in enumerate(("low", "high"))}

        return _table(self._columns(points, ends, of, self._numeric), points)

    def probabilities(self, points: Points) -> pd.DataFrame:
        """A column `<response>=<class>` for each class of each class response."""
        chances = self._columns(points, lambda at: at.chances)
        if not chances:
            raise InputError('no response has kind = "class", so there are no class probabilities')
        classes = {name: fit.classes for name, fit in self.fits.items() if isinstance(fit, ClassFit)}
        columns = {f"{name}={label}": chances[name][:, k] for name in classes for k, label in enumerate(classes[name])}
        return _table(columns, points)

    def forecast(self, X: Array, of: str = "row") -> Forecast:
        """The same predictions for an array of settings, with no checks and no tables."""
        return Forecast(self.study, self.fits, X, of)

    def support(self, points: Points | Array) -> pd.DataFrame:
        """The `distance` to the nearest run in factor ranges, whether a point is `extrapolated`, and the `reason`."""
        X = points if isinstance(points, np.ndarray) else settings(self.study, points)
        reasons = self._extrapolation(X)
        distance = self._support.distance(X)
        return _table({"distance": distance, "extrapolated": reasons != "", "reason": reasons}, points)

    @cached_property
    def supports(self) -> list[Support]:
        """What the runs of the responses cover. A response with blanks may have a narrower reach than the others."""
        distinct = {fit.rows.tobytes(): (name, fit.rows) for name, fit in self.fits.items()}
        return [
            self._support if rows.all() else Support(self.study.space, self.X[rows], f", among those with {name}")
            for name, rows in distinct.values()
        ]

    @property
    def validation(self) -> pd.DataFrame:
        """The errors on held-out runs, by measured response."""
        rows = [{"surrogate": f.surrogate, "runs": f.rows.sum()} | f.validation.measures() for f in self.fits.values()]
        return pd.DataFrame(rows, index=pd.Index(list(self.fits), name="response"))

    @property
    def constants(self) -> pd.DataFrame:
        """By response and constant: the calibrated `estimate`, its 90 % interval, and whether it is `identified`."""
        rows = [
            {"response": name} | row
            for name, fit in self.fits.items()
            if isinstance(fit, NumberFit) and fit.constants is not None
            for row in fit.constants.to_dict("records")
        ]
        columns = ["response", "constant", "estimate", "low", "high", "identified", "note"]
        return pd.DataFrame(rows, columns=columns).set_index(columns[:2])

    def sensitivity(self, *, samples: int = 4096, seed: int | None = None) -> pd.DataFrame:
        """Sobol' indices over the factors' full ranges; for a class, those of the target's probability."""

        def outcomes(X: Array) -> dict[str, Array]:
            forecast = self.forecast(X)
            wanted = [name for name in forecast.chances if self.study.responses[name].target is not None]
            return {name: forecast.means[name] for name in self._numeric} | {n: forecast.probability(n) for n in wanted}

        return sobol_indices(outcomes, self.study.space, samples=samples, seed=seed)

    def save(self, path: PathLike) -> None:
        study = {key: value for key, value in self.study.to_dict().items() if key not in ("data", "simulator")}
        for response in study.get("responses", {}).values():
            response.pop("physics", None)  # the fit holds it, and no file should name code to run
        write_archive(path, {part.name: getattr(self, part.name) for part in fields(self)} | {"study": study})

    def export(self, path: PathLike, *, allow_rough: bool = False) -> Export:
        """Write the predictions as a .py file, a .c file or an .xlsx workbook that works without optiforge.

        A file that would be far from `predict` is refused, unless `allow_rough`.
        """
        from optiforge.model.export import write_export

        return write_export(self, path, allow_rough=allow_rough)

    def __repr__(self) -> str:
        lines = [f"{name}: {fit.summary}" for name, fit in self.fits.items()]
        return "\n".join([f"Model of {', '.join(self.study.responses)} from {len(self.X)} runs", *lines, *self.notes])

    @property
    def _numeric(self) -> list[str]:
        return [name for name, response in self.study.responses.items() if response.kind != "class"]

    def _columns(
        self, points: Points, read: Callable[[Forecast], dict[str, Array]], of: str = "row", unsure: Sequence[str] = ()
    ) -> dict[str, Array]:
        """What `read` takes from a forecast. That is made for one batch after another, to bound its memory."""
        X = settings(self.study, points)
        reasons = self._extrapolation(X)
        if len(outside := reasons[reasons != ""]):
            which = "the point is" if len(X) == 1 else f"{len(outside)} of {len(X)} points are"
            warnings.warn(f"{which} an extrapolation: {outside[0]}", ExtrapolationWarning, stacklevel=3)
        batches = (X[start : start + _BATCH] for start in range(0, max(len(X), 1), _BATCH))
        parts = [read(Forecast(self.study, self.fits, batch, of, unsure)) for batch in batches]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _try_out(self) -> None:
        """Parts that do not fit together fail here, not later. A large model's intervals would take seconds."""
        X = self.X[np.arange(5) % len(self.X)] if self.fits else self.study.space.bounds
        unsure = self._numeric if len(self.X) <= _MOST_TRIED else []
        forecast = Forecast(self.study, self.fits, X, "part", unsure)
        _table(forecast.values, X), self._extrapolation(X), self.validation, self.constants, repr(self)
        for name in unsure:
            forecast.interval(name, 0.9)

    @cached_property
    def _support(self) -> Support:
        return Support(self.study.space, self.X)

    def _extrapolation(self, X: Array) -> Array:
        reasons = np.full(len(X), "", dtype=object)
        for support in self.supports:
            reasons = np.where(reasons == "", support.extrapolation(X), reasons)
        if self.hazard:
            reasons[self.hazard.shortfall(X) > 0] = FAILED
        return reasons


def load(path: PathLike, *, physics: Functions = None) -> Model:
    """Read a model that `Model.save` wrote. Python `physics` is given again: a function, or a dict by response."""
    content = read_archive(path, physics)
    try:
        model = Model(Study.from_dict(content.pop("study")), **content)
        model._try_out()
    except Exception as error:
        raise InputError(f"{path} is damaged ({error})") from error
    return model


def _table(columns: Mapping[str, Array], points: Points | Array) -> pd.DataFrame:
    return pd.DataFrame(columns, index=points.index if isinstance(points, pd.DataFrame) else None)
