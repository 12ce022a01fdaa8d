import itertools
import weakref
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from function_cache import FunctionCache, FunctionContext, TypeDispatchTable
from tests.function_cache.support import Thing, no_collector, run_threads, shaped, signature
from tracetype import ArraySpec, Literal, TracingContext, from_value


def table_of(*targets):
    table = TypeDispatchTable()
    for target in targets:
        table.add_target(target)
    return table


def built(function_type):
    return SimpleNamespace(function_type=function_type)


def test_the_most_specific_target_wins_in_every_order():
    chain = [shaped(None, None), shaped(1, None), shaped(1, 2)]
    for order in itertools.permutations(chain):
        table = table_of(*order)
        assert table.targets == list(order)
        assert [table.dispatch(shaped(*s)) for s in ((5, 5), (1, 5), (1, 2))] == chain
        assert table.dispatch(shaped(1)) is None


def test_a_remembered_answer_is_not_replaced_by_one_that_refuses():
    table = table_of(shaped(None, None))
    table.dispatch(shaped(1, 2))
    table.add_target(shaped(3, None))
    assert table.dispatch(shaped(1, 2)) == shaped(None, None)


def test_the_earliest_of_the_most_specific_wins():
    table = table_of(shaped(1, None, None), shaped(None, 2, 3), shaped(1, 2, None))
    assert table.dispatch(shaped(1, 2, 3)) == shaped(None, 2, 3)


SHAPES = st.tuples(*[st.sampled_from([None, 1, 2])] * 3)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.tuples(st.sampled_from(["add", "add", "delete", "ask"]), SHAPES), max_size=30))
def test_dispatch_agrees_with_a_model(steps):
    def within(a, b):
        return all(y in (None, x) for x, y in zip(a, b, strict=True))

    table, model, asked = TypeDispatchTable(), {}, [(1, 1, 1)]
    for action, shape in steps:
        if action == "add":
            table.add_target(shaped(*shape))
            model[shape] = None
        elif action == "delete":
            victim = shape if shape in model else next(iter(model), shape)
            table.delete(shaped(*victim))
            model.pop(victim, None)
        else:
            asked.append(shape)
        for request in asked[-3:]:
            fits = [t for t in model if within(request, t)]
            best = [t for t in fits if not any(o != t and within(o, t) for o in fits)]
            assert table.dispatch(shaped(*request)) == (shaped(*best[0]) if best else None)


def test_generalizing_skips_what_has_no_join():
    two = signature(ArraySpec([1]), ArraySpec([1]))
    table = table_of(two, signature(Literal(1)), shaped(2, 3))
    assert table.try_generalizing_function_type(shaped(2, 4)) == shaped(2, None)
    assert table.try_generalizing_function_type(signature(Literal(2))) == signature(Literal(2))
    assert len(table.targets) == 3


def test_contexts_have_their_own_tables():
    cache, other = FunctionCache(), FunctionContext("gpu")
    wide, narrow = built(shaped(None)), built(shaped(2))
    cache.add(wide)
    cache.add(narrow, other)
    assert cache.lookup(shaped(2)) is cache.lookup(shaped(2), FunctionContext()) is wide
    assert cache.lookup(shaped(2), other) is narrow and cache.lookup(shaped(3), other) is None
    assert cache.generalize(other, shaped(3)) == shaped(None)
    assert cache.generalize(FunctionContext("new"), shaped(3)) == shaped(3)
    assert cache.values() == [wide, narrow] and len(cache) == 2
    assert not cache.delete(shaped(2)) and cache.delete(shaped(2), other)
    cache.clear()
    assert len(cache) == 0 and cache.lookup(shaped(2)) is None


def test_the_least_recently_used_leaves():
    cache = FunctionCache(maxsize=2)
    a, b, c = (built(shaped(n)) for n in (1, 2, 3))
    cache.add(a)
    cache.add(b)
    cache.lookup(shaped(1))
    cache.add(c)
    assert cache.values() == [a, c] and cache.lookup(shaped(2)) is None


def add_for(cache, thing):
    context, fn = TracingContext(), Thing()
    fn.function_type = signature(from_value(thing, context))
    cache.add(fn, deletion_observer=context.deletion_observer)
    return weakref.ref(fn)


def test_a_death_removes_exactly_its_function():
    cache, a, b = FunctionCache(), Thing(), Thing()
    with no_collector():
        replaced, for_a, for_b = add_for(cache, a), add_for(cache, a), add_for(cache, b)
        assert replaced() is None and cache.lookup(signature(from_value(a))) is for_a()
        del a
        assert for_a() is None and cache.values() == [for_b()]


def test_a_death_before_the_add_is_not_missed():
    cache, context = FunctionCache(), TracingContext()
    fn = built(signature(from_value(Thing(), context)))
    cache.add(fn, deletion_observer=context.deletion_observer)
    assert len(cache) == 0


def test_a_death_inside_a_lookup():
    things = [Thing()]

    class Deadly(Literal):
        def is_subtype_of(self, other):
            things.clear()
            return False

    cache = FunctionCache()
    add_for(cache, things[0])
    assert run_threads(lambda: cache.lookup(signature(Deadly(1)))) == [None]
    assert len(cache) == 0


def test_bad_input():
    with pytest.raises(TypeError, match="function_type"):
        FunctionCache().add(print)
    with pytest.raises(ValueError, match="at least 1"):
        FunctionCache(maxsize=0)
