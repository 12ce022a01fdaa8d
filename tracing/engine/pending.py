"""Changes that a recording has put off, and how later reads see them.

A recording changes nothing, so it can be dropped at any point in favour of the plain function.
A read after a store gets the stored value; a read of a changed container gets a changed copy.
"""

import operator
from typing import Any, NamedTuple

from tracing.engine.knowledge import MISSING, MUTABLE, Kind
from tracing.engine.placeholder import Placeholder, Traced, traced_of
from tracing.engine.primitives import call_method, changed_copy
from tracing.engine.tape import Tape

# Copying more than this at each call would cost more than a replay saves.
MAX_COPIED = 1_000
VIEWS = ("keys", "values", "items")


class Change(NamedTuple):
    """A deferred method call. `operands` is `None` if a copy could not show its outcome."""

    target: Traced
    method: str
    operands: list[Traced] | None


class Pending:
    """The deferred stores and changes of one recording."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self.stores: list[tuple[Traced, str, Any]] = []
        self.changes: list[Change] = []
        self._copies: dict[int, Traced] = {}

    def __bool__(self) -> bool:
        return bool(self.stores or self.changes)

    def stored(self, owner: Traced, name: str) -> Any:
        """Return what the call has last stored in an attribute, or `MISSING`."""
        for target, stored_name, value in reversed(self.stores):
            if stored_name == name and self._tape.same(target, owner):
                return value
        if self.changes:
            self.require_unchanged(getattr(owner.value, "__dict__", None))
        return MISSING

    def require_unchanged(self, namespace: object) -> None:
        """Refuse to read names from a dict that the call has changed as a dict."""
        if any(change.target.value is namespace for change in self.changes):
            self._tape.refuse("a read of a name after a change to the dict that holds it")

    def changes_to(self, traced: Traced) -> list[Change]:
        """Return the changes that concern a value, under guards on who is who."""
        cls = type(traced.value)
        if not self.changes or cls not in MUTABLE:
            return []
        self._tape.know_class(traced)
        return [
            change
            for change in self.changes
            if type(change.target.value) is cls and self._tape.same(change.target, traced)
        ]

    def current(self, traced: Traced) -> Traced:
        """Return the value as the plain function would find it by now."""
        if not self or traced.kind not in (Kind.CONTAINER, Kind.VARIABLE):
            return traced
        tape = self._tape
        if traced.owner and traced.member in VIEWS:
            owner = self.current(traced.owner)
            if owner is traced.owner:
                return traced
            return tape.record(call_method, owner, traced.member)
        if type(traced.value) is dict and any(
            getattr(owner.value, "__dict__", None) is traced.value for owner, _, _ in self.stores
        ):
            tape.refuse("a read of an object's __dict__ after a store to the object")
        for change in self.changes_to(traced):
            if id(change) not in self._copies:
                self._copies[id(change)] = self._copy(traced, change)
            traced = self._copies[id(change)]
        return traced

    def _copy(self, traced: Traced, change: Change) -> Traced:
        tape = self._tape
        remedy = "read it before changing it, or change it outside the decorated function"
        if change.operands is None:
            tape.refuse("a read of a container that has just been given another container", remedy)
        if traced.kind is Kind.CONTAINER and tape.decide(
            operator.gt, tape.read(len, traced), MAX_COPIED
        ):
            tape.refuse(f"a read of a changed container of over {MAX_COPIED:,} items", remedy)
        copy = tape.record(changed_copy, traced, change.method, *change.operands)
        copy.class_known = True
        return copy

    def is_copy(self, value: object) -> bool:
        """Tell whether a value is one of our copies, which must not reach the traced code."""
        return any(value is copy.value for copy in self._copies.values())

    def clear(self) -> None:
        """Let go of every real value."""
        self.stores.clear()
        self.changes.clear()
        self._copies.clear()


def is_unchanging(value: Any) -> bool:
    """Tell whether the traced code could not change this value without our seeing it."""
    if type(value) is tuple:
        return all(map(is_unchanging, value))
    if type(value) is Placeholder:
        traced = traced_of(value)
        return traced is not None and not traced.fresh
    return type(value) in CONSTANTS


CONSTANTS = frozenset({type(None), type(...), bool, int, float, complex, str, bytes, range})
