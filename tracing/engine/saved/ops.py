"""Every operation that can be saved or loaded, under its stored name.

The layers above add theirs with `register`, and use the three lists below for their ambient state.
"""

import contextlib
import functools
import operator
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tracetype.arrays import library_of
from tracing.engine import primitives
from tracing.engine.data import is_data
from tracing.engine.graph import Graph, Node
from tracing.engine.knowledge import NUMBERS
from tracing.engine.saved import listed
from tracing.engine.saved.listed import ANY
from tracing.engine.variable import Variable

# Each sets up, in a context of its own, one state in which a saved function should work.
SURROUNDINGS: list[Callable[[], object]] = []
# Each tells whether a node reads something that those set.
SETTINGS: list[Callable[[Node], bool]] = []
# Each turns a graph's reads of ambient state into ops, or returns None if it cannot.
LOWERINGS: list[Callable[[Graph], Graph | None]] = []

KEYWORDS = frozenset(listed.KEYWORDS.split())
ASSIGNMENTS = ("assign", "assign_add", "assign_sub")


@dataclass(frozen=True)
class Op:
    """An operation, and the ways in which a file may use it."""

    name: str
    function: Callable[..., Any]
    max_args: int
    keywords: frozenset[str] = frozenset()
    effect: bool = False
    # It runs at every call, even if its arguments are constants.
    live: bool = False
    # It reads the caller's state, once for all the paths that a call tries.
    ambient: bool = False
    # By position: the ops one of which must have made that argument.
    made_by: Mapping[int, tuple[str, ...]] = field(default_factory=dict)


_by_name: dict[str, Op] = {}
_by_function: dict[int, Op] = {}


def register(name: str, function: Callable[..., Any], max_args: int, **traits: Any) -> None:
    """Allow an operation. It must be harmless whatever plain data it is given."""
    _by_name[name] = op = Op(name, function, max_args, **traits)
    _by_function.setdefault(id(function), op)


def library_member(name: str) -> Any:
    """Return what a listed dotted name stands for. It never imports."""
    library, *parts = name.split(".")
    found = sys.modules.get(library)
    if found is None:
        raise ValueError(f"it uses {library}, which is not imported. Import {library} first")
    try:
        return functools.reduce(getattr, parts, found)
    except AttributeError:
        raise ValueError(f"it uses {name}, which this version of {library} lacks") from None


_LIBRARY_OPS = {
    f"{module}.{name}": count
    for module, names in listed.FUNCTIONS.items()
    for name, count in names.items()
}


def op_named(name: str) -> Op:
    """Return the operation that a file names, or raise `ValueError`."""
    if name not in _by_name:
        if name not in _LIBRARY_OPS:
            raise ValueError(f"{name[:80]!r} is not on the list of operations")
        register(name, library_member(name), _LIBRARY_OPS[name], keywords=KEYWORDS)
    return _by_name[name]


def op_for(function: Any) -> Op | None:
    """Return the operation that a node's target is, if it is listed."""
    if id(function) not in _by_function:
        for name in _LIBRARY_OPS:
            with contextlib.suppress(ValueError):
                op_named(name)
    return _by_function.get(id(function))


def misuse(op: Op, count: int, keywords: list[str]) -> str | None:
    """Say what is not allowed about a call with so many arguments and these keywords."""
    if count > op.max_args:
        return f"{op.name} with more than {op.max_args} arguments by position"
    for keyword in keywords:
        if keyword not in op.keywords:
            return f"{op.name} with the keyword {keyword[:80]!r}"
    return None


def class_label(cls: type) -> str:
    """Name a class in the same way in every process and release."""
    package = cls.__module__.partition(".")[0]
    if package == "numpy" and cls in NUMBERS:
        return f"numpy.{np.dtype(cls).name}"
    if package in ("jax", "jaxlib"):
        return f"jax.{cls.__name__}"
    if package in ("builtins", "collections", "numpy", "torch", "tracing"):
        return f"{package}.{cls.__name__}"
    return cls.__name__


def field_names(cls: type) -> tuple[str, ...]:
    """Return the fields of a named tuple, a dataclass or an attrs class."""
    if issubclass(cls, tuple):
        return tuple(getattr(cls, "_fields", ()))
    declared = [each.name for each in getattr(cls, "__attrs_attrs__", ())]
    return (*getattr(cls, "__dataclass_fields__", ()), *declared)


