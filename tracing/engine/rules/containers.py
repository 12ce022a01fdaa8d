"""Rules for indexing, iterating over and changing containers and arrays."""

import collections
import enum
import operator
from collections.abc import Iterator
from types import FunctionType, GeneratorType, MappingProxyType
from typing import Any

from tracetype.arrays import LIBRARIES, library_of
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import name_of
from tracing.engine.record import classify
from tracing.engine.record.classify import Kind
from tracing.engine.record.deferred import MAX_COPIED, VIEWS, Change, is_unchanging
from tracing.engine.record.placeholder import Placeholder, Traced, real, traced_of
from tracing.engine.record.recorder import Kept, Recorder
from tracing.engine.rules.attributes import call_member
from tracing.engine.ruleset import RuleSet
from tracing.frameworks import catalog
from tracing.frameworks.memory import is_updatable
from tracing.frameworks.packages import MISSING, class_attribute
from tracing.frameworks.torch.spellings import stops_gradients

RULES = RuleSet()
MAX_ITEMS = 5_000


def is_overridden(recorder: Recorder, traced: Traced, method: str) -> bool:
    """Tell whether Python code implements a special method. Refuse if unknown C code does."""
    if traced.kind is not Kind.OBJECT:
        return False
    cls = recorder.know_class(traced)
    member = class_attribute(cls, method)
    if type(member) is FunctionType:
        return True
    owner = getattr(member, "__objclass__", None)
    if owner is not object and owner not in classify.CONTAINERS:
        end = recorder.fail if member is MISSING else recorder.refuse
        end(f"{method} of a {name_of(cls)}")
    return False


def _data_key(recorder: Recorder, key: Any, use: Any) -> Traced:
    operand = recorder.lower(key)
    recorder.require_data(operand, use, objects=classify.hashes_by_identity(operand.value))
    return operand


@RULES.method("__getitem__")
def get_item(recorder: Recorder, traced: Traced, key: Any) -> Any:
    """Index a container or an array."""
    if is_overridden(recorder, traced, "__getitem__"):
        return call_member(recorder, traced, "__getitem__", key)
    if traced.kind not in (Kind.CONTAINER, Kind.OBJECT):
        result = recorder.call(operator.getitem, (Placeholder(traced), key))
        return recorder.hand(result, outside=False)
    cls = recorder.know_class(traced)
    container, stored = recorder.pending.item(traced, key)
    if stored is not MISSING:
        return stored
    index = _data_key(recorder, key, "a container")
    if (
        cls is not collections.Counter
        and class_attribute(cls, "__missing__") is not MISSING
        and not recorder.decide(operator.contains, container, index)
    ):
        if cls is not collections.defaultdict:
            recorder.refuse(f"a new key in a {name_of(cls)}", "add the key beforehand")
        factory = recorder.hand(recorder.read(getattr, traced, "default_factory"))
        if factory is None:
            recorder.fail("a missing key")
        _change(recorder, traced, "__setitem__", (key, made := factory()))
        return made
    if type(index.value) is slice:
        item = recorder.record(operator.getitem, container, index)
    else:
        item = recorder.read(operator.getitem, container, index)
    if type(item.value) is str and type(index.value) is int and not index.constant:
        # A word of a vocabulary, say. A guard on it would make a path for each.
        recorder.know_class(item)
        return recorder.give_text(item)
    item.contents_known |= container.contents_known and container is traced
    return recorder.hand(item, outside=type(index.value) is not slice)


@RULES.method("__contains__")
def _contains(recorder: Recorder, traced: Traced, item: Any) -> bool:
    if is_overridden(recorder, traced, "__contains__"):
        return bool(call_member(recorder, traced, "__contains__", item))
    if isinstance(traced.value, dict | set | frozenset):
        container, stored = recorder.pending.item(traced, item)
        if stored is not MISSING:
            return True
        return recorder.decide(operator.contains, container, _data_key(recorder, item, "`in`"))
    return recorder.truth(recorder.call(operator.contains, (Placeholder(traced), item)))


def length(recorder: Recorder, traced: Traced) -> Any:
    """Return a placeholder for `len`, which may differ at each replay."""
    if is_overridden(recorder, traced, "__len__"):
        result = call_member(recorder, traced, "__len__")
        return recorder.give(recorder.call(len, (range(result),)))
    return recorder.hand(recorder.read(len, recorder.pending.current(traced)), outside=False)


