"""Designs for mixtures, whose components sum to a total (Cornell, 2002)."""

import math
import warnings
from dataclasses import replace
from functools import reduce
from itertools import combinations

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.grids import grid, level_counts
from optiforge.designs.layout import Earlier, Layout
from optiforge.designs.limits import check_size
from optiforge.designs.optimal.plain import MOST_RUNS, optimal
from optiforge.designs.optimal.regressors import regressors
from optiforge.designs.region import Region, is_new
from optiforge.errors import InputError, OptiforgeWarning, look_up, whole_number
from optiforge.formula import Call, Formula, Name, Number
from optiforge.study import Space
from optiforge.study.mixture import Mixture
from optiforge.terms import Terms

_EXTRA_RUNS = 4  # over the coefficients, where no count is given
_MOST_CORNERED = 12  # components; the search for vertices doubles with each


def mixture(
    space: Space,
    rng: np.random.Generator,
    earlier: Earlier,
    *,
    runs: int | None = None,
    pattern: str | None = None,
    degree: int | None = None,
    terms: Terms | None = None,
    criterion: str | None = None,
    blocks: int | None = None,
) -> Array | Layout:
    """Blends in a `pattern`: "lattice" (of a `degree`), "centroid", "vertices", or "optimal" for Scheffé's `terms`.

    A fixed pattern is repeated at each corner of the other factors. By default, components that can each make up the
    whole get the lattice of degree 2 with check blends inside it; anything else gets an optimal design.
    """
    space, previous = _declared(space), earlier.layout.X
    blend = space.mixture
    assert blend
    chosen = {"runs": runs, "terms": terms, "criterion": criterion, "blocks": blocks}
    chosen = {name: value for name, value in chosen.items() if value is not None}
    is_plain = _is_simplex(blend) and len(space.constraints) == 1 and len(blend.columns) == len(space.factors)
    if pattern is None and degree is None and is_plain and not (chosen or len(previous)):
        count = len(blend.columns)
        checks = (np.eye(count) + 1 / count) / 2
        return _settings(space, _blends(blend, np.vstack([_lattice(count, 2), checks, np.full(count, 1 / count)])))

    pattern = pattern or ("optimal" if degree is None else "lattice")
    look_up("pattern", pattern, dict.fromkeys(("lattice", "centroid", "vertices", "optimal")))
    if degree is not None and pattern != "lattice":
        raise InputError(f"degree applies to the lattice, not to the pattern {pattern!r}; leave it out")
    if pattern == "optimal":
        if runs is None or terms is None:
            needed = len(regressors(Region(space, rng), "quadratic" if terms is None else terms)) + (blocks or 1) - 1
            runs = needed + _EXTRA_RUNS if runs is None else whole_number("runs", runs, 1, MOST_RUNS)
            terms = "quadratic" if terms is None and runs >= needed else terms
        return optimal(space, rng, earlier, runs=runs, terms=terms, criterion=criterion or "D", blocks=blocks)
    if chosen:
        raise InputError(f'the pattern {pattern!r} is fixed, so {min(chosen)} does not apply; use pattern="optimal"')
    X = _settings(space, _fixed(blend, pattern, degree))
    if not space.allows(X).all():
        raise InputError(
            f"the constraints or the steps rule out {(~space.allows(X)).sum()} of the {len(X)} runs of the pattern "
            f'{pattern!r}; use pattern="optimal"'
        )
    if len(previous):
        X = X[is_new(X.round(3), previous.round(3))]
    if not len(X):
        raise InputError(f"the previous runs already hold the whole pattern {pattern!r}; give runs to add others")
    return X


def evident_mixtures(space: Space) -> list[Space]:
    """If the space declares no mixture, the readings of it as one: shares up to 1, or per cent."""
    numbers = {name: f for name, f in space.factors.items() if not f.is_categorical and f.bounds[0] >= 0}
    readings = {
        1: [name for name, f in numbers.items() if f.bounds[1] <= 1 and f.levels is None],
        100: [name for name, f in numbers.items() if "%" in f.unit or f.bounds == (0, 100)],
    }
    spaces = []
    for total, names in readings.items():
        if len(names) > 1 and not space.mixture:
            parts: list[Formula] = [Name(name) for name in names]
            rule = Call("==", (reduce(lambda a, b: Call("+", (a, b)), parts), Number(float(total))))
            spaces.append(replace(space, constraints=(*space.constraints, rule)))
    return [candidate for candidate in spaces if candidate.mixture]


