"""What a value is to the recorder, and whether it can run unknown code. It goes by lists."""

import collections
import enum
import sys
import weakref
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType
from typing import Any, Final

import numpy as np

from tracing.engine.variable import Variable
from tracing.frameworks import catalog
from tracing.frameworks.packages import (
    class_attribute,
    find_classes,
    is_library_code,
    package_of,
)


class Kind:
    """How the recorder treats the values of a class. An enum's members take far longer to read."""

    NUMBER: Final = "number"
    ARRAY: Final = "array"
    ATOM: Final = "atom"
    VARIABLE: Final = "variable"
    CONTAINER: Final = "container"
    OBJECT: Final = "object"


NUMBERS: frozenset[type] = frozenset(
    {int, float, bool, complex}
    | {np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]}
)
DICTS = (dict, collections.OrderedDict, collections.defaultdict, collections.Counter)
MUTABLE: tuple[type, ...] = (*DICTS, list, set, collections.deque, Variable)
DICT_VIEWS = {MappingProxyType} | {
    type(getattr(cls(), name)()) for cls in DICTS[:2] for name in ("keys", "values", "items")
}
CONTAINERS: frozenset[type] = frozenset({*MUTABLE, *DICT_VIEWS, tuple, frozenset} - {Variable})

# Those of the classes that may be held for good.
KINDS: dict[type, str] = {
    **dict.fromkeys(NUMBERS, Kind.NUMBER),
    **dict.fromkeys(CONTAINERS, Kind.CONTAINER),
    **dict.fromkeys((str, type, type(None)), Kind.ATOM),
    np.ndarray: Kind.ARRAY,
    Variable: Kind.VARIABLE,
    **dict.fromkeys((FunctionType, BuiltinFunctionType, MethodType, type(sys)), Kind.OBJECT),
}
_other_kinds: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()


def kind_of(cls: type) -> str:
    """Classify a class."""
    kind = KINDS.get(cls) or _other_kinds.get(cls)
    if kind is None:
        if cls in find_classes(catalog.ARRAYS):
            kind = KINDS[cls] = Kind.ARRAY  # A library's class may be held for good.
        elif issubclass(cls, find_classes(catalog.ATOMS)) and not _adds_special_methods(cls):
            kind = Kind.ATOM
        elif issubclass(cls, tuple) and not any(
            type(class_attribute(cls, f"__{name}__")) is FunctionType
            for name in ("getitem", "iter", "len", "eq", "add", "mul", "bool", "contains", "array")
        ):
            kind = Kind.CONTAINER
        else:
            kind = Kind.OBJECT
        _other_kinds[cls] = kind
    return kind


def _adds_special_methods(cls: type) -> bool:
    return any(
        name.startswith("__")
        and name not in ("__init__", "__new__")
        and not is_library_code(member)
        for base in cls.__mro__
        for name, member in vars(base).items()
        if type(member) is FunctionType
    )


def is_singleton(value: Any) -> bool:
    """Tell whether a value is of a sort that code tells apart with `is`."""
    return type(value) is object or issubclass(type(value), type | enum.Enum)


def hashes_by_identity(value: Any) -> bool:
    """Tell whether a dict can hold this key without running the user's code."""
    return class_attribute(type(value), "__hash__") is vars(object)["__hash__"]


def is_ours(function: Any) -> bool:
    """Tell whether this is a module-level function or a method of the `tracing` package."""
    return (
        type(function) is FunctionType
        and function.__closure__ is None
        and package_of(function.__globals__.get("__name__")) == "tracing"
    )
