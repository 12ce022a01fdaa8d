import collections
import dataclasses
import enum
import gc
import weakref

import numpy as np
import pytest

import tracetype as tt
from tests.tracetype.corpus import THING, Point, Thing, V, Variable, W, compile_guard
from tracetype import from_value
from tracetype.widening import skeleton, widen


def test_aliases_are_a_pattern_not_an_identity():
    assert from_value((V, V)) != from_value((V, W)) == from_value((W, V))
    context = tt.TracingContext()
    assert [from_value(v, context).alias_id for v in (W, W, V)] == [0, 0, 1]
    assert context.get_placeholder_mapping() == {0: W, 1: V}


def test_aliased_variables_share_a_placeholder_with_their_handle_data():
    named, context = Variable(name="weights"), tt.TracingContext()
    t = from_value([named, W, named], context)
    wide = widen(t, from_value([other := Variable((3,)), W, other]))
    handledata = context.get_handledata_mapping()
    a, b, again = wide.placeholder_value(tt.PlaceholderContext(handledata_mapping=handledata))
    assert a is again is not b
    assert a.shape == (None,) and a.handledata == ((2,), "float32", "weights")
    given = tt.PlaceholderContext(placeholder_mapping=context.get_placeholder_mapping())
    assert t.placeholder_value(given) == [named, W, named]


def test_placeholder_context_refuses_absent_and_repeated_ids():
    context = tt.PlaceholderContext()
    context.add_placeholder(0, "first")
    for act in (
        lambda: context.add_placeholder(0, "second"),
        lambda: context.get_placeholder(1),
        lambda: context.get_handledata(0),
    ):
        with pytest.raises(KeyError):
            act()
    assert context.get_placeholder(0) == "first" and not context.has_handledata(0)


def test_graph_naming_scope_and_unnest_only():
    class Graph:
        def placeholder(self, spec, name):
            return name

    specs = [tt.ArraySpec([1]), tt.ArraySpec([1], name="own"), tt.Scalar(int), from_value(V)]
    context = tt.PlaceholderContext(Graph())
    context.update_naming_scope("x")
    assert tt.List(*specs).placeholder_value(context) == ["x", "own", "x", "x"]
    assert tt.List(*specs).placeholder_value(tt.PlaceholderContext(unnest_only=True)) == specs


def test_leaf_and_container_can_be_overridden():
    class Labels(tt.PlaceholderContext):
        def leaf(self, leaf_type):
            return type(leaf_type).__name__

        def container(self, container_type):
            return ("seen", super().container(container_type))

    t = from_value({"k": Point(1, [THING, np.ones(1), V])})
    inner = ("seen", ["Weakref", "ArraySpec", "VariableSpec"])
    assert t.placeholder_value(Labels()) == ("seen", {"k": ("seen", Point("Literal", inner))})


def test_observer_reports_each_death_and_tells_latecomers():
    context, calls = tt.TracingContext(), []
    things = [Thing(), Thing()]
    t = from_value(things, context)
    context.deletion_observer.add_listener(lambda: calls.append("early"))
    assert calls == []
    things.clear()
    context.deletion_observer.add_listener(lambda: calls.append("late"))
    assert calls == ["early", "early", "late"]
    assert t.placeholder_value(tt.PlaceholderContext()) == [None, None]


def test_a_failing_listener_does_not_silence_the_rest():
    observer, calls = tt.WeakrefDeletionObserver(), []
    observer.add_listener(lambda: 1 / 0)
    observer.add_listener(lambda: calls.append(1))
    with pytest.raises(ZeroDivisionError):
        observer.weakref_deleted()
    assert calls == [1]


@pytest.mark.parametrize(
    "holding",
    [
        lambda o: o,
        lambda o: o.method,
        lambda o: {o: 1},
        lambda o: {(o, 1)},
        lambda o: [Point(o, 1)],
    ],
)
def test_types_and_guards_keep_no_object_alive(holding):
    thing, context, deaths = Thing(), tt.TracingContext(), []
    t = from_value(holding(thing), context)
    twin, guard, before = from_value(holding(thing)), compile_guard(t), hash(t)
    context.deletion_observer.add_listener(lambda: deaths.append(1))
    del thing
    assert deaths == [1]
    assert t != twin and hash(t) == before and "dead" in repr(t)
    # The allocator hands the dead object's address to one of these.
    for successor in [Thing() for _ in range(100)]:
        assert not guard(holding(successor)) and from_value(holding(successor)) != t
    assert not guard(None)


@pytest.mark.parametrize(
    "make",
    [
        lambda: collections.namedtuple("Local", "x")(1),
        lambda: dataclasses.make_dataclass("Local", ["x"], slots=True)(1),
        lambda: type("Local", (dict,), {})(a=1),
        lambda: type("Local", (int,), {})(1),
        lambda: type("Local", (), {})(),
        lambda: enum.IntEnum("Local", "A").A,
    ],
)
@pytest.mark.parametrize("holding", [lambda value: value, lambda value: {"k": [value]}])
def test_local_classes_are_freed(make, holding):
    value, context, deaths = make(), tt.TracingContext(), []
    t = from_value(holding(value), context)
    guard, cls = compile_guard(t), weakref.ref(type(value))
    kept = (t, guard, skeleton(t), widen(t, t))
    assert guard(holding(value))
    context.deletion_observer.add_listener(lambda: deaths.append(1))
    del value
    gc.collect()
    assert cls() is None and deaths
    assert not guard(holding(make())) and repr(kept)


def test_variables_and_arrays_are_freed():
    variable, array = (
        type("Local", (Variable,), {})(),
        np.ones(2).view(type("L", (np.ndarray,), {})),
    )
    refs = [weakref.ref(each) for each in (variable, type(variable), array, type(array))]
    guard = compile_guard(from_value([variable, array]))
    assert guard([variable, array])
    del variable, array
    gc.collect()
    gc.collect()  # An array is invisible to the collector, so its class goes one round later.
    assert [ref() for ref in refs] == [None] * 4
