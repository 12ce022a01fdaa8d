"""Chooses the replay that a call tries first. That affects its speed and nothing else."""

import functools
from collections.abc import Callable
from typing import Any

from function_cache.dispatch.entry import Entry
from tracetype.codegen import compile_function
from tracing.engine.run.policy import OFTEN

Replay = Callable[..., Any]

# A rarer miss costs less than the frame that would foresee it, which every call pays for.
_MAX_PERIOD = 32
_BY_TURNS = """
def bind(entry, period, phase, usual, rare):
    def by_turns({0}):
        return (rare if entry.calls % period == phase else usual)({0})
    return by_turns
"""


@functools.cache
def _binder(count: int) -> Callable[..., Replay]:
    """Compile the choice for so many values. With `*values`, it would take twice as long."""
    values = ", ".join(f"value{place}" for place in range(count))
    return compile_function(_BY_TURNS.format(values), "bind", {}, "choice of a replay")


class FirstTry:
    """Sets an entry's target to the replay that fits most often.

    If another keeps fitting at every so many calls, as under `if step % 10 == 0`, those calls try
    that one first.
    """

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._usual: Replay | None = None
        self._rare: Replay | None = None
        # How far the usual replay was ahead of the others, and at which call.
        self._lead = self._noted_at = 0
        # The last replay to fit after a miss, the calls since the miss before, and how often so.
        self._last: tuple[Replay, int] | None = None
        self._repeats = 0

    def prefer(self, replay: Replay) -> None:
        """Have every call try this replay first."""
        self._entry.target = self._usual = replay
        self._rare = None

    def note(self, replay: Replay) -> None:
        """Hear that the first try has missed, and that this replay has fitted."""
        entry, usual = self._entry, self._usual
        gap, self._noted_at = entry.calls - self._noted_at, entry.calls
        self._repeats = self._repeats + 1 if (replay, gap) == self._last else 1
        self._last = replay, gap
        lead = self._lead + gap - 1
        self._lead = (lead if lead < OFTEN else OFTEN) - 1
        if usual is None or replay is usual or lead < 1:
            self._lead = 1
            self.prefer(replay)
        elif self._repeats >= OFTEN and 1 < gap <= _MAX_PERIOD:
            bind = _binder(len(entry.parameters))
            entry.target, self._rare = bind(entry, gap, entry.calls % gap, usual, replay), replay
        elif replay is self._rare:
            self.prefer(usual)
