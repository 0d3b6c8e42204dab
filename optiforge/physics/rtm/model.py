"""The fill as a reference model: a function from arrays of settings to arrays of results."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optiforge.arrays import Array
from optiforge.errors import InputError
from optiforge.physics.arguments import as_arrays
from optiforge.physics.rtm.gates import GateError
from optiforge.physics.rtm.part import Part

_OUTPUTS = ("pressure", "fill_time", "vents", "vent_x", "vent_y", "vent_z")


def resin_flow(
    *,
    part: Part | None = None,
    viscosity: ArrayLike,
    x: ArrayLike | None = None,  # a gate; without z it lies on top of the part
    y: ArrayLike | None = None,
    z: ArrayLike | None = None,
    x2: ArrayLike | None = None,  # further gates
    y2: ArrayLike | None = None,
    z2: ArrayLike | None = None,
    x3: ArrayLike | None = None,
    y3: ArrayLike | None = None,
    z3: ArrayLike | None = None,
    x4: ArrayLike | None = None,
    y4: ArrayLike | None = None,
    z4: ArrayLike | None = None,
    fill_time: ArrayLike | None = None,  # one of these three
    flow_rate: ArrayLike | None = None,
    pressure: ArrayLike | None = None,
    gate_radius: ArrayLike | None = None,
    smallest_pocket: ArrayLike | None = None,
) -> dict[str, Array]:
    """`pressure`, `fill_time`, the number of `vents`, and `vent_x`, `vent_y` and `vent_z` of the last to fill.

    The arguments are those of `Part.fill`. Where gates cannot be placed, the results are NaN, `impossible` is true,
    and `message` says why.
    """
    given = as_arrays({name: value for name, value in locals().items() if value is not None and name != "part"})
    if part is None:
        raise InputError("resin-flow needs a part; describe it in a [simulator.part] section")
    shape = given["viscosity"].shape
    results, messages = np.full((*shape, len(_OUTPUTS)), np.nan), np.full(shape, "", object)
    for index in np.ndindex(shape):
        setting: dict[str, Any] = {name: values[index] for name, values in given.items()}
        gates = [gate for number in ("", "2", "3", "4") if (gate := _take_gate(setting, number))]
        try:
            fill = part.fill(gates, **setting)
            results[index] = fill.pressure, fill.fill_time, len(fill.vents), *fill.vents.to_numpy()[0, :3]
        except GateError as error:
            messages[index] = str(error)
    outputs = dict(zip(_OUTPUTS, np.moveaxis(results, -1, 0), strict=True))
    return outputs | {"impossible": np.asarray(messages != ""), "message": messages}


def _take_gate(setting: dict[str, Any], number: str) -> list[float]:
    names = [axis + number for axis in "xyz" if axis + number in setting]
    if names and names[:2] != [f"x{number}", f"y{number}"]:
        raise InputError(f"a gate needs both x{number} and y{number}")
    return [float(setting.pop(name)) for name in names]
