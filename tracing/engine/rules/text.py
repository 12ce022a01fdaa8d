"""Rules for making text. Text made from values that may change stays a placeholder."""

import collections
import operator
from collections.abc import Callable
from types import GeneratorType
from typing import Any

from tracing.engine.graph import primitives
from tracing.engine.graph.primitives import operator_named
from tracing.engine.record import data
from tracing.engine.record.classify import Kind
from tracing.engine.record.deferred import CONSTANTS
from tracing.engine.record.placeholder import real, traced_of
from tracing.engine.record.recorder import Recorder, is_local_container
from tracing.engine.rules.attributes import class_member
from tracing.engine.rules.operators import convert
from tracing.engine.ruleset import RuleSet
from tracing.frameworks.packages import MISSING, class_attribute

RULES = RuleSet()


def _parts(value: Any) -> list[Any]:
    """List all that is in a value which the traced code holds, down to the placeholders."""
    if not is_local_container(value):
        return [value]
    return [part for item in data.contents(value) for part in _parts(item)]


def _is_changing_data(recorder: Recorder, *values: Any) -> bool:
    """Tell whether values can be formatted without the user's code, and hold a placeholder."""
    parts = [part for part in _parts(values) if type(part) not in CONSTANTS]
    if GeneratorType in map(type, parts):  # Ours stand for iterators of many classes.
        recorder.refuse("text made from an iterator", "make a list of it first")
    # Looking a name up in a `defaultdict` may add it.
    return bool(parts) and all(
        traced_of(part)
        and data.is_data(real(part), False, False)
        and type(real(part)) is not collections.defaultdict
        for part in parts
    )


def _has_few_values(value: Any) -> bool:
    """Tell an enum member, a dtype or the like, whose text is best guarded as a string is."""
    traced = traced_of(value)
    if traced is None or traced.kind is not Kind.ATOM or traced.is_text:
        return False
    return type(traced.value).__module__ != "datetime"


@RULES.call(str, repr, format, ascii)
def _text_of(recorder: Recorder, function: Any, *args: Any) -> Any:
    if args and not _has_few_values(args[0]) and _is_changing_data(recorder, *args):
        return recorder.give_text(recorder.call(function, args))
    return convert(recorder, function, *args)


def _formats_as_str(recorder: Recorder, value: Any) -> bool:
    """Tell an object that leaves its formatting to `__str__`."""
    traced = traced_of(value)
    if traced is None or traced.kind is not Kind.OBJECT:
        return False
    member, default = class_member(recorder, traced, "__format__"), object.__format__
    return recorder.decide(operator.is_, member, recorder.constant(default))


@RULES.method("format field")
def _field(recorder: Recorder, conversion: Any, value: Any, spec: Any = "") -> Any:
    if conversion is None and type(value) is str and type(spec) is str:
        return format(value, spec)
    if conversion is None and type(spec) is str and not spec and _formats_as_str(recorder, value):
        conversion = str
    if conversion is not None:
        followed = traced_of(value) or _is_changing_data(recorder, value)
        value = _text_of(recorder, conversion, value) if followed else conversion(value)
    traced = traced_of(value)
    if traced and traced.is_text and type(spec) is str and not spec:
        return value
    if _is_changing_data(recorder, value, spec):
        return _text_of(recorder, format, value, spec)
    return format(value, spec)


@RULES.method("join fields")
def _join(recorder: Recorder, *fields: Any) -> Any:
    if not any(map(traced_of, fields)):
        return "".join(fields)
    return recorder.give_text(recorder.call(primitives.join_text, fields))


@RULES.method("percent")
def _percent(recorder: Recorder, in_place: bool, left: Any, right: Any) -> Any:
    if type(left) is str and _is_changing_data(recorder, right):
        return recorder.give_text(recorder.call(operator.mod, (left, right)))
    # `%` takes whatever can be indexed for a mapping, and a placeholder always can.
    traced = traced_of(right) if type(left) is str else None
    if traced and class_attribute(recorder.know_class(traced), "__getitem__") is MISSING:
        right = (right,)
    return operator_named("imod" if in_place else "mod")(left, right)


class _Template:
    """Stands for a real string while its `format` or `join` is looked up."""

    def __init__(self, recorder: Recorder, text: str) -> None:
        self._recorder, self._text = recorder, text

    def _call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not _is_changing_data(self._recorder, args, kwargs):
            method: Callable[..., str] = getattr(self._text, name)
            return method(*args, **kwargs)
        recorder = self._recorder
        text = recorder.call(primitives.call_method, (self._text, name, *args), kwargs)
        return recorder.give_text(text)

    def format(self, /, *args: Any, **kwargs: Any) -> Any:
        """Do what `str.format` does."""
        return self._call("format", args, kwargs)

    def join(self, items: Any, /) -> Any:
        """Do what `str.join` does."""
        return self._call("join", (list(iter(items)),), {})


@RULES.method("template")
def _template(recorder: Recorder, owner: Any) -> Any:
    return _Template(recorder, owner) if type(owner) is str else owner