def fresh(value: Any) -> Any:
    """Copy a constant that the caller is about to get, and may change."""
    cls = type(value)
    if cls is dict:
        return {key: fresh(item) for key, item in value.items()}
    if cls in (list, tuple, set):
        return cls(map(fresh, value))
    return primitives.copy_array(value) if cls is np.ndarray or hasattr(value, "clone") else value


def _family(value: Any) -> str:
    if library := library_of(value):
        return library.name
    classes = (Variable, int, float, dict, list, tuple)
    return next((cls.__name__ for cls in classes if isinstance(value, cls)), "")


def _not_listed(what: str, value: Any) -> ValueError:
    return ValueError(f"A saved function may not use {what} of a {type(value).__name__}.")


def _method(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) > listed.METHODS.get(_family(owner), {}).get(name, -1):
        raise _not_listed(f"the method {name}, with {len(args)} arguments by position,", owner)
    return getattr(owner, name)(*args, **kwargs)


def _attribute(name: str, owner: Any) -> Any:
    if not _family(owner):
        raise _not_listed(f"the attribute {name}", owner)
    return getattr(owner, name)


def _field(owner: Any, name: str) -> Any:
    if type(name) is not str or name not in field_names(type(owner)):
        raise _not_listed(f"the field {name!r}", owner)
    return getattr(owner, name)


def _assign(name: str, variable: Any, value: Any) -> None:
    if not isinstance(variable, Variable):
        raise _not_listed(f"the method {name}", variable)
    getattr(variable, name)(value)


def _assigned(name: str, variable: Any, value: Any) -> Any:
    if not isinstance(variable, Variable):
        raise _not_listed(f"the method {name}", variable)
    return primitives.changed_copy(variable, name, value)


def _has_class(value: Any, label: str) -> bool:
    return class_label(type(value)) == label


def _is_instance(value: Any, labels: tuple[str, ...]) -> bool:
    return any(class_label(cls) in labels for cls in type(value).__mro__)


def _equals(value: Any, expected: Any) -> bool:
    return primitives.equals(value, expected, type(expected))


def _register_python() -> None:
    for name in (*primitives.ARITHMETIC, *primitives.COMPARISONS, "getitem", "contains"):
        register(name, primitives.operator_named(name), 2)
    for name in (*primitives.UNARY, "not", "index"):
        register(name, primitives.operator_named(name), 1)
    register("truth", operator.truth, 1)
    register("is", operator.is_, 2)
    register("is_not", operator.is_not, 2)
    function: Any
    for function in (abs, bool, callable, float, int, len, list, repr, str, tuple):
        register(function.__name__, function, 1)
    for function in (complex, divmod, format, round, sorted, sum):
        register(function.__name__, function, 2, keywords=KEYWORDS)
    for function in (max, min, slice):
        register(function.__name__, function, ANY, keywords=KEYWORDS)
    register("power", pow, 2)
    for name in listed.CLOCKS.split():
        register(f"time.{name}", getattr(time, name), 0, live=True)


def _register_engine() -> None:
    register("make_tuple", primitives.make_tuple, ANY)
    register("make_list", primitives.make_list, ANY)
    register("make_dict", primitives.make_dict, ANY)
    register("has_keys", primitives.has_keys, 2)
    register("has_text_keys", primitives.has_text_keys, 1)
    register("is_data", is_data, 3)
    register("has_class", _has_class, 2)
    register("is_instance", _is_instance, 2)
    register("is_number", lambda value: type(value) in NUMBERS, 1)
    register("equals", _equals, 2)
    register("field", _field, 2)
    register("fresh", fresh, 1, live=True)
    # Only a private copy may be changed in place.
    register("copy", primitives.copy_array, 1, live=True)
    register("with_item", primitives.with_item, 3, made_by={0: ("copy",)})
    for name in primitives.ARITHMETIC:
        register(f"i{name}", primitives.operator_named(f"i{name}"), 2, made_by={0: ("copy",)})
    for name in {name for names in listed.METHODS.values() for name in names}:
        most = max(names.get(name, 0) for names in listed.METHODS.values())
        register(f"method.{name}", functools.partial(_method, name), most + 1, keywords=KEYWORDS)
    for name in listed.ATTRIBUTES.split():
        register(f"attribute.{name}", functools.partial(_attribute, name), 1)
    for name in ASSIGNMENTS:
        register(f"variable.{name}", functools.partial(_assign, name), 2, effect=True)
        register(f"variable.after_{name}", functools.partial(_assigned, name), 2)


_register_python()
_register_engine()
