"""Draws a trace as a GraphDef: the flow of data, without the guards and lookups around it."""

import collections
import operator
import re
from collections.abc import Sequence
from types import CellType, FunctionType
from typing import Any

from google.protobuf.message import DecodeError

from tracetype.reprs import describe
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node, name_of
from tracing.engine.run.concrete import ConcreteFunction
from tracing.engine.run.runner import observe_graphs
from tracing.frameworks.catalog import role_of
from tracing.logs.format.tensors import DATA_TYPES
from tracing.logs.protos.graph_pb2 import GraphDef, NodeDef, RunMetadata
from tracing.summary import context
from tracing.summary.arguments import as_step
from tracing.summary.emit import emit, emit_scalar
from tracing.summary.kinds.scalar import as_float

__all__ = ["Graph", "observe_graphs", "run_metadata", "serialized_graph"]
# Conversions that the user did not write.
_SILENT = (as_step, as_float, primitives.copy_array)
_LOOKUPS = (getattr, operator.getitem, primitives.collected, primitives.column, tuple)
_KINDS = {"value": "Tensor", "pr_curve": "PrCurve"}


def _segment(text: object) -> str:
    """Make text safe in a node's name, where `/` opens a group and `:` and `^` mark edges."""
    return re.sub(r"[/:^\s\x00-\x1f\ud800-\udfff]", "_", str(text)[:120]) or "_"


def _path(text: str) -> list[str]:
    return [_segment(part) for part in text.split("/") if part]


def _is_encoder(arg: Any) -> bool:
    return type(arg) is Node and name_of(arg.target).startswith("encode_")


class _Sources:
    """Names the values that come from outside, as the user's code reaches them."""

    def __init__(self, graph: Graph) -> None:
        self.names = {node: node.name for node in graph.inputs}
        self.captured: set[Node] = set()
        self._cells: dict[int, str] = {}
        # The names that go with the items of `named_parameters()` and the like.
        self._keys: dict[Node, tuple[str, ...]] = dict(
            guard.args for guard in graph.of("guard") if guard.target is primitives.has_names
        )
        for node in graph.nodes:
            if node.op == "call" and (name := self._name(node)):
                self.names[node] = name
                if all(source in self.captured for source in node.sources()):
                    self.captured.add(node)

    def _name(self, node: Node) -> str | None:
        is_reader = role_of(node.target) == "reader"
        if node.target is context.current:
            return "default"
        if not (is_reader or node.target in _LOOKUPS):
            return None
        owner, key = (*node.args[node.target is primitives.collected :], None, None)[:2]
        if type(key) is Node:
            return None
        if type(owner) is not Node:
            return self._of_constant(owner, key)
        # A slice of an array is a computation.
        if owner not in self.names or owner.shape is not None:
            return None
        if owner.target is context.current:
            return f"default_{key}"
        if node.target is primitives.column:
            return self.names[owner]
        if owner.target is primitives.column and (name := self._keys[owner.args[0]][node.args[1]]):
            return f"{self.names[owner]}.{name}"
        if node.target is operator.getitem and type(key) is not str:
            return f"{self.names[owner]}[{key}]"
        return self.names[owner] if key is None else f"{self.names[owner]}.{key}"

    def _of_constant(self, owner: Any, key: Any) -> str:
        if type(owner) is FunctionType:
            cells = map(id, owner.__closure__ or ())
            self._cells.update(zip(cells, owner.__code__.co_freevars, strict=True))
        if type(owner) is CellType:
            return self._cells.get(id(owner), "captured")
        return str(key)


