"""Marks for functions that the recorder may call on objects, which `marks.pure` does not allow."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tracing.engine.marks import F
from tracing.engine.rules import rule_for

if TYPE_CHECKING:
    from tracing.engine.recorder import Recorder


def _look_up(recorder: Recorder, function: Any, *args: Any) -> Any:
    return recorder.hand(recorder.read(function, *map(recorder.lower, args)))


def _inspect(recorder: Recorder, function: Any, *args: Any) -> Any:
    return recorder.give(recorder.call(function, args, objects=True))


def lookup(function: F) -> F:
    """Mark a function that finds an object, and makes it if need be, where nobody can tell.

    It must read nothing that traced code can change, and be called without keywords.
    """
    rule_for(function)(_look_up)
    return function


def inspects(function: F) -> F:
    """Mark a pure function that reads the fields of the user's objects, called without keywords."""
    rule_for(function)(_inspect)
    return function