@RULES.method("__len__")
def _exact_length(recorder: Recorder, traced: Traced) -> int:
    return operator.index(length(recorder, traced))


def _require_short(recorder: Recorder, sized: Traced) -> None:
    if recorder.run(len, sized.value) > MAX_ITEMS:
        recorder.decide(operator.gt, recorder.read(len, sized), MAX_ITEMS)
        recorder.refuse(f"a loop over more than {MAX_ITEMS:,} items", "use an array operation")


def _items_of(recorder: Recorder, sequence: Traced) -> list[Traced]:
    """Read each item of a list or a tuple, under a guard on their number."""
    _require_short(recorder, sequence)
    count = len(sequence.value)
    if not sequence.structure_known:
        recorder.exactly(recorder.read(len, sequence))
    return [recorder.read(operator.getitem, sequence, index) for index in range(count)]


def _pairs(recorder: Recorder, mapping: Traced) -> list[tuple[Traced, Traced]]:
    keys = tuple(mapping.value)
    if len(keys) <= MAX_ITEMS and primitives.has_text_keys(keys):
        if not mapping.structure_known:
            recorder.guard(primitives.has_keys, mapping, keys)
            recorder.guard(primitives.has_text_keys, mapping)
        return [(recorder.constant(k), recorder.read(operator.getitem, mapping, k)) for k in keys]
    values = recorder.read(tuple, recorder.read(primitives.call_method, mapping, "values"))
    keys_read = _items_of(recorder, recorder.read(tuple, mapping))
    return list(zip(keys_read, _items_of(recorder, values), strict=True))


def _is_native_mapping(value: Any) -> bool:
    cls = type(value)
    return issubclass(cls, dict | MappingProxyType) and not any(
        type(class_attribute(cls, name)) is FunctionType for name in ("__iter__", "__getitem__")
    )


@RULES.method("__iter__")
def iterate(recorder: Recorder, traced: Traced, reverse: bool = False) -> Iterator[Any]:
    """Unroll a loop. Each item is guarded only when the loop comes to it."""
    method = "__reversed__" if reverse else "__iter__"
    cls = recorder.know_class(traced)
    if cls is GeneratorType and not reverse:
        generated: Iterator[Any] = recorder.rules.methods["generator"](recorder, traced)
        return generated
    if is_overridden(recorder, traced, method):
        result: Iterator[Any] = call_member(recorder, traced, method)
        return result
    view = "keys"
    if traced.owner and traced.member in VIEWS and _is_native_mapping(traced.owner.value):
        traced, view = traced.owner, traced.member
    if issubclass(cls, type) and not isinstance(traced.value, enum.EnumType):
        recorder.refuse("a loop over a class")
    if reverse:
        recorder.run(reversed, traced.value)
    source = recorder.pending.current(traced)
    items: list[Any]
    keys: list[Any] = []
    if source.kind in (Kind.ARRAY, Kind.CONTAINER):
        _require_short(recorder, source)  # Before a replay would copy all its items.
    if _is_native_mapping(source.value):
        items = _pairs(recorder, source)
        keys = [key.value for key, _ in items if key.constant]
        if view != "items":
            items = [pair[view == "values"] for pair in items]
    else:
        traced.fresh = False
        if traced.kind is Kind.ARRAY:
            recorder.require_data(source, "a loop")
            source = recorder.record(tuple, source)
            recorder.pending.require_no_view(source)
        elif cls not in (list, tuple, range):
            # Through `iter`, or `tuple` would ask a subclass's own `__len__` for a hint.
            source = recorder.record(primitives.collected, iter, source)
        items = _items_of(recorder, source)
    changes = len(recorder.pending.changes_to(traced))
    order = -1 if reverse else 1
    handed = _hand_out(recorder, traced, items[::order], keys[::order], changes)
    if traced.kind is not Kind.ARRAY:
        return handed
    return _unless_updated(recorder, traced, recorder.pending.current(traced), handed)


def _unless_updated(
    recorder: Recorder, array: Traced, then: Traced, elements: Iterator[Any]
) -> Iterator[Any]:
    """Hand out an array's elements as they were `then`. The real loop would read each anew."""
    for element in elements:
        if recorder.pending.current(array) is not then:
            recorder.refuse("a change to an array inside a loop over it", "loop over a copy")
        yield element


