"""Rules for a PyTorch model: its listings, a store to it, and its iterators as arguments."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Graph
from tracing.engine.record.classify import Kind, kind_of
from tracing.engine.record.enter import enter
from tracing.engine.record.placeholder import Placeholder, Traced, traced_of
from tracing.engine.record.recorder import Recorder
from tracing.engine.rules.attributes import store
from tracing.engine.rules.containers import MAX_ITEMS, iterate
from tracing.engine.ruleset import RuleSet
from tracing.frameworks import catalog
from tracing.frameworks.torch.modules import sets_plainly, unstarted_call

RULES = RuleSet()


@RULES.role("module setter")
def _set_on_module(recorder: Recorder, function: Any, module: Any, name: Any, value: Any) -> Any:
    """Follow `nn.Module.__setattr__`, which for most values is an ordinary store."""
    owner, row = recorder.lower(module), catalog.row_of(function)
    recorder.know_class(owner)
    given: Traced | None = traced_of(value)
    if (
        type(name) is str
        and not recorder.pending.touches(owner, row.footprint if row else None)
        and recorder.decide(sets_plainly, owner, name, given)
    ):
        return store(recorder, owner, name, value, vars(object)["__setattr__"])
    return enter(recorder, recorder.constant(function), (Placeholder(owner), name, value), {})


@RULES.method("generator")
def _generated(recorder: Recorder, traced: Traced) -> Iterator[Any]:
    """Go through `model.parameters()` or the like by listing the model, and then use it up."""
    begun: list[Traced] = recorder.notes.setdefault(_generated, [])
    if any(recorder.same(traced, other) for other in begun):
        recorder.refuse("a second loop over an iterator from outside", "pass in a list")
    begun.append(traced)
    recorder.unfinished.append(traced)
    found = recorder.hand(recorder.read(unstarted_call, traced))
    if found is None:
        recorder.refuse("an iterator from outside the call", "pass in its items, as a list")
    lister, model, options = found

    def items() -> Iterator[Any]:
        for item in lister(model, **options):  # noqa: UP028  Nothing is to be sent on.
            yield item
        recorder.unfinished.remove(traced)
        recorder.defer(primitives.call_method, traced, "close")

    return items()


def listed(recorder: Recorder, items: Traced, named: bool) -> Iterator[Any]:
    """Go through a model's tensors or modules, under one guard on all their names."""
    if not named or len(items.value) > MAX_ITEMS:
        return _members(recorder, items)
    names = primitives.column(items.value, 0)
    if not primitives.has_text_keys(names):
        return iterate(recorder, items)
    recorder.guard(primitives.has_names, items, names)
    members = recorder.read(primitives.column, items, 1)
    members.class_known = True
    return zip(names, _members(recorder, members), strict=True)


def _members(recorder: Recorder, items: Traced) -> Iterator[Any]:
    """Guard on the classes of tensors all at once, if they are the library's own."""
    classes = (*map(type, items.value),)
    if len(classes) > MAX_ITEMS or any(kind_of(cls) is not Kind.ARRAY for cls in set(classes)):
        return iterate(recorder, items)
    recorder.guard(primitives.has_classes, items, classes)
    members = [recorder.read(operator.getitem, items, place) for place in range(len(classes))]
    for member in members:
        member.class_known = True
    return map(recorder.hand, members)


def _without_hooks_guard(graph: Graph) -> Graph | None:
    """Leave the guard out of a saved function, which makes the same operations at every call."""
    tests = {node for node in graph.nodes if node.target is primitives.has_no_hooks}
    guards = {node for node in graph.of("guard") if not tests.isdisjoint(node.sources())}
    if any(guard.target is not operator.truth for guard in guards):
        return None
    return replace(graph, nodes=[n for n in graph.nodes if n not in tests and n not in guards])


RULES.lowerings.append(_without_hooks_guard)
