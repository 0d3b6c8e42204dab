"""A study in its dimensionless groups.

Where the scales are fixed, a group is a rising straight line of its variable, and all that was declared carries over.
Where one varies, a goal or a limit on a variable says nothing about its group.
"""

import warnings
from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from optiforge.arrays import Array
from optiforge.dimensions.scaling import Scaling, tidy
from optiforge.errors import OptiforgeWarning
from optiforge.formula import Call, Formula, Name, Number, parse, substitute
from optiforge.formula.tree import COMPARISON
from optiforge.study import Study

Keys = dict[str, Any]

_PLACES = ("low", "high", "levels", "target", "possible", "desirable")  # the keys that hold values of the variable
_SPANS = ("step", "std")  # and those that hold differences
_WISHES = {"goal", "target", "desirable", "weight", "std"}


def similar_study(study: Study, scalings: Mapping[str, Scaling], scales: Mapping[str, Array]) -> Study:
    """`scales` has the one value of each scale, or the two ends of its range."""
    varying = [name for name, values in scales.items() if len(values) > 1]
    fixed = {name: Number(float(values[0])) for name, values in scales.items() if name not in varying}
    in_groups = {name: substitute(one.backward, fixed) for name, one in scalings.items()} | fixed
    lost: list[str] = []

    def rewritten(formula: Formula, label: str) -> str | None:
        """In groups alone, which takes that the scales that vary cancel out."""
        tree = substitute(formula, in_groups)
        if formula.names.isdisjoint(lost) and all(_degree(tree, name) == 0 for name in varying):
            return str(substitute(tree, dict.fromkeys(varying, Number(1.0))))
        lost.append(label)
        return None

    def converted(name: str, keys: Keys) -> tuple[str, Keys]:
        """The name and the keys of a factor or response."""
        keys = _without(keys, ("column", "physics", "obeys"))
        if name in derived:
            keys["formula"] = derived[name]
        if (one := scalings.get(name)) is None:
            return name, keys
        del keys["unit"]
        if "std_column" in keys:
            keys["std_column"] = f"{one.group}_std"
        if set(one.scales).isdisjoint(varying):
            return one.group, _scaled(keys, one, scales)
        wishes = sorted(keys.keys() & (_WISHES | ({"low", "high"} if name in study.responses else set())))
        lost.extend(f"{name}.{key}" for key in wishes)
        return one.group, _spanned(_without(keys, wishes), one, scales)

    derived = {}
    for name, formula in study.derived.items():
        group = substitute(scalings[name].forward, {name: formula}) if name in scalings else formula
        derived[name] = rewritten(group, name)
    declared, gone = _without(study.to_dict(), ("data", "simulator")), [*scales, *lost]
    for part in "factors", "responses":
        declared[part] = dict(converted(*section) for section in _without(declared.get(part, {}), gone).items())
    constraints = [rewritten(parse(text), text) for text in study.constraints]
    lost += [f"{name}.goal" for name in varying if study.factors[name].goal]
    if lost:
        warnings.warn(
            f"the dimensionless study leaves out what changes with the scale: {'; '.join(lost)}. "
            f"To keep it, fix the scale, as in at={{{varying[0]!r}: {scales[varying[0]][0]:g}}}",
            OptiforgeWarning,
            stacklevel=3,
        )
    return Study.from_dict(declared | {"constraints": list(filter(None, constraints))})


def _without(keys: Keys, unwanted: Container[str]) -> Keys:
    return {key: value for key, value in keys.items() if key not in unwanted}


def _groups(values: Any, one: Scaling, scales: Mapping[str, Array]) -> Array:
    """The group of each of the values (a row) at each corner of the scales' ranges (a column)."""
    grid = np.meshgrid(np.ravel(values), *(scales[name] for name in one.scales), indexing="ij")
    groups = one.forward.evaluate(dict(zip([one.variable, *one.scales], grid, strict=True)))
    return np.vectorize(tidy)(groups).reshape(np.size(values), -1)


def _scaled(keys: Keys, one: Scaling, scales: Mapping[str, Array]) -> Keys:
    places = {
        key: _groups(keys[key], one, scales).reshape(np.shape(keys[key])).tolist() for key in keys.keys() & _PLACES
    }
    zero = -one.offsets[one.variable]
    return keys | places | {key: _groups(zero + keys[key], one, scales).item() for key in keys.keys() & _SPANS}


def _spanned(keys: Keys, one: Scaling, scales: Mapping[str, Array]) -> Keys:
    """A product of powers is monotone in each, so its extremes lie at corners."""
    spanned = _without(keys, (*_PLACES, *_SPANS))
    if values := [value for key in keys.keys() & _PLACES for value in np.ravel(keys[key])]:
        groups = _groups(values, one, scales)
        low, high = float(groups.min()), float(groups.max())
        spanned |= {"possible": (low, high)} if "possible" in keys else {"low": low, "high": high}
    return spanned


def _degree(node: Formula, scale: str) -> float:
    """The power of `scale` that the formula is proportional to, or NaN. Both sides of a comparison may have any one."""
    if not isinstance(node, Call):
        return float(node == Name(scale))
    degrees = [_degree(argument, scale) for argument in node.arguments]
    match node.function, node.arguments:
        case "*", _:
            degree = sum(degrees)
        case "/", _:
            degree = degrees[0] - degrees[1]
        case "sqrt", _:
            degree = degrees[0] / 2
        case "^", (_, power) if not power.names:
            degree = degrees[0] * float(power.evaluate({}))
        case function, arguments if function in ("+", "-", "negate", "abs", "min", "max") or node.binding == COMPARISON:
            shared = [value for value, part in zip(degrees, arguments, strict=True) if part != Number(0)] or [0]
            degree = (0 if node.binding == COMPARISON else shared[0]) if np.allclose(shared, shared[0]) else np.nan
        case _:
            degree = np.nan if any(degrees) else 0
    return 0.0 if abs(degree) < 1e-9 else degree