class _Drawing:
    """Adds the nodes of one graph to a GraphDef, inside the groups of `prefix`."""

    def __init__(self, graph: Graph, proto: GraphDef, prefix: list[str]) -> None:
        self._proto = proto
        self._prefix = prefix
        self._sources = _Sources(graph)
        self._names: dict[Node, str] = {}
        self._uses: collections.Counter[str] = collections.Counter()
        effects = [node for node in graph.of("effect") if name_of(node.target)[-5:] != "flush"]
        operands = {node: self._operands(node) for node in graph}
        roots = [*effects, graph.result]
        shown = self._reached(roots, operands)
        for node in graph:
            if node in shown and node.target not in _SILENT:
                self._draw(node, operands[node])
        if graph.result is not None or not self._names:
            self._add(["result"], "Result", [graph.result])

    def _operands(self, node: Node) -> list[Any]:
        """Return what a node is drawn to read."""
        if node in self._sources.names:
            return []
        if node.target is emit or node.target is emit_scalar:
            _, _, step, data, *_ = node.args
            return [*(data.args[1:] if _is_encoder(data) else [data]), step]
        if node.target is primitives.call_method or node.target is primitives.changed_copy:
            return [node.args[0], *node.args[2:], *node.kwargs.values()]
        if node.target is getattr:
            return [node.args[0]]
        return [*node.args, *node.kwargs.values()]

    @staticmethod
    def _reached(roots: list[Any], operands: dict[Node, list[Any]]) -> set[Node]:
        found = {root for root in roots if type(root) is Node}
        for node in reversed(operands):
            if node in found:
                found.update(arg for arg in operands[node] if type(arg) is Node)
        return found

    def _label(self, node: Node) -> tuple[list[str], str]:
        """Return a node's name, with its groups, and its op."""
        if node in self._sources.names:
            op = "Captured" if node in self._sources.captured else "Placeholder"
            # In groups, as the page cuts a long label short.
            return _path(self._sources.names[node].replace(".", "/")) or ["_"], op
        if node.target is emit or node.target is emit_scalar:
            data, tag = node.args[3], node.args[1]
            kind = name_of(data.target)[7:] if _is_encoder(data) else ""
            kind = "scalar" if node.target is emit_scalar else kind
            parts = _path(tag) if type(tag) is str else _path(node.scope)
            return parts or ["summary"], f"{_KINDS.get(kind, kind.title())}Summary"
        if node.target in (primitives.call_method, primitives.changed_copy, getattr):
            op = str(node.args[1])
        else:
            op = name_of(node.target).rpartition(".")[2].strip("_").removeprefix("make_")
        return [*_path(node.scope), _segment(op)], op

    def _add(self, parts: list[str], op: str, operands: list[Any]) -> NodeDef:
        name = wanted = "/".join([*self._prefix, *parts])
        while self._uses[name]:
            name = f"{wanted}_{self._uses[wanted]}"
            self._uses[wanted] += 1
        self._uses[name] += 1
        drawn = self._proto.node.add(name=name, op=_segment(op))
        constants = []
        for arg in operands:
            while type(arg) is Node and arg.target in _SILENT:
                arg = arg.args[0]
            if type(arg) is Node:
                drawn.input.append(self._names[arg])
            elif arg is not None:
                constants.append(describe(arg))
        if constants:
            _note(drawn, "constants", ", ".join(constants))
        return drawn

    def _draw(self, node: Node, operands: list[Any]) -> None:
        drawn = self._add(*self._label(node), operands)
        self._names[node] = drawn.name
        if node.site and node not in self._sources.names:
            _note(drawn, "source", str(node.site))
        if node.target in (emit, emit_scalar) and type(node.args[1]) is str:
            _note(drawn, "tag", node.args[1])
        if node.shape is not None:
            shape = drawn.attr["_output_shapes"].list.shape.add()
            for size in node.shape:
                shape.dim.add(size=size if type(size) is int else -1)
            dtype = str(node.dtype).removeprefix("torch.")
            if dtype in DATA_TYPES:
                drawn.attr["dtype"].type = DATA_TYPES[dtype]  # type: ignore[assignment]


def _note(drawn: NodeDef, name: str, text: str) -> None:
    drawn.attr[name].s = text.encode(errors="backslashreplace")


def _graph_def(graphs: Sequence[Graph]) -> GraphDef:
    """Draw one graph as it is, or several, each in a group named after its function."""
    proto = GraphDef()
    uses: collections.Counter[str] = collections.Counter()
    for graph in graphs:
        name = _segment(graph.name)
        uses[name] += 1
        group = name if uses[name] == 1 else f"{name}#{uses[name]}"
        _Drawing(graph, proto, [group] if len(graphs) > 1 else [])
    return proto


def run_metadata(graphs: Sequence[Graph]) -> bytes:
    """Return the serialized RunMetadata that shows these graphs."""
    drawn = RunMetadata.FunctionGraphs(pre_optimization_graph=_graph_def(graphs))
    return RunMetadata(function_graphs=[drawn]).SerializeToString(deterministic=True)


def serialized_graph(data: Any) -> bytes:
    """Return what `summary.graph` was given as a serialized GraphDef."""
    if isinstance(data, ConcreteFunction):
        data = data.graph
    if isinstance(data, Graph):
        if reason := data.refusal:
            raise ValueError(
                f"{data.name} has no graph: at {reason.site} it runs plain, because of "
                f"{reason.cause}. Remedy: {reason.remedy}."
            )
        data = _graph_def([data])
    if type(data).__name__ == "GraphDef" and hasattr(data, "SerializeToString"):
        return bytes(data.SerializeToString(deterministic=True))
    if not isinstance(data, bytes):
        raise TypeError(
            f"summary.graph() takes a graph or a GraphDef, but got a {type(data).__name__}. "
            "Pass f.get_concrete_function(...).graph."
        )
    try:
        GraphDef.FromString(data)
    except (DecodeError, UnicodeError):
        raise ValueError("The bytes given to summary.graph() are not a GraphDef.") from None
    return data
