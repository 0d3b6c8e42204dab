"""From a model to a process window: the largest box of settings whose yield can be promised."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from optiforge.arrays import Array
from optiforge.errors import InputError, check_seed
from optiforge.model import Model
from optiforge.model.fits import LEAST_DOF, NumberFit
from optiforge.search.boxes import Box
from optiforge.search.judge import Judge
from optiforge.search.limits import limits_of
from optiforge.search.minimizer import refine
from optiforge.search.window import Window
from optiforge.search.yields import USUAL_CAUTION, WEAKEST, Promise, capability, predicted, shares
from optiforge.study import Study

_CORNERS = 4  # the weakest, to be confirmed
_STARTS, _PARENTS = 4, 32
_ROUGH, _FINE = 0.3 * 0.75 ** np.arange(7), 0.2 * 0.75 ** np.arange(26)  # how far an end may move, in factor ranges
_ALLOWANCE = 0.25  # standard deviations that a window may lose against the best setting, if none reaches the yield


def process_window(
    model: Model, *, min_yield: float = 0.9, confidence: float = 0.95, seed: int | None = None
) -> Window:
    """The largest ranges in which every combination of settings makes at least `min_yield` good parts.

    That is promised with `confidence`, allowing for the models' errors and for how well the scatter is known. If no
    setting reaches the yield, the result is the best window that there is, and its `reached` is False.
    """
    check_window(model.study, min_yield, confidence)
    check_seed(seed)
    rng = np.random.default_rng(seed)
    judge = Judge(model, Promise(confidence, int(rng.integers(2**32))), rng, float(ndtri(min_yield)))
    X, scores = _sample(judge)
    if not len(starts := _starts(judge, X[scores > judge.wanted])):
        starts = _best_setting(judge, X[:_PARENTS])[None]
        if (score := judge.promised(Box(starts[0], starts[0]))) < judge.wanted:
            judge = replace(judge, wanted=score - _ALLOWANCE * max(1, -score / 4))
    return _window(judge, _widest(judge, starts), min_yield)


def check_window(study: Study, min_yield: float, confidence: float) -> None:
    """Refuse a window that makes no sense. It needs no model, so it can come before a long fit."""
    if not 0 < min_yield < 1:
        raise InputError(f"min_yield must lie between 0 and 1, as in 0.99 for 99 %; got {min_yield!r}")
    if not 0.5 <= confidence <= 0.99:
        raise InputError(f"confidence must lie between 0.5 and 0.99, as in 0.95; got {confidence!r}")
    if not limits_of(study):
        raise InputError("a yield needs a specification; give a response the limits low and high, or one of them")
    if study.space.mixture:
        raise InputError("the components of a mixture cannot each have a range, as they share a total; use optimize")


def _sample(judge: Judge) -> tuple[Array, Array]:
    """Some of the runs and random settings, the best first, with their scores."""
    space, bounds, runs = judge.search.space, judge.search.bounds, judge.model.X
    anywhere, among_runs = judge.rng.random((2, 750, len(space.factors)))
    X = np.vstack([runs[:: len(runs) // 500 + 1], space.from_unit(anywhere), bounds.at(among_runs)])
    X = np.clip(space.snap(X), bounds.low, bounds.high)
    scores = np.where(judge.allows(X), judge.merits(X), -np.inf)
    order = np.lexsort([judge.barriers(X).max(axis=1, initial=0), -scores])
    return X[order], scores[order]


def _starts(judge: Judge, X: Array) -> Array:
    """Of ranked settings, the first and some far apart from each other, if they hold the yield."""
    space = judge.search.space
    if not len(X):
        return X
    points, chosen = space.scaled(X), [0]
    for _ in range(1, min(_STARTS + sum(space.categories.values()), 3 * _STARTS)):
        chosen.append(cdist(points, points[chosen]).min(axis=1).argmax())
    return np.array([x for x in np.unique(X[chosen], axis=0) if judge.holds(Box(x, x))])


def _best_setting(judge: Judge, starts: Array) -> Array:
    bounds = judge.search.bounds

    def risk(X: Array) -> tuple[Array, Array]:
        X = np.clip(X, bounds.low, bounds.high)
        return -np.arcsinh(judge.merits(X))[:, None], np.column_stack([judge.barriers(X), 0.5 - judge.allows(X)])

    found = refine(risk, judge.search.space, starts, judge.rng)
    best = np.clip(found.X[0], bounds.low, bounds.high)
    if not judge.allows(best[None])[0]:
        raise InputError("no setting meets the constraints on the factors and lies among the runs; add runs there")
    return best


def _widest(judge: Judge, starts: Array) -> Box:
    """Each start grows for a while, and the largest of them goes on."""
    boxes = fitted = [Box(start, start) for start in starts]
    if len(starts) > 1:
        boxes = [_widened(judge, box, _ROUGH) for box in boxes]
        fitted = [_fitted(judge, box, start, 0.1) for box, start in zip(boxes, starts, strict=True)]
    best = int(np.argmax([judge.search.size(box) for box in fitted]))
    fine = _fitted(judge, _widened(judge, boxes[best], _FINE), starts[best], 0.005)
    if judge.search.size(fine) < judge.search.size(fitted[best]):
        fine = max(fitted[best], _fitted(judge, fitted[best], starts[best], 0.005), key=judge.search.size)
    return _stepped_out(judge, fine)


def _widened(judge: Judge, box: Box, radii: Array) -> Box:
    """The largest box nearby, but for its steps and a last small error."""
    search = judge.search
    places, caution = search.places(0), USUAL_CAUTION
    for radius in radii:
        if not len(search.free) or radius < min(0.003, 0.02 * search.sides(box).min()):
            break
        constraints = partial(judge.shortfalls, caution=caution)
        places, values = search.worst_places(box, np.vstack([places, search.places(64)]), constraints, WEAKEST // 2)
        X, box = box.at(places), search.step(box, places, values, constraints, radius)
        caution = judge.caution(X)
    return box


def _fitted(judge: Judge, box: Box, start: Array, precision: float) -> Box:
    """The box on the factors' steps, scaled until it just holds. `start` is known to hold."""
    space, bounds = judge.search.space, judge.search.bounds
    middle = box.centre(space)
    centre = middle if judge.holds(Box(middle, middle)) else start
    box, best = Box(np.minimum(box.low, centre), np.maximum(box.high, centre)), Box(centre, centre)
    # The answer is usually near 1, so the scale moves away from there in growing strides, until halving takes over.
    good, bad, scale, stride = 0.0, np.inf, 1.0, precision
    while bad - good > 1.01 * precision and good < 2:
        if judge.holds(trial := box.scaled(centre, scale, bounds).on_steps(space)):
            good, best = scale, trial
        else:
            bad = scale
        halfway = (good + bad) / 2
        scale = min(good + stride, halfway) if good else max(bad - stride, halfway)
        stride *= 3
    return best


