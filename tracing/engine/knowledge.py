"""Answers questions about classes and callables from the tables in `libraries`."""

import collections
import enum
import functools
import os
import sys
import sysconfig
import weakref
from collections.abc import Iterator, Mapping
from types import FunctionType, MappingProxyType
from typing import Any

import numpy as np

from tracing.engine import libraries
from tracing.engine.variable import Variable


class Kind(enum.Enum):
    """How the recorder treats the values of a class."""

    NUMBER = enum.auto()
    ARRAY = enum.auto()
    ATOM = enum.auto()
    VARIABLE = enum.auto()
    CONTAINER = enum.auto()
    OBJECT = enum.auto()


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ATTRIBUTES = _words(libraries.ATTRIBUTES)
OPTIONAL_ATTRIBUTES = _words(libraries.OPTIONAL_ATTRIBUTES)
METHODS = {library: _words(names) for library, names in libraries.METHODS.items()}
DISPUTED_METHODS = _words(libraries.DISPUTED_METHODS)
IN_PLACE_METHODS = _words(libraries.IN_PLACE_METHODS)
FRESH = _words(libraries.FRESH)
WRITING_KEYWORDS = _words(libraries.WRITING_KEYWORDS)
DOUBTFUL_KEYWORDS = _words(libraries.DOUBTFUL_KEYWORDS)
POSITIONAL_LIMITS = libraries.POSITIONAL_LIMITS
READING_METHODS = _words(libraries.READING_METHODS)

NUMBERS: frozenset[type] = frozenset(
    {int, float, bool, complex}
    | {np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]}
)
DICTS = (dict, collections.OrderedDict, collections.defaultdict, collections.Counter)
MUTABLE: tuple[type, ...] = (*DICTS, list, set, collections.deque, Variable)
CHANGING_METHODS = {cls: _words(libraries.CHANGING_METHODS[cls.__name__]) for cls in MUTABLE}
DICT_VIEWS = {MappingProxyType} | {
    type(getattr(cls(), name)()) for cls in DICTS[:2] for name in ("keys", "values", "items")
}
CONTAINERS: frozenset[type] = frozenset({*MUTABLE, *DICT_VIEWS, tuple, frozenset} - {Variable})

MISSING: Any = object()

_kinds: dict[type, Kind] = {
    **dict.fromkeys(NUMBERS, Kind.NUMBER),
    **dict.fromkeys(CONTAINERS, Kind.CONTAINER),
    **dict.fromkeys((str, type, type(None)), Kind.ATOM),
    np.ndarray: Kind.ARRAY,
    Variable: Kind.VARIABLE,
    FunctionType: Kind.OBJECT,
    type(sys): Kind.OBJECT,
}
_other_kinds: weakref.WeakKeyDictionary[type, Kind] = weakref.WeakKeyDictionary()


def _listed(module: str, names: str) -> Iterator[tuple[str, Any]]:
    """Yield the listed things that this version of the library has, without importing any."""
    for name in names.split():
        found = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        if found is not None:
            yield name, found


def _classes(table: Mapping[str, str]) -> tuple[type, ...]:
    return tuple(cls for module, names in table.items() for _, cls in _listed(module, names))


def kind_of(cls: type) -> Kind:
    """Classify a class."""
    kind = _kinds.get(cls) or _other_kinds.get(cls)
    if kind is None:
        if cls in _classes(libraries.ARRAYS):
            kind = Kind.ARRAY
        elif issubclass(cls, _classes(libraries.ATOMS)):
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


def class_attribute(cls: type, name: str, after: type | None = None) -> Any:
    """Look a name up along a class's bases without running a descriptor, or return `MISSING`."""
    bases = cls.__mro__
    for base in bases[bases.index(after) + 1 :] if after else bases:
        if name in base.__dict__:
            return base.__dict__[name]
    return MISSING


def is_singleton(value: Any) -> bool:
    """Tell whether a value is of a sort that code tells apart with `is`."""
    return type(value) is object or issubclass(type(value), type | enum.Enum)


def hashes_by_identity(value: Any) -> bool:
    """Tell whether a dict can hold this key without running the user's code."""
    return class_attribute(type(value), "__hash__") is vars(object)["__hash__"]


_IMMUTABLE_TYPE = 1 << 8  # Only C code can make such a class.
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_INSTALLED = (sysconfig.get_path("stdlib") + os.sep, "<frozen ", _OURS)


@functools.lru_cache(maxsize=1024)
def is_library_file(path: str) -> bool:
    """Tell an installed library's source, ours included, from the user's own."""
    return path.startswith(_INSTALLED) or "site-packages" in path or "dist-packages" in path


def is_ours(function: Any) -> bool:
    """Tell whether this is a module-level function or a method of the `tracing` package."""
    return (
        type(function) is FunctionType
        and function.__closure__ is None
        and function.__code__.co_filename.startswith(_OURS)
    )


def is_lasting(cls: type) -> bool:
    """Tell whether a class belongs to a library, so that holding it keeps nothing else alive."""
    if cls.__flags__ & _IMMUTABLE_TYPE:
        return True
    module = sys.modules.get(cls.__module__)
    return vars(module or sys).get(cls.__name__) is cls and is_library_file(
        getattr(module, "__file__", None) or ""
    )


def _is_genuine(function: Any) -> bool:
    """Tell a library's own callable from a mock or a wrapper that a user has put in its place."""
    if type(function) is FunctionType:
        return is_library_file(function.__code__.co_filename)
    return type(function).__module__.partition(".")[0] in _MAKERS


_MAKERS = {"builtins", "abc", "numpy", "torch", "jax", "jaxlib"}
_roles: dict[int, tuple[str, str, Any]] = {}


@functools.lru_cache(maxsize=1)
def _index(modules_loaded: int) -> None:
    """Find the listed callables. Any import may have added some, so this runs again after one."""
    for role, modules in libraries.FUNCTIONS.items():
        for module, names in modules.items():
            for name, found in _listed(module, names) if module in sys.modules else ():
                if id(found) not in _roles and _is_genuine(found):
                    _roles[id(found)] = role, name.rpartition(".")[2], found


def role_of(function: Any) -> tuple[str, str] | None:
    """Return a listed callable's role and name."""
    if id(function) not in _roles:
        _index(len(sys.modules))
    known = _roles.get(id(function))
    return known[:2] if known else None
