"""The types of tuples, lists, mappings, sets and slices, and of their subclasses."""

from __future__ import annotations

import collections
import gc
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tracetype.container import Container, Key, checked_types, child_conditions
from tracetype.contexts import PlaceholderContext
from tracetype.errors import CastError
from tracetype.instances import ClassRef, inherits, native_base, read_state, write_state
from tracetype.leaves import Literal, Weakref
from tracetype.protocol import TraceType, show
from tracetype.reprs import describe

if TYPE_CHECKING:
    from tracetype.guards import GuardBuilder

TUPLE, LIST, DICT, SLICE = ClassRef(tuple), ClassRef(list), ClassRef(dict), ClassRef(slice)

# From this many keys on, a function that catches KeyError beats testing each key with ``in``.
_OUTLINE_KEYS = 6
_UNPACK_KEYS = 3
# CPython shows the collector a dict's keys only if one of them is not exactly a ``str``. That is
# the cheapest way to rule out keys such as StrEnum members, which are equal to strings.
_STR_KEYS_ARE_HIDDEN = (
    len(gc.get_referents({"a": 0})) == 1
    and len(gc.get_referents({type("Text", (str,), {})("a"): 0})) == 2
)


def _exact_keys(cls: type, keys: list[Any], name: str, builder: GuardBuilder) -> str:
    """Return the test that the keys of the dict ``name`` have the very classes of ``keys``."""
    kinds = set(map(type, keys))
    exact = f"{{*{builder.call(map, builder.constant(type), name)}}} == {builder.constant(kinds)}"
    if cls is dict and kinds == {str} and _STR_KEYS_ARE_HIDDEN:
        return (
            f"({builder.call(len, builder.call(gc.get_referents, name))} == {len(keys)} or {exact})"
        )
    return exact


def _loop_conditions(items: Sequence[TraceType], expr: str, builder: GuardBuilder) -> str | None:
    """Return a test of the iterable ``expr`` by a loop, if one type describes all its items."""
    if not items or items.count(items[0]) != len(items):
        return None

    def body(name: str, inner: GuardBuilder) -> list[str]:
        test = " and ".join(child_conditions(items[0], "item", inner))
        return [
            f"for item in {name}:",
            f"    if not ({test}):",
            "        return False",
            "return True",
        ]

    return builder.outlined(expr, body)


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
        if self.node_count() > builder.budget:
            loop = _loop_conditions(items, name, builder)
            return None if loop is None else [*tests, loop]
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
        if (
            builder.in_order is not None
            and cls is dict
            and len(keys) >= _UNPACK_KEYS
            and self.node_count() <= builder.budget
        ):
            builder.in_order.add(id(self))
            return [builder.outlined(name, lambda n, b: self._unpacking(keys, n, b))]
        tests.append(_exact_keys(cls, keys, name, builder))
        in_order = f"[*{name}] == {builder.constant(keys)}"
        if self._ordered:
            tests.append(in_order)

        def each(mapping: str, inner: GuardBuilder, present: bool = True) -> list[str]:
            found = []
            for key, child in zip(keys, self.children, strict=False):
                constant = inner.constant(key)
                found += [] if present else [f"{constant} in {mapping}"]
                found += child_conditions(child, f"{mapping}[{constant}]", inner)
            return found

        alias_uses = builder.alias_uses
        if self.node_count() > builder.budget:
            loop = _loop_conditions(self._items, f"{name}.values()", builder)
            if loop is None:
                return None
            if not self._ordered:
                tests.append(f"{name}.keys() == {builder.constant(frozenset(keys))}")
            tests.append(loop)
        elif self._ordered or len(keys) < _OUTLINE_KEYS:
            tests += each(name, builder, present=self._ordered)
        else:
            tests.append(
                builder.outlined(name, lambda n, b: [f"return {' and '.join(each(n, b))}"])
            )
        if not self._ordered and builder.alias_uses > alias_uses:
            # Alias ids follow the order of the value, so with aliases the order does count.
            tests.append(f"(not {builder.aliases()} or {in_order})")
        return tests

    def _unpacking(self, keys: list[Any], name: str, builder: GuardBuilder) -> list[str]:
        """Return statements that test a plain dict in order, which needs no look-ups."""
        found, items = [builder.local() for _ in keys], [builder.local() for _ in keys]
        # A caller mostly passes the very same strings again, and then their classes are known.
        same = " and ".join(
            f"{f} is {builder.constant(k)}" for f, k in zip(found, keys, strict=True)
        )
        equal = (
            f"{_exact_keys(dict, keys, name, builder)} and [*{name}] == {builder.constant(keys)}"
        )
        tests = [f"({same} or {equal})"]
        for item, child in zip(items, self.children, strict=True):
            tests += child_conditions(child, item, builder)
        return [
            f"{', '.join(found)} = {name}",
            f"{', '.join(items)} = {name}.values()",
            f"return {' and '.join(tests)}",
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
