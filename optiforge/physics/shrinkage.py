"""optiforge's reference model of the shrinkage of an injection-molded POM plate. It stands in for a flow solver.

The plate cools through its thickness under the holding pressure, until the gate freezes or the holding time ends.
Its mass is then fixed, and its pressure falls by the Tait law. At ambient pressure it leaves the wall, at the
temperature T_P0, and from there it shrinks freely. Time counts from the end of filling, so the injection speed has no
effect. The last step follows Wenzel et al., Polymers 16 (2024) 2465; the geometry and the material are assumed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optiforge.arrays import Array, chunks
from optiforge.physics.arguments import as_arrays, require, with_defaults
from optiforge.physics.slab import Slab, centre, cool
from optiforge.physics.tait import POM

Value = Array | float
Field = Callable[[Array, Array], Array]  # of a place across the width and a time, as columns of the same length

AMBIENT = 0.1  # MPa
RELEASE = 0.11  # MPa; below it the part counts as free of the wall

_COOLANT_TO_MOLD = -4  # K
_CELLS, _INTERVALS, _PLACES = 16, 92, 11
_POSITIVE = ("hold_time", "cavity", "thickness", "gate", "heat_transfer", "conductivity", "density", "heat_capacity")


def shrinkage(
    *,
    T_cool: Value,
    P_hold: Value,
    T_melt: Value = 215.0,
    hold_time: Value = 16.0,
    cooling_time: Value = 30.0,
    thickness: Value = 3.0,
    gate: Value = 2.0,
    heat_transfer: Value = 3000.0,
    conductivity: Value = 0.23,
    density: Value = 1300.0,
    heat_capacity: Value = 2100.0,
    latent_heat: Value = 160e3,
    mid_plane: Value = 0.0,
    cavity: Value = 20.0,
    expansion: Value = 100e-6,
    T_room: Value = 23.0,
    strain: Value = 0.0,
    strain_per_MPa: Value = 0.0,
) -> dict[str, Array]:
    """The part's `width`, with `T_P0`, `t_P0`, `t_seal` and `pressed`, which is 1 if pressure remains at ejection.

    Lengths are in mm, temperatures in °C, pressures in MPa, and the rest is SI. T_P0 is the mean through the thickness,
    or with `mid_plane` = 1 the centre's. `strain` + `strain_per_MPa` · P_hold is an elastic strain, for calibration.
    """
    given = _checked(locals())
    parts = [
        _release({name: values[rows] for name, values in given.items()})
        for rows in chunks(len(given["T_cool"]), _CELLS * _INTERVALS)
    ]
    outputs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {"width": _width(outputs["T_P0"], given), **outputs}


def fields(*, floor: float = AMBIENT, **arguments: Value) -> dict[str, Array]:
    """`t`, `T` and `P`, of shape (settings, times), for the arguments of `shrinkage`. They hold all across the width.

    A `floor` below ambient lets the pressure go on into tension. A network then learns a clean crossing at T_P0,
    where it would round off the corner of the real curve.
    """
    cycle = _Cycle.of(_checked(arguments))
    T, hold = cycle.profiles[cycle.which], cycle.given["P_hold"][:, None]
    low, high = np.full(cycle.t.shape, floor), np.broadcast_to(hold, cycle.t.shape)
    for _ in range(40):  # bisection, since the Tait law has a small step at the transition
        middle = (low + high) / 2
        too_dense = _density(T, middle[..., None]) > cycle.sealed[:, None]
        low, high = np.where(too_dense, low, middle), np.where(too_dense, middle, high)
    return {"t": cycle.t, "T": cycle.temperature, "P": np.where(cycle.t <= cycle.t_seal[:, None], hold, low)}


def width_from_fields(temperature: Field, pressure: Field, **arguments: Value) -> float:
    """The width at one setting, from fields that may vary across it, such as networks that compress a solver's."""
    given = _checked(arguments)
    times = np.linspace(0, (given["hold_time"] + given["cooling_time"]).item(), 4 * _INTERVALS + 1)
    x, t = np.meshgrid(np.linspace(0, given["cavity"].item(), _PLACES), times, indexing="ij")
    T, P = (np.reshape(field(x.ravel(), t.ravel()), x.shape) for field in (temperature, pressure))
    T_P0 = _at(T, _first_below(P, RELEASE))
    return _width(np.trapezoid(T_P0, dx=1 / (_PLACES - 1)), given).item()


