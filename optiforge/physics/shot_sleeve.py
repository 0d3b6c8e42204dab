"""Temperatures in the shot sleeve and the punch of a vertical squeeze-casting machine, after the pour.

Assumptions:

- Everything is axisymmetric, and each body starts at one temperature. The melt arrives at t = 0 and stays.
- Properties are constant: H13 steel and an A356 melt. The melt conducts as its solid does, which stands in for its
  convection, and releases its latent heat evenly between liquidus and solidus.
- Each contact has a constant conductance. All free surfaces lose heat to the air with one coefficient.
- The mesh does not move. The stroke is only the heat μ p v, released between punch and sleeve while it lasts.
- Friction also tightens that contact, from `h_clearance` to `h_rubbing`, for the whole run.
- The dimensions, settings and coefficients are typical values, and were fitted to no machine.
"""

from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from optiforge.arrays import Array
from optiforge.physics.arguments import as_arrays, require
from optiforge.physics.conduction import Assembly, Body, History, Material

PUNCH, SLEEVE = 1, 2
LONGEST = 3600  # s

# Six thermocouples for the default dimensions. Section A is level with the punch's face, B is below it and C above.
PROBES = (
    {"probe": 1, "section": "B", "x": 43.0, "y": 0.0, "z": -30.0, "I_s": SLEEVE},
    {"probe": 2, "section": "B", "x": 0.0, "y": 30.0, "z": -30.0, "I_s": PUNCH},
    {"probe": 3, "section": "A", "x": 43.0, "y": 0.0, "z": 0.0, "I_s": SLEEVE},
    {"probe": 4, "section": "A", "x": 0.0, "y": 30.0, "z": -3.0, "I_s": PUNCH},
    {"probe": 5, "section": "A", "x": -50.0, "y": 0.0, "z": 0.0, "I_s": SLEEVE},
    {"probe": 6, "section": "C", "x": 0.0, "y": -43.0, "z": 30.0, "I_s": SLEEVE},
)

_MM = 1e-3
_POSITIVE = (
    "bore", "wall", "sleeve_below", "sleeve_above", "punch_length", "melt_depth", "stroke_speed", "steel_density",
    "steel_specific_heat", "steel_conductivity", "melt_density", "melt_specific_heat", "melt_conductivity",
)  # fmt: skip
_SIGNED = ("x", "y", "z", "T_melt", "T_sleeve", "T_punch", "T_air", "solidus", "liquidus")


def shot_sleeve(
    *,
    x: ArrayLike,  # mm from the axis
    y: ArrayLike,
    z: ArrayLike,  # mm above the punch's face
    t: ArrayLike,  # s after the pour
    I_f: ArrayLike,  # 1 with friction, 0 without
    I_s: ArrayLike,  # 1 in the punch, 2 in the sleeve
    T_melt: ArrayLike = 700.0,  # °C
    T_sleeve: ArrayLike = 200.0,
    T_punch: ArrayLike = 150.0,
    T_air: ArrayLike = 25.0,
    h_melt_sleeve: ArrayLike = 3000.0,  # W/m²/K
    h_melt_punch: ArrayLike = 3000.0,
    h_clearance: ArrayLike = 1000.0,
    h_rubbing: ArrayLike = 2000.0,
    h_air: ArrayLike = 15.0,
    friction_coefficient: ArrayLike = 0.15,
    contact_pressure: ArrayLike = 3.0,  # MPa
    stroke: ArrayLike = 200.0,  # mm
    stroke_speed: ArrayLike = 50.0,  # mm/s
    stroke_start: ArrayLike = 5.0,  # s
    bore: ArrayLike = 80.0,  # mm, a diameter
    wall: ArrayLike = 30.0,
    sleeve_below: ArrayLike = 130.0,  # mm of sleeve below the punch's face
    sleeve_above: ArrayLike = 170.0,
    punch_length: ArrayLike = 80.0,
    melt_depth: ArrayLike = 100.0,
    steel_density: ArrayLike = 7800.0,  # kg/m³
    steel_specific_heat: ArrayLike = 460.0,  # J/kg/K
    steel_conductivity: ArrayLike = 24.3,  # W/m/K
    melt_density: ArrayLike = 2680.0,
    melt_specific_heat: ArrayLike = 963.0,
    melt_conductivity: ArrayLike = 150.0,
    latent_heat: ArrayLike = 389e3,  # J/kg
    solidus: ArrayLike = 557.0,  # °C
    liquidus: ArrayLike = 613.0,
    cells: ArrayLike = 16,  # across each part of the geometry; the time steps shrink with the cells
) -> dict[str, Array]:
    """`temperature` at the point, the melt's mean `melt_temperature` (both °C) and its `solid_fraction`.

    Settings that differ only in x, y, z, t and I_s share one solution, so many points cost little more than one.
    """
    given = as_arrays(locals())
    _check(given)
    settings = {name: values.ravel() for name, values in given.items()}
    x, y, z, t, part = (settings.pop(name) for name in ("x", "y", "z", "t", "I_s"))
    z, r = z * _MM, np.hypot(x, y) * _MM

    temperature, melt, liquid = np.empty((3, len(t)))
    machines, index = np.unique(np.column_stack(list(settings.values())), axis=0, return_inverse=True)
    for number, machine in enumerate(machines):
        rows = index.ravel() == number
        history = _solve(SimpleNamespace(**dict(zip(settings, machine, strict=True))), until=t[rows].max())
        for body, inside in ("punch", rows & (part == PUNCH)), ("sleeve", rows & (part == SLEEVE)):
            temperature[inside] = history.read(body, t=t[inside], z=z[inside], r=r[inside])
        fraction = history.assembly.material.liquid_fraction(history.enthalpy)
        for output, field in (melt, history.temperature), (liquid, fraction):
            output[rows] = np.interp(t[rows], history.times, history.mean("melt", field))
    outputs = {"temperature": temperature, "melt_temperature": melt, "solid_fraction": 1 - liquid}
    return {name: values.reshape(given["t"].shape) for name, values in outputs.items()}


