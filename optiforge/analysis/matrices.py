"""Least squares on model matrices of any length. A long one is never held whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import qr
from scipy.linalg.lapack import dgeqrt
from scipy.sparse.linalg import LinearOperator

from optiforge.arrays import Array, chunks
from optiforge.terms import Basis, independent_columns

TOLERANCE = 1e-8  # of a column's length, below which what is left of it is rounding error

Orthonormal: TypeAlias = Array | LinearOperator  # columns that are used only as in Q @ a and Q.T @ b

_CELLS = 2**21  # of a matrix that is held whole


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """The columns of a basis at the inputs Z, less their offsets, and then some extra columns."""

    Z: Array
    basis: Basis
    offsets: Array
    extra: Array

    @property
    def width(self) -> int:
        return len(self.basis) + self.extra.shape[1]

    def __getitem__(self, rows: slice) -> Array:
        columns = self.basis.matrix(self.Z[rows])
        if self.offsets.any():
            columns -= self.offsets
        return np.hstack([columns, self.extra[rows]]) if self.extra.size else columns

    def parts(self) -> Iterator[tuple[slice, Array]]:
        return ((rows, self[rows]) for rows in chunks(len(self.Z), self.width))

    def times(self, weights: Array) -> Array:
        return np.concatenate([part @ weights for _, part in self.parts()])

    def transposed_times(self, values: Array) -> Array:
        return np.asarray(sum(part.T @ values[rows] for rows, part in self.parts()))

    def shortened(self) -> Array:
        """R of the QR factors: columns with the same lengths and angles, in no more rows than there are columns."""
        R, step = np.empty((0, self.width)), max(_CELLS // self.width, 2 * self.width)
        for start in range(0, len(self.Z), step):
            stack = np.hstack([R.T, self[start : start + step].T]).T  # in Fortran order, which LAPACK works on in place
            R = np.triu(dgeqrt(min(64, *stack.shape), stack, overwrite_a=True)[0][: self.width])
        return R

    def factors(self, shortened: Array | None = None) -> tuple[Orthonormal, Array]:
        """Orthonormal columns Q with the same span, and the weights that make them: Q = matrix @ weights.

        Columns that are known to be independent may come `shortened`, which saves a pass over a long matrix.
        """
        is_long = len(self.Z) * self.width > _CELLS
        if shortened is None:
            kept = independent_columns(columns := self.shortened() if is_long else self[:])
        else:
            kept, columns = np.ones(self.width, bool), shortened if is_long else self[:]
        weights = np.zeros((self.width, kept.sum()))
        Q, weights[kept] = factors(columns[:, kept])
        return self._operator(weights) if is_long else Q, weights

    def _operator(self, weights: Array) -> LinearOperator:
        def forth(coordinates: Array) -> Array:
            return self.times(weights @ coordinates)

        def back(values: Array) -> Array:
            return weights.T @ self.transposed_times(values)

        shape = len(self.Z), weights.shape[1]
        return LinearOperator(shape, matvec=forth, matmat=forth, rmatvec=back, rmatmat=back, dtype=float)


def factors(X: Array) -> tuple[Array, Array]:
    """Q, and the inverse of R, where X = Q R."""
    Q, R = qr(X, mode="economic", check_finite=False)
    return Q, np.linalg.inv(R)


def span(matrix: Array) -> Array:
    """Orthonormal columns that span the same space."""
    return qr(matrix[:, independent_columns(matrix)], mode="economic", overwrite_a=True, check_finite=False)[0]


def beyond(Q: Orthonormal, columns: Array) -> Array:
    """What `Q` leaves of some columns."""
    return columns - Q @ (Q.T @ columns)


def cosines(first: Array, second: Array) -> Array:
    """Of the angle between each column and each of the second; 0 for a column of zeros."""
    lengths = (np.linalg.norm(columns, axis=0) for columns in (first, second))
    return first.T @ second / np.outer(*(np.where(length > TOLERANCE, length, np.inf) for length in lengths))


def parallel(first: Array, second: Array) -> Array:
    """For each pair of columns, whether one is a multiple of the other."""
    return np.abs(cosines(first, second)) > 1 - TOLERANCE
