"""optiforge's reference model of the wall of a blow-molded corrugated pipe. It stands in for a flow solver.

The parison swells freely until it meets the mold's valleys, and is then blown into each groove as a thin membrane that
sticks where it touches. It moves at the speed of the mold blocks, and its material plays no part. The names are those
of Albrecht et al., Polymers 14 (2022) 3455; the profile is inferred from that paper's text and ranges.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optiforge.arrays import Array, chunks
from optiforge.physics.arguments import as_arrays, require, with_defaults
from optiforge.physics.groove import CORNER, CREST, FOOT, Groove

SHARES = {"D_2": 0.026, "B_T": 0.004, "R_S": 0.70}  # of R_A, for the lengths that are not given
MOST_STEPS = 4096

_POSITIVE = ("R_A", "R_I", "D_1", "S", "R_S")
_OVERDRAWN = 0.1  # the ratio below which a wall is flagged
_POINTS = 100  # of a profile, on each part of the wall


def corrugated_pipe(
    *,
    R_I: ArrayLike,  # the mold's radius at the valley
    D_1: ArrayLike,  # the diameter of the crest's fillet
    B_A: ArrayLike,  # the half width of the crest's flat
    S: ArrayLike,  # the parison's thickness
    alpha: ArrayLike,  # degrees between the flank and the radial direction
    R_A: ArrayLike = 1.0,  # the mold's radius at the crest
    D_2: ArrayLike | None = None,  # the diameter of the valley's fillet
    B_T: ArrayLike | None = None,  # the half width of the valley's flat
    R_S: ArrayLike | None = None,  # the parison's outer radius
    lower_position: ArrayLike = 0.0,  # along the straight flank, from 0 at its foot to 1 at its top
    upper_position: ArrayLike = 0.75,
    steps: ArrayLike = 64,  # on the valley's fillet, and as many on the flank
) -> dict[str, Array]:
    """The thickness at `crest`, `valley`, `lower_flank` and `upper_flank`, and in the corner, which is the `thinnest`.

    Lengths are in any one unit, by default R_A. `ratio` is crest over valley, and `material` the volume per length of
    pipe. Flags are 1 or 0. An `impossible` geometry has NaN for all else. A `too_thick` parison (`crowding` above 1)
    and an `overdrawn` wall are computed, but are far from the thin membrane that the model assumes.
    """
    given = _checked(locals())
    shape, steps = given["S"].shape, int(given["steps"].max(initial=1))
    columns = {name: values.reshape(-1, 1) for name, values in given.items()}
    parts = [
        _walls({name: values[rows] for name, values in columns.items()}, steps)
        for rows in chunks(given["S"].size, 2 * steps)
    ]
    return {name: np.concatenate([part[name] for part in parts]).reshape(shape) for name in parts[0]}


def profile(**arguments: ArrayLike) -> dict[str, Array]:
    """`z`, `r`, `slope` and `thickness` along the mold, of shape (settings, points), for `corrugated_pipe`'s arguments.

    They cover half a period, from the middle of the valley to the middle of the crest, where z is 0.
    """
    given = {name: values.reshape(-1, 1) for name, values in _checked(arguments).items()}
    groove = _groove(given)
    side = np.tile(np.linspace(0, CREST, 3 * _POINTS + 1), (len(groove.inner), 1))
    # The crest's flat is laid from its middle outwards, while the contact runs from the landing to the corner.
    laying = CORNER + (groove.landing - CORNER) * np.linspace(0, 1, _POINTS + 1)[1:]
    thinning = groove.thinning(np.hstack([side[:, :1], side, laying]), steps=int(given["steps"].max(initial=1)))
    z, r, slope = groove.wall(np.hstack([side[:, :1], side, np.full_like(laying, CREST)]))
    z[:, :1] += given["B_T"]
    z[:, -_POINTS:] = groove.front(laying)[0]
    valley = inflate(given["S"], radius=given["R_S"], to=groove.inner)
    return {"z": z, "r": r, "slope": np.degrees(slope), "thickness": valley * thinning}


def inflate(thickness: ArrayLike, *, radius: ArrayLike, to: ArrayLike) -> Array:
    """The thickness of a tube after its outer radius has changed at constant cross-section; NaN if it does not fit.

    This is Albrecht et al.'s Eq. 5, which is printed with a plus before the root and no square on the new radius.
    """
    ring = np.multiply(thickness, np.multiply(2, radius) - thickness)
    bore = np.square(to) - ring
    return ring / (to + np.sqrt(np.where(bore >= 0, bore, np.nan)))


def _walls(given: dict[str, Array], steps: int) -> dict[str, Array]:
    groove, S = _groove(given), given["S"]
    stages = [groove.landing, FOOT + given["lower_position"], FOOT + given["upper_position"], np.full_like(S, CORNER)]
    ratio, lower, upper, corner = np.hsplit(groove.thinning(np.hstack(stages), steps=steps), len(stages))
    valley = inflate(S, radius=given["R_S"], to=groove.inner)
    crowding = S / np.minimum(groove.wall(FOOT)[0] / 2, groove.crest_fillet)
    outputs = {
        "ratio": ratio,
        "crest": ratio * valley,
        "valley": valley,
        "lower_flank": lower * valley,
        "upper_flank": upper * valley,
        "thinnest": corner * valley,
        "material": np.pi * S * (2 * given["R_S"] - S),
        "pitch": 2 * (groove.opening + given["B_T"]),
        "crowding": crowding,
        "too_thick": crowding > 1,
        "overdrawn": ratio < _OVERDRAWN,
    }
    impossible = np.isnan(groove.inner)
    outputs = {name: np.where(impossible, np.nan, values) for name, values in outputs.items()}
    return outputs | {"impossible": impossible.astype(float)}


def _groove(given: dict[str, Array]) -> Groove:
    """With NaN for the inner radius, and so for all that follows, where the mold or the parison cannot exist."""
    slope = np.radians(90 - given["alpha"])
    groove = Groove(given["R_I"], given["R_A"], given["D_2"] / 2, given["D_1"] / 2, given["B_A"], slope)
    possible = (groove.flank >= 0) & (given["S"] < given["R_S"]) & (given["R_S"] <= given["R_I"])
    return groove._replace(inner=np.where(possible, groove.inner, np.nan))


def _checked(arguments: dict[str, Any]) -> dict[str, Array]:
    """All the arguments of `corrugated_pipe`, as arrays of one shape."""
    arguments = with_defaults(corrugated_pipe, arguments)
    filled = {name: np.multiply(share, arguments["R_A"]) for name, share in SHARES.items() if arguments[name] is None}
    given = as_arrays(arguments | filled, ndmin=1)
    alpha, steps = given["alpha"], given["steps"]
    rules = [
        *((name, "from 0 to 1", abs(given[name] - 0.5) <= 0.5) for name in ("lower_position", "upper_position")),
        ("alpha", "from 0 to below 90 degrees", (alpha >= 0) & (alpha < 90)),
        ("steps", f"a whole number from 1 to {MOST_STEPS}", steps == steps.round().clip(1, MOST_STEPS)),
    ]
    require("corrugated-pipe", given, rules, positive=_POSITIVE, unsigned=("B_A", "D_2", "B_T"))
    return given
