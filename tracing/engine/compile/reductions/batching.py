"""Puts steps off until one of them is needed, so that as many as possible can be made at once."""

import math
import operator
from collections.abc import Callable, Collection
from dataclasses import replace

from tracing.engine.compile.reductions.calls import as_call
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node
from tracing.frameworks.catalog import role_of
from tracing.frameworks.rows import words

# Putting a step off keeps the arrays that the call has computed for it. Counted in elements.
MAX_HELD = 1 << 19
_PARTING = words("array_split chunk diag diagonal narrow select split unbind")
# These steer nothing, so the steps after them may come first.
_CLASS_GUARDS = (primitives.has_class, primitives.has_class_among)


def _is_part(node: Node) -> bool:
    """Tell whether a step's value may be a small part of its first argument, and keep all of it."""
    if node.target is getattr or node.target is operator.getitem or node.target is tuple:
        return True
    return (call := as_call(node, [])) is not None and call.name in _PARTING


def _held(node: Node) -> int:
    """Count the elements of the computed array that a value is, or is a part of."""
    while _is_part(node):
        if not node.args or type(node.args[0]) is not Node:
            return 0
        node = node.args[0]
    return math.prod(node.shape or ()) if node.op == "call" else 0


def in_batches(
    graph: Graph,
    members: Collection[Node],
    join: Callable[[list[Node]], list[Node]],
    chained: bool = False,
) -> Graph:
    """Reorder a graph. `join` gets some members in order, and gives the steps that replace them.

    Unless they may be `chained`, none of those members needs another.
    """
    nodes: list[Node] = []
    batch: list[Node] = []
    waiting: dict[Node, None] = {}
    # The nodes of those two, and the arrays that they hold on to.
    put_off: set[Node] = set()
    held: set[Node] = set()
    size = 0

    def flush() -> None:
        nonlocal size
        while batch:
            nodes.extend(join(batch.copy()))
            again, size = list(waiting), 0
            for each in (batch, waiting, put_off, held):
                each.clear()
            for node in again:
                place(node)

    def place(node: Node) -> None:
        nonlocal size
        sources = node.sources()
        is_late = not put_off.isdisjoint(sources)
        steers = node.op == "guard" and node.target not in _CLASS_GUARDS
        # The work before a clock's reading may be what is being timed.
        if node.op == "effect" or (is_late and steers) or (node.unique and role_of(node.target)):
            flush()
            nodes.append(node)
        elif is_late or node in members:
            if is_late and not (chained and node in members and waiting.keys().isdisjoint(sources)):
                waiting[node] = None
            else:
                batch.append(node)
            size += sum(map(_held, set(sources) - held - put_off))
            put_off.add(node)
            held.update(sources)
            if size > MAX_HELD:
                flush()
        else:
            nodes.append(node)

    for node in graph.nodes:
        place(node)
    flush()
    return replace(graph, nodes=nodes)