@dataclass(frozen=True)
class _Cycle:
    given: dict[str, Array]
    profiles: Array  # (distinct, times, cells); the pressure does not enter, so many settings share one
    which: Array
    seal: Array  # a fractional index into the times

    @classmethod
    def of(cls, given: dict[str, Array]) -> "_Cycle":
        hold, cycle = given["hold_time"], given["hold_time"] + given["cooling_time"]
        part = Slab(
            half_thickness=given["thickness"] / 2e3,
            duration=cycle,
            T_start=given["T_melt"],
            T_wall=given["T_cool"] + _COOLANT_TO_MOLD,
            transition=POM.transition,
            sharpness=POM.b8,
            **{name: given[name] for name in given.keys() & Slab._fields},
        )
        gate = part._replace(half_thickness=given["gate"] / 2e3, duration=hold)
        gates, which = cool(gate, cells=_CELLS, intervals=_INTERVALS)
        frozen = _first_below(centre(gates), POM.transition)[which]
        return cls(given, *cool(part, cells=_CELLS, intervals=_INTERVALS), frozen * hold / cycle)

    @property
    def t(self) -> Array:
        return np.outer(self.given["hold_time"] + self.given["cooling_time"], np.linspace(0, 1, _INTERVALS + 1))

    @property
    def t_seal(self) -> Array:
        return _at(self.t, self.seal)

    @property
    def temperature(self) -> Array:
        mean, middle = self.profiles.mean(axis=2)[self.which], centre(self.profiles)[self.which]
        return mean + self.given["mid_plane"][:, None] * (middle - mean)

    @property
    def sealed(self) -> Array:
        """The mean density that the gate locks in."""
        return _density(_at(self.profiles[self.which], self.seal), self.given["P_hold"][:, None])


def _release(given: dict[str, Array]) -> dict[str, Array]:
    """The part comes free when its density at the pressure RELEASE has risen to the sealed one."""
    cycle = _Cycle.of(given)
    surplus = cycle.sealed[:, None] - _density(cycle.profiles, RELEASE)[cycle.which]
    free = np.maximum(_first_below(surplus, 0), cycle.seal)
    pressed = (surplus[:, -1] >= 0).astype(float)
    return {
        "T_P0": _at(cycle.temperature, free),
        "t_P0": _at(cycle.t, free),
        "t_seal": cycle.t_seal,
        "pressed": pressed,
    }


def _width(T_P0: Value, given: dict[str, Array]) -> Array:
    """The strain integral, which is linear in `T_P0` and so needs only its mean across the width."""
    elastic = given["strain"] + given["strain_per_MPa"] * given["P_hold"]
    return given["cavity"] * (1 - given["expansion"] * (T_P0 - given["T_room"]) - elastic)


def _density(T: Array, P: Value) -> Array:
    return np.mean(1 / POM.volume(T, P), axis=-1)


def _first_below(curves: Array, level: float) -> Array:
    """The fractional index at which each row first falls below `level`; its last index if it never does."""
    below = curves < level
    after = np.maximum(below.argmax(axis=1), 1)
    high, low = (curves[np.arange(len(curves)), index] for index in (after - 1, after))
    crosses = below.any(axis=1) & ~below[:, 0]
    index = after - (level - low) / np.where(crosses, high - low, 1)
    return np.where(crosses, index, np.where(below[:, 0], 0, curves.shape[1] - 1))


def _at(curves: Array, index: Array) -> Array:
    """Each row of `curves`, interpolated at its own fractional index."""
    before = np.minimum(index.astype(int), curves.shape[1] - 2)
    first, second = (curves[np.arange(len(curves)), i] for i in (before, before + 1))
    return first + ((second - first).T * (index - before)).T


def _checked(arguments: dict[str, Any]) -> dict[str, Array]:
    """All the arguments of `shrinkage`, as arrays of one length."""
    given = as_arrays(with_defaults(shrinkage, arguments), ndmin=1)
    freezing = f"POM's freezing point, {POM.transition:g} °C"
    rules = [
        ("P_hold", "from 0 to 1000 MPa", (given["P_hold"] >= 0) & (given["P_hold"] <= 1000)),
        ("T_melt", f"above {freezing}", given["T_melt"] > POM.transition),
        ("T_cool", f"below {freezing}", given["T_cool"] < POM.transition),
    ]
    require("shrinkage", given, rules, positive=_POSITIVE, unsigned=("cooling_time", "latent_heat"))
    return given
