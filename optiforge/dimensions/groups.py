"""`PiGroups`: tables, studies and formulas, moved between the user's own variables and their groups."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.dimensions.scaling import Scaling, scalings
from optiforge.dimensions.similar import similar_study
from optiforge.dimensions.units import Unit, read_unit
from optiforge.errors import InputError, look_up
from optiforge.files import naming
from optiforge.formula import Formula, Name, Number, parse, substitute
from optiforge.formula.tree import CONSTANTS
from optiforge.study import Study

Table = pd.DataFrame | pd.Series | Mapping[str, Any]


class PiGroups:
    """A dimensionless group for each variable that is not a `scale`, called `Pi_<variable>` or as `names` says.

    `variables` is a unit by name, or a study. Pure numbers, such as angles and percentages, and categories are groups
    already, and keep their names and values. Where a method takes `at`, that gives values of the scales.
    """

    def __init__(
        self,
        variables: Mapping[str, str] | Study,
        *,
        scale: str | Iterable[str],
        names: Mapping[str, str] | None = None,
    ) -> None:
        self._study = variables if isinstance(variables, Study) else None
        self._units = _units(variables)
        self.scale = (scale,) if isinstance(scale, str) else tuple(scale)
        for name in self.scale:
            look_up("scale", name, self._units)
            if self._study and name in self._study.responses:
                raise InputError(f"the scale {name!r} is a response; choose a factor, which is known before a run")
        groups = {
            name: f"Pi_{name}" for name, unit in self._units.items() if unit.dimensions and name not in self.scale
        }
        for name, group in (names or {}).items():
            look_up("variable with a group", name, groups)
            groups[name] = group
        for name, group in groups.items():
            if group in self._units or list(groups.values()).count(group) > 1:
                raise InputError(f"the name {group!r} is taken; give another, as in names={{{name!r}: 'Pi_1'}}")
        self._scalings = scalings(self._units, self.scale, groups)

    @property
    def formulas(self) -> dict[str, Formula]:
        """Each group in the user's variables and units."""
        return {
            self._scalings[name].group if name in self._scalings else name: self._forward(name)
            for name in self._units
            if name not in self.scale
        }

    @property
    def exponents(self) -> pd.DataFrame:
        """The power of each variable (a column) in each group (a row)."""
        others = (name for name in self._units if name not in self.scale)
        powers = [self._scalings[name].powers if name in self._scalings else {name: 1} for name in others]
        rows = [[float(row.get(name, 0)) for name in self._units] for row in powers]
        return pd.DataFrame(rows, index=list(self.formulas), columns=list(self._units))

    def to_groups(self, table: Table, *, at: Table | None = None) -> pd.DataFrame:
        """The table with each variable that it has replaced by its group, and without the scales."""
        table = _frame(table)
        headers = {name: header for name in self._units if (header := self._header(name, table)) is not None}
        table = table.rename(columns={header: name for name, header in headers.items()})
        present = [one for name, one in self._scalings.items() if name in headers]
        scales = self._scales(table, at, present)
        for one in present:
            values = _numbers(table, one.variable)
            table[one.variable] = one.forward.evaluate(scales | {one.variable: values})
            if (column := self._scatter(one.variable)) in table:
                upper = one.forward.evaluate(scales | {one.variable: values + _numbers(table, column)})
                table[f"{one.group}_std"] = upper - table[one.variable]
        return _renamed(table.drop(columns=[*self.scale], errors="ignore"), {o.variable: o.group for o in present})

    def from_groups(self, table: Table, *, at: Table | None = None) -> pd.DataFrame:
        """The table with each group that it has replaced by its variable, and with the scales that this took."""
        table = _frame(table)
        present = [one for one in self._scalings.values() if one.group in table]
        scales = self._scales(table, at, present)
        for one in present:
            table[one.group] = one.backward.evaluate(scales | {one.group: _numbers(table, one.group)})
        return _renamed(table, {one.group: one.variable for one in present}).assign(**scales)

    def study(self, *, at: Mapping[str, float] | None = None) -> Study:
        """The study in groups, with the ranges that its factors span. It has no data, physics or simulator."""
        if self._study is None:
            raise InputError("a dimensionless study needs ranges; make the groups from a Study, not from units alone")
        ends = {name: self._study.factors[name].bounds for name in self.scale}
        for name, value in (at or {}).items():
            look_up("scale", name, ends)
            ends[name] = (value, value)
        table = pd.DataFrame(ends, index=["low", "high"])
        checked = {name: self._scale(table, name) for name in self.scale}
        return similar_study(self._study, self._scalings, {name: np.unique(x) for name, x in checked.items()})

    def expand(self, formula: Formula | str, *, equals: str | None = None) -> Formula:
        """A formula in groups, rewritten in the user's variables and units.

        If it `equals` a group, the result is a formula for that group's variable.
        """
        tree, groups = parse(formula) if isinstance(formula, str) else formula, self.formulas
        for name in sorted(tree.names - CONSTANTS.keys()) + ([] if equals is None else [equals]):
            look_up("group", name, groups)
        hidden = {name: Number(CONSTANTS[name]) for name in CONSTANTS.keys() & self._units}  # by a variable's name
        tree = substitute(tree, hidden | groups)
        solved = [substitute(one.backward, {one.group: tree}) for one in self._scalings.values() if one.group == equals]
        return solved[0] if solved else tree

    def __repr__(self) -> str:
        lines = [f"  {group} = {formula}" for group, formula in self.formulas.items()]
        return "\n".join([f"PiGroups, scaled by {', '.join(self.scale)}", *lines])

    def _forward(self, name: str) -> Formula:
        return self._scalings[name].forward if name in self._scalings else Name(name)

    def _header(self, name: str, table: pd.DataFrame) -> str | None:
        declared = self._study.column(name) if self._study else name
        return next((header for header in (declared, name) if header in table), None)

    def _scatter(self, name: str) -> Any:
        return self._study.responses[name].std_column if self._study and name in self._study.responses else None

    def _scales(self, table: pd.DataFrame, at: Table | None, needed: list[Scaling]) -> dict[str, Array]:
        """From `at`, or else from the table, or else from a factor that the study holds fixed."""
        if not needed:
            raise InputError(f"the table has nothing to convert; its columns are {', '.join(map(str, table.columns))}")
        if isinstance(at, Mapping):
            for name in at:
                look_up("scale", name, dict.fromkeys(self.scale))
        given, scales = _frame({} if at is None else at), {}
        if len(given.columns) and len(given) not in (1, len(table)):
            raise InputError(f"at has {len(given)} rows, and the table {len(table)}; give one, or one for each")
        for name in self.scale:
            if not any(name in one.scales for one in needed):
                continue
            if sources := [source for source in (given, table) if self._header(name, source) is not None]:
                source = sources[0]
            elif self._study and self._study.factors[name].count == 1:
                source = _frame({name: self._study.factors[name].levels})
            else:
                raise InputError(f"no values for the scale {name!r}; add its column, or pass at={{{name!r}: ...}}")
            scales[name] = np.broadcast_to(self._scale(source, name), len(table))
        return scales

    def _scale(self, table: pd.DataFrame, name: str) -> Array:
        values, least = _numbers(table, self._header(name, table)), 0 - self._units[name].offset
        if (low := values <= least).any():
            row = int(low.argmax())
            raise InputError(
                f"row {table.index[row]}: the scale {name!r} is {values[row]:g}; it must be above {least:g}"
            )
        return values


