"""Rules for the built-in functions that need more than a role."""

import abc
import collections
import contextlib
import inspect
import os
import sys
import typing
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from tracing.engine.graph.nodes import name_of
from tracing.engine.record.classify import NUMBERS, Kind
from tracing.engine.record.deferred import CONSTANTS
from tracing.engine.record.enter import enter
from tracing.engine.record.placeholder import Block, Traced, real, traced_of
from tracing.engine.record.recorder import Recorder, is_local_container
from tracing.engine.record.stack import TracedNames
from tracing.engine.rules.attributes import get_attribute, has_attribute, set_attribute, store
from tracing.engine.rules.calls import is_stock, shown
from tracing.engine.rules.containers import length
from tracing.engine.rules.operators import convert
from tracing.engine.ruleset import RuleSet
from tracing.frameworks.packages import class_attribute, is_library_code
from tracing.frameworks.python.operations import ENVIRONMENT

RULES = RuleSet()


def _subject(recorder: Recorder, function: Any, value: Any) -> Traced:
    """Return what a placeholder stands for; for a value made in the call, an empty one like it."""
    if traced := traced_of(value):
        return traced
    if type(value) in CONSTANTS:
        return recorder.constant(value)
    if not is_local_container(value) or type(value) is slice:
        recorder.refuse(f"{name_of(function)} of a {name_of(type(value))} that is made in the call")
    return recorder.constant(type(value)())


@RULES.call(float, int)
def _convert(recorder: Recorder, function: Any, *args: Any) -> Any:
    return convert(recorder, function, *args)


@RULES.call(bool)
def _bool(recorder: Recorder, function: Any, value: Any = False) -> Any:
    traced = traced_of(value)
    if traced is None or traced.kind not in (Kind.NUMBER, Kind.ARRAY):
        return bool(value)
    return recorder.give(recorder.call(bool, (value,)))


@RULES.call(len)
def _len(recorder: Recorder, function: Any, value: Any) -> Any:
    traced = traced_of(value)
    return length(recorder, traced) if traced else len(value)


def _operand(items: Any) -> Any:
    """Leave data whole, so that its length may change; unroll anything else."""
    traced = traced_of(items)
    return items if traced and traced.kind is not Kind.OBJECT else list(iter(items))


