"""Rules for reading and storing attributes."""

import collections
import enum
import functools
import operator
import weakref
from types import (
    ClassMethodDescriptorType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

from tracing.engine.graph.nodes import name_of
from tracing.engine.graph.primitives import has_class, lacks_attribute
from tracing.engine.record import classify
from tracing.engine.record.classify import Kind
from tracing.engine.record.placeholder import Placeholder, Traced
from tracing.engine.record.recorder import Kept, Recorder
from tracing.engine.ruleset import RuleSet
from tracing.frameworks import catalog
from tracing.frameworks.catalog import role_of
from tracing.frameworks.packages import MISSING, class_attribute, is_lasting, is_library

RULES = RuleSet()
_FIELD = type(collections.namedtuple("_", "field").field)  # type: ignore[attr-defined]
# Descriptors that run none of the user's code.
_QUIET = (
    FunctionType, classmethod, staticmethod, MemberDescriptorType, GetSetDescriptorType, _FIELD,
    MethodDescriptorType, WrapperDescriptorType,
)  # fmt: skip


def class_member(recorder: Recorder, owner: Traced, name: str) -> Traced:
    """Read a function or a property from a value's class, anew at each replay."""
    recorder.know_class(owner)
    return recorder.read(getattr, recorder.read(type, owner), name)


def call_member(recorder: Recorder, owner: Traced, name: str, *args: Any) -> Any:
    """Call a special method that a value's class defines in Python."""
    return recorder.hand(class_member(recorder, owner, name))(Placeholder(owner), *args)


def _bound(recorder: Recorder, owner: Traced, name: str) -> Any:
    """Stand for a built-in method. A call of it looks the method up for itself."""
    if owner.kind is Kind.ARRAY and recorder.spot().loads_method:
        # It is about to be called, and nothing else can come to see it.
        return functools.partial(recorder.rules.methods["call method"], recorder, owner, name)
    method = recorder.record(getattr, owner, name)
    recorder.tried.pop(method.node, None)
    if owner.kind is Kind.ARRAY and type(owner.value).__dictoffset__:
        # An attribute of the user's may come to hide it.
        recorder.guard(has_class, method, type(method.value))
    method.owner, method.member, method.class_known = owner, name, True
    return Placeholder(method)


def _of_data(recorder: Recorder, traced: Traced, name: str) -> Any:
    member = recorder.member(type(traced.value), name)
    is_users = name in _instance_dict(recorder, traced.value) and not _is_data_descriptor(member)
    row = catalog.ATTRIBUTES.get(name)
    if (row and row.role == "optional attribute") or (is_users and traced.kind is Kind.ARRAY):
        return recorder.hand(recorder.read(getattr, traced, name))
    if callable(member) and not isinstance(member, type):
        return _bound(recorder, traced, name)
    if row is None:
        recorder.know_class(traced)
        end = recorder.fail if member is MISSING else recorder.refuse
        end(f"the attribute {name} of a {name_of(type(traced.value))}")
    result = recorder.record(getattr, traced, name)
    if result.kind in (Kind.ARRAY, Kind.OBJECT):
        traced.fresh = False
    result.contents_known = traced.kind is Kind.ARRAY
    return recorder.hand(result, outside=traced.kind is Kind.ATOM)


def _of_class(recorder: Recorder, traced: Traced, name: str) -> Any:
    cls = traced.value
    recorder.pin(traced, weakly=True)
    if not issubclass(cls, enum.Enum):
        member, meta = class_attribute(cls, name), class_attribute(type(cls), name)
        if type(member) is ClassMethodDescriptorType and is_lasting(cls):
            return _bound(recorder, traced, name)
        if (
            (member is MISSING and meta is MISSING)
            or not (_is_quiet(member) or type(member) is property)
            or not _is_quiet(meta)
            or type(class_attribute(type(cls), "__getattribute__")) is FunctionType
        ):
            recorder.refuse(f"the computed attribute {name} of the class {name_of(cls)}")
    return recorder.hand(recorder.read(getattr, traced, name))


def _is_quiet(member: Any) -> bool:
    return type(member) in _QUIET or class_attribute(type(member), "__get__") is MISSING


def _is_data_descriptor(member: Any) -> bool:
    return class_attribute(type(member), "__set__") is not MISSING


def _require_ordinary(recorder: Recorder, traced: Traced) -> type:
    cls = recorder.know_class(traced)
    lookup = class_attribute(cls, "__getattribute__")
    if type(lookup) is not WrapperDescriptorType or cls in weakref.ProxyTypes:
        recorder.refuse(f"a {name_of(cls)}, which has its own __getattribute__")
    return cls


def _hold_lookup(recorder: Recorder, traced: Traced, name: str) -> None:
    """Guard against a class's gaining code for this name, which a replay would take for a read."""
    for base in type(traced.value).__mro__:
        if not is_lasting(base):
            cls = recorder.read(operator.call, weakref.ref(base))
            members = recorder.read(getattr, cls, "__dict__")
            if recorder.decide(operator.contains, members, name):
                recorder.know_class(recorder.read(operator.getitem, members, name))
        if name in vars(base):
            return


def _instance_dict(recorder: Recorder, value: Any) -> Any:
    return () if recorder.member(type(value), "__dict__") is MISSING else value.__dict__


def _of_object(recorder: Recorder, traced: Traced, name: str) -> Any:
    cls = _require_ordinary(recorder, traced)
    value = traced.value
    _hold_lookup(recorder, traced, "__getattribute__")
    _hold_lookup(recorder, traced, name)
    stored = recorder.pending.stored(traced, name)
    if stored is not MISSING:
        return stored
    member = class_attribute(cls, name)
    if cls is super:
        member = class_attribute(value.__self_class__, name, after=value.__thisclass__)
        if type(member) not in (FunctionType, classmethod, staticmethod):
            recorder.refuse(f"super().{name}, which is not a Python method")
    elif traced.kind is Kind.VARIABLE and name != "name":
        if name.startswith("_"):
            recorder.refuse(f"the attribute {name} of a Variable")
        if callable(member):
            return _bound(recorder, traced, name)
    elif type(member) is property:
        descriptor = class_member(recorder, traced, name)
        recorder.know_class(descriptor)
        return recorder.hand(recorder.read(getattr, descriptor, "fget"))(Placeholder(traced))
    elif name in _instance_dict(recorder, value) and not _is_data_descriptor(member):
        if not _is_quiet(member) or _must_enter_fallback(recorder, traced):
            recorder.decide(operator.contains, recorder.read(vars, traced), name)
    elif member is MISSING:
        return _of_fallback(recorder, traced, name)
    elif type(member) is MethodDescriptorType and traced.kind is Kind.CONTAINER:
        return _bound(recorder, traced, name)
    elif type(member) is MethodDescriptorType and member.__objclass__ in classify.CONTAINERS:
        # A subclass of a container, using the method that it inherits.
        recorder.pin(class_member(recorder, traced, name))
        return _bound(recorder, traced, name)
    elif type(member) is functools.cached_property:
        recorder.decide(operator.contains, recorder.read(vars, traced), name)
        descriptor = class_member(recorder, traced, name)
        computed = recorder.hand(recorder.read(getattr, descriptor, "func"))(Placeholder(traced))
        store(recorder, traced, name, computed, vars(object)["__setattr__"])
        return computed
    elif not _is_quiet(member) and not (isinstance(value, enum.Enum) and name in ("name", "value")):
        recorder.refuse(f"the attribute {name}, which a {name_of(type(member))} computes")

    result = recorder.read(getattr, traced, name)
    if name == "__dict__":
        result.member = name
    elif type(result.value) is MethodType and result.value.__self__ is value:
        result.owner = traced
    return recorder.hand(result)


def _must_enter_fallback(recorder: Recorder, traced: Traced) -> bool:
    """Tell whether there is a `__getattr__` that a replay cannot simply call."""
    fallback = class_attribute(type(traced.value), "__getattr__")
    if row := catalog.row_of(fallback):
        return recorder.pending.touches(traced, row.footprint)
    return type(fallback) is FunctionType


def _of_fallback(recorder: Recorder, traced: Traced, name: str) -> Any:
    fallback = class_attribute(type(traced.value), "__getattr__")
    _hold_lookup(recorder, traced, "__getattr__")
    if role_of(fallback) and not _must_enter_fallback(recorder, traced):
        return recorder.hand(recorder.read(getattr, traced, name))
    recorder.decide(lacks_attribute, traced, name)
    if type(fallback) is FunctionType:
        return call_member(recorder, traced, "__getattr__", name)
    if fallback in (dict.__getitem__, dict.get):
        # The usual way to make a dict whose items are attributes.
        return recorder.hand(recorder.read(getattr, traced, name))
    end = recorder.fail if fallback is MISSING else recorder.refuse
    end(f"the attribute {name}, which the {name_of(type(traced.value))} lacks")


@RULES.method("__getattribute__")
def get_attribute(recorder: Recorder, traced: Traced, name: str) -> Any:
    """Read an attribute, again at each replay."""
    value = traced.value
    if traced.kind is Kind.ARRAY or traced.kind is Kind.NUMBER:
        return _of_data(recorder, traced, name)
    if issubclass(type(value), type):
        return _of_class(recorder, traced, name)
    if traced.kind is Kind.ATOM and not isinstance(value, enum.Enum):
        return _of_data(recorder, traced, name)
    # A library's module may load a name at its first use.
    if type(value) is ModuleType and (
        name in vars(value) or is_library(vars(value).get("__name__"))
    ):
        if recorder.pending:
            recorder.pending.stored(traced, name)
        return recorder.hand(recorder.read(getattr, traced, name))
    return _of_object(recorder, traced, name)


def has_attribute(recorder: Recorder, traced: Traced, name: str) -> bool:
    """Answer `hasattr`, under a guard."""
    if traced.kind is Kind.OBJECT:
        cls = _require_ordinary(recorder, traced)
        if recorder.pending.stored(traced, name) is not MISSING:
            return True
        for each in (name, "__getattr__"):
            _hold_lookup(recorder, traced, each)
        if not _is_quiet(class_attribute(cls, name)) or _must_enter_fallback(recorder, traced):
            # The user's code decides. If it raises, the call runs plain.
            found = get_attribute(recorder, traced, name)
            recorder.guard(operator.is_not, recorder.lower(found), MISSING)
            return True
    return recorder.decide(hasattr, traced, name)


def store(recorder: Recorder, traced: Traced, name: str, value: Any, setter: Any) -> None:
    """Defer a store that bypasses, or has no, `__setattr__` of the user's."""
    cls = _require_ordinary(recorder, traced)
    member = class_attribute(cls, name)
    if type(member) is property and member.fset is not None:
        descriptor = class_member(recorder, traced, name)
        recorder.hand(recorder.read(getattr, descriptor, "fset"))(Placeholder(traced), value)
        return
    in_dict = class_attribute(cls, "__dict__") is not MISSING and not _is_data_descriptor(member)
    if (
        traced.kind is not Kind.OBJECT
        or issubclass(cls, dict | ModuleType)
        or not (in_dict or type(member) is MemberDescriptorType and cls.__module__ != "builtins")
    ):
        recorder.refuse(f"a store to the attribute {name} of a {name_of(cls)}")
    _hold_lookup(recorder, traced, name)
    recorder.pending.stores.append((traced, name, value))
    recorder.defer(setter, traced, name, Kept(value))


@RULES.method("__setattr__")
def set_attribute(recorder: Recorder, traced: Traced, name: str, value: Any) -> None:
    """Store to an attribute once the last guard has passed."""
    cls = recorder.know_class(traced)
    setter = class_attribute(cls, "__setattr__")
    if type(setter) is FunctionType:
        call_member(recorder, traced, "__setattr__", name, value)
    elif getattr(setter, "__objclass__", None) in (object, SimpleNamespace):
        _hold_lookup(recorder, traced, "__setattr__")
        store(recorder, traced, name, value, setattr)
    else:
        recorder.refuse(f"a store to the attribute {name} of a {name_of(cls)}")


@RULES.method("__delattr__")
def _delete_attribute(recorder: Recorder, traced: Traced, name: str) -> None:
    recorder.refuse(f"a deletion of the attribute {name}")
