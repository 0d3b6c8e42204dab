"""A part that can be filled from any gates, and the result of a fill."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from optiforge.arrays import Array
from optiforge.errors import InputError, OptiforgeWarning
from optiforge.files import naming
from optiforge.physics.rtm.description import UNITS, Description
from optiforge.physics.rtm.gates import Gate, coordinates, place
from optiforge.physics.rtm.mesh import Mesh, named
from optiforge.physics.rtm.mesh_file import check_shell, read_mesh
from optiforge.physics.rtm.network import Network
from optiforge.physics.rtm.plate import plate_mesh
from optiforge.study import Simulator

LEVEL = 0.98  # the pressure is read at this fill, since that of the last dry spot grows as the mesh is refined
_MPA, _CM3 = 1e6, 1e-6
_LONGEST = 200_000  # mm
_COARSE = 0.01  # of the pore volume, at one node
_SKEWED = 0.12  # negative over positive conductances; beyond it, the pressure can be off by 10 % or more
_PROPERTIES = ("thickness", "porosity", "permeability", "direction")


@dataclass(frozen=True, eq=False, repr=False)
class Fill:
    times: Array  # s, at which each node of the part is full
    pressure: float  # MPa at the gates, when the part is 98 % full
    vents: pd.DataFrame  # x, y, z, `time` and `pocket` in % of the pore volume; the last to fill comes first
    history: pd.DataFrame  # `time`, the share `filled`, `pressure` and `flow_rate`, in the middle of each step

    @property
    def fill_time(self) -> float:
        return float(self.times.max())

    def __repr__(self) -> str:
        return f"Fill({self.fill_time:.4g} s, {self.pressure:.4g} MPa, vents: {len(self.vents)})"


class Part:
    """Takes the keys of [simulator.part]. `points` (mm) and `triangles` are its mesh; `volume` is its pores' (cm³)."""

    def __init__(self, **keys: Any) -> None:
        described = Description(**keys)
        self._mesh = mesh = _mesh_of(described)
        properties = {key: np.array([getattr(described, key)]).repeat(len(mesh.triangles), 0) for key in _PROPERTIES}
        for number, patch in enumerate(described.patches, 1):
            if not (inside := mesh.within(patch)).any():
                raise InputError(f"patch {number} covers no element of the part; its lengths are in mm")
            for key in _PROPERTIES:
                if getattr(patch, key) is not None:
                    properties[key][inside] = getattr(patch, key)
        self._network, self._thickness = Network.of(mesh, **properties), properties["thickness"]
        self.points, self.triangles, self.volume = mesh.points, mesh.triangles, self._network.volumes.sum() / _CM3
        self.gates = [coordinates(gate) for gate in described.gates]
        place(self.gates, mesh, self._network, radius=1e-6, thickness=self._thickness)  # to refuse bad ones now
        for message in _doubts(self._network):
            warnings.warn(message, OptiforgeWarning, stacklevel=2)

    @classmethod
    def of(cls, simulator: Simulator | None) -> Part:
        """The part of a study's simulator."""
        if simulator is None or simulator.part is None:
            raise InputError("the study describes no part; add a [simulator.part] section")
        with naming("part"):
            return cls(**simulator.part | {"home": simulator.home})

    def fill(
        self,
        gates: Any = (),
        *,
        viscosity: float,
        fill_time: float | None = None,
        flow_rate: float | None = None,
        pressure: float | None = None,
        gate_radius: float = 4.0,
        smallest_pocket: float = 0.1,
    ) -> Fill:
        """Inject through `gates` and the part's own: at a constant `pressure`, or at a constant `flow_rate`, which
        `fill_time` may give instead. A dry pocket needs a vent from `smallest_pocket` % of the pore volume on.
        """
        drive = {"fill_time": fill_time, "flow_rate": flow_rate, "pressure": pressure}
        if sum(value is not None for value in drive.values()) != 1:
            raise InputError("give exactly one of fill_time, flow_rate and pressure")
        numbers = drive | {"viscosity": viscosity, "gate_radius": gate_radius, "smallest_pocket": smallest_pocket}
        for name, value in numbers.items():
            if value is not None and not 0 < value < np.inf:
                raise InputError(f"{name} must be above 0, not {value:g}")
        if not (gates := [*gates, *self.gates]):
            raise InputError("there is no gate; give x and y, or list the part's gates")
        if gate_radius > (extent := np.ptp(self.points, axis=0).max()) / 10:
            raise InputError(f"a gate_radius of {gate_radius:g} mm is too large for a part of {extent:g} mm")
        placed = place(gates, self._mesh, self._network, radius=gate_radius, thickness=self._thickness)
        reached, full, injected, resistance = _advance(self._network, placed)

        if pressure is not None:
            rates = _MPA * pressure / (viscosity * resistance)
        elif flow_rate is not None:
            rates = np.full(len(injected), _CM3 * flow_rate)
        else:
            rates = np.full(len(injected), injected[-1] / fill_time)
        clock, history = _history(injected, rates, viscosity * resistance * rates)
        times = np.interp(full, injected, clock)
        vents = self._vents(reached, full, times, smallest_pocket)
        return Fill(times, float(np.interp(LEVEL, history["filled"], history["pressure"])), vents, history)

    def _vents(self, reached: Array, full: Array, times: Array, smallest_pocket: float) -> pd.DataFrame:
        from optiforge.physics.rtm.front import pockets

        edges = self._mesh.neighbours
        dry = pockets(edges.indptr, edges.indices, self._network.volumes, reached, full, np.argsort(-full))
        shares = 100 * dry / full.max()
        nodes = np.flatnonzero(shares >= min(smallest_pocket, shares.max()))
        nodes = nodes[np.argsort(-times[nodes])]
        rows = np.column_stack([self.points[nodes], times[nodes], shares[nodes]])
        return pd.DataFrame(rows, columns=["x", "y", "z", "time", "pocket"])

    def __repr__(self) -> str:
        extent = " × ".join(f"{length:.4g}" for length in np.ptp(self.points, axis=0))
        return f"Part({extent} mm, {len(self.points)} nodes, {self.volume:.4g} cm³ of pores)"


