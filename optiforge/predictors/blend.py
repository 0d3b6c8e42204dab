"""A weighted mean of predictors."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optiforge.arrays import Array, chunks
from optiforge.predictors.base import Moments, Predictor


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    members: tuple[Predictor, ...]
    weights: Array
    noise: float  # added for members that have no notion of their own error

    def mean(self, X: Array) -> Array:
        parts = (X[rows] for rows in chunks(*X.shape))
        return np.concatenate([self.weights @ [member.mean(part) for member in self.members] for part in parts])

    def moments(self, X: Array) -> Moments:
        parts = (X[rows] for rows in chunks(*X.shape))
        return Moments(*np.hstack([self.mixed(member.moments(part) for member in self.members) for part in parts]))

    def mixed(self, members: Iterable[Moments]) -> Moments:
        """`moments`, from those of the members."""
        blended = mixture(members, self.weights)
        return blended._replace(noise=blended.noise + self.noise)


def mixture(members: Iterable[Moments], weights: Array) -> Moments:
    """Mix each member's moments by its weight. Where the members disagree, the mean is that much less certain."""
    weighted = [(weight, Moments(*member)) for weight, member in zip(weights, members, strict=True)]
    mean: Any = sum(weight * member.mean for weight, member in weighted)
    variance: Any = sum(weight * (member.variance + (member.mean - mean) ** 2) for weight, member in weighted)
    noise: Any = sum(weight * member.noise for weight, member in weighted)
    return Moments(mean, variance, noise)
