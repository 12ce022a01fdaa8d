"""Finds arithmetic and other small steps whose time goes on the way to the library's loop."""

import math
import operator

from tracing.engine.compile.reductions.calls import as_call
from tracing.engine.compile.shortcuts.step import as_recorded, is_small, shorten, with_additions
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node
from tracing.engine.ruleset import RuleSet
from tracing.frameworks.numpy.shortcuts import FLOAT_TESTS, MAX_CALCULATED, calculation, stacked
from tracing.frameworks.torch import operands

_TORCH_OPERATORS = frozenset(map(id, operands.OPERATORS))


def _is_small_float32(arg: object) -> bool:
    return type(arg) is Node and is_small(arg, "torch") and str(arg.dtype) == "torch.float32"


def _stacks_vectors(node: Node) -> bool:
    is_flat = len(node.shape or ()) <= 2 and is_small(node, "numpy")
    return (
        is_flat
        and (call := as_call(node, [])) is not None
        and (call.name, call.library) == ("stack", "numpy")
    )


def _is_setting(number: Node) -> bool:
    """Tell a number that seldom changes, such as a config's or a size, from a computed one."""
    if number.target is primitives.call_method:
        return number.args[1] in ("numel", "size")
    if number.target is operator.getitem:  # Not one of the results of a request.
        return not any(source.width for source in number.sources())
    return number.target is getattr or number.target is len


def _shorten_operator(node: Node) -> None:
    is_swapped = node.target in operands.COMMUTING and _is_small_float32(node.args[1])
    tensor, number = node.args[::-1] if is_swapped else node.args
    settings = [number] if type(number) is Node and _is_setting(number) else []
    if settings:  # Not zero, which is equal to one of the other sign.
        number = (number.seen and number.seen.value) or None
    is_known = _is_small_float32(tensor) and type(number) in (int, float)
    if is_known and (quick := operands.with_number(node.target, number)):
        shorten([node], [tensor, *settings], as_recorded(quick, settings))


def _is_like(operand: object, result: Node) -> bool:
    """Tell one of Python's numbers, or an array of the result's class, dtype and shape."""
    if type(operand) is not Node:
        return type(operand) in (int, float)
    if operand.seen and operand.seen.cls in (int, float):
        return True
    return operand.seen is result.seen and operand.shape == result.shape


def _shorten_calculation(node: Node, dtype: str) -> None:
    is_tiny = node.shape and 0 < math.prod(node.shape) <= MAX_CALCULATED
    is_simple = is_tiny and all(_is_like(operand, node) for operand in node.args)
    if is_simple and (quick := calculation(node.target, dtype)):
        shorten([node], [*node.args], quick)


def shorten_operands(graph: Graph, rules: RuleSet) -> Graph:
    """Give a shortcut to arithmetic, and to the calls that first make an array of a list."""
    graph = with_additions(graph, "torch")
    for node in graph.nodes:
        if node.seen is None or node.kwargs or not node.seen.library:
            continue
        if len(node.args) == 2:
            if node.seen.library == "numpy":
                _shorten_calculation(node, node.seen.dtype)
            elif id(node.target) in _TORCH_OPERATORS:
                _shorten_operator(node)
        elif len(node.args) != 1 or type(source := node.args[0]) is not Node:
            continue
        elif id(node.target) in FLOAT_TESTS and source.seen and source.seen.cls is float:
            shorten([node], [source], FLOAT_TESTS[id(node.target)])
        elif node.shape is not None and _stacks_vectors(node):
            shorten([node], [source], stacked)
    return graph
