"""Names the operation that a node makes, whichever way it was written."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tracing.engine.graph.nodes import Node
from tracing.engine.graph.primitives import call_method
from tracing.frameworks import catalog

_OPERATORS: dict[Any, str] = {
    abs: "abs", pow: "pow", operator.pow: "pow", operator.mul: "mul", operator.eq: "eq",
    operator.ne: "ne", operator.matmul: "dot", operator.invert: "logical_not",
    operator.or_: "logical_or", operator.truediv: "div", float: "item", int: "item",
    bool: "item",
    **{
        getattr(operator, name): name
        for name in ("add", "and_", "ge", "getitem", "gt", "le", "lt", "neg", "sub")
    },
}  # fmt: skip
SYNONYMS = {
    "absolute": "abs", "fabs": "abs", "power": "pow", "multiply": "mul", "not_equal": "ne",
    "equal": "eq",
    "amax": "max", "amin": "min", "tolist": "item", "numel": "size", "nelement": "size",
    "inner": "dot", "matmul": "dot", "true_divide": "div", "divide": "div",
}  # fmt: skip


@dataclass(slots=True)
class Call:
    """A node as a named operation on a subject, whichever way it was written."""

    name: str
    # A function's library, or the empty string for a method or an operator.
    library: str
    subject: Any
    args: tuple[Any, ...]


def as_call(node: Node, readouts: list[Callable[..., Any]]) -> Call | None:
    """Describe a step on an array. The `readouts`, like `float`, are all called `item`."""
    target, args = node.target, node.args
    if node.op != "call" or node.unique or not args:
        return None
    if target is call_method or target is getattr:
        return Call(args[1], "", args[0], args[2:]) if type(args[1]) is str else None
    if target in readouts:
        return Call("item", "", args[0], ())
    if target in _OPERATORS:
        return Call(_OPERATORS[target], "", args[0], args[1:])
    row = catalog.row_of(target)
    library = row.home.partition(".")[0] if row else ""
    return (
        Call(row.path, library, args[0], args[1:]) if row and library in catalog.DIALECTS else None
    )
