"""The source that tests the keys and items of tuples, lists and dicts."""

from __future__ import annotations

import functools
import gc
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tracetype.container import Container, child_conditions
from tracetype.protocol import TraceType

if TYPE_CHECKING:
    from tracetype.guards import GuardBuilder

# Items tested by one function. CPython maps new memory at each call of one with a huge frame.
_PART = 128
# CPython shows the collector a dict's keys only if one of them is not exactly a ``str``. That is
# the cheapest way to rule out keys such as StrEnum members, which are equal to strings.
_STR_KEYS_ARE_HIDDEN = (
    len(gc.get_referents({"a": 0})) == 1
    and len(gc.get_referents({type("Text", (str,), {})("a"): 0})) == 2
)


def exact_keys(cls: type, keys: list[Any], name: str, builder: GuardBuilder) -> str:
    """Return the test that the keys of the dict ``name`` have the very classes of ``keys``."""
    kinds = set(map(type, keys))
    exact = f"{{*{builder.call(map, builder.constant(type), name)}}} == {builder.constant(kinds)}"
    if cls is dict and kinds == {str} and _STR_KEYS_ARE_HIDDEN:
        return (
            f"({builder.call(len, builder.call(gc.get_referents, name))} == {len(keys)} or {exact})"
        )
    return exact


def _looped(item: TraceType, name: str, builder: GuardBuilder) -> list[str]:
    """Return statements that test each item of an iterable against one type."""
    test = " and ".join(child_conditions(item, "item", builder))
    return [f"for item in {name}:", f"    if not ({test}):", "        return False", "return True"]


def unpacked(items: Sequence[TraceType], expr: str, builder: GuardBuilder) -> list[str]:
    """Return statements that test the items of an iterable of the right length."""
    names = [builder.local() for _ in items]
    pairs = zip(items, names, strict=True)
    tests = [test for item, name in pairs for test in child_conditions(item, name, builder)]
    return [f"{', '.join(names)}, = {expr}", f"return {' and '.join(tests)}"]


def _in_parts(items: Sequence[TraceType], name: str, builder: GuardBuilder) -> list[str]:
    """Like ``unpacked``, with a function for each ``_PART`` items."""
    tests = [
        builder.outlined(
            f"items[{start}:{start + _PART}]",
            functools.partial(unpacked, items[start : start + _PART]),
        )
        for start in range(0, len(items), _PART)
    ]
    return [f"items = (*{name},)", f"return {' and '.join(tests)}"]


def is_large(container: Container, builder: GuardBuilder) -> bool:
    """Tell whether a container's items are too many to be tested one after the other."""
    return len(container._items) > _PART or container.node_count() > builder.budget


def large_condition(container: Container, expr: str, builder: GuardBuilder) -> str | None:
    """Return a test of ``expr``, an iterable of a large container's items, if one is to be had."""
    items, fits = container._items, container.node_count() <= builder.budget
    alike = bool(items) and items.count(items[0]) == len(items)
    # Equal containers may differ in the order of their keys, which a loop could not test.
    if alike and not (fits and isinstance(items[0], Container)):
        return builder.outlined(expr, functools.partial(_looped, items[0]))
    return builder.outlined(expr, functools.partial(_in_parts, items)) if fits else None
