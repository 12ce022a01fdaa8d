"""The passes that compute a graph's reductions together: to the bit, or with other rounding."""

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any

from tracing import _native
from tracing.engine.compile.passes import drop_dead, guards_first
from tracing.engine.compile.reductions.batching import in_batches
from tracing.engine.compile.reductions.calls import as_call
from tracing.engine.compile.reductions.steps import Measure, Statistics, has_rank
from tracing.engine.compile.reductions.terms import MASKS, Term, Terms
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph, Node, Seen
from tracing.engine.ruleset import RuleSet
from tracing.frameworks import catalog
from tracing.frameworks.torch import spellings as torch
from tracing.marks import mark_of
from tracing.stats.reductions import Reductions, Source, Wanted

_TRUTH_GUARDS = (operator.truth, operator.not_)
_BLIND: tuple[Any, ...] = (float, int, bool, format, primitives.has_class, *_TRUTH_GUARDS)
_BUILDERS = (primitives.make_list, primitives.make_tuple)
_BLIND_MEMBERS = ("data", "detach", "item", "tolist")


def _is_blind(node: Node) -> bool:
    """Tell whether a step shows nothing of a tensor but its values and its class."""
    target = node.target
    if target is getattr or target is primitives.call_method:
        return node.args[1] in _BLIND_MEMBERS
    row = catalog.row_of(target)
    return target in _BLIND or bool(mark_of(target)) or (row is not None and row.home == "math")


def _has_spec(node: Node) -> bool:
    return any(type(spec) is str and spec for spec in node.args[1:])


def _visible(graph: Graph) -> set[Node]:
    """Return the nodes of which the user may see more than the values, such as a gradient."""
    visible = {graph.result} if type(graph.result) is Node else set()
    # With no spec, `format` gives a scalar's value alone, but the `repr` of a list or a vector.
    printed = {
        node.args[0]
        for node in graph.nodes
        if node.target is format and type(node.args[0]) is Node and not _has_spec(node)
    }
    for node in reversed(graph.nodes):
        target = node.target
        # A function that the user vouches for may look at anything.
        if node.op == "effect" or target is operator.call:
            shows = True
        elif _is_blind(node):
            shows = False
        else:
            # Arithmetic hands a gradient on, and shows it only if its own result is seen.
            passes_on = node.shape is not None and node.seen and node.seen.library == "torch"
            shows = node in visible or node in printed or not (passes_on or target in _BUILDERS)
        if shows:
            visible.update(node.sources())
    return visible


def _seen(node: Node) -> Seen:
    assert node.seen is not None
    return node.seen


def _is_exact(term: Term) -> bool:
    """Tell whether a term has one right answer, whatever the order of the elements."""
    if _native.core is None or not catalog.DIALECTS[_seen(term.root).library].exact:
        return False
    # Up to here, float32 counts exactly.
    counts = term.of in MASKS and math.prod(term.root.shape or ()) < 1 << 24
    return counts or term.reduce in ("min", "max")


def _is_batched_norm(term: Term) -> bool:
    return (
        term.order is not None
        and term.library in ("torch", "")
        and _seen(term.root).library == "torch"
    )


def _results(graph: Graph, rules: RuleSet, fuse: bool) -> dict[Node, Term]:
    """Return the nodes to replace: the last that are still a statistic of an array."""
    visible = _visible(graph)

    def admit(node: Node, term: Term) -> bool:
        if term.reduce in ("", "size"):
            return True
        on_host = _seen(term.root).device == "cpu"
        if not fuse and not (on_host and (_is_exact(term) or _is_batched_norm(term))):
            return False
        if node not in visible or not term.library:
            return True
        # A conversion may give the very tensor that it was given, and the user could tell.
        before = terms.found.get(node.args[0])
        is_new = before is None or (before.reduce, before.sqrt) != (term.reduce, term.sqrt)
        is_inference = any(map(torch.is_inference, node.modes))
        return is_new and not (is_inference or _seen(node).tracks_gradient)

    terms = Terms(rules.readouts, admit)
    for node in graph.nodes:
        terms.add(node)
    reduced = {node: term for node, term in terms.found.items() if term.reduce not in ("", "size")}
    results, readers = {}, graph.readers()
    for node, term in reduced.items():
        rest = [each for each in readers[node] if each not in reduced]
        if (
            term.dtype == "bool"
            and node is not graph.result
            and all(each.target in _TRUTH_GUARDS for each in rest)
        ):
            term = term.but(library="")
        if node in visible and term.library == "torch" and not term.detached:
            term = term.but(conditions=term.conditions | {torch.gives_untracked})
        if (rest or node.is_check or node is graph.result) and not (
            term.moved and term.library not in ("", "numpy")
        ):
            results[node] = term
    return results