def _solve(c: SimpleNamespace, *, until: float) -> History:
    steel = Material(c.steel_density, c.steel_specific_heat, c.steel_conductivity)
    alloy = Material(c.melt_density, c.melt_specific_heat, c.melt_conductivity, c.latent_heat, c.solidus, c.liquidus)
    radius = c.bore / 2 * _MM
    bodies = {
        "air": Body(c.T_air),
        "sleeve": Body(
            c.T_sleeve, steel, r=(radius, radius + c.wall * _MM), z=(-c.sleeve_below * _MM, c.sleeve_above * _MM)
        ),
        "punch": Body(c.T_punch, steel, r=(0, radius), z=(-c.punch_length * _MM, 0)),
        "melt": Body(c.T_melt, alloy, r=(0, radius), z=(0, c.melt_depth * _MM)),
    }
    contacts = {
        ("melt", "sleeve"): c.h_melt_sleeve,
        ("melt", "punch"): c.h_melt_punch,
        ("punch", "sleeve"): c.h_clearance + c.I_f * (c.h_rubbing - c.h_clearance),
        **{(body, "air"): c.h_air for body in ("sleeve", "punch", "melt")},
    }

    def friction_work(t: Array) -> Array:
        travel = np.clip(c.stroke_speed * (t - c.stroke_start), 0, c.stroke) * _MM
        return c.I_f * c.friction_coefficient * c.contact_pressure * 1e6 * travel

    first = (1.2 / c.cells) ** 2  # s; the steps are even in √t, as heat advances
    times = first * np.arange(int(np.sqrt(until / first)) + 2) ** 2
    return Assembly(bodies, contacts, cells=int(c.cells)).march(times, {("punch", "sleeve"): friction_work})


def _check(given: dict[str, Array]) -> None:
    s = SimpleNamespace(**given)
    r, punch, sleeve = np.hypot(s.x, s.y).round(9), s.I_s == PUNCH, s.I_s == SLEEVE
    in_wall = (s.bore / 2 <= r) & (r <= s.bore / 2 + s.wall)
    along_punch, along_sleeve = (
        (-s.punch_length <= s.z) & (s.z <= 0),
        (-s.sleeve_below <= s.z) & (s.z <= s.sleeve_above),
    )
    rules = [
        ("t", f"at most {LONGEST} s", s.t <= LONGEST),
        ("I_f", "0 without friction, 1 with it, or between", s.I_f <= 1),
        ("I_s", "1 for the punch or 2 for the sleeve", punch | sleeve),
        ("cells", "a whole number from 4 to 48", np.isin(s.cells, range(4, 49))),
        ("liquidus", "above the solidus", s.liquidus > s.solidus),
        ("melt_depth", "at most sleeve_above", s.melt_depth <= s.sleeve_above),
        ("r", "√(x² + y²) of a point in the punch (I_s = 1), up to bore/2", sleeve | (r <= s.bore / 2)),
        ("z", "in the punch (I_s = 1), from -punch_length to 0", sleeve | along_punch),
        ("r", "√(x² + y²) of a point in the sleeve (I_s = 2), from bore/2 to bore/2 + wall", punch | in_wall),
        ("z", "in the sleeve (I_s = 2), from -sleeve_below to sleeve_above", punch | along_sleeve),
    ]
    unsigned = [name for name in given if name not in _SIGNED]
    require("shot-sleeve", given | {"r": r}, rules, positive=_POSITIVE, unsigned=unsigned)
