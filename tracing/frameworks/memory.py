"""Tells whether an update of one array in place would show in another value, or could fail."""

from typing import Any

import numpy as np

from tracetype.arrays import LIBRARIES, library_of
from tracing.frameworks.torch import arrays as torch

_MAX_NESTING = 32
_TORCH = LIBRARIES["torch"]
_ATOMS = frozenset({int, float, bool, str, type(None)})
_CONTAINERS = (dict, list, tuple)


def may_share(array: Any, other: Any, depth: int = _MAX_NESTING) -> bool:
    """Tell whether a value is, or holds in its containers, an array that may overlap `array`."""
    own, library = library_of(array), library_of(other)
    if own is library is _TORCH:
        return torch.overlap(array, other)
    if type(other) in _ATOMS or isinstance(other, np.generic):
        return False
    if isinstance(other, _CONTAINERS):
        items = other.values() if isinstance(other, dict) else other
        if _ATOMS.issuperset(map(type, items)):
            return False
        return not depth or any(may_share(array, each, depth - 1) for each in items)
    if own is None or library is None:
        return True
    # One library's array can be a view of another's.
    on_host = own.device(array) == library.device(other) == "cpu"
    return on_host and np.may_share_memory(own.to_numpy(array), library.to_numpy(other))


def is_updatable(array: Any, most: int, *operands: Any) -> bool:
    """Tell whether an update is sure to succeed on an array if it does on a copy.

    The array must also have at most `most` elements, since the update is then made on both.
    """
    if type(array) is np.ndarray:
        return array.size <= most and array.flags.writeable and array.flags.forc
    return library_of(array) is _TORCH and torch.is_updatable(array, most, operands)
