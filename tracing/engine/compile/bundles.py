"""Shortens the text of a long replay, which is slow to compile: many values go as one list."""

import operator
from collections import Counter
from types import NoneType
from typing import Any

from tracing.engine.compile.passes import drop_dead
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


def _call_picked(function: Any, pick: Any, whole: list[Any], /, *others: Any) -> Any:
    return function(*pick((*whole, *others)))


def _list_behind(arg: Any) -> Node | None:
    """Return the step of whose long list an argument is an item."""
    whole = arg.args[0] if type(arg) is Node and arg.target is operator.getitem else None
    return whole if type(whole) is Node and whole.width >= MIN_BUNDLED else None


def _take_whole(node: Node) -> Node | None:
    """Have a step pick its arguments from a list, if most are in one. Return the list's step."""
    lists = [*map(_list_behind, node.args)]
    ((whole, count),) = Counter(lists).most_common(1)
    if whole is None or count < MIN_BUNDLED:
        return None
    places: list[int] = []
    others: list[Any] = []
    for arg, behind in zip(node.args, lists, strict=True):
        places.append(arg.args[1] if behind is whole else whole.width + len(others))
        others += [] if behind is whole else [arg]
    pick = operator.itemgetter(*places)
    node.target, node.args = _call_picked, (node.target, pick, whole, *others)
    return whole


def bundled(graph: Graph) -> Graph:
    """Bundle shortcuts, and hand on a long list whole. The graph's nodes must be its own."""
    graph = _bundle_shortcuts(graph)
    # A step without a site is one of our own, which needs no frame of the user's.
    wide = [n for n in graph.of("call") if len(n.args) > MIN_BUNDLED and not (n.site or n.kwargs)]
    taken = [whole for n in wide if type(n.target) is not Shortcut and (whole := _take_whole(n))]
    for whole in taken:
        whole.width = 0
    return drop_dead(graph) if taken else graph
