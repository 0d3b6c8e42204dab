"""The array type that all packages share, and what they all do with arrays."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array = NDArray[Any]

_FEW_COLUMNS = 3
_limited: ContextVar[bool | None] = ContextVar("limited", default=None)  # inside `one_thread`, its `with_scipy`


def chunks(rows: int, width: int) -> Iterator[slice]:
    """Slices of the rows, so that a work array with `width` values a row stays small enough for the cache."""
    size = max(256, 2**16 // max(width, 1))
    return (slice(start, start + size) for start in range(0, max(rows, 1), size))


def setting_index(X: Array) -> Array:
    """A number for each row, the same for rows with the same setting. It does not depend on the rows' order."""
    mantissa, exponent = np.frexp(X)
    rounded = np.ldexp(mantissa.round(12), exponent)  # 0.1 + 0.2 is the setting 0.3
    order = np.lexsort(rounded[:, -_FEW_COLUMNS:].T)  # a few columns often tell all settings apart
    changed = np.diff(rounded[order], axis=0, prepend=np.nan) != 0
    if (changed.any(axis=1) != changed[:, -_FEW_COLUMNS:].any(axis=1)).any():
        order = np.lexsort(rounded.T)
        changed = np.diff(rounded[order], axis=0, prepend=np.nan) != 0
    index = np.empty(len(X), dtype=int)
    index[order] = np.cumsum(changed.any(axis=1)) - 1
    return index


@contextmanager
def one_thread() -> Iterator[None]:
    """numpy and scipy each bring a BLAS thread pool, and calls to them in turn get in each other's way."""
    with_scipy = "scipy.linalg" in sys.modules
    if _limited.get() == with_scipy:  # an outer call has done it, and doing it again would show in tight loops
        yield
        return
    token = _limited.set(with_scipy)
    try:
        with _thread_pools(with_scipy).limit(limits=1, user_api="blas"):
            yield
    finally:
        _limited.reset(token)


@cache
def _thread_pools(with_scipy: bool) -> ThreadpoolController:
    """A controller is slow to make, and knows only the libraries that are loaded by then."""
    return ThreadpoolController()


def indicators(labels: Array) -> Array:
    """A column of 0 and 1 for each distinct label."""
    distinct, codes = np.unique(labels, return_inverse=True)
    return 1.0 * (codes[:, None] == np.arange(len(distinct)))
