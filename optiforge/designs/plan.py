"""From a study to a numbered run sheet."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from optiforge.designs.choice import choose
from optiforge.designs.groups import read_earlier, run_table
from optiforge.designs.kinds import lay_out
from optiforge.designs.region import is_new
from optiforge.errors import InputError, OptiforgeWarning, check_seed
from optiforge.files import PathLike
from optiforge.study import Study


def design(
    study: Study,
    kind: str | None = None,
    *,
    runs: int | None = None,
    purpose: str | None = None,
    seed: int | None = None,
    previous: pd.DataFrame | PathLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A randomized plan: `run`, then `block` and `whole_plot` if it has them, then each factor in its own unit.

    `kind` is a key of `KINDS`. Besides its own options, it takes `centre_points`, `replicates`, `blocks` and
    `whole_plots`; one that is None counts as not given. With no kind, one is chosen for the `purpose` ("screen",
    "model" or "explore") within `runs`, and `plan.attrs` holds the `kind` and the `reason`. With `previous`, a table
    of earlier runs or its path, the plan holds only the new runs, numbered on.
    """
    options = {name: value for name, value in {"runs": runs, **options}.items() if value is not None}
    if "run" in [*study.factors, *map(study.column, [*study.factors, *study.measured])]:
        raise InputError("a plan numbers its rows in the column 'run'; give the study's 'run' another name")
    if kind is not None and purpose is not None:
        raise InputError("a purpose chooses the kind of design; give one or the other")
    check_seed(seed)

    rng = np.random.default_rng(seed)
    earlier = read_earlier(study, previous)
    if kind is None:
        layout, about = choose(study, purpose, options, rng, earlier)
    else:
        layout = lay_out(study.space, kind, options, rng, earlier)
        about = {"kind": kind, "terms": layout.terms}
    failed = earlier.layout.X[earlier.failed]
    if len(failed) and (again := (~is_new(np.unique(layout.X, axis=0), failed)).sum()):
        warnings.warn(
            f"this plan repeats {again} of the settings that failed; if they cannot be run, rule them out with a "
            "constraint or narrower ranges",
            OptiforgeWarning,
            stacklevel=2,
        )
    plan = run_table(study, layout, earlier.last, rng)
    plan.attrs = {key: value for key, value in about.items() if value is not None}
    return plan
