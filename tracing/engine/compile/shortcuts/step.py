"""The step that tries a cheaper way first, and what the passes that make one share."""

import math
import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from tracing.engine.compile.passes import drop_dead
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node

# On more values than this, an operation's time is no longer that of its dispatch.
MAX_SIZE = 1 << 14


@dataclass(eq=False)
class Shortcut:
    """A node's target. A replay calls `quick`, and if that gives None, makes the `steps`.

    Those are the user's own, at the user's own lines. So a shortcut needs no guard. They read the
    `leaves`, for which the node's arguments stand, and the last gives the value.
    """

    quick: Callable[..., Any]
    steps: list[Node]
    leaves: list[Any]

    def __call__(self, *values: Any) -> Any:
        return self.quick(*values)


def cut_out(steps: list[Node], leaves: list[Any]) -> Graph:
    """Return copies of some steps as a graph whose inputs stand for the values that they read."""
    inputs = [Node("input", primitives.parameter) for _ in leaves]
    new = {leaf: own for leaf, own in zip(leaves, inputs, strict=True) if type(leaf) is Node}
    for leaf, own in new.items():
        own.shape = leaf.shape
    for step in steps:
        new[step] = step.copy()
        new[step].redirect(new)
    return Graph("shortcut", inputs, [new[step] for step in steps], new[steps[-1]])


def shorten(steps: list[Node], leaves: list[Any], quick: Callable[..., Any]) -> None:
    """Turn the last of a chain of steps into a shortcut. The caller drops the others."""
    last = steps[-1]
    shortcut = Shortcut(quick, [*steps[:-1], last.copy()], leaves)
    last.target, last.args, last.kwargs = shortcut, tuple(leaves), {}


def as_recorded(quick: Callable[[Any], Any], numbers: Collection[Node]) -> Callable[..., Any]:
    """Make a shortcut of one array take some numbers too, and decline if one has changed."""
    if not numbers:
        return quick
    recorded = tuple([number.seen and number.seen.value for number in numbers])
    classes = (*map(type, recorded),)

    def checked(array: Any, *given: Any) -> Any:
        return quick(array) if (*map(type, given),) == classes and given == recorded else None

    return checked


def is_small(arg: Any, library: str) -> bool:
    """Tell whether an argument was recorded as a small array of a library, on the host."""
    if type(arg) is not Node or arg.seen is None or arg.shape is None:
        return False
    is_there = arg.seen.library == library and arg.seen.device == "cpu"
    return is_there and math.prod(arg.shape) <= MAX_SIZE


def with_additions(graph: Graph, library: str) -> Graph:
    """Turn Python's `sum` of a library's small arrays into the additions that it makes."""
    if not any(node.target is sum for node in graph.nodes):
        return graph
    nodes, graph.nodes = graph.nodes, []
    for node in nodes:
        is_sum = node.target is sum and len(node.args) == 1 and not node.kwargs
        terms = node.args[0] if is_sum and is_small(node, library) else None
        is_list = type(terms) is Node and terms.target is primitives.make_list
        if terms and is_list and all(is_small(term, library) for term in terms.args):
            total: Any = 0
            for term in terms.args[:-1]:
                total = replace(node, target=operator.add, args=(total, term))
                graph.nodes.append(total)
            node.target, node.args = operator.add, (total, terms.args[-1])
        graph.nodes.append(node)
    return drop_dead(graph)
