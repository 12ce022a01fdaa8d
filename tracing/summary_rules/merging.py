"""The graph pass that turns each run of summaries for one writer, step and time into a plan."""

import itertools
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

from tracing.engine.graph.nodes import Graph, Node, argument_key
from tracing.engine.graph.primitives import written
from tracing.marks import quiet_output
from tracing.summary.emit import emit, emit_scalar
from tracing.summary.kinds.scalar import NUMBER_ENCODERS, as_float
from tracing.summary.plan import Slot, make_plan, number_slot, scalar_slot
from tracing.summary.writers import SummaryWriter


@quiet_output
@written("{0}.append({1})")
def append(writer: SummaryWriter, record: bytes) -> None:
    """Hand a finished record to a writer."""
    writer.append(record)


def _event_of(effect: Node) -> Hashable:
    """Return a key that is equal for effects that may share an event, or `None`."""
    if effect.target not in (emit, emit_scalar):
        return None
    return argument_key(effect.args[::2])  # The writer, the step and any wall time.


def _is_call(arg: Any, *targets: Any) -> bool:
    return type(arg) is Node and arg.op == "call" and id(arg.target) in map(id, targets)


class _Part(NamedTuple):
    """One summary of an event."""

    slot: Slot
    value: Any


def _part_of(effect: Node, spared: set[Node]) -> _Part:
    """Return a summary's slot and what fills it. Note the calls whose work the plan takes over."""
    _, tag, _, value, *_ = effect.args
    if effect.target is emit_scalar:
        slot = scalar_slot(tag)
    elif _is_call(value, *NUMBER_ENCODERS) and value.sources() == [value.args[1]]:
        spared.add(value)
        slot = number_slot(value.args[0], value.target, *value.args[2:])
        value = value.args[1]
    else:
        return _Part(Slot(tag), value)
    # An array is still converted where it was, so that it and what it views can be freed early.
    if _is_call(value, as_float) and [source.shape for source in value.sources()] == [None]:
        spared.add(value)
        return _Part(slot, value.args[0])
    return _Part(slot, value)


def _without_unread(graph: Graph, spared: set[Node]) -> Graph:
    """Drop those of the spared calls that nothing else reads."""
    read = {graph.result} if type(graph.result) is Node else set()
    kept = []
    for node in reversed(graph.nodes):
        if node in read or node not in spared:
            kept.append(node)
            read.update(node.sources())
    return replace(graph, nodes=kept[::-1])


def merge_events(graph: Graph) -> Graph:
    """Make each event ahead of the effects, where an error can still send the call to plain."""
    calls = [node for node in graph.nodes if node.op != "effect"]
    effects: list[Node] = []
    spared: set[Node] = set()
    for event, group in itertools.groupby(graph.of("effect"), _event_of):
        run = list(group)
        if event is None:
            effects += run
            continue
        writer, _, step, _, wall_time, *_ = *run[0].args, None
        slots, values = zip(*[_part_of(node, spared) for node in run], strict=True)
        plan = make_plan(slots)
        calls.append(Node("call", plan, (None, step, wall_time, *values)))
        effects.append(Node("effect", append, (writer, calls[-1]), site=run[0].site))
    graph = replace(graph, nodes=calls + effects)
    return _without_unread(graph, spared) if spared else graph
