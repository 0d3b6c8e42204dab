"""Sobol' indices: the share of a response's variance that each factor accounts for."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from optiforge.arrays import Array
from optiforge.errors import check_seed, whole_number
from optiforge.study import Space

_MOST_SAMPLES = 2**20


def sobol_indices(
    function: Callable[[Array], Mapping[str, Array]], space: Space, *, samples: int, seed: int | None
) -> pd.DataFrame:
    """`first` (Saltelli et al., 2010) and `total` (Jansen, 1999), with factors independent and uniform.

    The components of a mixture cannot vary independently, so they count as one factor, named as their sum.
    """
    from scipy.stats import qmc

    check_seed(seed)
    samples = whole_number("samples", samples, most=_MOST_SAMPLES)
    inputs = len(space.factors)
    U = qmc.Sobol(2 * inputs, rng=np.random.default_rng(seed)).random_base2(max(samples - 1, 1).bit_length())
    A, B = space.from_unit(U[:, :inputs]), space.from_unit(U[:, inputs:])
    at_a, at_b = function(A), function(B)
    names, parts = list(space.factors), space.mixture.columns if space.mixture else []
    groups = [parts if j in parts else [j] for j in range(inputs) if j not in parts[1:]]
    mixed = {
        " + ".join(names[j] for j in group): function(np.where(np.isin(range(inputs), group), B, A)) for group in groups
    }
    rows = []
    for response in at_a:
        a, b = at_a[response], at_b[response]
        both = np.concatenate([a, b])
        variance = both.var() if np.ptp(both) > 1e-12 * np.abs(both).max() else np.inf
        for factor, at_mixed in mixed.items():
            change = at_mixed[response] - a
            first, total = np.mean((b - both.mean()) * change), np.mean(change**2) / 2
            rows.append((response, factor, *np.clip([first / variance, total / variance], 0, 1)))
    return pd.DataFrame(rows, columns=["response", "factor", "first", "total"]).set_index(["response", "factor"])
