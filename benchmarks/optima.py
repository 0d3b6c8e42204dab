"""Optimization problems whose answers are known. All are synthetic, and every objective is minimized."""

from collections.abc import Callable
from dataclasses import dataclass, field

import moocore
import numpy as np
from scipy.fft import dct
from scipy.stats import qmc

from benchmarks.functions import hartmann6


@dataclass(frozen=True)
class Problem:
    """`function` takes one setting and gives the objectives, then the constraints, which are met at or below 0.

    An input lies in 0..1, unless it is a whole number or a category with the values 0, 1, ... below its count.
    """

    function: Callable[[np.ndarray], float | list[float]]
    inputs: int
    budget: int
    best: float  # the minimum, or the hypervolume of the true front
    reference: tuple[float, ...] = ()  # of the hypervolume
    constraints: int = 0
    noise: float = 0.0
    whole: dict[int, int] = field(default_factory=dict)
    categories: dict[int, int] = field(default_factory=dict)

    @property
    def objectives(self) -> int:
        return len(self.reference) or 1

    def start(self, seed: int) -> np.ndarray:
        """A Latin hypercube of 2d + 2 runs."""
        return self.settings(qmc.LatinHypercube(self.inputs, rng=seed).random(2 * self.inputs + 2))

    def settings(self, U: np.ndarray) -> np.ndarray:
        """For points of the unit cube."""
        counts = self.whole | self.categories
        return np.column_stack([np.floor(u * counts[j]) if j in counts else u for j, u in enumerate(U.T)])

    def regrets(self, X: np.ndarray) -> np.ndarray:
        """After each run: how far the best feasible runs so far, without their noise, fall short of the answer."""
        F, G = np.hsplit(np.array([np.atleast_1d(self.function(x)) for x in X]), [self.objectives])
        feasible = (G <= 0).all(axis=1)
        if not self.reference:
            return np.minimum.accumulate(np.where(feasible, F[:, 0], np.inf)) - self.best
        F[~feasible] = self.reference
        return self.best - np.array([moocore.hypervolume(F[: i + 1], ref=self.reference) for i in range(len(F))])


def branin(u: np.ndarray) -> float:
    a, b = 15 * u[0] - 5, 15 * u[1]
    return (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def goldstein_price(u: np.ndarray) -> float:
    a, b = 4 * u - 2
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    return first * (30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2))


def rosenbrock(u: np.ndarray) -> float:
    x = 4 * u - 2
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def hartmann3(u: np.ndarray) -> float:
    widths = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
    centres = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])
    return -np.exp(-((u - centres) ** 2 * widths).sum(axis=1)) @ [1, 1.2, 3, 3.2]


def gramacy(u: np.ndarray) -> list[float]:
    a, b = u
    return [a + b, 1.5 - a - 2 * b - np.sin(2 * np.pi * (a**2 - 2 * b)) / 2, a**2 + b**2 - 1.5]


def mixed_branin(x: np.ndarray) -> float:
    """Three materials scale and shift Branin's function, and a whole number is best at 6."""
    scale, offset = [(1.0, 3.0), (1.4, 0.0), (0.7, 6.0)][int(x[3])]
    return scale * branin(x) + offset + 0.4 * (x[2] - 6) ** 2


def camel(u: np.ndarray) -> float:
    a, b = 6 * u[0] - 3, 4 * u[1] - 2
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def styblinski_tang(u: np.ndarray) -> float:
    x = 10 * u - 5
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2


def levy(u: np.ndarray) -> float:
    w = 1 + (20 * u - 11) / 4
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    return np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def g24(u: np.ndarray) -> list[float]:
    a, b = 3 * u[0], 4 * u[1]
    return [-a - b, b - 2 * a**4 + 8 * a**3 - 8 * a**2 - 2, b - 4 * a**4 + 32 * a**3 - 88 * a**2 + 96 * a - 36]


