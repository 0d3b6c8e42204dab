"""Checks on a backend's options, and the form in which it declares what tuning may vary."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from optiforge.errors import InputError

# For each option, a list of choices, or a range: (low, high) or (low, high, "log"), of whole numbers if both ends are.
SearchSpace = Mapping[str, list[Any] | tuple[Any, ...]]


def check_positive(name: str, value: Any, *, below: float = np.inf) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < below:
        limit = f" and below {below:g}" if below < np.inf else ""
        raise InputError(f"{name} must be a number above 0{limit}; got {value!r}")


def private_seed(random_state: int | None) -> int:
    """A seed for scikit-learn, which takes only 32 bits, and takes None to mean the global random state."""
    if isinstance(random_state, int | np.integer):
        return int(random_state) % 2**32
    return int(np.random.default_rng().integers(2**32)) if random_state is None else random_state