def _mesh_of(described: Description) -> Mesh:
    if described.mesh is None:
        mesh = plate_mesh(described)
    else:
        mesh = read_mesh(described.home / described.mesh, UNITS[str(described.mesh_unit)])
    if not 10 * described.thickness <= (extent := np.ptp(mesh.points, axis=0).max()) <= _LONGEST:
        raise InputError(
            f"the part is {extent:g} mm long and {described.thickness:g} mm thick, which is no molded shell; "
            "lengths are in mm, and those of a mesh in its mesh_unit"
        )
    kept = np.ones(len(mesh.triangles), bool)
    if described.mesh is not None:
        check_shell(mesh, described.thickness)
    for number, cutout in enumerate(described.cutouts, 1):
        if not (inside := mesh.within(cutout)).any():
            raise InputError(f"cut-out {number} covers no element of the part; its lengths are in mm")
        kept &= ~inside
    mesh = mesh.only(kept)
    count, piece = connected_components(mesh.neighbours)
    if count > 1:
        spot = named(mesh.points[piece == np.bincount(piece).argmin()][0])
        raise InputError(f"the part falls into {count} pieces, the smallest at {spot}; join them, or fill each alone")
    return mesh


def _history(injected: Array, rates: Array, pressures: Array) -> tuple[Array, pd.DataFrame]:
    """From each step's volume so far, flow rate and pressure in SI units: when the step ends, and `Fill.history`."""
    steps, total = np.diff(injected, prepend=0), injected[-1]
    clock = np.cumsum(steps / rates)
    rows = np.column_stack([clock - steps / rates / 2, (injected - steps / 2) / total, pressures / _MPA, rates / _CM3])
    lasting = steps > 1e-12 * total  # ties take no time
    return clock, pd.DataFrame(rows[lasting], columns=["time", "filled", "pressure", "flow_rate"])


def _doubts(network: Network) -> Iterator[str]:
    if (share := network.volumes.max() / network.volumes.sum()) > _COARSE:
        yield f"one node holds {share:.1%} of the resin, so the vents and the pressure are rough; refine the mesh"
    values = network.conductances.data
    if (share := -values[values < 0].sum() / values[values > 0].sum()) > _SKEWED:
        yield (
            f"negative conductances come to {share:.0%} of the positive ones, so the fill and pressure are rough; "
            "use elements without slivers, stretched along the fibres if the preform is very anisotropic"
        )


def _advance(network: Network, gates: list[Gate]) -> tuple[Array, Array, Array, Array]:
    """The volume injected when each node is reached and when it is full, and that and the resistance step by step."""
    from optiforge.physics.rtm.front import advance

    graph, volumes = network.conductances, network.volumes
    count = len(volumes)
    feeds, joined = np.zeros((len(gates), count)), np.arange(count)
    for feed, gate in zip(feeds, gates, strict=True):
        if gate.weights is None:
            joined[gate.nodes], feed[gate.nodes[0]] = gate.nodes[0], 1
        else:
            feed[gate.nodes] = gate.weights / gate.weights.sum()
    if any(gate.weights is None for gate in gates):
        edges = graph.tocoo()
        graph = csr_array((edges.data, (joined[edges.row], joined[edges.col])), shape=graph.shape)
        volumes = np.bincount(joined, volumes, count)
    extra = np.array([gate.resistance for gate in gates])
    starts, ends = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    reached, full, order, resistance = advance(starts, ends, graph.data, volumes, feeds, extra)
    return reached[joined], full[joined], full[order], resistance
