"""The minimum, or the front, of any vectorized function over a space."""

import numpy as np
from moocore import is_nondominated
from scipy.spatial.distance import cdist

from optiforge.arrays import Array
from optiforge.designs.grids import grid
from optiforge.errors import check_seed
from optiforge.search.evolution import BestEvolution, Evolution, FrontEvolution, covering, normalized
from optiforge.search.polish import BRIEF, polish
from optiforge.search.problem import Candidates, Function, SpaceProblem
from optiforge.study import Space

_MOST_LISTED = 10_000  # a space with no more settings than this is evaluated in full
_MOST_ON_FRONT = 200


def minimize(
    function: Function, space: Space, *, starts: Array | None = None, seed: int | np.random.Generator | None = None
) -> Candidates:
    """The best setting for one objective, or the front of several in order of the first.

    If nothing is feasible it is the one closest setting, whose `violation` is above 0. The function only ever sees
    settings that are inside the bounds and on the steps. `starts` are settings worth trying, such as earlier runs.
    """
    if not isinstance(seed, np.random.Generator):
        check_seed(seed)
    problem, rng = SpaceProblem(function, space), np.random.default_rng(seed)
    if space.size <= _MOST_LISTED:
        return _winners(problem.assess(grid(space, [factor.count or 0 for factor in space.factors.values()])))
    X = problem.sample(min(1000 + 500 * problem.n_var, 6000), rng)
    sample = problem.assess(X if starts is None else np.vstack([starts, X]))
    if problem.n_obj > 1:
        size, window = min(50 * problem.n_obj, _MOST_ON_FRONT), min(8 + 4 * problem.n_var, 80)
        front = _winners(_evolve(problem, FrontEvolution(sample, size=size, window=window), rng))
        regret = ((front.F - front.F.min(axis=0)) / problem.f_scale).max(axis=1)
        return front if regret.min() > 1e-6 else front[[regret.argmin()]]  # objectives that agree have no front
    size, window = min(40 + 10 * problem.n_var, 100), 20 + 3 * problem.n_var
    parents = _evolve(problem, BestEvolution(sample, size=size, window=window), rng)
    basins = _basins(space, parents, 3) + _basins(space, sample, 6)
    best = _winners(sum((polish(problem, basins[[k]], BRIEF) for k in range(len(basins))), parents))
    return polish(problem, best)


def refine(function: Function, space: Space, starts: Array, rng: np.random.Generator) -> Candidates:
    """The best setting that a short evolution finds from good starts, for one objective that is costly."""
    problem = SpaceProblem(function, space)
    return _winners(_evolve(problem, BestEvolution(problem.assess(starts), size=len(starts), window=3), rng))


def _evolve(problem: SpaceProblem, algorithm: Evolution, rng: np.random.Generator) -> Candidates:
    algorithm.setup(problem, seed=rng).run()
    return algorithm.parents


def _basins(space: Space, pool: Candidates, count: int) -> Candidates:
    """The best candidate, and the good ones that lie farthest from any better one: each likely in its own basin."""
    pool = pool.ranked()[:200]
    points = space.scaled(pool.X)
    apart = np.where(np.tri(len(pool), k=-1, dtype=bool), cdist(points, points), np.inf).min(axis=1)
    farthest = np.argsort(-apart, kind="stable")[:count]
    return pool[farthest[apart[farthest] > 0.02]]


def _winners(pool: Candidates) -> Candidates:
    pool = pool.ranked()
    if pool.F.shape[1] == 1 or pool.violation[0] > 0:
        return pool[:1]
    pool = pool[pool.violation == 0]
    front = pool[is_nondominated(pool.F)]
    # A listed space can have a front too long to compare pair by pair.
    front = front[:: -(-len(front) // (10 * _MOST_ON_FRONT))] + front[front.F.argmin(axis=0)]
    front = front[is_nondominated(front.F)]
    return front[covering(normalized(front.F, front.F), _MOST_ON_FRONT)].ranked()
