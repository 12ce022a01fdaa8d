"""Finds the chains of steps that lead from one small array to one number."""

import itertools
import math
import operator
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from tracing.engine.compile.passes import is_clock
from tracing.engine.compile.reductions.calls import SYNONYMS, Call, as_call
from tracing.engine.compile.shortcuts.step import as_recorded, shorten
from tracing.engine.graph.nodes import Graph, Node, argument_key
from tracing.engine.ruleset import RuleSet
from tracing.frameworks import catalog
from tracing.frameworks.numpy import shortcuts
from tracing.frameworks.torch.spellings import stops_gradients
from tracing.stats import small
from tracing.stats.small import Question

_LONGEST = 8
# By library: the members that give an array's values as they are, or a mask's as floats.
_SAME_VALUES = {
    "torch": ("cpu", "data", "detach", "double", "flatten", "float"),
    "jax": ("block_until_ready",),
}
_NORMS = ("norm", "linalg.norm", "linalg.vector_norm")
_REDUCTIONS = {name: name for name in ("sum", "mean", "var", "std", "min", "max")}
# Those whose number is an order or a threshold, and seldom changes.
_TAKE_SETTINGS = frozenset({"norm", *small.TESTS})
_FLOATS = ("float32", "float64")


def _start(root: Node, call: Call, first: Node) -> Question | None:
    """Begin a question about the array, or the sequence of numbers, that a chain starts from."""
    seen = root.seen
    if seen is None:
        gives_double = first.seen and first.seen.cls is np.float64
        is_known = call.library == "numpy" and call.name in ("mean", "var", "std") and gives_double
        return Question("numpy", None, "float64", dtype="float64") if is_known else None
    if root.shape is None or seen.device != "cpu" or seen.dtype not in small.DTYPES:
        return None
    if math.prod(root.shape) > small.MAX_SIZE:
        return None
    code = getattr(root.dtype, "char", "?")
    return Question(seen.library, seen.cls, seen.dtype, code, dtype=seen.dtype)


def _is_constant(args: tuple[Any, ...], *classes: type) -> bool:
    return len(args) == 1 and type(args[0]) in classes


def _reduced(asked: Question, node: Node, name: str, args: tuple[Any, ...]) -> Question | None:
    options, is_float = dict(node.kwargs), asked.source in _FLOATS and not asked.test
    correction = 0
    if name in _NORMS and asked.library == "torch":
        orders = (*args, options.pop("p")) if "p" in options else args
        if orders and not (name == "norm" and _is_constant(orders, int, float) and orders[0] == 2):
            return None
        reduce, args = "norm", ()
    elif name in ("any", "all") and asked.dtype == "bool":
        reduce = "max" if name == "any" else "min"
    elif (reduce := _REDUCTIONS.get(name, "")) in ("var", "std"):
        given = [options.pop(key) for key in ("ddof", "correction", "unbiased") if key in options]
        correction = given[0] if given else catalog.DIALECTS[asked.library].correction
        if given[1:] or type(correction) not in (int, bool) or correction not in (0, 1):
            return None
    if not reduce or args or options or node.seen is None or node.seen.dtype not in small.DTYPES:
        return None
    if reduce in ("norm", "var", "std") and not (is_float and asked.of == "value"):
        return None
    # The values are compared in the precision that they are added in.
    if (asked.source, node.seen.dtype) == ("float64", "float32"):
        return None
    return asked._replace(reduce=reduce, correction=int(correction), dtype=node.seen.dtype)


def _mapped(asked: Question, name: str, args: tuple[Any, ...]) -> Question | None:
    if asked.source not in _FLOATS or asked.test:
        return None
    if name in small.TESTS and asked.of != "square" and _is_constant(args, int, float):
        if args[0] and not 1e-15 < abs(args[0]) < 1e12:
            return None
        bound = float(np.dtype(asked.source).type(args[0]))
        return asked._replace(test=name, bound=bound, dtype="bool")
    if name == "pow" and _is_constant(args, int) and args[0] == 2:
        name, args = "square", ()
    is_map = name in ("abs", "square") and asked.of == "value" and not args
    return asked._replace(of=name) if is_map else None


def _after(asked: Question, node: Node, call: Call) -> Question | None:
    """Return the question that a step's value answers, given the one that its subject does."""
    name, seen = SYNONYMS.get(call.name, call.name), node.seen
    if seen is None or call.library not in ("", asked.library):
        return None
    is_bare = not (call.args or node.kwargs)
    if name in _SAME_VALUES.get(asked.library, ()) and is_bare:
        is_cast = asked.dtype == "bool" and seen.dtype in _FLOATS and not asked.reduce
        fits = seen.dtype == asked.dtype or is_cast
        return asked._replace(dtype=seen.dtype) if fits else None
    if asked.reduce or asked.place >= 0 or asked.library == "jax":
        return None
    if node.target is operator.getitem:
        is_item = asked.library == "torch" and _is_constant(call.args, int) and call.args[0] >= 0
        return asked._replace(place=call.args[0]) if is_item and node.shape == () else None
    return _reduced(asked, node, name, call.args) or (
        None if node.kwargs else _mapped(asked, name, call.args)
    )