def mixed_wells(x: np.ndarray) -> float:
    """Each of four categories has a tilted well in a place of its own, and a whole number is best at 2."""
    a, b, depth = [(0.2, 0.7, 1.0), (0.35, 0.55, 1.3), (0.6, 0.6, 0.8), (0.45, 0.3, 1.1)][int(x[3])]
    a, b = x[0] - a, x[1] - b
    return -depth / (1 + 8 * a**2 + 6 * a * b + 5 * b**2) + 0.02 * (x[2] - 2) ** 2


def zdt1(u: np.ndarray) -> list[float]:
    g = 1 + 9 * u[1:].mean()
    return [u[0], g - np.sqrt(u[0] * g)]


def dtlz2(u: np.ndarray) -> list[float]:
    radius, (a, b) = 1 + np.sum((u[2:] - 0.5) ** 2), u[:2] * np.pi / 2
    return [radius * np.cos(a) * np.cos(b), radius * np.cos(a) * np.sin(b), radius * np.sin(a)]


def branin_currin(u: np.ndarray) -> list[float]:
    a, decay = u[0], 1 - np.exp(-0.5 / np.maximum(u[1], 1e-12))
    return [branin(u), decay * (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (100 * a**3 + 500 * a**2 + 4 * a + 20)]


def fonseca(u: np.ndarray) -> list[float]:
    return [1 - np.exp(-np.sum((4 * u - 2 + side / np.sqrt(len(u))) ** 2, axis=0)) for side in (-1, 1)]


def rippled_valley(u: np.ndarray) -> float:
    z = _rotated(u - [0.3, 0.75, 0.6, 0.2, 0.85])
    return z**2 @ [1, 30, 3, 10, 0.5] + 0.1 * np.sum(1 - np.cos(9 * z))


def rotated_ackley(u: np.ndarray) -> float:
    z = 8 * _rotated(u - [0.7, 0.25, 0.4])
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(z**2))) - np.exp(np.cos(2 * np.pi * z).mean())


def beale(u: np.ndarray) -> float:
    a, b = 9 * u - 4.5
    return np.sum(([1.5, 2.25, 2.625] - a + a * b ** np.arange(1, 4)) ** 2)


def warpage(u: np.ndarray) -> float:
    """Three distortions that depend on several settings each, and that all vanish at one setting."""
    melt, mold, pressure, time = u
    packing = (0.3 + pressure) * (1 - np.exp(-3 * time)) / (1.1 * (1 - np.exp(-1.8)))
    distortions = [packing - 1, melt - 0.35 + 0.8 * (mold - 0.15) * pressure, np.sin(2 * (mold - 0.15) * (1 + melt))]
    return np.sqrt(0.04 + np.sum(np.square(distortions)) + 0.3 * (time - 0.6) ** 2)


def cantilever(u: np.ndarray) -> list[float]:
    """The weight of five hollow sections, and by how much the tip bends too far."""
    widths = 1.5 + 8.5 * u
    return [0.0624 * widths.sum(), _BENDING @ widths**-3 - 1]


def truss(u: np.ndarray) -> list[float]:
    """The volume of four bars, and how far their joint moves."""
    a, b, c, d = (low + (3 - low) * share for low, share in zip([1, 2**0.5, 2**0.5, 1], u, strict=True))
    return [2 * a + 2**0.5 * (b + c) + d, 2 / a + 8**0.5 * (1 / b - 1 / c) + 2 / d]


