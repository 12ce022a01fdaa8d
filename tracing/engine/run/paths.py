"""The compiled paths of one entry, and the way from a failed guard to the path that fits.

Each path checks all of its own guards, so the routing here affects speed and nothing else.
"""

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from tracing.engine.compile.bundles import bundled
from tracing.engine.compile.passes import optimised
from tracing.engine.compile.python import Source, compiled
from tracing.engine.compile.standing.hoisting import hoist_standing
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node, argument_key
from tracing.engine.ruleset import RuleSet


class Miss(NamedTuple):
    """Which guard failed and, if it tested a string or an integer, what it saw."""

    guard: int
    seen: Any


def report(guard: int, seen: Any, *values: Any) -> Miss:
    """Stand as a replay's `miss`, for a caller that goes on to other paths itself."""
    return Miss(guard, seen)


class Fork:
    """A point at which paths that agreed so far have a guard, with the outcomes seen there."""

    __slots__ = ("by_value", "others", "path")

    def __init__(self, path: "Path | None") -> None:
        # One path that comes through here.
        self.path = path
        self.by_value: dict[Hashable, Fork] = {}
        self.others: dict[Hashable, Fork] = {}

    def outcomes(self, guard: Node) -> tuple[dict[Hashable, "Fork"], Hashable]:
        """Return the table in which a guard's outcome belongs, and its key there."""
        if guard.target is primitives.equals:
            return self.by_value, guard.args[1]
        constants = tuple(arg for arg in guard.args if type(arg) is not Node)
        return self.others, (id(guard.target), argument_key(constants))

    def candidates(self, miss: Miss, failed: "Fork") -> Iterator["Path"]:
        """Yield a path for each outcome that the call may have here."""
        forks = list(self.others.values())
        if miss.seen is None:
            forks += list(self.by_value.values())
        elif type(miss.seen) in (str, int) and miss.seen in self.by_value:
            forks.insert(0, self.by_value[miss.seen])
        return (fork.path for fork in forks if fork is not failed and fork.path)


class Path:
    """A graph and its replay, which is compiled when first needed: many traces never are."""

    def __init__(
        self,
        graph: Graph,
        rules: RuleSet,
        miss: Callable[..., Any],
        plain: Callable[..., Any] | None,
    ) -> None:
        self.graph = graph
        self.guards = graph.of("guard")
        for number, guard in enumerate(self.guards):
            guard.number = number
        # The fork before each guard, and the one after the last.
        self.forks: list[Fork] = []
        # By the number of a guard that saw no value: the replay that last fitted after it failed.
        self.detours: dict[int, Callable[..., Any]] = {}
        self._rules, self._miss, self._plain = rules, miss, plain
        self._replay: Callable[..., Any] | None = None
        self._in_order: Callable[..., Any] | None = None

    def _compile(self, source: Source) -> Callable[..., Any]:
        return compiled(source, self.graph.name, functools.partial(self._miss, self), self._plain)

    def compiled(self) -> Callable[..., Any]:
        """Return the replay. It takes the values, and optionally another `miss`."""
        if self._replay is None:
            graph = hoist_standing(bundled(optimised(self.graph, self._rules)))
            self._replay = self._compile(Source(graph, again=self.in_order))
        return self._replay

    def in_order(self) -> Callable[..., Any]:
        """Return the replay that makes each guard in its place, and so can say which one fails."""
        if self._in_order is None:
            self._in_order = self._compile(Source(optimised(self.graph, self._rules)))
        return self._in_order

    @property
    def text(self) -> str:
        """The replay's source, for people."""
        return Source(optimised(self.graph, self._rules), commented=True).text

    def join(self, root: Fork) -> bool:
        """Enter the tree of an entry's paths. Return false if an equal path is there already."""
        self.forks = [root]
        new = root.path is None
        root.path = root.path or self
        for guard in self.guards:
            table, key = self.forks[-1].outcomes(guard)
            new = new or key not in table
            self.forks.append(table.setdefault(key, Fork(self)))
        return new
