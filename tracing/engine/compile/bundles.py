"""Shortens the text of a long replay, which is slow to compile: many values go as one list."""

import operator
from types import NoneType
from typing import Any

from tracing.engine.compile.passes import drop_dead
from tracing.engine.compile.python import OwnSteps
from tracing.engine.compile.reductions.batching import in_batches
from tracing.engine.compile.shortcuts.step import Shortcut
from tracing.engine.graph.nodes import Graph, Node
from tracing.engine.graph.primitives import call_spread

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


def _gives_one_number(node: Node) -> bool:
    is_shortcut = type(node.target) is Shortcut and len(node.args) == 1
    return is_shortcut and not (node.modes or node.shape or node.width)


def _bundle_shortcuts(graph: Graph) -> Graph:
    """Make one step of the shortcuts that give one number each, and need no other."""
    members = set(filter(_gives_one_number, graph.nodes))
    if len(members) < MIN_BUNDLED:
        return graph
    dependent: set[Node] = set()
    for node in graph.nodes:
        if not dependent.isdisjoint(node.sources()):
            members.discard(node)
            dependent.add(node)
        elif node in members:
            dependent.add(node)
    return in_batches(graph, members, _joined)


def _whole_list(node: Node) -> Node | None:
    """Return the step whose list, in its order, is the end of one of our own steps' arguments."""
    if (
        len(node.args) <= MIN_BUNDLED
        or node.site
        or node.kwargs
        or type(last := node.args[-1]) is not Node
    ):
        return None
    whole = last.args[0] if last.target is operator.getitem else None
    if type(whole) is not Node or not MIN_BUNDLED <= whole.width < len(node.args):
        return None
    for place, item in enumerate(node.args[-whole.width :]):
        if type(item) is not Node or item.target is not operator.getitem:
            return None
        if item.args[0] is not whole or item.args[1] != place:
            return None
    return whole


def bundled(graph: Graph) -> Graph:
    """Bundle shortcuts, and hand on a list whole. The graph's nodes must be its own."""
    graph = _bundle_shortcuts(graph)
    found = [(node, whole) for node in graph.nodes if (whole := _whole_list(node))]
    for node, whole in found:
        node.target, node.args = call_spread, (node.target, *node.args[: -whole.width], whole)
    for _, whole in found:
        whole.width = 0
    return drop_dead(graph) if found else graph