def _request(terms: list[Term], arrays: list[Node], exact: bool) -> Measure:
    places = {node: place for place, node in enumerate(arrays)}
    sources = [Source(_seen(node).cls, node.dtype, _seen(node).device) for node in arrays]
    wanted = [
        Wanted(places[t.root], t.of, t.reduce, t.sqrt, t.dtype, t.narrow, t.library) for t in terms
    ]
    return Reductions(sources, wanted, exact=exact)


def _step(
    nodes: list[Node],
    results: dict[Node, Term],
    written: dict[Node, Node],
    order: float | None,
    exact: bool,
) -> Node:
    """Make the step for some results, and turn each of those into a read of its list.

    With an `order` they are PyTorch's own norms. Otherwise they are a statistics request.
    """
    terms = [results[node] for node in nodes]
    arrays = [term.root for term in terms]
    if order is None:
        arrays = list(dict.fromkeys(arrays))
        measure = _request(terms, arrays, exact)
    else:
        measure = torch.Norms(
            [each.dtype for each in arrays], order, [not t.library for t in terms]
        )
    options = list(dict.fromkeys(each for node in nodes for each in node.args[1:]))
    places = {node: place for place, node in enumerate(arrays)}
    conditions: dict[Hashable, tuple[Callable[[Any], bool], int]] = {}
    for term in terms:
        place = places[term.root]
        conditions.update({(holds, place): (holds, place) for holds in term.conditions})
        if term.by_rank:
            conditions[place] = functools.partial(has_rank, len(term.root.shape or ())), place
    leaves = [[written[node] for node in part] for part in (arrays, options, nodes)]
    statistics = Statistics(measure, leaves[0], leaves[1], list(conditions.values()), leaves[2])
    step = Node("call", statistics, (*arrays, *options), width=len(nodes))
    for place, node in enumerate(nodes):
        node.target, node.args = operator.getitem, (step, place)
    return step


def _may_reduce(node: Node) -> bool:
    call = as_call(node, []) if node.seen and not node.shape else None
    return call is not None and type(call.subject) is Node and bool(call.subject.shape)


def _merged(graph: Graph, rules: RuleSet, fuse: bool) -> Graph:
    if not any(map(_may_reduce, graph.nodes)):
        return graph
    graph = guards_first(graph)
    results = _results(graph, rules, fuse)
    if not results:
        return graph
    # The steps as the user wrote them, for the inputs that a request declines.
    written = dict(zip(graph, graph.rewritten(lambda node: node), strict=True))
    place = {node: index for index, node in enumerate(graph)}
    for node, term in results.items():
        node.args = (term.root, *sorted(term.options, key=place.__getitem__))
        node.kwargs, node.site, node.modes = {}, None, ()

    def join(batch: list[Node]) -> list[Node]:
        ways = defaultdict(list)
        for node in batch:
            term = results[node]
            ways[None if fuse or _is_exact(term) else term.order].append(node)
        steps = [_step(nodes, results, written, order, not fuse) for order, nodes in ways.items()]
        return steps + batch

    return in_batches(drop_dead(graph), results, join)


def merge_exactly(graph: Graph, rules: RuleSet) -> Graph:
    """Take extremes, counts and PyTorch's norms together, where that changes no bit."""
    return _merged(graph, rules, fuse=False)


def fuse_reductions(graph: Graph, rules: RuleSet) -> Graph:
    """Take all reductions together. Sums are then added in another order."""
    return _merged(graph, rules, fuse=True)


def _remark(wording: str, graphs: list[Graph], rules: RuleSet) -> str:
    """Word the number of reductions that `fuse_reductions` merges in the path that has most."""
    found = [_results(drop_dead(graph), rules, fuse=True) for graph in graphs if not graph.refusal]
    counts = [len({term.reduction for term in results.values()}) for results in found]
    count = max(counts, default=0)
    return wording.format(f"{count:,} reduction{'s' * (count > 1)}") if count else ""


_OFFER = "fuse=True would merge {} into one pass over each array. Sums would round differently."
EXACT = RuleSet(rewrites=[merge_exactly], remarks=[functools.partial(_remark, _OFFER)])
FUSED = RuleSet(
    rewrites=[fuse_reductions],
    remarks=[functools.partial(_remark, "fuse=True merges {} into one pass over each array.")],
)