def poloni(u: np.ndarray) -> list[float]:
    def waves(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
        return np.array([[0.5, -2, 1, -1.5], [1.5, -1, 2, -0.5]]) @ [np.sin(a), np.cos(a), np.sin(b), np.cos(b)]

    a, b = np.pi * (2 * u - 1)
    return [1 + np.sum((waves(a, b).T - waves(1, 2)) ** 2, axis=-1), (a + 3) ** 2 + (b + 1) ** 2]


def _rotated(x: np.ndarray) -> np.ndarray:
    return dct(x, type=4, norm="ortho")


def _volume(function: Callable, U: np.ndarray, reference: tuple[float, ...]) -> float:
    """The hypervolume of dense settings, a column each, that cover the true front."""
    return moocore.hypervolume(np.transpose(function(U)), ref=reference)


_CORNER = np.reshape(np.meshgrid(np.linspace(0, 0.13, 700), np.linspace(0.8, 1, 700)), (2, -1))
_DIAGONAL = np.tile(0.5 + np.linspace(-1, 1, 100_000) / (4 * np.sqrt(3)), (3, 1))
_SQUARE = np.reshape(np.meshgrid(*[np.linspace(0, 1, 700)] * 2), (2, -1))
_BARS = np.linspace(0.7, 3, 100_000) * np.array([[1], [2**0.5], [0], [2**0.5]])  # each bar pays alike for its volume
_THINNEST = np.array([[1], [2**0.5], [2**0.5], [1]])
_BARS = np.clip((_BARS - _THINNEST) / (3 - _THINNEST), 0, 1)
_BENDING = np.array([61, 37, 19, 7, 1])

# The methods were developed on these ...
TUNED = {
    "Branin": Problem(branin, 2, 30, 5 / (4 * np.pi)),
    "Goldstein-Price": Problem(goldstein_price, 2, 40, 3),
    "Rosenbrock": Problem(rosenbrock, 4, 50, 0),
    "Hartmann-6": Problem(lambda u: hartmann6(u[None])[0], 6, 60, -3.322368011),
    "Hartmann-3, noisy": Problem(hartmann3, 3, 35, -3.862779787, noise=0.1),
    "Gramacy, constrained": Problem(gramacy, 2, 30, 0.599788052, constraints=2),
    "Branin, mixed": Problem(mixed_branin, 4, 35, 7 / (4 * np.pi), whole={2: 10}, categories={3: 3}),
    "ZDT1": Problem(zdt1, 5, 36, 0.21 + 2 / 3, (1.1, 1.1)),
    "DTLZ2, 3 objectives": Problem(dtlz2, 4, 28, 1.1**3 - np.pi / 6, (1.1, 1.1, 1.1)),
    "Six-hump camel": Problem(camel, 2, 30, -1.031628453),
    "Styblinski-Tang": Problem(styblinski_tang, 3, 40, -39.16616570 * 3),
    "Levy": Problem(levy, 4, 45, 0),
    "Branin, noisy": Problem(branin, 2, 30, 5 / (4 * np.pi), noise=1.0),
    "G24, constrained": Problem(g24, 2, 25, -5.508013272, constraints=2),
    "Wells, mixed": Problem(mixed_wells, 4, 35, -1.3, whole={2: 8}, categories={3: 4}),
    "Branin-Currin": Problem(branin_currin, 2, 30, _volume(branin_currin, _CORNER, (18, 6)), (18, 6)),
    "Fonseca-Fleming": Problem(fonseca, 3, 30, _volume(fonseca, _DIAGONAL, (1.1, 1.1)), (1.1, 1.1)),
}
# ... and nothing was chosen by the results on these.
HELD_OUT = {
    "Rippled valley, rotated": Problem(rippled_valley, 5, 45, 0),
    "Ackley, rotated": Problem(rotated_ackley, 3, 35, 0),
    "Beale": Problem(beale, 2, 30, 0),
    "Warpage, noisy": Problem(warpage, 4, 35, 0.2, noise=0.02),
    "Cantilever, constrained": Problem(cantilever, 5, 35, 0.0624 * np.sum(_BENDING**0.25) ** (4 / 3), constraints=1),
    "Four-bar truss": Problem(truss, 4, 28, _volume(truss, _BARS, (16, 4.4)), (16, 4.4)),
    "Poloni": Problem(poloni, 2, 28, _volume(poloni, _SQUARE, (18, 28)), (18, 28)),
}
