"""A GraphDef as rows of Graphs, Nodes and NodeInputs, and back."""

import sqlite3
from typing import Any

from tracing.logs.database import schema
from tracing.logs.protos.graph_pb2 import GraphDef


def put_graph(connection: sqlite3.Connection, run_id: int, wall_time: float, data: bytes) -> None:
    """Make this the run's one graph."""
    graph = GraphDef.FromString(data)
    for table in ("NodeInputs", "Nodes", "Graphs"):
        connection.execute(
            f"DELETE FROM {table} WHERE graph_id IN (SELECT graph_id FROM Graphs WHERE run_id = ?)",
            (run_id,),
        )
    graph_id = schema.new_id(connection)
    # The tables cannot hold a repeated name or an input from nowhere. Such a graph stays whole.
    if rows := _node_rows(graph, graph_id):
        schema.put_rows(connection, "Nodes", rows[0])
        schema.put_rows(connection, "NodeInputs", rows[1])
        graph.ClearField("node")
        data = graph.SerializeToString()
    schema.put_rows(connection, "Graphs", [run_id, graph_id, wall_time, data])


def _node_rows(graph: GraphDef, graph_id: int) -> tuple[list[Any], list[Any]] | None:
    numbers = {node.name: number for number, node in enumerate(graph.node)}
    if len(numbers) != len(graph.node):
        return None
    nodes: list[Any] = []
    inputs: list[Any] = []
    for number, node in enumerate(graph.node):
        for position, text in enumerate(node.input):
            name, output = text.removeprefix("^"), 0
            before, _, digits = name.rpartition(":")
            if before and digits.isdecimal() and len(digits) < 10:
                name, output = before, int(digits)
            if name not in numbers:
                return None
            inputs += graph_id, number, position, numbers[name], output, text.startswith("^")
        nodes += graph_id, number, node.name, node.op, node.device
        for column in ("name", "op", "device", "input"):
            node.ClearField(column)
        nodes.append(node.SerializeToString())
    return nodes, inputs


def get_graph(connection: sqlite3.Connection, graph_id: int) -> bytes:
    """Return a graph as a serialized GraphDef."""
    query = "SELECT CAST(graph_def AS BLOB) FROM Graphs WHERE graph_id = ?"
    [(rest,)] = connection.execute(query, (graph_id,)).fetchall()
    graph = GraphDef.FromString(rest or b"")
    nodes = {}
    for number, name, op, device, data in connection.execute(
        "SELECT node_id, node_name, op, device, CAST(node_def AS BLOB) FROM Nodes "
        "WHERE graph_id = ? ORDER BY node_id",
        (graph_id,),
    ):
        nodes[number] = graph.node.add(name=name, op=op, device=device)
        nodes[number].MergeFromString(data or b"")
    for number, source, output, is_control in connection.execute(
        "SELECT node_id, input_node_id, input_node_idx, is_control FROM NodeInputs "
        "WHERE graph_id = ? ORDER BY node_id, idx",
        (graph_id,),
    ):
        name = nodes[source].name + (f":{output}" if output else "")
        nodes[number].input.append("^" + name if is_control else name)
    return graph.SerializeToString()