def _hand_out(
    recorder: Recorder, source: Traced, items: list[Any], keys: list[Any], changes: int
) -> Iterator[Any]:
    outside = source.kind is not Kind.ARRAY
    checked = 0
    for place, item in enumerate((*items, None)):
        if checked != len(recorder.pending):
            checked = len(recorder.pending)
            made = recorder.pending.changes_to(source)[changes:]
            changes += len(made)
            # A new value under a key that the loop has passed makes no difference to it.
            if any(change.key is None or change.key not in keys[:place] for change in made):
                recorder.refuse("a change to a container inside a loop over it", "loop over a copy")
        if type(item) is tuple:
            yield recorder.hand(item[0]), recorder.hand(item[1])
        elif item is not None:
            yield recorder.hand(item, outside)


@RULES.method("__reversed__")
def _reversed(recorder: Recorder, traced: Traced) -> Iterator[Any]:
    return iterate(recorder, traced, reverse=True)


@RULES.method("__next__")
def _next(recorder: Recorder, traced: Traced) -> Any:
    recorder.refuse("an iterator from outside the call", "pass in its items, as a list")


def _require_updatable(
    recorder: Recorder, array: Traced, operands: list[Traced], has_keywords: bool
) -> None:
    """Refuse an update in place that cannot be put off, of an array that is not the call's own."""
    remedy = "make the change in the caller; or, if nothing else holds the array, write `a = a + b`"
    if array.fresh or not all(map(stops_gradients, recorder.modes)):
        recorder.refuse("an in-place change in a with block, or to an array made in one", remedy)
    if has_keywords:
        recorder.refuse("an in-place change with a keyword, such as alpha", "write `a.add_(k * b)`")
    if not recorder.decide(is_updatable, array, MAX_COPIED, *operands):
        recorder.refuse(
            "an in-place change that involves a gradient, or to an array that is read-only, "
            f"not contiguous or has over {MAX_COPIED:,} values",
            remedy,
        )


def replace_in_place(
    recorder: Recorder, traced: Traced, change: Any, /, *args: Any, **kwargs: Any
) -> None:
    """Change a copy of an array.

    If nothing else can see the array, its one placeholder moves on to the copy. A small one from
    outside is changed by an effect, and later reads get the copy.
    """
    recorder.know_class(traced)
    is_own = traced.fresh and traced.node.modes == recorder.modes
    operands = [recorder.lower(arg) for arg in args]
    keywords = {key: recorder.lower(arg) for key, arg in kwargs.items()}
    for operand in (*operands, *keywords.values()):
        recorder.require_data(operand, change)
    # An operator may have the array itself on its right, as in `total -= total`.
    by_operator = change not in (primitives.call_method, primitives.with_item)
    others = [each for each in operands if not (by_operator and each is traced)]
    if not is_own:
        _require_updatable(recorder, traced, others, bool(kwargs))
    copy = recorder.record(primitives.copy_array, recorder.pending.current(traced))
    result = recorder.record(change, copy, *operands, **keywords)
    copy.node.unique = result.node.unique = True
    if result.value is not copy.value:
        recorder.refuse("an in-place operator that returns another array")
    if is_own:
        traced.node, traced.value = result.node, result.value
        return
    result.class_known = True
    recorder.pending.updates.append((traced, result))
    method = "__setitem__" if change is primitives.with_item else f"__{change.__name__}__"
    name = [] if change is primitives.call_method else [method]
    recorder.defer(primitives.call_method, traced, *name, *map(_snapshot, operands))


