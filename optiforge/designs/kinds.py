"""The kinds of design, and the options that all of them share."""

import inspect
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from optiforge.arrays import Array, one_thread
from optiforge.designs.blocks import in_blocks, in_whole_plots
from optiforge.designs.classical.definitive import definitive_screening
from optiforge.designs.classical.fractional import fold_over, fractional
from optiforge.designs.classical.simple import full_factorial, plackett_burman, star
from optiforge.designs.classical.surfaces import box_behnken, central_composite
from optiforge.designs.classical.taguchi import taguchi
from optiforge.designs.coding import centre_runs
from optiforge.designs.layout import Earlier, Layout, joint_labels
from optiforge.designs.limits import MOST_GRID_RUNS, check_size
from optiforge.designs.optimal.mixture import mixture
from optiforge.designs.optimal.plain import optimal
from optiforge.designs.optimal.split_plot import split_plot
from optiforge.designs.spread.latin import latin_hypercube
from optiforge.designs.spread.sobol import sobol
from optiforge.errors import InputError, look_up, whole_number
from optiforge.study import Space

# A kind maps a Space to settings, and its keyword-only parameters are its options. If it names them, it is handed
# `rng`, the `previous` settings, and all about them as `earlier`. Otherwise the runs already made are left out.
KINDS: dict[str, Callable[..., Array | Layout]] = {
    "full-factorial": full_factorial,
    "fractional": fractional,
    "fold-over": fold_over,
    "star": star,
    "plackett-burman": plackett_burman,
    "definitive-screening": definitive_screening,
    "central-composite": central_composite,
    "box-behnken": box_behnken,
    "taguchi": taguchi,
    "optimal": optimal,
    "split-plot": split_plot,
    "mixture": mixture,
    "lhs": latin_hypercube,
    "sobol": sobol,
}
_SHARED = ("centre_points", "replicates", "blocks", "whole_plots")
_signature = cache(inspect.signature)


def lay_out(space: Space, kind: str, options: dict[str, Any], rng: np.random.Generator, earlier: Earlier) -> Layout:
    """The new runs of a design, in no particular order. A shared option goes to the kind if that names it."""
    build = look_up("design kind", kind, KINDS)
    takes = _signature(build).parameters
    _check_options(kind, options)
    replicates = whole_number("replicates", options.get("replicates", 1), 1, MOST_GRID_RUNS)
    all_blocks = whole_number("blocks", options.get("blocks", 1), 1, MOST_GRID_RUNS)
    rounds = math.gcd(replicates, all_blocks)  # sets of whole replicates that share no block
    blocks = all_blocks // rounds if all_blocks > rounds else None  # in each round
    given = options | {"rng": rng, "previous": earlier.layout.X, "earlier": earlier, "blocks": blocks}
    with one_thread():
        built = build(space, **{name: value for name, value in given.items() if name in takes and value is not None})
    layout = built if isinstance(built, Layout) else Layout(built)

    if "centre_points" in options and "centre_points" not in takes:
        if layout.whole_plot is not None or space.mixture or kind == "mixture":
            raise InputError("centre_points does not apply to whole plots or to mixtures; use replicates or more runs")
        layout = _with_centre(space, layout, whole_number("centre_points", options["centre_points"], 0, MOST_GRID_RUNS))
    check_size(len(layout.X) * replicates, f"{replicates:,} × {len(layout.X):,}")
    if "whole_plots" in options and "whole_plots" not in takes:
        plots = whole_number("whole_plots", options["whole_plots"], 1, len(layout.X))
        layout = in_whole_plots(space, layout, plots, rng)
    layout = _repeated(layout, replicates // rounds, as_blocks=False)
    if blocks is not None and "blocks" not in takes:
        if layout.whole_plot is not None:
            raise InputError(
                "with whole plots, a block holds whole replicates; give a kind, and as many replicates as blocks"
            )
        layout = replace(layout, block=in_blocks(space, layout.X, blocks, rng))
    layout = _repeated(layout, rounds, as_blocks=rounds > 1)

    if not {"previous", "earlier"} & takes.keys():
        layout = _still_to_do(space, layout, earlier.layout.X)
    _check_constraints(space, layout.X, kind)
    return layout


def options_of(kind: str) -> dict[str, bool]:
    """The options of a kind's own, and whether each must be given."""
    parameters = _signature(look_up("design kind", kind, KINDS)).parameters.values()
    return {p.name: p.default is p.empty for p in parameters if p.kind is p.KEYWORD_ONLY}


def _check_options(kind: str, options: dict[str, Any]) -> None:
    own = options_of(kind)
    known = dict.fromkeys([*own, *_SHARED])
    for name in options:
        if name not in known:
            raise InputError(f"{name} does not apply to the {kind} design, which takes: {', '.join(known)}")
    for name, is_needed in own.items():
        if is_needed and name not in options:
            raise InputError(f"the {kind} design needs the option {name}")


def _with_centre(space: Space, layout: Layout, count: int) -> Layout:
    block = None if layout.block is None else np.r_[layout.block, np.arange(count) % (layout.block.max() + 1)]
    return replace(layout, X=np.vstack([layout.X, centre_runs(space, count)]), block=block)


def _repeated(layout: Layout, times: int, *, as_blocks: bool) -> Layout:
    """Copies of a layout. Each has whole plots of its own."""
    copy = np.arange(times).repeat(len(layout.X))
    block, plot = (None if labels is None else np.tile(labels, times) for labels in (layout.block, layout.whole_plot))
    return Layout(
        np.tile(layout.X, (times, 1)),
        joint_labels(copy, block) if as_blocks else block,
        None if plot is None else joint_labels(copy, plot),
        layout.terms,
    )


def _still_to_do(space: Space, layout: Layout, done: Array) -> Layout:
    """The runs that are left when each earlier run has struck out one with its setting."""
    made = Counter(map(tuple, space.scaled(done).round(9)))
    left = []
    for row, setting in enumerate(map(tuple, space.scaled(layout.X).round(9))):
        made[setting] -= 1
        if made[setting] < 0:
            left.append(row)
    if not left:
        raise InputError(
            f"the previous runs already hold all {len(layout.X)} runs of this design; lhs adds runs between them"
        )
    return layout[np.array(left)]


def _check_constraints(space: Space, X: Array, kind: str) -> None:
    for constraint, broken in zip(space.constraints, (space.violations(X) > 0).T, strict=True):
        if broken.any():
            example = ", ".join(f"{name} = {column.iloc[0]}" for name, column in space.decode(X[broken]).items())
            raise InputError(
                f"'{constraint}' rules out {broken.sum()} of the {len(X)} runs of the {kind} design, such as "
                f"{example}. Without them it would lose its balance; narrow the factors' ranges, or use optimal, lhs "
                "or sobol, which stay inside constraints"
            )
