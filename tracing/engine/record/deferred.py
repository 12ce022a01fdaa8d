"""Changes that a recording has put off, and how later reads see them.

A recording changes nothing, so it can be dropped at any point in favour of the plain function.
A read after a store gets the stored value; a read of a changed container gets a changed copy.
A library call reads for itself and would see neither, so it is made only if no change `touches` it.
"""

import operator
from collections.abc import Callable
from types import FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

from tracing.engine.graph.nodes import ancestors
from tracing.engine.graph.primitives import call_method, changed_copy
from tracing.engine.record.classify import DICT_VIEWS, DICTS, MUTABLE, Kind
from tracing.engine.record.footprints import is_among, is_within, reach
from tracing.engine.record.placeholder import Traced, traced_of
from tracing.engine.record.tape import Tape
from tracing.frameworks.memory import may_share
from tracing.frameworks.packages import MISSING, class_attribute
from tracing.frameworks.rows import Footprint

# Copying more than this at each call would cost more than a replay saves.
MAX_COPIED = 1_000
# In place of a name, for a deferred call that may store to any attribute of its object.
EVERYTHING = ""
# In place of a value, for one that a deferred call will store.
UNKNOWN = object()
VIEWS = ("keys", "values", "items")
_CHANGING = (Kind.CONTAINER, Kind.VARIABLE)
# They neither go through their arguments nor compare them.
_BLIND_CHANGES = ("__setitem__", "__delitem__", "append", "appendleft", "clear")


class Change(NamedTuple):
    """A deferred method call. `operands` is `None` if a copy could not show its outcome."""

    target: Traced
    method: str
    operands: list[Traced] | None
    # For a store to a dict under a constant string: that key, and what the traced code stored.
    key: str | None = None
    value: Any = None


