"""Puts nodes into words, for `explain()` and for errors."""

import operator
import sys
from types import BuiltinFunctionType, CellType
from typing import Any

from tracing.engine.graph.nodes import Node, name_of
from tracing.engine.graph.primitives import call_method, collected, syntax_of


def subject_of(guard: Node) -> str:
    """Say what a guard looks at, in terms of the user's code where that is possible."""
    return f"`{_spelled(guard.args[0], 4)}`"


def public_name(function: Any) -> str:
    """Name a function as a program would, with its module if it is compiled."""
    if type(function) is BuiltinFunctionType and function.__module__ != "builtins":
        module, name = function.__module__, function.__name__
        if getattr(sys.modules.get(module), "__dict__", {}).get(name) is function:
            return f"{module}.{name}"
    return name_of(function)


def _spelled(arg: Any, depth: int) -> str:
    if type(arg) is not Node:
        return repr(arg)[:40] if type(arg) in (str, int, float, bool) else name_of(arg)
    if arg.op == "input":
        return arg.name
    if not depth:
        return "..."
    parts = [_spelled(each, depth - 1) for each in arg.args[:3]]
    if arg.target is getattr and type(arg.args[0]) is CellType:
        return "<closure variable>"
    if arg.target is getattr:
        return f"{parts[0]}.{arg.args[1]}"
    if arg.target is operator.getitem and type(arg.args[0]) is dict:
        return str(arg.args[1])  # A global.
    if arg.target is call_method:
        return f"{parts[0]}.{arg.args[1]}()"
    if arg.target is collected:
        return f"{parts[0]}({parts[1]})"
    if (syntax := syntax_of(arg.target)) and len(parts) == len(arg.args):
        return syntax.format(*parts)
    return f"{name_of(arg.target)}({', '.join(parts)})"
