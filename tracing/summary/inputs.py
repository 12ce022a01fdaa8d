"""Takes users' values to the host, and words what is wrong with them."""

from __future__ import annotations

import numbers
import sys
import warnings
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from tracetype.arrays import library_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

_READERS: dict[type, Callable[[Any], int | float]] = {
    **dict.fromkeys((np.float16, np.float32, np.float64, np.longdouble), float),
    **dict.fromkeys((np.dtype(code).type for code in "?bhilqBHILQ"), int),
    **{float: float, int: int, bool: int},
}
_MAX_WARNED = 10_000
_warned: set[tuple[str, str]] = set()


def problem(tag: str, what: str, remedy: str = "") -> str:
    """Return the message of an error in a summary call."""
    return f"Cannot log {tag!r}: {what.rstrip('.')}. {remedy}".rstrip()


def warn_once(tag: str, kind: str, message: str) -> None:
    """Warn at the user's line, unless this tag has had this kind of warning."""
    if (tag, kind) in _warned or len(_warned) >= _MAX_WARNED:
        return
    _warned.add((tag, kind))
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("tracing."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, RuntimeWarning, stacklevel=level)


def as_array(data: Any, tag: str) -> NDArray[Any]:
    """Return any library's array, or nested lists, as a NumPy array, without a copy if possible."""
    if type(data) is np.ndarray:
        return data
    library = library_of(data)
    if library is not None and library.is_tracer(data):
        remedy = "Return the value from the transformed function and log it there."
        raise TypeError(problem(tag, f"a {type(data).__name__} has no value yet", remedy))
    try:
        if library is not None:
            return np.asarray(library.to_numpy(data))
        try:
            return np.asarray(data)
        except (TypeError, RuntimeError):  # Tensors that need a gradient, or are on a device.
            if not isinstance(data, list | tuple):
                raise
    except (TypeError, ValueError, RuntimeError) as error:
        what = f"the {type(data).__name__} cannot be read as an array ({error})"
        raise ValueError(problem(tag, what, "Pass one dense array that holds data.")) from error
    return as_array([as_array(item, tag) for item in data], tag)


def real_array(data: Any, tag: str, role: str = "the data") -> NDArray[Any]:
    """Return `data` as an array of NumPy's own bools, integers or floats."""
    array = as_array(data, tag)
    dtype = array.dtype
    if dtype.kind in "biuf" and dtype.isbuiltin != 2:
        return array
    if dtype.isbuiltin == 2 and np.can_cast(dtype, np.float32):  # bfloat16, float8, int4 and so on.
        return array.astype(np.float32)
    if dtype.kind == "O" and all(isinstance(item, numbers.Real) for item in array.flat):
        return np.array([to_float(item) for item in array.flat]).reshape(array.shape)
    found = type(data).__name__ if dtype.kind == "O" or not array.ndim else f"dtype {dtype}"
    remedies = {"c": "Log its abs() or its real part.", "U": "Convert it to a number first."}
    remedy = remedies.get(dtype.kind, "Pass a number, or an array of numbers.")
    raise TypeError(problem(tag, f"expected real numbers as {role}, but got {found}", remedy))


def bfloat16_bits(data: Any, tag: str) -> NDArray[np.uint16] | None:
    """Return a bfloat16 array's bit patterns without converting it, or None for anything else."""
    library = library_of(data)
    if library is None or library.dtype_name(data) != "bfloat16" or library.is_tracer(data):
        return None
    if library.name != "torch":
        return np.asarray(data).view(np.uint16)
    torch = sys.modules["torch"]
    if type(data) not in (torch.Tensor, torch.nn.Parameter) or data.layout != torch.strided:
        return None
    return as_array(data.detach().resolve_neg().view(torch.int16), tag).view(np.uint16)


def with_shape(data: Any, tag: str) -> tuple[Any, tuple[int, ...]]:
    """Return `data` as an array that can be sliced, still on its device, and its shape."""
    if library_of(data) is None:
        data = as_array(data, tag)
    return data, tuple(data.shape)


def to_float(number: Any) -> float:
    """Return a real number as a float, or as an infinity if it is beyond every float."""
    try:
        return float(number)
    except OverflowError:
        return np.inf if number > 0 else -np.inf


def as_number(value: Any, tag: str, role: str) -> int | float:
    """Return a number, or an array's only element, as a Python int or float."""
    if (reader := _READERS.get(type(value))) is not None:
        return reader(value)
    shape = None
    if library_of(value) is not None:
        try:
            number = value.item()
        except (TypeError, ValueError, RuntimeError, AttributeError):
            shape = tuple(value.shape)  # The general way below words the error.
        else:
            if isinstance(number, float) or type(number) is int:
                return number
    elif isinstance(value, numbers.Number) and not isinstance(value, complex):
        return int(value) if isinstance(value, numbers.Integral) else to_float(value)
    if shape is None or set(shape) <= {1}:
        array = real_array(value, tag, role)
        if array.size == 1:
            return float(array.flat[0]) if array.dtype.kind == "f" else int(array.flat[0])
        shape = array.shape
    remedy = "Reduce it first, for example with .mean()"
    remedy += ", or use summary.histogram()." if "scalar" in role else "."
    raise ValueError(problem(tag, f"{role} must be one number, but has shape {shape}", remedy))


def as_count(value: Any, tag: str, role: str) -> int:
    """Return a parameter that must be a whole number, 0 or more."""
    number = value if type(value) is int else as_number(value, tag, role)
    if not (number >= 0 and number % 1 == 0):
        raise ValueError(problem(tag, f"{role} is {number}", "Pass a whole number, 0 or more."))
    return int(number)
