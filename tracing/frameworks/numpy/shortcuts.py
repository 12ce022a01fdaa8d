"""NumPy's very results for small arrays, with less of its Python code. None means: ask NumPy."""

import collections
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tracetype.arrays import LIBRARIES, library_of
from tracing import _native

# Beyond this, NumPy's partition may beat a sort.
MAX_SIZE = 1024
MAX_CALCULATED = 128  # As in arithmetic.c.
_OPERATIONS = {id(getattr(operator, n)): i for i, n in enumerate(("add", "sub", "mul", "truediv"))}
_SCALES = {"percentile": 100, "quantile": 1, "median": 1}
_SEQUENCES = (list, tuple, collections.deque)


def _at_rank(name: str, share: float, dtype: Any, values: Any) -> Any:
    if type(values) in _SEQUENCES and {*map(type, values)} == {float}:
        values = np.array(values)
    if type(values) is not np.ndarray or values.dtype != dtype or not 1 < values.size <= MAX_SIZE:
        return None
    ordered = values.flatten()
    ordered.sort()
    place = (len(ordered) - 1) * share
    index = min(int(place), len(ordered) - 2)
    low, high, part = ordered[index], ordered[index + 1], place - index
    # NaN is sorted last. NumPy may warn of an overflow or an underflow, and has its own zero.
    is_moderate = 1e-15 < abs(low) < 1e15 and 1e-15 < abs(high) < 1e15
    if not is_moderate or ordered[-1] != ordered[-1] or part == 1:
        return None
    if name == "median":
        return (low + high) / 2 if part else low
    return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


@functools.lru_cache(maxsize=256, typed=True)
def by_rank(name: str, dtype: Any, *rank: float) -> Callable[[Any], Any] | None:
    """Return what gives `np.<name>(values, *rank)` or None, if it agrees with NumPy on samples.

    NumPy's versions differ in the precision that they interpolate in.
    """
    share = rank[0] / _SCALES[name] if rank else 0.5
    if not 1e-6 <= share < 1:
        return None
    quick = functools.partial(_at_rank, name, share, dtype)
    values = np.sin(np.arange(1.0, MAX_SIZE) ** 2).astype(dtype)
    for size in (*range(2, 24), 100, 101, 500, 999):
        for sample in (values[:size], values[-size:] * 1000):
            ours, theirs = quick(sample), getattr(np, name)(sample, *rank)
            if type(ours) is not type(theirs) or ours != theirs:
                return None
    return quick


def stacked(arrays: Any) -> Any:
    """Give `np.stack(arrays)` for numbers or vectors of one dtype and length."""
    if type(arrays) not in (list, tuple) or len(classes := {*map(type, arrays)}) != 1:
        return None
    if classes != {np.ndarray}:
        library = library_of(arrays[0])
        if library is not LIBRARIES["jax"] or library.is_tracer(arrays[0]):
            return None
        arrays = [*map(np.asarray, arrays)]
    shape, dtype = arrays[0].shape, arrays[0].dtype
    for each in arrays:
        if each.shape != shape or each.dtype is not dtype:
            return None
    is_plain = len(shape) < 2 and dtype.isbuiltin == 1 and dtype.kind in "biuf"
    return np.array(arrays) if is_plain else None


def calculation(function: Any, dtype: str) -> Callable[[Any, Any], Any] | None:
    """Return what gives `function(left, right)` or None, for arrays of floats and numbers."""
    operation = _OPERATIONS.get(id(function))
    if _native.core is None or operation is None or dtype not in ("float32", "float64"):
        return None
    quick: Callable[[Any, Any], Any] = _native.core.arithmetic(
        operation, np.ndarray, np.dtype(dtype)
    )
    return quick


def _tested(test: Callable[[float], bool], value: Any) -> Any:
    return (np.True_ if test(value) else np.False_) if type(value) is float else None


# By the id of NumPy's function: what gives its answer for one of Python's floats.
FLOAT_TESTS = {
    id(getattr(np, name)): functools.partial(_tested, getattr(math, name))
    for name in ("isfinite", "isinf", "isnan")
}