def _declared(space: Space) -> Space:
    if space.mixture:
        return space
    if len(spaces := evident_mixtures(space)) != 1:
        raise InputError(
            "say which factors are the components and what they sum to, with a line such as "
            'constraints = ["a + b + c == 100"] at the top of the study; the total must lie between the sum of their '
            "lows and that of their highs"
        )
    warnings.warn(
        f"the study declares no mixture, so the plan takes '{spaces[0].constraints[-1]}'. Add that to the study's "
        "constraints, so that the analysis and the search keep to it too",
        OptiforgeWarning,
        stacklevel=5,
    )
    return spaces[0]


def _is_simplex(blend: Mixture) -> bool:
    """Whether no upper bound cuts a corner off."""
    return bool(np.ptp(blend.bounds, axis=0).min() >= blend.room * (1 - 1e-9))


def _fixed(blend: Mixture, pattern: str, degree: int | None) -> Array:
    count = len(blend.columns)
    if pattern == "vertices":
        return _vertices(blend)
    if not _is_simplex(blend):
        raise InputError(f'the highs cut corners off the simplex that the {pattern} needs; use "vertices" or "optimal"')
    if pattern == "lattice":
        return _blends(blend, _lattice(count, 2 if degree is None else whole_number("degree", degree, 1, 100)))
    check_size(2**count - 1, f"the centroid design of {count} components")

    from pydoe import simplex_centroid_design

    return _blends(blend, simplex_centroid_design(count))


def _lattice(count: int, degree: int) -> Array:
    check_size(math.comb(count + degree - 1, degree), f"the lattice of degree {degree} in {count} components")

    from pydoe import simplex_lattice_design

    return np.asarray(simplex_lattice_design(count, degree))


def _blends(blend: Mixture, shares: Array) -> Array:
    """From pseudo-components: shares of what the lows leave."""
    return blend.bounds[0] + blend.room * shares


def _vertices(blend: Mixture) -> Array:
    """The corners of the region, the middles of its edges, and its centroid (McLean and Anderson, 1966)."""
    if (count := len(blend.columns)) > _MOST_CORNERED:
        raise InputError(f'vertices takes up to {_MOST_CORNERED} components, not {count}; use pattern="optimal"')

    from pydoe import extreme_vertices_design

    spans = np.ptp(blend.bounds, axis=0) / blend.room
    corners = extreme_vertices_design(np.zeros(count), spans.clip(max=1))
    sides = np.where(corners < 1e-9, 1, np.where(corners > spans - 1e-9, 2, 0))
    middles = []
    for pair in combinations(np.flatnonzero(spans), 2):  # along an edge, all but two components stay at a bound
        others = np.delete(sides, pair, axis=1)
        ends = np.flatnonzero(others.all(axis=1))
        edges = np.unique(others[ends], axis=0, return_inverse=True)[1]
        middles += [corners[ends[edges == edge]].mean(axis=0) for edge in np.flatnonzero(np.bincount(edges) == 2)]
    return _blends(blend, np.vstack([corners, *middles, corners.mean(axis=0)])).round(8)


def _settings(space: Space, blends: Array) -> Array:
    """The different blends, on the steps, at each corner of the other factors."""
    assert space.mixture
    columns, blends = space.mixture.columns, space.mixture.settle(blends)
    blends = blends[is_new(blends.round(9), blends[:0])]
    others = {name: factor for j, (name, factor) in enumerate(space.factors.items()) if j not in columns}
    counts = level_counts(process := Space(others, (), {}), 2)
    check_size(len(blends) * math.prod(counts), "this pattern, at each corner of the other factors,")
    corners = grid(process, counts)
    X = np.empty((len(blends) * len(corners), len(space.factors)))
    X[:, columns] = np.tile(blends, (len(corners), 1))
    X[:, np.delete(np.arange(X.shape[1]), columns)] = corners.repeat(len(blends), axis=0)
    return X
