"""Stops typing a container whose type changes at every call, such as a list that grows.

A recording guards whatever it reads, so it needs no type: types only spare it some guards.
"""

from collections.abc import Hashable, Sequence
from inspect import Parameter
from typing import Any

from function_cache.entry import Entry
from tracetype import Container, GuardBuilder, PlaceholderContext, TraceType
from tracetype.widening import skeleton

# New entries in a row, none of them reused, that one parameter may cause.
MAX_CHANGES = 12


class Anything(TraceType):
    """The type of a parameter that is no longer looked at."""

    def is_subtype_of(self, other: TraceType) -> bool:
        return type(other) is Anything

    def most_specific_common_supertype(self, others: Sequence[TraceType]) -> TraceType | None:
        return self if all(other == self for other in others) else None

    def placeholder_value(self, placeholder_context: PlaceholderContext) -> Any:
        raise TypeError("A parameter of any type has no example value.")

    def guard(self, expr: str, builder: GuardBuilder) -> str:
        return "True"

    def __eq__(self, other: object) -> bool:
        return type(other) is Anything

    def __hash__(self) -> int:
        return hash(Anything)

    def __repr__(self) -> str:
        return "Any"


class Loosening:
    """Watches the new entries of one function."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        # The type of `*args` or `**kwargs` gives an entry its signature, so it has to stay.
        variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        self._fixed = {index for index, each in enumerate(parameters) if each.kind in variadic}
        self.loose: set[int] = set()
        self._last: Entry | None = None
        self._changes: dict[int, tuple[Hashable, int]] = {}

    def allows(self, index: int) -> bool:
        """Tell whether a parameter can go without a type."""
        return index not in self._fixed

    def note(self, entry: Entry) -> None:
        """Count, for each parameter, how long its container has been changing in vain."""
        in_vain = self._last is not None and self._last.calls <= 1
        self._last, before, self._changes = entry, self._changes, {}
        for index, trace_type in enumerate(entry.types):
            if isinstance(trace_type, Container) and self.allows(index):
                form, (old, count) = skeleton(trace_type), before.get(index, (None, 0))
                count = count + 1 if in_vain and form != old else 0
                self._changes[index] = form, count
                if count >= MAX_CHANGES:
                    self.loose.add(index)
