"""Correlation functions. Each gives its value and its slope.

The radial ones depend on s = Σ θ_k d_k², and the others are products over the inputs of a function of θ_k |d_k|,
as in the DACE toolbox (Lophaven, Nielsen and Søndergaard, 2002).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from optiforge.arrays import Array

# From s, which it may overwrite, to the value and, if asked for, the derivative by s. Exports record these too.
Profile = Callable[[Array, bool], tuple[Array, Array | None]]

_LAST_EXPONENT = 60  # exp(-t) stops falling here, since subnormal numbers slow a factorization down many times


def _gaussian(s: Array, sloped: bool) -> tuple[Array, Array | None]:
    value = np.exp(np.negative(s, out=s), out=s)
    return value, -value if sloped else None


def _matern32(s: Array, sloped: bool) -> tuple[Array, Array | None]:
    exponent = np.multiply(np.sqrt(s, out=s), -np.sqrt(3), out=s)
    decay = np.exp(exponent)
    value = np.subtract(1, exponent, out=s)
    value *= decay
    return value, np.multiply(decay, -1.5, out=decay) if sloped else None


def _matern52(s: Array, sloped: bool) -> tuple[Array, Array | None]:
    exponent = np.sqrt(s)
    exponent *= -np.sqrt(5)
    decay = np.exp(exponent)
    linear = np.subtract(1, exponent, out=exponent)
    s *= 5 / 3
    s += linear
    s *= decay
    return s, np.multiply(np.multiply(linear, decay, out=decay), -5 / 6, out=decay) if sloped else None


def _exponential(u: Array) -> tuple[Array, Array]:
    value = np.exp(-np.minimum(u, _LAST_EXPONENT))
    return value, -value


def _compact(coefficients: list[float], u: Array) -> tuple[Array, Array]:
    """A polynomial in u that reaches zero at u = 1 and stays there."""
    return np.polyval(coefficients, np.minimum(u, 1)), np.polyval(np.polyder(coefficients), u) * (u < 1)


def _spline(u: Array) -> tuple[Array, Array]:
    near, far = _compact([30, -15, 0, 1], u), _compact([-1.25, 3.75, -3.75, 1.25], u)
    return np.where(u <= 0.2, near[0], far[0]), np.where(u <= 0.2, near[1], far[1])


RADIAL: dict[str, Profile] = {"gaussian": _gaussian, "matern52": _matern52, "matern32": _matern32}
_FARTHEST = {"gaussian": _LAST_EXPONENT, "matern52": _LAST_EXPONENT**2 / 5, "matern32": _LAST_EXPONENT**2 / 3}  # in s
PRODUCT: dict[str, Callable[[Array], tuple[Array, Array]]] = {
    "exponential": _exponential,
    "linear": lambda u: _compact([-1, 1], u),
    "spherical": lambda u: _compact([0.5, 0, -1.5, 1], u),
    "cubic": lambda u: _compact([2, -3, 0, 1], u),
    "spline": _spline,
}


@dataclass(frozen=True, eq=False)
class Kernel:
    """A correlation function with one θ for each column of the points."""

    correlation: str
    theta: Array

    @property
    def is_radial(self) -> bool:
        return self.correlation in RADIAL

    def matrix(self, A: Array, B: Array, lifted_b: Array | None = None) -> Array:
        """The correlations between two sets of points, shape (len(A), len(B)). `lifted_b` saves work on B."""
        if self.is_radial:
            return self._profile(squared_distances(A, B, self.theta, lifted_b), sloped=False)[0]
        R = np.ones((len(A), len(B)))
        for a, b, theta in zip(A.T, B.T, self.theta, strict=True):
            R *= PRODUCT[self.correlation](theta * np.abs(a[:, None] - b))[0]
        return R

    def radial(self, A: Array, B: Array) -> tuple[Array, Array]:
        """The matrix of a radial kernel, and its derivative by s."""
        return self._profile(squared_distances(A, B, self.theta), sloped=True)

    def _profile(self, s: Array, *, sloped: bool) -> tuple[Array, Any]:
        return RADIAL[self.correlation](s.clip(0, _FARTHEST[self.correlation], out=s), sloped)

    def slopes(self, A: Array, B: Array) -> Iterator[tuple[Array, Array]]:
        """For one column after another: the differences a - b, and the matrix's derivative by them."""
        shared = self.radial(A, B)[1] if self.is_radial else self.matrix(A, B)
        for a, b, theta in zip(A.T, B.T, self.theta, strict=True):
            difference = a[:, None] - b
            if self.is_radial:
                yield difference, 2 * theta * difference * shared
            else:
                value, slope = PRODUCT[self.correlation](theta * np.abs(difference))
                yield difference, theta * np.sign(difference) * shared * slope / np.where(value > 0, value, np.inf)


def squared_distances(A: Array, B: Array, theta: Array, lifted_b: Array | None = None) -> Array:
    """Σ θ (a - b)² for all pairs, as a² - 2ab + b² in one matrix product. Rounding can leave one just below 0."""
    left = np.concatenate([A.T, [A**2 @ theta, np.ones(len(A))]]).T
    return left @ (lifted(B, theta) if lifted_b is None else lifted_b)


def lifted(B: Array, theta: Array) -> Array:
    """The part of that product that depends on B."""
    return np.concatenate([(B * (-2 * theta)).T, [np.ones(len(B)), B**2 @ theta]])
