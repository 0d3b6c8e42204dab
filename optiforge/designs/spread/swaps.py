"""The compiled inner loop of the Latin hypercube search. Importing it loads numba."""

from numba import njit

from optiforge.arrays import Array
from optiforge.compiled import cached_njit

_TOUCHING = 1e-12  # added to squared distances, so that equal runs have a finite energy
_FAR = 1e6


@cached_njit(fastmath=True, error_model="numpy")
def swap(Z: Array, X: Array, pairs: Array, columns: Array, near: Array) -> None:
    """For each pair of runs, exchange each of `columns` in turn where that spreads the runs. Works in place.

    Z holds coordinates, shape (factors, runs), and X the settings that move with them. A factor adds at most 1 to a
    squared distance, so level indices serve as coordinates. The energy is the sum of distance^-32, the criterion of
    Morris and Mitchell (1995), and a swap stands if it lowers that. `near` is room for the squared distances from
    the two runs, shape (2, runs): no n x n matrix is kept.
    """
    factors, runs = Z.shape
    for move in range(len(pairs)):
        a, b = pairs[move, 0], pairs[move, 1]
        for i in range(runs):
            near[0, i] = near[1, i] = _TOUCHING
        for k in range(factors):
            za, zb = Z[k, a], Z[k, b]
            for i in range(runs):
                near[0, i] += _gap(za, Z[k, i])
                near[1, i] += _gap(zb, Z[k, i])
        near[0, a] = near[0, b] = near[1, a] = near[1, b] = _FAR  # no swap changes the distance within the pair
        energy = 0.0
        for i in range(runs):
            energy += _energy(near[0, i], near[1, i])

        for k in columns:
            za, zb = Z[k, a], Z[k, b]
            trial = 0.0
            for i in range(runs):
                change = _gap(zb, Z[k, i]) - _gap(za, Z[k, i])
                trial += _energy(near[0, i] + change, near[1, i] - change)
            if trial < energy:
                energy = trial
                for i in range(runs):
                    change = _gap(zb, Z[k, i]) - _gap(za, Z[k, i])
                    near[0, i] += change
                    near[1, i] -= change
                Z[k, a], Z[k, b] = zb, za
                X[a, k], X[b, k] = X[b, k], X[a, k]


@njit(fastmath=True)
def _gap(a: float, b: float) -> float:
    square = (a - b) * (a - b)
    return square if square < 1.0 else 1.0


@njit(fastmath=True, error_model="numpy")
def _energy(first: float, second: float) -> float:
    """The sum of two squared distances, each to the power -16, for the price of one division."""
    inverse = 1.0 / (first * second)
    a, b = first * inverse, second * inverse
    for _ in range(4):
        a, b = a * a, b * b
    return a + b
