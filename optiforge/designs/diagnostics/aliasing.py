"""Which terms a plan mixes up, wholly or in part."""

import numpy as np
import pandas as pd

from optiforge.arrays import Array

_WEAK = 0.1  # a correlation below this is not listed


def alias_table(matrix: Array, names: Array, terms: Array, blocks: Array) -> pd.DataFrame:
    """The pairs of columns that are correlated: `term`, `alias` and `correlation`, which is ±1 for a full alias.

    `terms` says which columns are contrasts of one term. The alias `block` stands for all contrasts of the blocks.
    """
    centred = matrix - matrix.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    unit = centred / np.where(lengths > 1e-9, lengths, np.inf)
    with_blocks = np.linalg.norm(np.linalg.qr(blocks - blocks.mean(axis=0))[0].T @ unit, axis=0)
    correlations = np.column_stack([np.triu(unit.T @ unit) * (terms[:, None] != terms), with_blocks]).round(9)
    first, second = np.nonzero(np.abs(correlations) >= _WEAK)
    aliases = np.append(names, "block")[second]
    return pd.DataFrame({"term": names[first], "alias": aliases, "correlation": correlations[first, second]})


def alias_matrix(fitted: Array, left_out: Array) -> Array:
    """How much of each coefficient that is left out ends up in each estimate. Shape (fitted, left out)."""
    return np.linalg.lstsq(fitted, left_out)[0].round(9) + 0.0


def chains(aliases: pd.DataFrame) -> list[str]:
    """The full aliases, as in `A = B:D = -C:E`."""
    full = aliases[aliases["correlation"].abs() == 1]
    heads = full[~full["term"].isin(full["alias"])]
    return [
        " = ".join([str(term), *np.where(pairs["correlation"] < 0, "-", "").astype(object) + pairs["alias"].to_numpy()])
        for term, pairs in heads.groupby("term", sort=False)
    ]