def call_container_method(
    recorder: Recorder, traced: Traced, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call a built-in method of a container or of a `Variable`."""
    cls = recorder.know_class(traced)
    row = catalog.METHODS.get((cls.__name__, name)) if cls in classify.MUTABLE else None
    if row and row.role == "changing":
        if kwargs and name != "update":
            recorder.refuse(f"keywords given to {name_of(cls)}.{name}", "pass them by position")
        _change(recorder, traced, name, (dict(*args, **kwargs),) if kwargs else args)
        return Placeholder(traced) if traced.kind is Kind.VARIABLE else None
    if name in ("pop", "popleft", "setdefault") and cls in classify.MUTABLE and not kwargs:
        return _take(recorder, traced, name, args)
    if name in VIEWS and not (args or kwargs):
        view = recorder.record(primitives.call_method, traced, name)
        view.owner, view.member, view.class_known = traced, name, True
        view.contents_known = traced.contents_known
        return Placeholder(view)
    if name == "get" and _is_native_mapping(traced.value) and 0 < len(args) < 3 and not kwargs:
        if _contains(recorder, traced, args[0]):
            return get_item(recorder, traced, args[0])
        return args[1] if args[1:] else None
    if row is None and ("container", name) not in catalog.METHODS:
        recorder.refuse(f"a call of {name_of(cls)}.{name}")
    call = (Placeholder(traced), name, *args)
    return recorder.hand(recorder.call(primitives.call_method, call, kwargs), outside=name == "get")


def _take(recorder: Recorder, traced: Traced, name: str, args: tuple[Any, ...]) -> Any:
    """Follow a method that both reads an item and changes its container."""
    cls = type(traced.value)
    if cls in classify.DICTS and 0 < len(args) < 3:
        key, default = (*args, None)[:2]
        if _contains(recorder, traced, key):
            found = get_item(recorder, traced, key)
            if name == "pop":
                _change(recorder, traced, "__delitem__", (key,))
            return found
        if name == "setdefault":
            _change(recorder, traced, "__setitem__", (key, default))
        elif len(args) == 1:
            recorder.fail("a missing key")
        return default
    if cls not in (list, collections.deque) or len(args) > (cls is list):
        recorder.refuse(f"a call of {name_of(cls)}.{name}")
    index = operator.index(args[0]) if args else 0 if name == "popleft" else -1
    found = get_item(recorder, traced, index)
    _change(recorder, traced, "__delitem__", (index,))
    return found


def _change(recorder: Recorder, traced: Traced, name: str, args: tuple[Any, ...]) -> None:
    if traced.member == "__dict__":
        recorder.refuse("a change to an object's __dict__", "store to the attribute")
    visible = True
    if traced.kind is Kind.VARIABLE:
        operands = [_snapshot(recorder.lower(arg)) for arg in args]
        for operand in operands:
            recorder.require_data(operand, name)
        recorder.pending.changes.append(Change(traced, name, operands))
        recorder.defer(primitives.call_method, traced, name, *operands)
        return
    for each in map(traced_of, args[0].values() if args and type(args[0]) is dict else args):
        if each and library_of(each.value) is LIBRARIES["jax"]:
            each.fresh = False  # Nothing changes such an array in place.
    if name in ("extend", "update") and len(args) == 1:
        args, visible = _spread(recorder, name, args[0])
    else:
        visible = all(map(is_unchanging, args))
        if args and name != "append" and name != "appendleft":
            _data_key(recorder, args[0], name)
        if args and type(real(args[0])) is slice:
            recorder.refuse("a store to a slice of a list")
    shown = [_shown(recorder, arg, name) for arg in args] if visible else None
    by_text = (
        name == "__setitem__" and type(traced.value) in classify.DICTS and type(args[0]) is str
    )
    recorder.pending.changes.append(Change(traced, name, shown, *args[: 2 * by_text]))
    recorder.defer(primitives.call_method, traced, name, *map(Kept, args))


def _shown(recorder: Recorder, arg: Any, method: str) -> Traced:
    """Lower an argument for a changed copy. What a container is to hold must be the real thing."""
    if method in ("extend", "update") and traced_of(arg):
        return recorder.lower(arg)
    return recorder.export(arg, {})


def _snapshot(traced: Traced) -> Traced:
    return Traced(traced.recorder, traced.node, traced.value)


def _spread(recorder: Recorder, name: str, source: Any) -> tuple[tuple[Any], bool]:
    """Fix what `extend` or `update` will add, as its argument may change afterwards."""
    traced = traced_of(source)
    # An effect runs outside the `with` blocks, which matter to an array's elements.
    kinds = (Kind.CONTAINER,) if recorder.modes else (Kind.CONTAINER, Kind.ARRAY)
    if traced and traced.kind in kinds and not recorder.pending.updates:
        recorder.know_class(traced)
        traced.fresh = False
        return (source,), True
    items = dict(source) if name == "update" else list(source)
    values = items.values() if isinstance(items, dict) else items
    return (items,), all(map(is_unchanging, values))


@RULES.method("__setitem__")
def _set_item(recorder: Recorder, traced: Traced, key: Any, value: Any) -> None:
    if traced.kind is Kind.ARRAY:
        replace_in_place(recorder, traced, primitives.with_item, key, value)
    elif is_overridden(recorder, traced, "__setitem__"):
        call_member(recorder, traced, "__setitem__", key, value)
    else:
        call_container_method(recorder, traced, "__setitem__", (key, value), {})


@RULES.method("__delitem__")
def _delete_item(recorder: Recorder, traced: Traced, key: Any) -> None:
    call_container_method(recorder, traced, "__delitem__", (key,), {})
