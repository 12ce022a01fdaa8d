"""Gathers JAX's eager operations on small arrays into groups that take one dispatch each."""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

from tracing.engine.compile.passes import exits, guards_first
from tracing.engine.compile.reductions.batching import in_batches
from tracing.engine.compile.reductions.calls import SYNONYMS, as_call
from tracing.engine.compile.shortcuts.step import (
    Shortcut,
    cut_out,
    is_small,
    shorten,
    with_additions,
)
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node, ancestors
from tracing.engine.ruleset import RuleSet
from tracing.frameworks.jax import merging

_NUMBERS = (int, float)


def _is_small_array(arg: Any) -> bool:
    return is_small(arg, "jax")


def _is_number(arg: Any) -> bool:
    return (arg.seen and arg.seen.cls if type(arg) is Node else type(arg)) in _NUMBERS


def _is_option(arg: Any) -> bool:
    """Tell a constant that is compiled in, whether the operation is eager or not."""
    if type(arg) is tuple:
        return all(map(_is_option, arg))
    return type(arg) in (int, bool, slice, type(None), type(...))


def _operands(node: Node) -> list[Any]:
    args = (node.args[0], *node.args[2:]) if node.target is primitives.call_method else node.args
    return [*args, *node.kwargs.values()]


def _takes_data(node: Node, escapes: bool) -> bool | None:
    """Tell whether a step that can be merged takes numbers as data. Give None for any other."""
    call = as_call(node, [])
    if call is None or call.library not in ("", "jax") or node.target is getattr or node.modes:
        return None
    name, (first, *rest) = (
        SYNONYMS.get(call.name, call.name).removeprefix("numpy."),
        _operands(node),
    )
    if escapes and name in merging.MAY_PASS_ON:
        return None
    if name in merging.ELEMENTWISE:
        is_plain = all(_is_small_array(each) or _is_number(each) for each in (first, *rest))
        return True if is_plain and _is_small_array(node) else None
    # An array of indices may be a mask, which only eager code can take.
    others = rest[name == "take_along_axis" and bool(rest) and _is_small_array(rest[0]) :]
    is_plain = _is_small_array(first) and all(map(_is_option, others))
    return False if is_plain and name in merging.WITH_OPTIONS and _is_small_array(node) else None


def _fetches_tree(node: Node) -> bool:
    call = as_call(node, [])
    is_fetch = call is not None and (call.name, call.library) == ("device_get", "jax")
    return is_fetch and not node.kwargs and [*map(type, node.args)] == [Node]


def _evaluated(graph: Graph, data: set[Node], keep: Callable[[Any], Any], *values: Any) -> Any:
    """Make a group's steps. Those in `data` have their constant numbers kept from the compiler."""
    known = dict(zip(graph.inputs, values, strict=True))

    def value(arg: Any, is_data: bool) -> Any:
        if type(arg) is Node:
            return known[arg]
        return keep(arg) if is_data and type(arg) in _NUMBERS else arg

    for node in graph.nodes[:-1]:
        args = [value(arg, node in data) for arg in node.args]
        kwargs = {key: value(arg, node in data) for key, arg in node.kwargs.items()}
        known[node] = keep(node.target(*args, **kwargs))
    return tuple(known[node] for node in graph.result.args)


def _escaping(graph: Graph) -> set[Node]:
    """Return the arrays that the user may get hold of, and tell from an equal one."""
    numbers = {node for node in graph if node.seen and node.shape is None}
    return ancestors(exits(graph), stop=numbers)


def merge_dispatches(graph: Graph, rules: RuleSet) -> Graph:
    """Make each run of small operations a shortcut, and read arrays on the host in place."""
    if "jax" not in sys.modules or not any(_is_small_array(n) or _fetches_tree(n) for n in graph):
        return graph
    # To ask about devices would start JAX, were there no array of its own.
    if any(map(_is_small_array, graph)) and not merging.has_one_cpu():
        return graph
    graph = guards_first(with_additions(graph, "jax"))
    escapes = _escaping(graph)
    members, readers = {}, graph.readers()
    for node in graph.nodes:
        if (takes_data := _takes_data(node, node in escapes)) is not None:
            members[node] = takes_data
        elif _fetches_tree(node) and node not in escapes:
            shorten([node], node.sources(), merging.to_host)

    def join(steps: list[Node]) -> list[Node]:
        if len(steps) < 2:
            return steps
        inside = set(steps)
        results = [
            step
            for step in steps
            if step.is_check or step is graph.result or not inside.issuperset(readers[step])
        ]
        leaves = [*{each: 0 for step in steps for each in step.sources() if each not in inside}]
        ending = Node("call", primitives.make_tuple, tuple(results))
        part = cut_out([*steps, ending], leaves)
        data = {copy for step, copy in zip(steps, part.nodes, strict=False) if members[step]}
        classes = [leaf.seen.cls for leaf in leaves if leaf.seen]
        quick = merging.Merged(functools.partial(_evaluated, part, data), classes)
        group = Node(
            "call", Shortcut(quick, part.nodes, part.inputs), tuple(leaves), {}, steps[0].site
        )
        group.width = len(results)
        for place, node in enumerate(results):
            node.target, node.args, node.kwargs = operator.getitem, (group, place), {}
        return [group, *results]

    return in_batches(graph, members, join, chained=True)