def _question(chain: list[tuple[Node, Call]]) -> Question | None:
    """Return what a chain asks of its root, if its last step gives a number."""
    (first, call), (last, ending) = chain[0], chain[-1]
    asked = _start(call.subject, call, first)
    if asked is None or last.seen is None:
        return None
    is_read = asked.library != "numpy" and last.shape is None
    steps = chain[:-1] if is_read else chain
    for node, call in steps:
        if (asked := _after(asked, node, call)) is None:
            return None
    asked = asked._replace(answer=last.seen.cls)
    names = [call.name for _, call in steps]
    is_detached = not {"data", "detach"}.isdisjoint(names)
    if asked.library == "numpy":
        return asked if asked.reduce else None
    if not is_read:
        # To make a tensor takes as long as PyTorch's own sum. A conversion may give its argument.
        is_worth_it = (
            asked.reduce in ("mean", "norm", "std", "var")
            and ending.name not in _SAME_VALUES["torch"]
        )
        is_detached |= bool(last.modes) and all(map(stops_gradients, last.modes))
        return asked._replace(untracked=not is_detached) if is_worth_it else None
    if SYNONYMS.get(ending.name, ending.name) != "item" or last.seen.library or last.kwargs:
        return None
    is_method = type(last.args[-1]) is str and last.args[-1] in ("item", "tolist")
    is_conversion = last.target in (float, int, bool)
    if (is_method or is_conversion) and ending.args:
        return None
    if not asked.reduce:
        # PyTorch's own `item` is as fast, and a step that changes the shape may change the answer.
        is_as_fast = asked.library == "torch" and is_method and not steps
        if is_as_fast or asked.of != "value" or asked.test or "flatten" in names:
            return None
        if asked.place < 0 and (asked.library == "jax" or ending.name == "tolist"):
            asked = asked._replace(place=small.NO_RANK)
    return asked._replace(untracked=is_conversion and not is_detached)


def _by_rank(node: Node, call: Call) -> Any:
    """Return the shortcut for a NumPy percentile, quantile or median, if there is one."""
    takes = {"percentile": 1, "quantile": 1, "median": 0}.get(call.name)
    if call.library != "numpy" or len(call.args) != takes or node.kwargs or node.seen is None:
        return None
    if math.prod(call.subject.shape or ()) > shortcuts.MAX_SIZE or node.seen.dtype not in _FLOATS:
        return None
    is_fixed = all(type(rank) in (int, float) for rank in call.args)
    return shortcuts.by_rank(call.name, node.dtype, *call.args) if is_fixed else None


def _link(node: Node, rules: RuleSet) -> Call | None:
    """Describe a step on one array. Numbers that it is given count as they were recorded."""
    call = as_call(node, rules.readouts)
    if (
        call is None
        or type(call.subject) is not Node
        or (node.kwargs and Node in map(type, node.kwargs.values()))
    ):
        return None
    if not call.args or Node not in map(type, call.args):
        return call
    (option, *more), takes_setting = call.args, call.name in _TAKE_SETTINGS
    is_setting = takes_setting and not more and option.seen and option.seen.cls in (int, float)
    return replace(call, args=(option.seen.value,)) if is_setting else None


def _form(chain: list[tuple[Node, Call]]) -> Hashable:
    """Return all that a chain's shortcut depends on. A loop over layers repeats a few of these."""
    root = chain[0][1].subject
    form = [root.seen, root.shape, chain[-1][0].modes]
    for node, call in chain:
        seen = node.seen and (node.seen if node.seen.library else node.seen.cls)
        options = (*call.args, *node.kwargs.items()) if node.kwargs else call.args
        form += id(node.target), call.name, options and argument_key(options), seen, node.shape
    return tuple(form)


def _longest_end(chain: list[tuple[Node, Call]]) -> tuple[int, Any]:
    """Return where the longest end of a chain that has a shortcut starts, and the shortcut."""
    for start in range(len(chain)):
        end = chain[start:]
        asked = _question(end)
        if quick := small.shortcut(asked) if asked else len(end) == 1 and _by_rank(*end[0]):
            return start, quick
    return len(chain), None


def _shorten(chain: list[tuple[Node, Call]], quick: Any) -> None:
    """Make the last step of a chain a shortcut for all of it."""
    steps = [node for node, _ in chain]
    options: dict[Node, None] = {}
    for step, call in chain:
        steps[-1].is_check |= step.is_check
        if call.args:
            options.update(dict.fromkeys(step.sources()[1:]))
    shorten(steps, [chain[0][1].subject, *options], as_recorded(quick, options))


def shorten_numbers(graph: Graph, rules: RuleSet) -> Graph:
    """Give a shortcut to each number that comes from one small array."""
    # A chain ends in one number, and has a library's value among its steps.
    ends = [n for n in graph.nodes if n.seen and not (n.shape or n.seen.tracks_gradient)]
    if not any(each.seen and each.seen.library for n in ends for each in (n, *n.sources())):
        return graph
    uses = graph.uses()
    # A chain is made where it ends, and the work before a clock's reading may be being timed.
    clocks = [node.unique and is_clock(node) for node in graph]
    readings = dict(zip(graph, itertools.accumulate(clocks, initial=0), strict=False))
    left_over: set[Node] = set()
    known: dict[Hashable, tuple[int, Any]] = {}
    for last in reversed(ends):
        if last in left_over:
            continue
        chain: list[tuple[Node, Call]] = []
        node = last
        while len(chain) < _LONGEST and (call := _link(node, rules)):
            chain.insert(0, (node, call))
            node = call.subject
            is_apart = node.modes != last.modes or readings[node] != readings[last]
            if is_apart or uses[node] > 1 or node.shape is None:
                break
        if not chain:
            continue
        form = _form(chain)
        start, quick = known.get(form) or known.setdefault(form, _longest_end(chain))
        if quick:
            _shorten(chain[start:], quick)
            left_over.update([node for node, _ in chain[start:-1]])
    return replace(graph, nodes=[node for node in graph.nodes if node not in left_over])
