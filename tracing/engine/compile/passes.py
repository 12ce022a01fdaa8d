"""Rewrites of a graph that change its speed and nothing else."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from tracing.engine.compile.guards import drop_implied
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node, ancestors, argument_key
from tracing.engine.ruleset import RuleSet
from tracing.frameworks.catalog import role_of, row_of
from tracing.frameworks.torch.listing import TABLES, KeptList


def drop_dead(graph: Graph) -> Graph:
    """Drop the pure calls that no guard, effect or result needs."""
    needed = {graph.result} if type(graph.result) is Node else set()
    nodes = []
    for node in reversed(graph.nodes):
        if node in needed or node.op != "call" or node.is_check:
            nodes.append(node)
            needed.update(node.sources())
    return replace(graph, nodes=nodes[::-1])


def exits(graph: Graph) -> list[Any]:
    """Return the result, and the effects that leave their arguments where the user can see them."""
    return [graph.result, *(n for n in graph.of("effect") if primitives.keeps_arguments(n.target))]


def merge_common(graph: Graph) -> Graph:
    """Compute equal pure calls once, unless the user could then find two results to be one."""
    escaping = ancestors(exits(graph))
    escapes = map(escaping.__contains__, graph.nodes)
    first: dict[Hashable, Node] = {}

    def merged(node: Node) -> Node:
        if next(escapes) or node.op != "call" or node.unique:
            return node
        key: Hashable = id(node.target), argument_key(node.args)
        if node.kwargs or node.modes:
            key = key, argument_key((*node.kwargs.items(),)), argument_key(node.modes)
        found = first.setdefault(key, node)
        found.is_check |= node.is_check
        return found

    return graph.rewritten(merged)


def skip_copies(graph: Graph) -> Graph:
    """Change an array in place after all, where only guards have read its earlier value."""
    if not any(node.target is primitives.copy_array for node in graph.nodes):
        return graph
    readers = Counter(
        source for node in graph.nodes if node.op != "guard" for source in node.sources()
    )
    readers.update([graph.result] if type(graph.result) is Node else [])
    copies = [node for node in graph.nodes if node.target is primitives.copy_array]
    needless = {node for node in copies if readers[node.args[0]] == 1}
    return graph.rewritten(lambda node: node.args[0] if node in needless else node, in_place=True)


def share_copies(graph: Graph) -> Graph:
    """Make a run of changes to a container on one copy, where nothing reads those in between."""
    copies = {node for node in graph.nodes if node.target is primitives.changed_copy}
    if len(copies) < 2:
        return graph
    uses = graph.uses()
    for node in copies:
        if node.is_silent and node.args[0] in copies and uses[node.args[0]] == 1:
            node.target = primitives.changed_again
    return graph


def guards_first(graph: Graph) -> Graph:
    """Put off each call until a guard needs it, so that a miss wastes the least work."""
    if sum([is_clock(node) for node in graph.nodes if node.unique]) > 1:
        # The work between two readings is being timed.
        return graph
    place = {node: index for index, node in enumerate(graph.nodes)}
    done = set(graph.inputs)
    nodes: list[Node] = []
    for guard in graph.of("guard"):
        needed = ancestors([guard], stop=done)
        nodes += sorted(needed, key=place.__getitem__)
        done |= needed
    return replace(graph, nodes=nodes + [node for node in graph.nodes if node not in done])


def is_clock(node: Node) -> bool:
    """Tell whether a step reads a clock."""
    return node.unique and role_of(node.target) == "clock"


def keep_lists(graph: Graph, rules: RuleSet) -> Graph:
    """List a model's parameters, buffers or modules anew only when the model has changed."""
    for node in graph.nodes:
        if node.target is primitives.collected and len(node.sources()) == 1:
            lister, model, *options = node.args
            row = row_of(lister)
            if row and row.path in TABLES and type(model) is Node:
                node.target = KeptList(lister, TABLES[row.path], options, node.kwargs)
                node.args, node.kwargs, node.site = (model,), {}, None
    return graph


def last_uses(graph: Graph) -> dict[Node, list[Node]]:
    """For each pure step, list the arrays that nothing reads after it."""
    last: dict[Node, Any] = {}
    for node in graph.nodes:
        for source in node.sources():
            last[source] = node
    released: dict[Node, list[Node]] = {}
    for source, reader in last.items():
        if source.op == "call" and source.shape and source is not graph.result:
            released.setdefault(reader, []).append(source)
    return {reader: arrays for reader, arrays in released.items() if reader.op != "effect"}


def optimised(graph: Graph, rules: RuleSet) -> Graph:
    """Run every pass. Guards that steer keep their order, and effects stay last."""
    # This makes a copy, whose nodes the other passes are free to change.
    graph = merge_common(drop_dead(graph))
    if len((settled := drop_implied(graph)).nodes) < len(graph.nodes):
        graph = drop_dead(settled)
    graph = share_copies(skip_copies(graph))
    for rewrite in rules.rewrites:
        graph = rewrite(graph, rules)
    for extra in rules.passes:
        graph = extra(graph)
    return guards_first(graph)
