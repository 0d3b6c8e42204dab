"""The search for an optimal design: coordinate exchange that is annealed, then refined on finer levels."""

from collections.abc import Iterable

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.optimal.goal import Goal
from optiforge.designs.optimal.information import Coordinate, Information
from optiforge.designs.optimal.offers import FINE, landmarks, levels, nearby

_COLD = np.zeros(30)  # passes that take only gains; they end when there is none
# Heats are shares of the typical loss of a move. Restarts take turns at the first two; small designs like the hotter.
_HOT = (0.17, 0.35)
_COOL, _COOL_LINEAR = 0.04, 0.1  # main effects alone freeze sooner
_MEDIUM = 11  # levels
_SMALL = 400  # settings in a design; a larger one does no better on medium levels
_TINY = 50  # settings, up to which a curved design needs fewer passes
_BUDGET = 2e10  # multiplications, which bounds the annealing of a large design to seconds


class Search:
    def __init__(self, goal: Goal) -> None:
        self.goal, self.region, self.rng = goal, goal.model.region, goal.model.region.rng
        self.information = Information(goal)
        self.hard = np.array([factor.hard_to_change and len(goal.plots) > 0 for factor in self.region.factors])
        self.size = goal.runs * len(self.hard)
        self.is_curved = goal.model.basis.powers[:, self.region.free].max(initial=0) > 1
        self.is_linked = len(set(self.hard[self.region.tied])) > 1  # a constraint ties easy factors to hard ones
        self.landmarks = landmarks(self.region) if self.region.tied else self.region.sample

    def best(self, starts: Iterable[Array] = ()) -> Array:
        """The best settings found, from the given starts and from random ones. The less aliased wins a tie."""
        information = self.information
        found: dict[float, Array] = {}
        for atoms in self._annealed(starts):
            if not self.region.tied and information.is_orthogonal(atoms):
                return information.settings(atoms)
            cost = information.cost(atoms)
            found[cost] = min(found[cost], atoms, key=information.aliasing) if cost in found else atoms
        fine = information.moves(self._coordinates(FINE))
        atoms = min(
            (information.improved(found[cost], fine, _COLD)[0] for cost in sorted(found)[:3]), key=information.cost
        )
        if self.region.tied:
            atoms = information.improved(self._refined(atoms, 16 + 3 * len(self.region.tied)), fine, _COLD)[0]
        return information.settings(atoms)

    def _annealed(self, starts: Iterable[Array]) -> Iterable[Array]:
        """The starts, then annealed designs. The last of a small one has more levels, and so other optima."""
        information = self.information
        yield from map(information.atoms, starts)
        coordinates = self._coordinates(2)
        moves, (restarts, passes) = information.moves(coordinates), self._effort()
        cool = _COOL if self.goal.model.basis.powers.sum(axis=1).max() > 1 else _COOL_LINEAR
        for restart in range(restarts):
            if restart == restarts - 1 and self.is_curved and self.size <= _SMALL:
                moves, passes = information.moves(self._coordinates(_MEDIUM)), passes // 3
            atoms = information.atoms(self._start(coordinates))
            atoms = information.improved(atoms, moves, _COLD[:3], is_start=True)[0]
            if self.is_linked:
                atoms = self._refined(atoms, 8 + 2 * len(self.region.tied), is_start=True)
            atoms, loss = information.improved(atoms, moves, _COLD[:3])
            heats = loss * cool * (_HOT[restart % 2] / cool) ** np.linspace(1, 0, passes)
            yield information.improved(atoms, moves, np.append(heats, _COLD))[0]

    def _effort(self) -> tuple[int, int]:
        """How many restarts, and passes for each.

        A large design gains most from slow cooling. A whole plot is too large a move for that, and needs restarts.
        """
        columns, has_plots = len(self.information.parts), self.hard.any()
        work = self.size * (2000 + columns**2) * (1 + (self.goal.criterion == "I")) * (1 + 2 * has_plots)
        is_easy = self.is_curved and self.size <= _TINY and not (has_plots or self.region.tied)
        passes = int(np.clip(_BUDGET / work, 10, max(210 if is_easy else 360, (2 if has_plots else 3) * self.size)))
        restarts = min(5 if has_plots else 3 if self.size <= _SMALL else 1, 1 + passes // 70)
        return restarts, passes // restarts

    def _coordinates(self, count: int) -> list[Coordinate]:
        """Each free factor, and the tied ones as a whole.

        A number with curvature gets `count` levels, and at least one more than its highest power.
        """
        region, coordinates = self.region, []
        for j in region.free:
            power = self.goal.model.basis.powers[:, j].max()
            values = self.rng.permutation(levels(region.factors[j], max(count, power + 1) if power > 1 else 2))
            coordinates.append(Coordinate([j], values[:, None], self.hard[j]))
        if region.tied and not self.is_linked:
            coordinates.append(Coordinate(region.tied, self.landmarks, self.hard[region.tied[0]]))
        return coordinates

    def _units(self, by_plot: bool) -> Array:
        """For each run, the number of its whole plot, or its own."""
        return np.arange(len(self.goal.plots)).repeat(self.goal.plots) if by_plot else np.arange(self.goal.runs)

    def _start(self, coordinates: list[Coordinate]) -> Array:
        """A random design in which each option is about equally frequent."""
        X = np.empty((self.goal.runs, len(self.hard)))
        linked = [Coordinate(self.region.tied, self.landmarks, by_plot=True)] * self.is_linked
        for coordinate in coordinates + linked:
            units = self._units(coordinate.by_plot)
            drawn = self.rng.permutation(max(units[-1] + 1, len(coordinate.values))) % len(coordinate.values)
            X[:, coordinate.factors] = coordinate.values[drawn[units]]
        return X

    def _refined(self, atoms: Array, rounds: int, *, is_start: bool = False) -> Array:
        """Move the tied factors by ever smaller steps, to wherever the constraints let them go."""
        information, tied, hard = self.information, self.region.tied, self.hard[self.region.tied]
        for reach in np.geomspace(1, 0.3 if is_start else 0.005, rounds):
            for by_plot in np.unique(hard):
                units = self._units(by_plot)
                trials, allowed = nearby(self.region, atoms[:, tied], by_plot | ~hard, units, reach)
                if by_plot:  # every run of the plot must be able to follow
                    allowed &= (trials == trials[information.edges[units]])[..., hard].all(axis=2)
                    allowed = np.logical_and.reduceat(allowed, information.edges[:-1])[units]
                moves = information.moves([Coordinate(tied, trials[allowed], by_plot, allowed.sum(axis=1))])
                atoms = information.improved(atoms, moves, _COLD[:2], is_start=is_start)[0]
        return atoms
