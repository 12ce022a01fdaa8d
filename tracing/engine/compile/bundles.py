"""Makes many shortcuts one step, since Python takes 25 µs to compile the line of each."""

import operator
from types import NoneType
from typing import Any

from tracing.engine.compile.python import OwnSteps
from tracing.engine.compile.reductions.batching import in_batches
from tracing.engine.compile.shortcuts.step import Shortcut
from tracing.engine.graph.nodes import Graph, Node

# With fewer, the step's own call would show in the time of a replay.
MIN_BUNDLED = 32


class Bundle:
    """Gives the value of each of some shortcuts, from the one argument of each."""

    def __init__(self, shortcuts: list[Shortcut]) -> None:
        self._shortcuts = shortcuts
        self._quick = [shortcut.quick for shortcut in shortcuts]
        self._own: dict[int, OwnSteps] = {}

    def __call__(self, *values: Any) -> list[Any]:
        results = [*map(operator.call, self._quick, values)]
        for place, result in enumerate(results) if NoneType in map(type, results) else ():
            if result is None:
                own = self._own.get(place) or OwnSteps(self._shortcuts[place])
                results[place] = self._own.setdefault(place, own)(values[place])
        return results


def _joined(batch: list[Node]) -> list[Node]:
    if len(batch) < MIN_BUNDLED:
        return batch
    shortcuts: list[Any] = [node.target for node in batch]
    step = Node("call", Bundle(shortcuts), tuple([node.args[0] for node in batch]))
    step.width = len(batch)
    for place, node in enumerate(batch):
        node.target, node.args, node.site = operator.getitem, (step, place), None
    return [step, *batch]


def bundle_shortcuts(graph: Graph) -> Graph:
    """Bundle the shortcuts that give one number each. The graph's nodes must be its own."""
    members = {
        node
        for node in graph.nodes
        if type(node.target) is Shortcut
        and len(node.args) == 1
        and not (node.modes or node.shape or node.width)
    }
    return in_batches(graph, members, _joined) if len(members) >= MIN_BUNDLED else graph
