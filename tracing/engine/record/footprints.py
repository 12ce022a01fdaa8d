"""Finds all that a library call can look at, to tell whether it would miss a deferred change."""

import gc
from typing import Any

import numpy as np

from tracing import _native
from tracing.engine.record.classify import CONTAINERS, MUTABLE, Kind, kind_of
from tracing.engine.record.data import LEAVES, PLAIN
from tracing.frameworks.rows import Footprint

DATA = Footprint("", MUTABLE, deep=True)
_SIMPLE = frozenset({dict, list, tuple})


def reach(root: Any, footprint: Footprint) -> set[int]:
    """Return the ids of the containers, variables and objects in a footprint."""
    found: set[int] = set()
    core = _native.core if type(root) in _SIMPLE else None
    if core is not None and core.holds_only(root, LEAVES, np.ndarray, _SIMPLE, found):
        return found
    found.clear()
    waiting = [root]
    while waiting:
        value = waiting.pop()
        if id(value) in found:
            continue
        found.add(id(value))
        inner: Any = ()
        if type(value) in CONTAINERS or issubclass(type(value), tuple | list | dict):
            # For a view or a proxy, this gives the dict behind it.
            inner = gc.get_referents(value)
        elif (footprint.deep or value is root) and type(value).__dictoffset__:
            names = object.__getattribute__(value, "__dict__")
            found.add(id(names))
            inner = [names[name] for name in footprint.attributes if name in names]
        if not PLAIN.issuperset(map(type, inner)):
            waiting += [each for each in inner if kind_of(type(each)) in _HOLDERS]
    return found


_HOLDERS = (Kind.CONTAINER, Kind.VARIABLE, Kind.OBJECT)


def is_within(value: Any, reached: set[int]) -> bool:
    """Tell whether `reach` has come upon a value."""
    return id(value) in reached


def is_among(value: Any, parts: list[Any]) -> bool:
    """Tell whether a footprint's own list of parts has this very value."""
    for part in parts:  # noqa: SIM110  A guard, which should not make a generator.
        if part is value:
            return True
    return False