def _stepped_out(judge: Judge, box: Box) -> Box:
    """Rounding inward leaves room, so each end that has steps tries the next one, the narrowest factors first.

    A step is tried at the weak settings alone. Of the boxes that come of it, the last that holds throughout is taken.
    """
    search, boxes = judge.search, [box]
    factors = list(search.space.factors.values())
    stepped = [j for j in search.free[np.argsort(search.sides(box), kind="stable")] if factors[j].count]
    weak = judge.weakest(box)[:WEAKEST] if stepped else np.empty(0)
    for j, side in [(j, side) for j in stepped for side in (0, 1)]:
        ends, moved = np.array([boxes[-1].low, boxes[-1].high]), weak.copy()
        at_end = weak[:, j] == ends[side, j]
        ends[side, j] = moved[at_end, j] = factors[j].beside(ends[side, j], 2 * side - 1)
        wider = Box(*ends).within(search.bounds)
        X = np.unique(np.vstack([weak, moved]), axis=0)
        if search.size(wider) > search.size(boxes[-1]) and judge.score(X) >= judge.wanted and judge.allows(X).all():
            boxes.append(wider)
            weak = X[np.argsort(judge.merits(X), kind="stable")[:WEAKEST]]
    return next(filter(judge.holds, boxes[:0:-1]), box)


def _window(judge: Judge, box: Box, min_yield: float) -> Window:
    model, space, score = judge.model, judge.search.space, judge.promised(box)
    X = np.vstack([box.centre(space), _weak_corners(judge, box)])
    found, values = judge.margins(X), model.forecast(X).values
    texts = pd.Index([limit.text for limit in judge.limits], name="limit")
    chances, cpk = capability(found)
    # Far inside the limits, the average of all possible truths can fall below the bound on most of them.
    recipe_yield = float(ndtr(max(score, judge.promised(Box(X[0], X[0])))))
    yields, chances = ndtr(predicted(found)), np.maximum(chances[:, 0], recipe_yield)
    yields[0] = max(yields[0], recipe_yield)
    return Window(
        study=model.study,
        ends=np.array([box.low, box.high]),
        points=space.decode(X).assign(**{name: values[name] for name in model.study.responses}),
        yields=yields,
        worst_yield=max(float(ndtr(score)), min_yield if score >= ndtri(min_yield) else 0.0),
        recipe_yield=recipe_yield,
        min_yield=min_yield,
        confidence=judge.promise.confidence,
        limits=pd.DataFrame({"yield": chances, "cpk": cpk[:, 0], "worst_cpk": cpk.min(axis=1)}, texts),
        variation=shares(found[np.array([0])]).set_axis(texts),
        uninformative=tuple(name for name in judge.measured if not model.fits[name].informative),
        rare_shifts=_rare_shifts(judge),
        model_notes=tuple(model.notes),
    )


def _rare_shifts(judge: Judge) -> tuple[str, ...]:
    """The sources that a promise grants more degrees of freedom than they have."""
    fits = (judge.model.fits[name] for name in judge.measured)
    dofs = (fit.shifts.dofs for fit in fits if isinstance(fit, NumberFit) and fit.shifts)
    return tuple(dict.fromkeys(source for own in dofs for source, dof in own.items() if dof < LEAST_DOF))


def _weak_corners(judge: Judge, box: Box) -> Array:
    """The weakest setting at each side of each limit, then weak ones that differ from those."""
    X = judge.weakest(box)
    X = X[np.argsort(judge.merits(X), kind="stable")]
    found, places = judge.margins(X), (X - box.low) / np.where(box.high > box.low, box.high - box.low, 1)
    sides = np.vstack([found.high, -found.low])
    chosen = sorted({0, *sides.argmin(axis=1)[sides.min(axis=1) < sides.min() + 2]})
    for k in range(len(X)):
        if len(chosen) < _CORNERS and cdist(places[[k]], places[chosen], "cityblock").min() > 0.99:
            chosen.append(k)
    return X[chosen if len(X) > 1 else []]
