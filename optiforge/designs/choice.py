"""Choosing a design for a purpose and a budget, with the reason."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from optiforge.arrays import Array
from optiforge.designs.aberration import resolution_of, word_lengths, word_lengths_of_runs
from optiforge.designs.classical.definitive import definitive_patterns
from optiforge.designs.classical.fractional import fraction
from optiforge.designs.coding import hard_to_change, is_centred, varied, with_middle
from optiforge.designs.kinds import lay_out
from optiforge.designs.layout import Earlier, Layout
from optiforge.designs.limits import MOST_SPREAD_RUNS
from optiforge.errors import InputError, OptiforgeWarning, listed, look_up, whole_number
from optiforge.study import Space, Study
from optiforge.terms import Terms

_OPTIONS = ("runs", "blocks", "terms", "whole_plots")
_LEAST_USED = 0.85  # of the budget, for a standard design to be preferred to an optimal one
_CENTRE_POINTS = 4


@dataclass(frozen=True)
class _Offer:
    kind: str
    options: dict[str, Any]
    reason: str
    terms: Terms | None = None  # the model that it is meant for


@dataclass(frozen=True)
class _Request:
    study: Study
    done: Array  # the previous settings
    runs: int
    blocks: int = 1
    terms: Terms | None = None
    whole_plots: int | None = None

    @property
    def space(self) -> Space:
        return self.study.space

    @property
    def hard(self) -> str:
        """The names of the factors that call for whole plots. With no easy factor, there is nothing to vary in one."""
        columns, names = hard_to_change(self.space), list(self.space.factors)
        return ", ".join(names[j] for j in columns) if columns and columns != varied(self.space) else ""

    @property
    def is_plain(self) -> bool:
        """Whether a standard design may do."""
        return not (self.hard or self.terms or self.whole_plots or self.space.mixture or len(self.done))


def choose(
    study: Study, purpose: str | None, options: dict[str, Any], rng: np.random.Generator, earlier: Earlier
) -> tuple[Layout, dict[str, Any]]:
    """The first design on offer that fits the study and the budget, and its `kind`, `reason` and `terms`."""
    for name in options:
        if name not in _OPTIONS:
            raise InputError(f"{name} needs a kind of design; without one, the options are {', '.join(_OPTIONS)}")
    if "runs" not in options:
        raise InputError("choosing a design needs the option runs; give the budget, or a kind")
    for name in options.keys() - {"terms"}:
        whole_number(name, options[name], 1, MOST_SPREAD_RUNS)
    request = _Request(study, earlier.layout.X, **options)
    offers = _unstated if purpose is None else look_up("purpose", purpose, _PURPOSES)

    refusal = None
    for offer in offers(request):
        try:
            layout = lay_out(study.space, offer.kind, offer.options | {"blocks": request.blocks}, rng, earlier)
        except InputError as error:
            refusal = error
            continue
        if _LEAST_USED * request.runs <= len(layout.X) <= request.runs or offer.kind == "fold-over":
            reason = f"Chose {offer.kind} in {len(layout.X)} runs: {offer.reason}."
            return layout, {"kind": offer.kind, "reason": reason, "terms": offer.terms}
    raise refusal or InputError(f"no design for this purpose fits {request.runs} runs; give a kind")


def _unstated(request: _Request) -> Iterator[_Offer]:
    if request.terms:
        yield from _model(request)
    elif request.whole_plots:
        yield from _explore(request)
    else:
        if request.hard and request.runs > 2:
            warnings.warn(
                f"{request.hard} is hard to change, but this Latin hypercube resets it for nearly every run; give a "
                "purpose (screen, model or explore) to get whole plots, or the kind lhs to keep this plan",
                OptiforgeWarning,
                stacklevel=4,
            )
        yield _Offer("lhs", {"runs": request.runs}, "with no purpose given, the runs are spread evenly")


def _explore(request: _Request, why: str = "runs spread evenly suit a surrogate of any shape") -> Iterator[_Offer]:
    if request.terms:
        raise InputError("terms does not apply to exploring, which assumes no model; use the purpose model")
    options = {"runs": request.runs}
    if len(request.done):
        why += ", and they fill the gaps between the previous runs"
    if request.hard or request.whole_plots:
        factors = list(request.space.factors.values())
        least = max((len(factors[j].levels or ()) for j in hard_to_change(request.space)), default=1)
        plots = request.whole_plots or min(request.runs, max(least, round(math.sqrt(request.runs)) + 1))
        options["whole_plots"] = plots
        why += f"; {request.hard} is hard to change, so it is set only {plots} times"
    yield _Offer("lhs", options, why)


def _screen(request: _Request) -> Iterator[_Offer]:
    space = request.space
    if not request.terms:
        if request.study.deterministic and request.runs > 2 ** len(varied(space)) + 1 and with_middle(space):
            yield from _explore(request, "without noise, repeats tell nothing, and there are more runs than corners")
            return
        if not request.hard and _is_worth_folding(request):
            yield _Offer("fold-over", {}, "the previous runs mix up main effects with interactions, and it parts them")
        if request.hard and not len(request.done):
            yield from _split_fraction(request)
    if request.is_plain:
        yield from _standard_screens(request)
    yield from _optimal(request, [request.terms or "linear"], "D")


def _largest_fraction(request: _Request) -> tuple[int, float]:
    """Its runs and its resolution, which is 0 if there is none."""
    count = len(varied(request.space))
    size = min(1 << request.runs.bit_length() - 1, 1 << count)
    try:
        return size, resolution_of(word_lengths(fraction(count, runs=size))) or math.inf
    except InputError:
        return size, 0


def _split_fraction(request: _Request) -> Iterator[_Offer]:
    size, resolution = _largest_fraction(request)
    plots = request.whole_plots or 1 << (len(hard_to_change(request.space)) + 2).bit_length()
    if resolution >= 4 and 4 * plots <= size:
        why = f"{request.hard} is hard to change, so it is set {plots} times; main effects are clear of interactions"
        yield _Offer("fractional", {"runs": size, "whole_plots": plots}, why, "linear")


def _standard_screens(request: _Request) -> Iterator[_Offer]:
    space, runs = request.space, request.runs
    count, numbers = len(varied(space)), len(with_middle(space))

    def filled(kind: str, size: int, why: str) -> _Offer:
        """With what the budget has left for replicates and centre points."""
        replicates = 1 if request.study.deterministic else runs // size
        most = 0 if not numbers else 1 if request.study.deterministic else _CENTRE_POINTS
        centre = min(most // replicates, runs // replicates - size)
        why += f"; it is run {replicates} times" if replicates > 1 else ""
        why += "; centre points test for curvature" if centre > 0 else ""
        return _Offer(kind, {"runs": size, "replicates": replicates, "centre_points": centre}, why, "linear")

    size, resolution = _largest_fraction(request)
    if resolution >= 5:
        yield filled("fractional", size, "main effects and interactions of two factors are all clear of each other")
    if count >= 5 and 2 * numbers > count and runs > 2 * count and is_centred(space):
        with suppress(InputError):
            size_of_three = max((n for n in definitive_patterns(space) if n <= runs), default=runs)
            why = "main effects are clear of interactions and of curvature, and a curved factor shows itself"
            yield _Offer("definitive-screening", {"runs": size_of_three}, why, "linear")
    if resolution == 4:
        yield filled("fractional", size, "at resolution IV, main effects are clear of interactions of two factors")
    if count < (size := runs // 4 * 4):
        clear = size % 8 == 0 and size >= 2 * count
        aliasing = " and clear of interactions" if clear else ", but interactions bias them"
        yield filled("plackett-burman", size, f"main effects are orthogonal{aliasing}")


def _is_worth_folding(request: _Request) -> bool:
    """Whether the previous runs have two levels and resolution III, and their mirror image suits the budget."""
    done = request.done
    return len(done) <= request.runs < 2 * len(done) and resolution_of(word_lengths_of_runs(request.space, done)) == 3


def _model(request: _Request) -> Iterator[_Offer]:
    space, runs = request.space, request.runs
    if request.study.deterministic and not request.terms:
        yield from _explore(request, "without noise, repeats tell nothing, and runs spread evenly suit kriging")
        return
    if request.terms:
        yield from _optimal(request, [request.terms], "I")
        return
    names, numbers = list(space.factors), with_middle(space)
    if request.is_plain and numbers == varied(space) and 2 <= len(numbers) <= 8 and is_centred(space):
        why = "it estimates a full quadratic, and its centre points measure the noise"
        centre = runs - len(fraction(len(numbers), resolution=5)) - 2 * len(numbers)
        if 2 <= centre <= 6 and request.blocks == 1:
            yield _Offer("central-composite", {"centre_points": centre}, why, "quadratic")
        if len(numbers) >= 3:
            from pydoe import bbdesign

            if 3 <= (centre := runs - len(bbdesign(len(numbers), center=0))) <= 6:
                yield _Offer("box-behnken", {"centre_points": centre}, why, "quadratic")
    curved = [names[j] for j in varied(space)] + [f"{names[j]}^2" for j in numbers]
    between: list[Terms] = [] if space.mixture or not numbers else ["interactions", curved]
    yield from _optimal(request, ["quadratic", *between, "linear"], "I")


def _optimal(request: _Request, models: list[Terms], criterion: str) -> Iterator[_Offer]:
    """For each model in turn. The design refuses one that the runs cannot estimate."""
    space = request.space
    allowed_for = {
        "the mixture": space.mixture,
        "the constraints": len(space.constraints) > bool(space.mixture),
        "the categories": space.categories,
        "the previous runs": len(request.done),
    }
    for terms in models:
        named = f"the {terms} model" if isinstance(terms, str) else "the listed terms"
        if terms is not models[0]:
            named = f"{named if isinstance(terms, str) else 'main effects and squares'}, as a quadratic needs more runs"
        options: dict[str, Any] = {"runs": request.runs, "terms": terms, "criterion": criterion}
        why = f"it is {criterion}-optimal for {named}"
        if allowed := [what for what, applies in allowed_for.items() if applies]:
            why += f"; it allows for {listed(allowed)}"
        if request.hard or request.whole_plots:
            options |= {"whole_plots": request.whole_plots} if request.whole_plots else {}
            yield _Offer("split-plot", options, f"{request.hard} is hard to change, so runs share it; {why}", terms)
        else:
            yield _Offer("mixture" if space.mixture else "optimal", options, why, terms)


_PURPOSES = {"screen": _screen, "model": _model, "explore": _explore}
