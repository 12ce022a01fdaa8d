"""Notices when tracing a function costs more than it will ever save."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

from tracing.engine.errors import Reason

# In nodes. Typing the arguments and making an entry cost about as much as `OVERHEAD` of them.
OVERHEAD = 50
BUDGET = 7_500
MIN_WASTED = 6
# The first traces of an entry are often for one step only, and a later one makes up for them.
FORGIVEN = 4
# Paths of one entry before its first replay. They cost more: each is compiled, to be tried.
MAX_UNUSED_PATHS = 40


class Replayed(Protocol):
    """Whatever counts its replays."""

    @property
    def hits(self) -> int: ...


class Debt(NamedTuple):
    """A recording that has not been followed by a replay yet."""

    traces: Replayed
    family: Hashable
    hits: int
    cost: int


class Pacing:
    """Keeps the account of one function's recordings."""

    def __init__(self) -> None:
        self.stopped: Reason | None = None
        self._debts: list[Debt] = []

    def is_wasteful(self, traces: Replayed, family: Hashable, widened: bool, nodes: int) -> bool:
        """Add a recording, and tell whether too many have been made in vain."""
        debts = [debt for debt in self._debts if debt.traces.hits <= debt.hits]
        debts = debts[FORGIVEN * (len(self._debts) - len(debts)) :]
        # An entry that is widened was not made in vain: its tag or object has come back.
        if widened:
            debts = [debt for debt in debts if debt.traces is traces or debt.family != family]
        debts.append(Debt(traces, family, traces.hits, OVERHEAD + nodes))
        self._debts = debts
        if not traces.hits and sum(debt.traces is traces for debt in debts) > MAX_UNUSED_PATHS:
            return True
        return len(debts) >= MIN_WASTED and sum(debt.cost for debt in debts) > BUDGET

    def stop(self, reason: Reason) -> None:
        """Allow no more recordings."""
        self.stopped = reason
        self._debts = []
