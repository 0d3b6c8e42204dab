"""What the user says of a part: the keys of [simulator.part]."""

from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from optiforge.arrays import Array
from optiforge.errors import InputError, listed
from optiforge.study.section import Real, Section, one_of

UNITS = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
_MOST_PERMEABLE = 1e-4  # m², which is an open gap of 35 mm


def _pair(value: Any) -> Any:
    return (value, value) if np.isscalar(value) else value


def _in_square_metres(pair: tuple[float, float]) -> tuple[float, float]:
    if max(pair) > _MOST_PERMEABLE:
        raise InputError(f"{max(pair):g} is too large for a value in m², such as 2e-10; a darcy is 9.87e-13 m²")
    return pair


def _vector(direction: Any) -> Any:
    if isinstance(direction, int | float | np.number) and not isinstance(direction, bool):
        return np.cos(np.radians(direction)), np.sin(np.radians(direction)), 0.0
    if not isinstance(direction, list | tuple | np.ndarray) or len(direction) != 3 or not any(direction):
        raise InputError(f"give degrees from the x axis, or a vector [x, y, z] that is not zero; got {direction!r}")
    return tuple(direction)


def _crosses_itself(ring: Array) -> bool:
    starts = ring @ [1, 1j]
    spans = np.roll(starts, -1) - starts
    left = (spans.conj()[:, None] * (starts - starts[:, None])).imag  # how far each corner is to the left of each side
    straddles = left * np.roll(left, -1, axis=1) < -1e-12 * np.abs(spans[:, None] * spans) ** 2
    return bool((straddles & straddles.T).any())


Positive = Annotated[Real, Field(gt=0)]
Porosity = Annotated[Real, Field(gt=0, le=1)]
Permeability = Annotated[tuple[Positive, Positive], BeforeValidator(_pair), AfterValidator(_in_square_metres)]
Direction = Annotated[tuple[Real, Real, Real], BeforeValidator(_vector)]
Pair = tuple[Real, Real]


class Shape(Section):
    """As seen along z: a rectangle by its `x` and `y` ranges, a circle, or a `polygon`; or a `group` of a mesh."""

    x: Pair | None = None
    y: Pair | None = None
    centre: Pair | None = None
    radius: Positive | None = None
    polygon: Annotated[tuple[Pair, ...], Field(min_length=3)] | None = None
    group: str | None = None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        given = [key for key in Shape.model_fields if getattr(self, key) is not None]
        if given not in (["x", "y"], ["centre", "radius"], ["polygon"], ["group"]):
            raise InputError(f"give x and y, or centre and radius, or polygon, or group; got {listed(given) or 'none'}")
        if self.polygon and _crosses_itself(self.ring()):
            raise InputError("the sides of the polygon cross; list its corners in their order around it")
        if self.group is None and not self.area:
            raise InputError(f"{self!r} encloses no area")
        return self

    def ring(self, spacing: float = np.inf) -> Array:
        """The corners in order. A circle gets about one for each `spacing`, and keeps its area."""
        if self.centre and self.radius:
            count = 4 * int(np.clip(np.pi * self.radius / (2 * spacing), 6, 500))
            angles, step = np.linspace(0, 2 * np.pi, count, endpoint=False, retstep=True)
            radius = self.radius * np.sqrt(step / np.sin(step))
            return self.centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        if self.x and self.y:
            return np.array([(self.x[i], self.y[j]) for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))])
        return np.array(self.polygon)

    @property
    def area(self) -> float:
        x, y = self.ring().T
        return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2

    def holds(self, points: Array, spacing: float) -> Array:
        """Whether each point is inside the ring: a ray from it crosses an odd number of sides."""
        x, y, ring = points[:, 0], points[:, 1], self.ring(spacing)
        inside = np.zeros(len(points), bool)
        for (x0, y0), (x1, y1) in zip(ring, np.roll(ring, 1, axis=0), strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        return inside


class Patch(Shape):
    """Where the preform differs from the rest of the part."""

    thickness: Positive | None = None
    porosity: Porosity | None = None
    permeability: Permeability | None = None
    direction: Direction | None = None


class Description(Section):
    """A flat `plate`, or a `mesh` file relative to `home`. The first permeability is that along `direction`."""

    plate: Shape | None = None
    element_size: Positive | None = None
    mesh: Path | None = None
    mesh_unit: Annotated[str, one_of("unit", tuple(UNITS))] | None = None
    thickness: Positive
    porosity: Porosity
    permeability: Permeability
    direction: Direction = (1.0, 0.0, 0.0)
    cutouts: tuple[Shape, ...] = ()
    patches: tuple[Patch, ...] = ()
    gates: tuple[Any, ...] = ()
    home: Path = Path()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.plate is None) == (self.mesh is None):
            raise InputError("give either plate, as in plate = { x = [0, 800], y = [0, 500] }, or mesh, a file")
        if self.plate is None and (self.mesh_unit is None or self.element_size):
            raise InputError(f"a mesh needs its mesh_unit, one of {', '.join(UNITS)}, and takes no element_size")
        if self.plate and (
            self.mesh_unit or any(s.group is not None for s in (self.plate, *self.cutouts, *self.patches))
        ):
            raise InputError("mesh_unit and group go with a mesh; a plate is described in mm")
        return self
