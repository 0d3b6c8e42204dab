"""From a field over extra coordinates to the response: a constant plus a weighted sum of the field at some places."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from optiforge.arrays import Array
from optiforge.errors import InputError, listed
from optiforge.predictors import Encoding, Layers

Derivation = Callable[[Callable[..., Any]], Any]  # as in lambda u: 20 - (u(x=20) - u(x=0))

MAX_PLACES = 64


@dataclass(frozen=True, eq=False)
class Readout:
    places: Array  # shape (places, coordinates)
    weights: Array
    constant: float = 0.0

    @classmethod
    def of(cls, response: Derivation | None, coordinates: Mapping[str, Any]) -> Readout:
        """Found by trying `response` on made-up fields. Without coordinates, the field is the response."""
        if (response is None) != (not coordinates):
            raise InputError("coordinates and response go together, as in {'x': (0, 20)} and lambda u: u(x=20)")
        if response is None:
            return cls(np.empty((1, 0)), np.ones(1))
        places: dict[tuple[float, ...], int] = {}

        def given(values: Array) -> float:
            def field(**place: float) -> float:
                if place.keys() != coordinates.keys():
                    raise InputError(f"response must read the field at {listed(coordinates)}; it gave {place}")
                index = places.setdefault(tuple(float(place[name]) for name in coordinates), len(places))
                if index == MAX_PLACES:
                    raise InputError(f"response may read the field at up to {MAX_PLACES} places")
                return values[index]

            with np.errstate(all="ignore"):
                return float(response(field))

        constant = given(np.zeros(MAX_PLACES))
        weights = np.array([given(unit) - constant for unit in np.eye(MAX_PLACES)])
        trials = np.random.default_rng(0).normal(size=(8, MAX_PLACES)) * np.logspace(-1, 6, 8)[:, None]
        if not weights.any() or not np.allclose([given(trial) for trial in trials], constant + trials @ weights):
            raise InputError(
                "response must be linear in the field, like a value, a difference or a mean; "
                "derive anything else from it in a response with a formula"
            )
        return cls(np.array(list(places)), weights[: len(places)], constant)

    def implied(self, y: Array) -> Array:
        """The smallest values of the field that give these responses."""
        return np.outer(y - self.constant, self.weights) / (self.weights @ self.weights)

    def fold(self, field: Layers) -> Layers:
        """One network without the coordinates, which are the field's last inputs: a copy for each place, summed."""
        count, coordinates = self.places.shape
        if not coordinates:
            return field
        inputs, whole = slice(-coordinates), field.encoding
        places = (self.places - whole.centre[-coordinates:]) / whole.scale[-coordinates:]
        first, *later = field.weights
        weights = [np.tile(first[:, inputs], count)]
        weights += [np.array([block_diag(*[member] * count) for member in layer]) for layer in later]
        biases = [np.tile(bias, count) for bias in field.biases]
        biases[0] = biases[0] + (places @ first[:, -coordinates:]).reshape(biases[0].shape)
        weights[-1], biases[-1] = (part[-1] @ self.weights[:, None] for part in (weights, biases))
        return replace(
            field,
            encoding=Encoding(whole.centre[inputs], whole.scale[inputs], whole.levels[inputs]),
            weights=tuple(weights),
            biases=tuple(biases),
            offset=self.constant + field.offset * self.weights.sum(),
        )