class Pending:
    """The deferred stores and changes of one recording."""

    def __init__(self, tape: Tape, export: Callable[[Any], Traced]) -> None:
        self._tape, self._export = tape, export
        self.stores: list[tuple[Traced, str, Any]] = []
        self.changes: list[Change] = []
        # Arrays from outside that are to be changed in place, each with its changed copy.
        self.updates: list[tuple[Traced, Traced]] = []
        self._copies: dict[int, Traced] = {}
        # By its place among the stores: one as a change to its object's `__dict__`.
        self._as_changes: dict[int, Change] = {}

    def __len__(self) -> int:
        return len(self.stores) + len(self.changes) + len(self.updates)

    def stored(self, owner: Traced, name: str) -> Any:
        """Return what the call has last stored in an attribute, or `MISSING`."""
        if self._changed_dicts() and (namespace := self._namespace(owner)):
            self.require_unchanged(namespace)
        for target, stored_name, value in reversed(self.stores):
            concerned = stored_name == name or (
                stored_name == EVERYTHING
                and type(class_attribute(type(owner.value), name)) is not FunctionType
            )
            if concerned and self._tape.same(target, owner):
                if value is UNKNOWN:
                    self._tape.refuse(f"a read of {name} after a call that may change it")
                return value
        return MISSING

    def touches(self, root: Traced, footprint: Footprint | None) -> bool:
        """Tell, under guards, whether a call that reads this much of `root` would miss a change."""
        if not self or footprint is None:
            return bool(self)
        # A call that knows no attributes can still come upon an object's `__dict__`.
        names = footprint.attributes
        targets = [
            target if names else self._namespace(target)
            for target, name, value in self.stores
            if (name in names or name == EVERYTHING if names else value is not UNKNOWN)
        ]
        targets += [
            c.target for c in self.changes if isinstance(c.target.value, footprint.containers)
        ]
        found = {id(each.node): each for each in targets if each}.values()
        if not found:
            return False
        tape = self._tape
        if footprint.parts:
            parts = tape.read(footprint.parts, root)
            return any(tape.decide(is_among, target, parts) for target in found)
        reached = tape.read(reach, root, tape.constant(footprint))
        return any(tape.decide(is_within, target, reached) for target in found)

    def _changed_dicts(self) -> list[Traced]:
        return [change.target for change in self.changes if type(change.target.value) in DICTS]

    def _namespace(self, owner: Traced) -> Traced | None:
        if class_attribute(type(owner.value), "__dict__") is MISSING:
            return None
        return self._tape.read(getattr, owner, "__dict__")

    def require_unchanged(self, namespace: Traced) -> None:
        """Refuse to read names from a dict that the call has changed as a dict."""
        if any(self._tape.same(changed, namespace) for changed in self._changed_dicts()):
            self._tape.refuse("a change to a dict that also holds attributes or globals")

    def changes_to(self, traced: Traced) -> list[Change]:
        """Return the changes that concern a value, under guards on who is who."""
        cls = type(traced.value)
        if cls not in MUTABLE:
            return []
        stores = self._stores_into(traced) if cls in DICTS else []
        if self.changes or stores:
            self._tape.know_class(traced)
        changes = [
            change
            for change in self.changes
            if type(change.target.value) is cls and self._tape.same(change.target, traced)
        ]
        if stores and (changes or cls is not dict or any(s.value is UNKNOWN for s in stores)):
            self._tape.refuse("a read of an object's __dict__ after a change to it")
        return changes or stores

    def _stores_into(self, mapping: Traced) -> list[Change]:
        """Return the stores to the object whose `__dict__` this is, if any, as changes to it."""
        found = []
        for place, (owner, name, value) in enumerate(self.stores):
            is_slot = type(class_attribute(type(owner.value), name)) is MemberDescriptorType
            if not is_slot and (own := self._namespace(owner)) and self._tape.same(mapping, own):
                change = Change(own, "__setitem__", None, name, value)
                found.append(self._as_changes.setdefault(place, change))
        return found

    def current(self, traced: Traced) -> Traced:
        """Return the value as the plain function would find it by now."""
        if self.updates and traced.kind is Kind.ARRAY and self._may_be_updated(traced):
            for target, copy in reversed(self.updates):
                if self._tape.same(target, traced):
                    return copy
            self.require_apart(traced)
        if traced.kind not in _CHANGING or not self:
            return traced
        tape = self._tape
        if traced.owner and traced.member in VIEWS:
            owner = self.current(traced.owner)
            if owner is traced.owner:
                return traced
            return tape.record(call_method, owner, traced.member)
        if type(traced.value) in DICT_VIEWS and (self.stores or self._changed_dicts()):
            tape.refuse("a read through a view of a dict, after a change that it may show")
        may_be_long = True
        for change in self.changes_to(traced):
            if id(change) not in self._copies:
                self._copies[id(change)] = self._copy(traced, change, may_be_long)
            may_be_long = change.method in ("extend", "update")
            traced = self._copies[id(change)]
        return traced

    def _may_be_updated(self, array: Traced) -> bool:
        """An array that the call made shares memory only with what has come from it."""
        if array.fresh or not array.is_new:
            return not array.fresh
        return array.node in ancestors(target.node for target, _ in self.updates)

    def item(self, traced: Traced, key: Any) -> tuple[Traced, Any]:
        """Return the container in which to look for a key, and what was stored under it, if known.

        After stores under constant strings, that needs no changed copy.
        """
        if type(key) is str and type(traced.value) in DICTS:
            changes = self.changes_to(traced)
            if all(change.key is not None for change in changes):
                stored = [change.value for change in changes if change.key == key]
                return traced, stored[-1] if stored else MISSING
        return self.current(traced), MISSING

    def require_apart(self, traced: Traced) -> None:
        """Refuse a value that may show the memory of an array whose update has been put off."""
        for target, _ in self.updates:
            if self._tape.decide(may_share, target, traced):
                self._tape.refuse("a read through a view of an array that is changed in place")

    def require_no_view(self, result: Traced) -> None:
        """Refuse a result that may show a changed copy, since it should show the array itself."""
        for _, copy in self.updates:
            if self._tape.decide(may_share, copy, result):
                self._tape.refuse("a view of an array that has been changed in place", "copy it")

    def _copy(self, traced: Traced, change: Change, may_be_long: bool) -> Traced:
        tape = self._tape
        remedy = "read it before changing it, or change it outside the decorated function"
        operands = change.operands
        if operands is None and change.key is not None:
            operands = self._operands_now(change.key, change.value)
        if operands is None:
            tape.refuse("a read of a container that has just been given another container", remedy)
        is_container = traced.kind is Kind.CONTAINER
        if (
            is_container
            and may_be_long
            and tape.decide(operator.gt, tape.read(len, traced), MAX_COPIED)
        ):
            tape.refuse(f"a read of a changed container of over {MAX_COPIED:,} items", remedy)
        copy = tape.record(changed_copy, traced, change.method, *operands)
        copy.class_known = True
        copy.node.is_silent = is_container and change.method in _BLIND_CHANGES
        return copy

    def _operands_now(self, key: str, value: Any) -> list[Traced] | None:
        """Return the operands of a store, as they are now and will stay."""
        if traced := traced_of(value):
            traced.fresh = False  # From here on, a change in place is put off like any other.
        return [self._tape.constant(key), self._export(value)] if is_unchanging(value) else None

    def copies(self) -> list[Any]:
        """Return our changed copies, none of which may reach the traced code."""
        return [copy.value for copy in self._copies.values()]

    def clear(self) -> None:
        """Let go of every real value."""
        self.stores.clear()
        self.changes.clear()
        self.updates.clear()
        self._copies.clear()
        self._as_changes.clear()


def is_unchanging(value: Any) -> bool:
    """Tell whether the traced code could not change this value without our seeing it."""
    if type(value) is tuple:
        return all(map(is_unchanging, value))
    if traced := traced_of(value):
        return not traced.fresh
    return type(value) in CONSTANTS


CONSTANTS = frozenset({type(None), type(...), bool, int, float, complex, str, bytes, range})
