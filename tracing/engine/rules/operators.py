"""Rules for operators, and for the conversions at which a value becomes a guard."""

import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from tracing.engine.graph.nodes import MEASUREMENT, name_of
from tracing.engine.graph.primitives import ARITHMETIC, COMPARISONS, UNARY, operator_named
from tracing.engine.record.classify import MUTABLE, Kind, hashes_by_identity
from tracing.engine.record.placeholder import Placeholder, Traced, real, traced_of
from tracing.engine.record.recorder import Recorder
from tracing.engine.rules.attributes import call_member
from tracing.engine.rules.containers import (
    call_container_method,
    is_overridden,
    length,
    replace_in_place,
)
from tracing.engine.ruleset import RuleSet
from tracing.frameworks.packages import MISSING, class_attribute

RULES = RuleSet()
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def _defines(value: Any, method: str) -> bool:
    traced = traced_of(value)
    return (
        traced is not None
        and traced.kind is Kind.OBJECT
        and type(class_attribute(type(traced.value), method)) is FunctionType
    )


def _compares_by_identity(value: Any) -> bool:
    cls = type(real(value))
    return all(class_attribute(cls, m) is vars(object)[m] for m in ("__eq__", "__ne__"))


def _binary(recorder: Recorder, name: str, left: Any, right: Any) -> Any:
    reflected = f"__{_MIRRORED[name]}__" if name in _MIRRORED else f"__r{name}__"
    left_class, right_class = type(real(left)), type(real(right))
    if _defines(left, f"__{name}__"):
        # A subclass on the right would have the first word.
        if left_class is right_class or not issubclass(right_class, left_class):
            return call_member(recorder, recorder.lower(left), f"__{name}__", right)
    elif _defines(right, reflected) and left_class in (int, float):
        recorder.know_class(recorder.lower(left))
        return call_member(recorder, recorder.lower(right), reflected, left)

    objects = name in ("eq", "ne") and all(
        _compares_by_identity(side) or type(side) in (str, int) for side in (left, right)
    )
    result = recorder.call(operator_named(name), (left, right), fresh=True, objects=objects)
    first, second = traced_of(left), traced_of(right)
    if name == "eq" and first and second:
        result.compared = first, second
    is_text = any(side and side.is_text for side in (first, second))
    return recorder.give_text(result) if is_text else recorder.give(result)


def _leaves_adding_to(recorder: Recorder, value: Any) -> bool:
    """Tell whether `items += value` is the list's affair. An array would have the first word."""
    traced = traced_of(value)
    cls = recorder.know_class(traced) if traced else type(value)
    return class_attribute(cls, "__radd__") is MISSING


def _install_binary(name: str) -> None:
    @RULES.method(f"__{name}__")
    def forward(recorder: Recorder, traced: Traced, other: Any) -> Any:
        return _binary(recorder, name, Placeholder(traced), other)

    if name in COMPARISONS:
        return

    @RULES.method(f"__r{name}__")
    def reflected(recorder: Recorder, traced: Traced, other: Any) -> Any:
        if type(other) in MUTABLE and traced.kind is not Kind.ARRAY:
            # This may be `local_list += ...`, which has to change the list itself.
            recorder.know_class(traced)
            if traced.kind is Kind.NUMBER and type(traced.value) not in (int, bool):
                recorder.refuse(f"arithmetic between a {name_of(type(other))} and a number")
            return NotImplemented
        return _binary(recorder, name, other, Placeholder(traced))

    @RULES.method(f"__i{name}__")
    def in_place(recorder: Recorder, traced: Traced, other: Any) -> Any:
        method = f"__i{name}__"
        if class_attribute(recorder.know_class(traced), method) is MISSING:
            return _binary(recorder, name, Placeholder(traced), other)
        if name == "add" and type(traced.value) is list and _leaves_adding_to(recorder, other):
            call_container_method(recorder, traced, "extend", (other,), {})
            return Placeholder(traced)
        if traced.kind is not Kind.ARRAY:
            recorder.refuse(
                f"the in-place operator {ARITHMETIC[name]}= on a container or an object"
            )
        replace_in_place(recorder, traced, getattr(operator, method), other)
        return Placeholder(traced)


@RULES.method("operator's owner")
def _operators_owner(recorder: Recorder, name: str, owner: Any) -> Any:
    """Refuse the likes of `(2.0).__mul__`, which answers a placeholder with `NotImplemented`."""
    if traced_of(owner) is None:
        recorder.refuse(f"{name} of a value that is written in the function", "use the operator")
    return owner


def _install_unary(name: str) -> None:
    @RULES.method(f"__{name}__")
    def unary(recorder: Recorder, traced: Traced) -> Any:
        if _defines(Placeholder(traced), f"__{name}__"):
            return call_member(recorder, traced, f"__{name}__")
        result = recorder.call(operator_named(name), (Placeholder(traced),), fresh=name == "neg")
        return recorder.give(result)


