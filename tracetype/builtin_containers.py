"""The types of tuples, lists, mappings, sets and slices, and of their subclasses."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tracetype.container import Container, Key, checked_types, child_conditions
from tracetype.contexts import PlaceholderContext
from tracetype.errors import CastError
from tracetype.instances import ClassRef, inherits, native_base, read_state, write_state
from tracetype.item_guards import exact_keys, is_large, large_condition, unpacked
from tracetype.leaves import Literal, Weakref
from tracetype.protocol import TraceType, show
from tracetype.reprs import describe

if TYPE_CHECKING:
    from tracetype.guards import GuardBuilder

TUPLE, LIST, DICT, SLICE = ClassRef(tuple), ClassRef(list), ClassRef(dict), ClassRef(slice)

# From this many keys on, a function that catches KeyError beats testing each key with ``in``.
_OUTLINE_KEYS = 6
_UNPACK_KEYS = 3


class Sequential(Container):
    """What lists, tuples and named tuples share."""

    __slots__ = ()
    _base: Any = tuple

    @property
    def components(self) -> tuple[TraceType, ...]:
        """The types of the items."""
        return self._items

    def _take_apart(self, value: Any) -> Sequence[Any] | None:
        return list(self._base.__iter__(value)) if issubclass(type(value), self._base) else None

    def _put_together(self, cls: Any, items: Sequence[Any]) -> Any:
        if self._base is tuple:
            return native_base(cls).__new__(cls, items)
        value = list.__new__(cls)
        list.extend(value, items)
        return value

    def _item_conditions(self, cls: Any, name: str, builder: GuardBuilder) -> list[str] | None:
        if not inherits(cls, native_base(cls), "__len__", "__getitem__", "__iter__"):
            return None
        items = self._items
        tests = [f"{builder.call(len, name)} == {len(items)}"]
        if is_large(self, builder):
            test = large_condition(self, name, builder)
            return None if test is None else [*tests, test]
        for index, child in enumerate(items):
            tests += child_conditions(child, f"{name}[{index}]", builder)
        return tests


class Tuple(Sequential):
    """Tuples of one length, typed item by item."""

    __slots__ = ()
    _usual_class = tuple

    def __init__(self, *components: TraceType) -> None:
        self._fill(TUPLE, checked_types(components))


class List(Sequential):
    """Lists of one length, typed item by item."""

    __slots__ = ()
    _usual_class = _base = list

    def __init__(self, *components: TraceType) -> None:
        self._fill(LIST, checked_types(components))

    @property
    def components_tuple(self) -> Tuple:
        """The types of the items, as a ``Tuple``."""
        return Tuple(*self._items)


class Slice(Container):
    """Slices, typed by start, stop and step."""

    __slots__ = ()
    _usual_class = slice
    FIELDS = ("start", "stop", "step")

    def __init__(self, start: TraceType, stop: TraceType, step: TraceType) -> None:
        self._fill(SLICE, checked_types((start, stop, step)), self.FIELDS)

    def _take_apart(self, value: Any) -> Sequence[Any] | None:
        return (value.start, value.stop, value.step) if type(value) is slice else None

    def _put_together(self, cls: Any, items: Sequence[Any]) -> Any:
        return slice(*items)

    def _item_conditions(self, cls: Any, name: str, builder: GuardBuilder) -> list[str]:
        pairs = zip(self.FIELDS, self.children, strict=True)
        return [
            t for key, child in pairs for t in child_conditions(child, f"{name}.{key}", builder)
        ]


def _as_keys(values: Iterable[Any]) -> tuple[Key, ...]:
    from tracetype.walker import keys_of  # The walker builds these containers.

    return keys_of(values)


def _key_classes(keys: Iterable[Key]) -> set[type]:
    """Return ``str`` and ``int`` for keys of those classes, and ``object`` for any others."""
    return {
        str if type(k) is str else int if type(k) is Literal and type(k._value) is int else object
        for k in keys
    }


def key_value(key: Key) -> Any:
    """Return the key that ``key`` stands for."""
    return key if isinstance(key, str) else key.placeholder_value(PlaceholderContext())


def show_key(key: Key) -> str:
    """Return a key as a path shows it."""
    if isinstance(key, Tuple) and key.cls == TUPLE:
        return f"({', '.join(map(show_key, key.children[:8]))}{',' * (len(key.children) == 1)})"
    if isinstance(key, Literal):
        return repr(key).removeprefix("Literal[").removesuffix("]")
    return describe(key) if isinstance(key, str) else show(key, 80)


def mapping_items(value: Any, backing: str | None) -> Iterable[tuple[Any, Any]]:
    """Return the items of a mapping, from its storage wherever that is known."""
    cls = type(value)
    if issubclass(cls, dict):
        base: Any = collections.OrderedDict if issubclass(cls, collections.OrderedDict) else dict
        items: Iterable[tuple[Any, Any]] = base.items(value)
    else:
        stored = read_state(value).get(backing) if backing else None
        items = (stored if type(stored) is dict else value).items()
    return items


class Dict(Container):
    """Mappings with one set of keys. The order counts for every class but the plain ``dict``.

    A mapping that is not a ``dict`` is typed by what it stores. If that includes exactly one
    plain dict, its items count as the mapping's, and ``extra`` names the attribute.
    """

    __slots__ = ()
    _usual_class = dict

    def __init__(
        self, mapping: Mapping[Any, TraceType], placeholder_type: type | None = None
    ) -> None:
        cls = DICT if placeholder_type in (None, dict) else ClassRef(placeholder_type)
        children = checked_types(mapping.values())
        state: tuple[str, ...] = ()
        if placeholder_type is collections.defaultdict:
            factory = getattr(mapping, "default_factory", None)
            children += checked_types(_as_keys([factory]))
            state = ("default_factory",)
        self._fill(cls, children, _as_keys(mapping), state)

    @property
    def mapping(self) -> dict[Any, TraceType]:
        """The type of each item by its key. A key that has died shows as its ``Weakref``."""
        return {
            key if isinstance(key, Weakref) and key.ref() is None else key_value(key): child
            for key, child in zip(self.keys, self.children, strict=False)
        }

    @property
    def _ordered(self) -> bool:
        return self.cls is not DICT and self.cls() is not dict

    def _item_step(self, index: int) -> str:
        return f"[{show_key(self.keys[index])}]"

    def _item_label(self, index: int) -> str:
        return f"{show_key(self.keys[index])}: "

    def _take_apart(self, value: Any) -> Sequence[Any] | None:
        if not issubclass(type(value), Mapping):
            return None
        if self.extra == "":  # Nothing but state.
            return ()
        pairs = list(mapping_items(value, self.extra))
        found = self._find(_as_keys([key for key, _ in pairs]), pairs)
        expected = set(self.keys)
        if found.keys() != expected:
            lacks = [f"lacks {show_key(key)}" for key in self.keys if key not in found]
            adds = [f"adds {show_key(key)}" for key in found if key not in expected]
            raise CastError(
                f"expected {show(self)}, got a mapping that {', '.join(lacks[:4] + adds[:4])}."
            )
        return [found[key][1] for key in self.keys]

    def _is_exact(self, value: Any, cls: type) -> bool:
        if type(value) is not cls or not self._ordered or self.extra == "":
            return type(value) is cls
        return _as_keys([key for key, _ in mapping_items(value, self.extra)]) == self.keys

    def _put_together(self, cls: Any, items: Sequence[Any]) -> Any:
        content = dict(zip(map(key_value, self.keys), items, strict=True))
        if cls is dict:
            return content
        if not issubclass(cls, dict):
            if self.extra is None:  # A proxy, or a class that the user gave to the constructor.
                return cls(content)
            value = object.__new__(cls)
            write_state(value, [(self.extra, content)] if self.extra else [])
            return value
        base = native_base(cls)
        value = base.__new__(cls)
        for key, item in content.items():
            base.__setitem__(value, key, item)
        return value

    def _item_conditions(self, cls: Any, name: str, builder: GuardBuilder) -> list[str] | None:
        kinds = _key_classes(self.keys)
        if (
            not (kinds <= {str} or kinds == {int})  # Others are equal across classes: 1, True, 1.0.
            or not issubclass(cls, dict)
            or not inherits(cls, native_base(cls), "__len__", "__getitem__", "__iter__", "values")
        ):
            return None
        keys = [key_value(key) for key in self.keys]
        tests = [f"{builder.call(len, name)} == {len(keys)}"]
        if not keys:
            return tests
        ordered = self._ordered or (builder.in_order is not None and len(keys) > 1)
        alias_uses = builder.alias_uses
        items = self._keyed_conditions(cls, keys, ordered, name, builder)
        if items is None:
            return None
        if ordered and builder.in_order is not None:
            builder.in_order.add(id(self))
        if not ordered and builder.alias_uses > alias_uses:
            # Alias ids follow the order of the value, so with aliases the order does count.
            items.append(f"(not {builder.aliases()} or [*{name}] == {builder.constant(keys)})")
        return tests + items

    def _keyed_conditions(
        self, cls: Any, keys: list[Any], ordered: bool, name: str, builder: GuardBuilder
    ) -> list[str] | None:
        """Return the tests of the keys and items of a dict that has the right length."""
        large = is_large(self, builder)
        if ordered and cls is dict and len(keys) >= _UNPACK_KEYS and not large:
            return [builder.outlined(name, functools.partial(self._unpacking, keys))]
        tests = [exact_keys(cls, keys, name, builder)]
        if ordered:
            tests.append(f"[*{name}] == {builder.constant(keys)}")

        def each(mapping: str, inner: GuardBuilder, present: bool = True) -> list[str]:
            found = []
            for key, child in zip(keys, self.children, strict=False):
                constant = inner.constant(key)
                found += [] if present else [f"{constant} in {mapping}"]
                found += child_conditions(child, f"{mapping}[{constant}]", inner)
            return found

        if large:
            values = f"{name}.values()"
            if not ordered:
                tests.append(f"{name}.keys() == {builder.constant(frozenset(keys))}")
                values = builder.call(map, f"{name}.__getitem__", builder.constant(keys))
            test = large_condition(self, values, builder)
            return None if test is None else [*tests, test]
        if ordered or len(keys) < _OUTLINE_KEYS:
            return tests + each(name, builder, present=ordered)
        return [*tests, builder.outlined(name, lambda n, b: [f"return {' and '.join(each(n, b))}"])]

    def _unpacking(self, keys: list[Any], name: str, builder: GuardBuilder) -> list[str]:
        """Return statements that test a plain dict in order, which needs no look-ups."""
        found = [builder.local() for _ in keys]
        # A caller mostly passes the very same strings again, and then their classes are known.
        same = " and ".join(
            f"{f} is {builder.constant(k)}" for f, k in zip(found, keys, strict=True)
        )
        equal = f"{exact_keys(dict, keys, name, builder)} and [*{name}] == {builder.constant(keys)}"
        return [
            f"{', '.join(found)} = {name}",
            f"if not ({same} or {equal}):",
            "    return False",
            *unpacked(self.children, f"{name}.values()", builder),
        ]


class Set(Container):
    """Sets or frozensets with exactly these members, which are constants."""

    __slots__ = ()
    _usual_class = set

    def __init__(self, members: Iterable[Any], placeholder_type: type = set) -> None:
        keys = _as_keys(dict.fromkeys(members))
        self._fill(ClassRef(placeholder_type), self._member_types(keys), keys)

    @staticmethod
    def _member_types(keys: Iterable[Key]) -> tuple[TraceType, ...]:
        return tuple(Literal(key) if isinstance(key, str) else key for key in keys)

    @property
    def _ordered(self) -> bool:
        return False

    def _item_step(self, index: int) -> str:
        return f"{{{show_key(self.keys[index])}}}"

    def _item_label(self, index: int) -> str:
        return ""

    def _take_apart(self, value: Any) -> Sequence[Any] | None:
        if not issubclass(type(value), (set, frozenset)):
            return None
        members = list(native_base(type(value)).__iter__(value))
        found = self._find(_as_keys(members), members)
        return [found[key] for key in self.keys] if found.keys() == set(self.keys) else None

    def _put_together(self, cls: Any, items: Sequence[Any]) -> Any:
        if issubclass(cls, frozenset):
            return frozenset.__new__(cls, items)
        value = set.__new__(cls)
        set.update(value, items)
        return value

    def _item_conditions(self, cls: Any, name: str, builder: GuardBuilder) -> list[str] | None:
        kinds = _key_classes(self.keys)
        if cls not in (set, frozenset) or not (kinds <= {str} or kinds == {int}):
            return None
        classes = f"{{*{builder.call(map, builder.constant(type), name)}}}"
        members = builder.constant(frozenset(map(key_value, self.keys)))
        return [f"{classes} == {builder.constant(kinds)}", f"{name} == {members}"]