def _units(variables: Mapping[str, str] | Study) -> dict[str, Unit]:
    if isinstance(variables, Study):
        factors = {name: "" if one.is_categorical else one.unit for name, one in variables.factors.items()}
        variables = factors | {
            k: one.unit if one.kind == "continuous" else "" for k, one in variables.responses.items()
        }
    if not isinstance(variables, Mapping):
        raise InputError(f"expected a Study, or units by name as in {{'D': 'mm'}}; got {type(variables).__name__}")
    units = {}
    for name, text in variables.items():
        with naming(name):
            units[name] = read_unit(text)
    return units


def _frame(table: Table) -> pd.DataFrame:
    """A copy; a Series, or a dict of single values, is one row."""
    if isinstance(table, pd.Series):
        return _frame({str(name): value for name, value in table.items()})
    if isinstance(table, Mapping) and table and not any(map(np.ndim, table.values())):
        return pd.DataFrame([table])
    try:
        return pd.DataFrame(table, copy=True)
    except ValueError as error:
        raise InputError(f"expected a DataFrame, or a dict of columns of one length: {error}") from None


def _numbers(table: pd.DataFrame, column: Any) -> Array:
    cells = table[column]
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if (odd := ~np.isfinite(values) & cells.notna().to_numpy()).any():
        row = int(odd.argmax())
        raise InputError(f"row {table.index[row]}, column {column!r}: {cells.tolist()[row]!r} is not a finite number")
    return values


def _renamed(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    if both := [old for old, new in names.items() if new in table]:
        raise InputError(f"the table has both {both[0]!r} and {names[both[0]]!r}; drop one of them")
    return table.rename(columns=names)
