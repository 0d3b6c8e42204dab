"""Quick polynomials of the settings, against which readings and their order are checked."""

from collections.abc import Iterator

import numpy as np

from optiforge.arrays import Array
from optiforge.predictors import Encoding
from optiforge.study import Space
from optiforge.terms import Basis, choose_basis, independent_columns

_MOST_TERMS = 250
_MOST_CELLS = 2**22  # of the matrix of a quadratic


def polynomials(space: Space, X: Array, *, spare: float) -> Iterator[tuple[Encoding, Basis]]:
    """The mean, a plane and a quadratic, less the terms that X cannot separate, while they leave `spare` runs over."""
    levels = np.array([space.categories.get(j, 0) for j in range(X.shape[1])])
    encoding = Encoding.standardizing(X, levels)
    Z = encoding.scaled(X)
    plane = encoding.plane_terms
    for terms, size in [("constant", 1), ("linear", plane), ("quadratic", plane * (plane + 1) // 2)]:
        if size > _MOST_TERMS or (size > plane and size * len(X) > _MOST_CELLS):
            return
        basis = choose_basis(terms, list(space.factors), levels)
        basis = basis[independent_columns(basis.matrix(Z))]
        if size > 1 and len(X) - len(basis) < spare:
            return
        yield encoding, basis
