"""TensorFlow's tables, and the rows that name things."""

import secrets
import sqlite3
import time
from collections.abc import Sequence
from typing import Any

_ROWID = "rowid INTEGER PRIMARY KEY"
_TABLES = {
    "Ids": "id INTEGER PRIMARY KEY",
    "Descriptions": "id INTEGER PRIMARY KEY, description TEXT",
    "Users": f"{_ROWID}, user_id INTEGER NOT NULL, inserted_time REAL, user_name TEXT, email TEXT",
    "Experiments": f"{_ROWID}, user_id INTEGER, experiment_id INTEGER NOT NULL, "
    "inserted_time REAL, started_time REAL, is_watching INTEGER, experiment_name TEXT",
    "Runs": f"{_ROWID}, experiment_id INTEGER, run_id INTEGER NOT NULL, inserted_time REAL, "
    "started_time REAL, finished_time REAL, run_name TEXT",
    "Tags": f"{_ROWID}, run_id INTEGER, tag_id INTEGER NOT NULL, inserted_time DOUBLE, "
    "tag_name TEXT, display_name TEXT, plugin_name TEXT, plugin_data BLOB",
    "Tensors": f"{_ROWID}, series INTEGER, step INTEGER, dtype INTEGER, computed_time REAL, "
    "shape TEXT, data BLOB",
    "TensorStrings": f"{_ROWID}, tensor_rowid INTEGER NOT NULL, idx INTEGER NOT NULL, data BLOB",
    "Graphs": f"{_ROWID}, run_id INTEGER, graph_id INTEGER NOT NULL, inserted_time REAL, "
    "graph_def BLOB",
    "Nodes": f"{_ROWID}, graph_id INTEGER NOT NULL, node_id INTEGER NOT NULL, node_name TEXT, "
    "op TEXT, device TEXT, node_def BLOB",
    "NodeInputs": f"{_ROWID}, graph_id INTEGER NOT NULL, node_id INTEGER NOT NULL, "
    "idx INTEGER NOT NULL, input_node_id INTEGER NOT NULL, input_node_idx INTEGER, "
    "is_control INTEGER",
}
# Name: (table, columns, those that must not be NULL for a row to be in the index).
_INDEXES = {
    "UserIdIndex": ("Users", "user_id", ()),
    "UserNameIndex": ("Users", "user_name", ("user_name",)),
    "UserEmailIndex": ("Users", "email", ("email",)),
    "ExperimentIdIndex": ("Experiments", "experiment_id", ()),
    "ExperimentNameIndex": ("Experiments", "user_id, experiment_name", ("experiment_name",)),
    "RunIdIndex": ("Runs", "run_id", ()),
    "RunNameIndex": ("Runs", "experiment_id, run_name", ("run_name",)),
    "TagIdIndex": ("Tags", "tag_id", ()),
    "TagRunNameIndex": ("Tags", "run_id, tag_name", ("run_id", "tag_name")),
    "TensorSeriesStepIndex": ("Tensors", "series, step", ("series", "step")),
    "TensorStringIndex": ("TensorStrings", "tensor_rowid, idx", ()),
    "GraphIdIndex": ("Graphs", "graph_id", ()),
    "GraphRunIndex": ("Graphs", "run_id", ("run_id",)),
    "NodeIdIndex": ("Nodes", "graph_id, node_id", ()),
    "NodeNameIndex": ("Nodes", "graph_id, node_name", ("node_name",)),
    "NodeInputsIndex": ("NodeInputs", "graph_id, node_id, idx", ()),
}
_MAX_VARIABLES = 3000


def mismatch(connection: sqlite3.Connection) -> str | None:
    """Say why this is not a summary database. One with nothing in it may become one."""
    found = dict(connection.execute("SELECT name, type FROM sqlite_master").fetchall())
    if not found:
        return None
    for table, definition in _TABLES.items():
        if found.get(table) != "table":
            return f"it has no table {table}"
        columns = {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}
        for column in definition.split(", "):
            if (name := column.split()[0]) not in columns:
                return f"its table {table} has no column {name}"
    return None


def is_empty(connection: sqlite3.Connection) -> bool:
    """Tell whether the tables are still to be made."""
    return not connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall()


def create(connection: sqlite3.Connection) -> None:
    """Make whatever tables and indexes are missing."""
    for table, columns in _TABLES.items():
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
    for index, (table, columns, present) in _INDEXES.items():
        where = " AND ".join(f"{column} IS NOT NULL" for column in present)
        connection.execute(
            f"CREATE UNIQUE INDEX IF NOT EXISTS {index} ON {table} ({columns})"
            + (f" WHERE {where}" if where else "")
        )


def new_id(connection: sqlite3.Connection) -> int:
    """Claim an id. Small ones make small rows, so the width grows only after a collision."""
    bits = 23
    while True:
        number = secrets.randbits(bits) or 1
        if connection.execute("INSERT OR IGNORE INTO Ids VALUES (?)", (number,)).rowcount:
            return number
        bits = min(bits + 8, 47)


def find_or_add(
    connection: sqlite3.Connection, table: str, key: dict[str, Any], **rest: Any
) -> tuple[int, bool]:
    """Return the id of the user, experiment, run or tag with this key, and whether it is new."""
    id_column = f"{table[:-1].lower()}_id"
    # Only "=" can use the partial indexes, and only "IS" finds a NULL.
    where = " AND ".join(f"{name} {'IS' if key[name] is None else '='} ?" for name in key)
    added = False
    while True:
        query = f"SELECT {id_column} FROM {table} WHERE {where} ORDER BY rowid LIMIT 1"
        if rows := connection.execute(query, tuple(key.values())).fetchall():
            return rows[0][0], added
        if added:
            raise sqlite3.IntegrityError(f"the table {table} does not take a new row")
        row = {id_column: new_id(connection), "inserted_time": time.time(), **key, **rest}
        connection.execute(
            f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({marks(len(row))})",
            tuple(row.values()),
        )
        added = True


def marks(count: int) -> str:
    """Return this many parameter marks."""
    return ",".join("?" * count)


def put_rows(connection: sqlite3.Connection, table: str, cells: Sequence[Any]) -> None:
    """Insert or replace rows, given as one flat list of all their columns but the rowid.

    `executemany` would give up the GIL for every row, and beside a busy thread wait 5 ms to get
    it back.
    """
    columns = [column.split()[0] for column in _TABLES[table].split(", ")[1:]]
    width = len(columns)
    limit = min(_MAX_VARIABLES, connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER))
    stride = limit - limit % width
    for start in range(0, len(cells), stride):
        part = cells[start : start + stride]
        rows = ",".join([f"({marks(width)})"] * (len(part) // width))
        connection.execute(f"REPLACE INTO {table} ({', '.join(columns)}) VALUES {rows}", part)