for _name in (*ARITHMETIC, *COMPARISONS):
    _install_binary(_name)
for _name in UNARY:
    _install_unary(_name)


@RULES.method("__bool__")
def _truth(recorder: Recorder, traced: Traced) -> bool:
    if traced.kind is Kind.OBJECT:
        cls = recorder.know_class(traced)
        if class_attribute(cls, "__bool__") is not MISSING:
            is_overridden(recorder, traced, "__bool__")
            return bool(_checked(recorder, call_member(recorder, traced, "__bool__"), bool))
        return class_attribute(cls, "__len__") is MISSING or bool(length(recorder, traced))
    outcome = recorder.truth(recorder.pending.current(traced))
    # Containers take an object to equal itself without asking, but its placeholders are distinct.
    if not outcome and traced.compared and recorder.same(*traced.compared):
        recorder.refuse("a value that is not equal to itself", "test for NaN with math.isnan")
    return outcome


def _checked(recorder: Recorder, result: Any, cls: type) -> Any:
    """Hold the result of a user's special method to the class that Python demands of it."""
    if recorder.know_class(recorder.lower(result)) is not cls:
        recorder.refuse(f"a special method that returns no {cls.__name__}")
    return result


def convert(recorder: Recorder, function: type | Callable[..., Any], *args: Any) -> Any:
    """Record `float`, `int`, `str`, `repr` or `format`. A number stays a placeholder."""
    traced = traced_of(args[0]) if args else None
    method = f"__{name_of(function)}__"
    if traced and _defines(args[0], method):
        result = call_member(recorder, traced, method, *args[1:])
        cls = function if isinstance(function, type) else str
        return _checked(recorder, result, cls)
    result = recorder.call(function, args)
    if traced and type(result.value) is str and not result.constant and _is_measured(traced):
        result.node.name = MEASUREMENT
    return recorder.give(result)


def _is_measured(traced: Traced) -> bool:
    return traced.kind is Kind.ARRAY or isinstance(traced.value, float | np.floating)


@RULES.method("__index__")
def _index(recorder: Recorder, traced: Traced) -> Any:
    if type(traced.value) is not int:
        traced = recorder.call(operator.index, (Placeholder(traced),))
    return recorder.exactly(traced)


@RULES.method("__int__")
def _int(recorder: Recorder, traced: Traced) -> Any:
    # `"%d" % x` comes here, and refuses what `int` would parse.
    if traced.kind in (Kind.ATOM, Kind.OBJECT):
        recorder.refuse(f"a {name_of(type(traced.value))} formatted as a number")
    return operator.index(convert(recorder, int, Placeholder(traced)))


@RULES.method("__float__")
def _float(recorder: Recorder, traced: Traced) -> float:
    if traced.kind in (Kind.ATOM, Kind.OBJECT):
        recorder.refuse(f"a {name_of(type(traced.value))} formatted as a number")
    number = convert(recorder, float, Placeholder(traced))
    # The text is exact, also for NaN and for the sign of zero.
    return float(convert(recorder, repr, number))


@RULES.method("__hash__")
def _hash(recorder: Recorder, traced: Traced) -> Any:
    # Equal keys meet in a local dict just as the real ones would, and `==` is then recorded.
    by_identity = hashes_by_identity(traced.value)
    return recorder.exactly(recorder.call(hash, (Placeholder(traced),), objects=by_identity))


@RULES.method("__format__")
def _format(recorder: Recorder, traced: Traced, spec: str) -> Any:
    if not spec and not _defines(Placeholder(traced), "__format__") and traced.kind is Kind.OBJECT:
        return convert(recorder, str, Placeholder(traced))
    return convert(recorder, format, Placeholder(traced), spec)


def _install_text(function: Callable[..., Any]) -> None:
    @RULES.method(f"__{function.__name__}__")
    def text(recorder: Recorder, traced: Traced) -> Any:
        if traced.kind is not Kind.NUMBER:
            recorder.know_class(traced)
        if isinstance(traced.value, tuple):
            # `"%s" % x` would have taken a real tuple apart.
            recorder.refuse("a tuple given to %, !s or !r", "use an f-string or str()")
        return convert(recorder, function, Placeholder(traced))


_install_text(str)
_install_text(repr)


@RULES.method("__enter__")
def _enter(recorder: Recorder, traced: Traced) -> None:
    recorder.refuse(f"a with block on a {name_of(type(traced.value))}")


@RULES.method("__exit__")
def _exit(recorder: Recorder, traced: Traced, *error: object) -> None:
    """Python wants this to exist before it calls `__enter__`."""
