import itertools
import pickle

import pytest
from hypothesis import given

import tracetype as tt
from tests.tracetype.corpus import (
    DISTINCT,
    Hooked,
    Wrapper,
    compile_guard,
    label,
    rebuilt,
    relatives,
    seeded,
    values,
)
from tracetype.widening import skeleton, widen

TYPES = [tt.from_value(value) for value in DISTINCT]


def stored(t):
    try:
        return tt.deserialize(tt.serialize(t).SerializeToString())
    except ValueError as error:
        assert "cannot be stored" in str(error)
        return None


def neighbourhood(group):
    """The values' types, and the supertypes that joining, widening and storing lead to."""
    found = [tt.from_value(value) for value in group]
    for a, b in itertools.combinations(found[:3], 2):
        found += [a.most_specific_common_supertype([b]), widen(a, b)]
    found += [stored(found[0]), found[-1] and stored(found[-1])]
    return [t for t in found if t is not None]


def test_distinct_values_have_unrelated_types():
    for a, b in itertools.permutations(TYPES, 2):
        assert a != b
        assert not a.is_subtype_of(b), (a, b)
        assert tt.diff(a, b), (a, b)
    assert len(set(map(hash, TYPES))) > 0.9 * len(TYPES)


@pytest.mark.parametrize("value", DISTINCT, ids=label)
def test_corpus(value):
    t = tt.from_value(value)
    guard = compile_guard(t)
    assert [label(other) for other in DISTINCT if guard(other)] == [label(value)]
    assert guard(value)
    check_round_trips(value)
    if not isinstance(value, (Hooked, Wrapper)):
        assert type(rebuilt(value)) is type(value)


@seeded
@given(values)
def test_nested_values(value):
    assert compile_guard(tt.from_value(value))(value)
    check_round_trips(value)


def check_round_trips(value):
    t, again = tt.from_value(value), tt.from_value(value)
    assert t == again and hash(t) == hash(again) and tt.diff(t, again) == []
    assert t.most_specific_common_supertype([again]) == t == widen(t, again)
    assert repr(t).isprintable()
    back = stored(t)
    if back is not None:
        assert t.is_subtype_of(back)
        assert back == t.without_classes() == stored(back)
        assert compile_guard(back)(value) or is_indirect(t)
    if is_indirect(t):
        return  # Only the hook's author knows how to take such a value apart.
    assert len(t.to_tensors(value)) == len(t.flatten())
    assert tt.from_value(rebuilt(value)) == t
    assert t.cast(value, tt.CastContext()) is value
    assert tt.from_value(t.placeholder_value(tt.PlaceholderContext())) == t


def is_indirect(t):
    return getattr(t, "_indirect", False) or any(map(is_indirect, getattr(t, "children", ())))


@seeded
@given(relatives())
def test_subtyping_is_a_partial_order(group):
    found = neighbourhood(group)
    below = {(i, j): a.is_subtype_of(b) for i, a in enumerate(found) for j, b in enumerate(found)}
    for (i, j), holds in below.items():
        a, b = found[i], found[j]
        assert (holds and below[j, i]) == (a == b) == (not tt.diff(a, b))
        assert a != b or hash(a) == hash(b)
        if holds:
            assert all(below[i, k] for k in range(len(found)) if below[j, k])


@seeded
@given(relatives())
def test_joins_are_above_their_inputs(group):
    found = neighbourhood(group)
    for a, b in itertools.combinations(found, 2):
        join, wide = a.most_specific_common_supertype([b]), widen(a, b)
        assert join == b.most_specific_common_supertype([a])
        assert wide == widen(b, a)
        if join is not None:
            assert a.is_subtype_of(join) and b.is_subtype_of(join)
            uppers = [c for c in found if a.is_subtype_of(c) and b.is_subtype_of(c)]
            assert all(join.is_subtype_of(c) for c in uppers)
        if wide is not None:
            assert a.is_subtype_of(wide) and b.is_subtype_of(wide)
            assert skeleton(a) == skeleton(b) == skeleton(wide)


@seeded
@given(relatives())
def test_a_guard_passes_only_for_subtypes(group):
    for t in neighbourhood(group):
        guard = compile_guard(t)
        for value in group:
            assert not guard(value) or tt.from_value(value).is_subtype_of(t)
    wide = widen(tt.from_value(group[0]), tt.from_value(group[1]))
    if wide is not None:
        assert compile_guard(wide)(group[0]) and compile_guard(wide)(group[1])


def test_stored_types_can_be_pickled():
    for t in filter(None, map(stored, TYPES)):
        if "Weakref" not in repr(t):
            assert pickle.loads(pickle.dumps(t)) == t