@RULES.call(sum)
def _sum(recorder: Recorder, function: Any, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    return recorder.give(recorder.call(sum, (_operand(items), *args), kwargs))


@RULES.call(min, max)
def _extreme(recorder: Recorder, function: Any, *args: Any, **kwargs: Any) -> Any:
    if "key" in kwargs:
        return function(*args, **kwargs)
    if len(args) == 1:
        args = (_operand(args[0]),)
    # An item of a container from outside, or the default, may be of any class.
    outside = bool(kwargs) or any(traced_of(arg) for arg in args[:1] if len(args) == 1)
    return recorder.give(recorder.call(function, args, kwargs), outside)


def _holds_numbers(items: Any) -> bool:
    """Tell whether this is a placeholder for a row of numbers, which is best not unrolled."""
    traced = traced_of(items)
    return (
        traced is not None
        and traced.kind is Kind.CONTAINER
        and not traced.structure_known
        and not isinstance(traced.value, dict)
        and {*map(type, traced.value)} <= NUMBERS
    )


@RULES.call(list, tuple)
def _sequence(recorder: Recorder, function: Any, items: Any = ()) -> Any:
    if _holds_numbers(items):
        return recorder.give(recorder.call(function, (items,)))
    return function(_hinting(items))


def _hinting(items: Any) -> Any:
    """Keep `list` from asking a placeholder for its length, unless the user would notice."""
    sized = type(class_attribute(type(real(items)), "__len__")) is FunctionType
    return items if sized else iter(items)


@RULES.call(sorted)
def _sorted(recorder: Recorder, function: Any, items: Any, /, **kwargs: Any) -> Any:
    if not _holds_numbers(items):
        items = list(_hinting(items))
        traced = [traced_of(item) for item in items]
        if not items or not all(each and each.kind is Kind.NUMBER for each in traced):
            return sorted(items, **kwargs)
    if "key" in kwargs:
        return sorted(items, **kwargs)
    return recorder.give(recorder.call(sorted, (items,), kwargs))


@RULES.call(dict, collections.OrderedDict, collections.defaultdict)
def _mapping(recorder: Recorder, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    place = function is collections.defaultdict
    if len(args) > place and (source := traced_of(args[place])):
        items = args[place] if has_attribute(recorder, source, "keys") else iter(args[place])
        args = (*args[:place], items, *args[place + 1 :])
    return function(*args, **kwargs)


@RULES.call(vars(dict)["fromkeys"])
def _from_keys(recorder: Recorder, function: Any, cls: Any, keys: Any, value: Any = None) -> Any:
    if real(cls) is not dict:
        recorder.refuse(f"a call of {name_of(real(cls))}.fromkeys")
    return dict.fromkeys(iter(keys), value)


@RULES.call(contextlib.suppress)
def _suppress(recorder: Recorder, function: Any, *classes: Any) -> Block:
    """Follow a block in which nothing raises. If something does, the call runs plain."""

    def count(change: int) -> None:
        recorder.suppressing += change

    return Block(lambda: count(1), lambda: count(-1))


@RULES.call(Mapping.get)
def _get(recorder: Recorder, function: Any, mapping: Any, key: Any, default: Any = None) -> Any:
    """Follow `os.environ.get`. Other mappings are followed until a key is missing."""
    owner = recorder.lower(mapping)
    if recorder.know_class(owner) is not os._Environ:
        return enter(recorder, recorder.constant(function), (mapping, key, default), {})
    if recorder.pending.touches(owner, ENVIRONMENT):
        recorder.refuse("a read of os.environ after a change to it")
    found = recorder.hand(recorder.record(function, owner, shown(recorder, key, function)))
    return default if found is None else found


@RULES.call(isinstance, issubclass)
def _class_test(recorder: Recorder, function: Any, value: Any, classes: Any) -> Any:
    subject, tested = _subject(recorder, function, value), recorder.lower(classes)
    for hook in _class_tests(tested.value, function):
        # Those of the libraries may look at an object's attributes, as a `Protocol` does.
        if not is_library_code(hook) or (
            subject.kind is Kind.OBJECT and recorder.pending.touches(subject, None)
        ):
            recorder.refuse(f"a call of {name_of(hook)}")
    return recorder.hand(recorder.read(function, subject, tested), outside=False)


def _class_tests(classes: Any, function: Any) -> list[Any]:
    """List the Python code that `isinstance` or `issubclass` would ask, apart from an ABC's."""
    if members := classes if type(classes) is tuple else typing.get_args(classes):
        return [hook for member in members for hook in _class_tests(member, function)]
    name = "__instancecheck__" if function is isinstance else "__subclasscheck__"
    hook = class_attribute(type(classes), name)
    return [hook] if type(hook) is FunctionType and hook is not vars(abc.ABCMeta)[name] else []


@RULES.call(type, callable)
def _type(recorder: Recorder, function: Any, value: Any) -> Any:
    if function is callable and type(value) is FunctionType:
        return True
    subject = _subject(recorder, function, value)
    return recorder.hand(recorder.read(function, subject), outside=False)


def _named(recorder: Recorder, function: Any, owner: Any, name: Any) -> Traced | None:
    if type(name) is not str:
        recorder.refuse(f"{name_of(function)} with a name that is no plain string")
    traced = traced_of(owner)
    if traced is None and name.startswith("_"):
        recorder.refuse(f"{name_of(function)} of {name} on a value that is made in the call")
    if traced is None:
        _subject(recorder, function, owner)
    return traced


@RULES.call(getattr)
def _getattr(recorder: Recorder, function: Any, owner: Any, name: Any, *default: Any) -> Any:
    traced = _named(recorder, function, owner, name)
    if traced is None or len(default) > 1:
        return getattr(owner, name, *default)
    if default and not has_attribute(recorder, traced, name):
        return default[0]
    return get_attribute(recorder, traced, name)


@RULES.call(hasattr)
def _hasattr(recorder: Recorder, function: Any, owner: Any, name: Any) -> bool:
    traced = _named(recorder, function, owner, name)
    return has_attribute(recorder, traced, name) if traced else hasattr(owner, name)


@RULES.call(setattr, vars(object)["__setattr__"])
def _setattr(recorder: Recorder, function: Any, owner: Any, name: Any, value: Any) -> None:
    traced = _named(recorder, function, owner, name)
    if traced is None:
        function(owner, name, value)
    elif function is setattr:
        set_attribute(recorder, traced, name, value)
    else:
        store(recorder, traced, name, value, function)


@RULES.call(vars)
def _vars(recorder: Recorder, function: Any, *owner: Any) -> Any:
    if len(owner) != 1:
        recorder.refuse("a look at the local variables")
    return owner[0].__dict__


@RULES.call(super)
def _super(recorder: Recorder, function: Any, *args: Any) -> Any:
    if not args:
        frame = sys._getframe()
        while frame.f_back and not isinstance(frame.f_globals, TracedNames):
            frame = frame.f_back
        names = inspect.getargvalues(frame)
        if not frame.f_code.co_argcount or "__class__" not in names.locals:
            recorder.refuse("super() outside a method")
        args = names.locals["__class__"], names.locals[names.args[0]]
    cls, instance = (_subject(recorder, function, arg) for arg in args)
    recorder.pin(cls, weakly=True)
    recorder.know_class(instance)
    return recorder.hand(recorder.read(super, cls, instance))


@RULES.call(print)
def _print(
    recorder: Recorder, function: Any, /, *args: Any, file: Any = None, **kwargs: Any
) -> None:
    keywords = {key: shown(recorder, arg, print) for key, arg in kwargs.items()}
    stream = recorder.read(getattr, sys, "stdout") if file is None else recorder.lower(file)
    if file is not None:
        keywords["file"] = stream
    # Without a standard output, as under pythonw, `print` does nothing.
    if not recorder.same(stream, recorder.constant(None)) and not is_stock(recorder, stream):
        recorder.refuse(f"a print to a {name_of(type(stream.value))}, which is not a listed stream")
    recorder.defer(print, *[shown(recorder, arg, print) for arg in args], **keywords)
