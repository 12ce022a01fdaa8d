"""The graph pass that counts all of a replay's histograms in one request."""

import operator
from dataclasses import replace
from typing import Any

from tracing.engine.compile.passes import is_clock
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node
from tracing.frameworks.catalog import role_of
from tracing.frameworks.torch.listing import KeptList
from tracing.frameworks.unpacking import to_keep
from tracing.marks import mark_of
from tracing.summary.kinds.counting import Plan, count_all, finish

MAX_HELD = 8_000_000  # Bytes of arrays that would be gone by now in the plain call.
_CONSTANTS = (str, bytes, int, float, bool, type(None))
_LOOKUPS = (getattr, operator.getitem, vars, tuple, list, primitives.make_tuple, primitives.column)


class Histograms:
    """The histograms of one replay. Each step hands it on, which keeps the steps in order."""

    __slots__ = ("_arrays", "_found", "_held", "_plans", "_slots")

    def __init__(self) -> None:
        self._plans: list[Plan] = []
        self._found: list[Any] = []
        self._arrays: list[Any] = []  # Those of the plans that have no answer yet.
        self._held = 0.0
        self._slots: list[int | bytes] = []  # For each histogram, its plan's place or its Summary.

    def add(self, plan: Plan, data: Any, is_computed: bool) -> "Histograms":
        """Put a histogram off, unless the arrays that wait would take too much memory."""
        if is_computed:
            data, size = to_keep(data)
            self._held += size
        self._slots.append(len(self._plans))
        self._plans.append(plan)
        self._arrays.append(data)
        return self.count() if self._held > MAX_HELD else self

    def add_call(
        self, encoder: Any, planner: Any, is_computed: bool, tag: str, data: Any, *options: Any
    ) -> "Histograms":
        """Like `add`, for a tag or options that may differ from call to call."""
        if (plan := planner(tag, *options)) is not None:
            return self.add(plan, data, is_computed)
        self._slots.append(encoder(tag, data, *options))
        return self

    def count(self) -> "Histograms":
        """Count all that wait."""
        self._found += count_all(self._plans[len(self._found) :], self._arrays)
        self._arrays, self._held = [], 0.0
        return self

    def summary(self, index: int) -> bytes:
        """Return one serialized Summary. Its warning comes from here, so at its own line."""
        slot = self._slots[index]
        return slot if isinstance(slot, bytes) else finish(self._plans[slot], self._found[slot])


def _outlives_call(node: Node, lasting: set[Node]) -> bool:
    """Tell whether a step only finds what the caller holds anyway."""
    sources = node.sources()
    if not lasting.issuperset(sources):
        return False
    if sources and sources[0].shape is not None:
        is_member = node.target is getattr or node.target is primitives.call_method
        return is_member and node.args[1] in ("data", "grad", "detach")
    target = node.args[0] if node.target is primitives.collected else node.target
    is_lookup = type(target) is KeptList or any(target is each for each in _LOOKUPS)
    return is_lookup or role_of(target) == "reader"


def _adding(node: Node, lasting: set[Node]) -> tuple[Any, ...] | None:
    """Return the method of `Histograms` that takes a step's place, and its arguments."""
    mark = mark_of(node.target) if node.op == "call" and not node.kwargs else None
    if mark is None or mark.planner is None:
        return None
    tag, data, *options = node.args
    is_computed = type(data) is Node and data not in lasting
    if not all(type(each) in _CONSTANTS for each in (tag, *options)):
        return Histograms.add_call, node.target, mark.planner, is_computed, *node.args
    plan = mark.planner(tag, *options)
    return plan and (Histograms.add, plan, data, is_computed)


def batch_histograms(graph: Graph) -> Graph:
    """Put each histogram off until a step needs one, or reads the clock, and then count all."""
    if sum(bool((mark := mark_of(node.target)) and mark.planner) for node in graph.nodes) < 2:
        return graph
    lasting = set(graph.inputs)
    for node in graph.of("call"):
        if _outlives_call(node, lasting):
            lasting.add(node)
    additions = {node: found for node in graph.nodes if (found := _adding(node, lasting))}
    if len(additions) < 2:
        return graph
    nodes: list[Node] = []
    waiting: dict[Node, int] = {}
    batch: Node | None = None

    def count() -> None:
        counted = Node("call", Histograms.count, (batch,), site=next(iter(waiting)).site)
        nodes.append(counted)
        for node, index in waiting.items():
            node.target, node.args = Histograms.summary, (counted, index)
        nodes.extend(waiting)
        waiting.clear()

    for node in graph.nodes:
        is_due = node.op == "effect" or is_clock(node)
        if waiting and (is_due or not waiting.keys().isdisjoint(node.sources())):
            count()
        if node not in additions:
            nodes.append(node)
            continue
        if not waiting:
            nodes.append(batch := Node("call", Histograms, site=node.site, unique=True))
        method, *args = additions[node]
        nodes.append(batch := replace(node, target=method, args=(batch, *args)))
        waiting[node] = len(waiting)
    if waiting:
        count()
    return replace(graph, nodes=nodes)
