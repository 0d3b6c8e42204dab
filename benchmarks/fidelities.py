"""Standard problems with an expensive function and a cheap one. Each takes points of the unit cube."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.functions import borehole, piston

Function = Callable[[np.ndarray], np.ndarray]


class Problem(NamedTuple):
    expensive: Function
    cheap: Function
    inputs: int
    runs: int  # of the expensive function
    simulations: int  # of the cheap one


def forrester(U: np.ndarray) -> np.ndarray:
    return (6 * U[:, 0] - 2) ** 2 * np.sin(12 * U[:, 0] - 4)


def forrester_cheap(U: np.ndarray) -> np.ndarray:
    return forrester(U) / 2 + 10 * (U[:, 0] - 0.5) - 5


def currin(U: np.ndarray) -> np.ndarray:
    a, b = U.T
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return (1 - np.exp(-0.5 / np.maximum(b, 1e-12))) * ratio


def currin_cheap(U: np.ndarray) -> np.ndarray:
    return np.mean([currin(U + np.array([a, b])) for a in (-0.05, 0.05) for b in (-0.05, 0.05)], axis=0)


def park(U: np.ndarray) -> np.ndarray:
    a, b, c, d = U.T
    return (np.sqrt(a**2 + (b + c**2) * d) - a) / 2 + (a + 3 * d) * np.exp(1 + np.sin(c))


def park_cheap(U: np.ndarray) -> np.ndarray:
    a, b, c, _ = U.T
    return (1 + np.sin(a) / 10) * park(U) - 2 * a + b**2 + c**2 + 0.5


def borehole_cheap(U: np.ndarray) -> np.ndarray:
    return borehole(U, 5, 1.5)


def branin(U: np.ndarray) -> np.ndarray:
    a, b = 15 * U[:, 0] - 5, 15 * U[:, 1]
    return (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def branin_cheap(U: np.ndarray) -> np.ndarray:
    """A root of the shifted function, with a tilt: no multiple of it fits."""
    return 10 * np.sqrt(branin(U - 0.05)) + 30 * U[:, 0] - 45 * U[:, 1]


def wave(U: np.ndarray) -> np.ndarray:
    return (U[:, 0] - np.sqrt(2)) * wave_cheap(U) ** 2


def wave_cheap(U: np.ndarray) -> np.ndarray:
    return np.sin(8 * np.pi * U[:, 0])


def camel(U: np.ndarray) -> np.ndarray:
    a, b = 4 * U.T - 2
    return 4 * a**2 - 2.1 * a**4 + a**6 / 3 + a * b - 4 * b**2 + 4 * b**4


def camel_cheap(U: np.ndarray) -> np.ndarray:
    return camel(0.5 + 0.7 * (U - 0.5)) + np.prod(4 * U - 2, axis=1) - 15


def piston_cheap(U: np.ndarray) -> np.ndarray:
    """Blind to the last four inputs."""
    return piston(np.where(np.arange(7) < 3, U, 0.5))


PROBLEMS = {
    "Forrester": Problem(forrester, forrester_cheap, 1, 5, 15),
    "Currin": Problem(currin, currin_cheap, 2, 10, 40),
    "Park": Problem(park, park_cheap, 4, 12, 60),
    "borehole": Problem(borehole, borehole_cheap, 8, 16, 80),
    "Branin": Problem(branin, branin_cheap, 2, 12, 40),
    "wave": Problem(wave, wave_cheap, 1, 14, 50),
    "camel": Problem(camel, camel_cheap, 2, 12, 40),
    "piston": Problem(piston, piston_cheap, 7, 14, 70),
}
