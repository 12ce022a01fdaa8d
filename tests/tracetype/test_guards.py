import collections
import gc
import itertools
import linecache
import traceback

import numpy as np
import pytest

import tracetype as tt
from tests.tracetype.corpus import DISTINCT, WIDE, Hooked, Text, V, Variable, W, compile_guard
from tracetype import from_value
from tracetype.codegen import compile_function
from tracetype.widening import widen


def typed_together(arguments):
    context = tt.TracingContext()
    return [from_value(argument, context) for argument in arguments]


def test_alias_patterns_hold_across_arguments():
    shapes = [lambda v: v, Hooked, lambda v: {**WIDE, "v": v}]
    patterns = list(itertools.product([V, W, Variable()], repeat=3))
    for wraps in itertools.permutations(shapes):
        calls = [[wrap(v) for wrap, v in zip(wraps, each, strict=True)] for each in patterns]
        for call in calls[:6]:
            expected = typed_together(call)
            guard = compile_guard(*expected)
            for other in calls:
                assert bool(guard(*other)) == (typed_together(other) == expected)


@pytest.mark.parametrize("size", [2, 20, 3000, 9000])
def test_dict_guards_ignore_order_but_not_keys(size):
    value = {f"k{i}": float(i) for i in range(size)}
    t = widen(from_value(value), from_value(dict.fromkeys(value, 0.5)))
    guard = compile_guard(t)
    assert guard(value) and guard(dict(reversed(value.items())))
    rest = dict(list(value.items())[1:])
    for wrong in ({**value, "k1": 1}, rest, {**rest, "z": 1.0}, {**rest, Text("k0"): 1.0}):
        assert not guard(wrong)
    # Once a dict has held another kind of key, CPython lays it out differently for good.
    value[0] = 0.0
    del value[0]
    assert guard(value)


@pytest.mark.parametrize(
    "value",
    [list(range(20_000)), [np.ones(2)] * 20_000, [list(range(i, i + 100)) for i in range(200)]],
)
def test_huge_containers_get_short_guards(value):
    guard = compile_guard(from_value(value))
    assert len(guard.source) < 1000
    assert guard(value) and not guard([*value[:-1], None]) and not guard(value[:-1])


@pytest.mark.parametrize("kind", [list, dict, collections.OrderedDict])
def test_every_item_of_a_long_container_is_tested(kind):
    def made(items):
        return items if kind is list else kind((f"k{i}", item) for i, item in enumerate(items))

    items = [np.ones(i % 7) if i % 3 else i for i in range(300)]
    guard = compile_guard(from_value(made(items)))
    assert guard(made(items))
    for index in range(300):
        assert not guard(made([*items[:index], np.ones(9), *items[index + 1 :]]))


def test_aliases_hold_across_a_long_list():
    guard = compile_guard(from_value([V, *range(300), V, W]))
    assert guard([W, *range(300), W, V])
    assert not guard([V, *range(300), W, W]) and not guard([V, *range(300), V, V])


def test_user_text_stays_out_of_the_source():
    text = "'); raise SystemExit #"
    guard = compile_guard(from_value({text: text}))
    assert "SystemExit" not in guard.source and guard({text: text})


@pytest.mark.parametrize(
    "spec",
    [
        tt.ArraySpec(None, "float64"),
        tt.ArraySpec([None], "float64", library="numpy"),
        tt.ArraySpec([], "float32"),
        tt.ArraySpec([None, 2], "float64", "named"),
        tt.ArraySpec([2], "float64", library="torch", device="cuda:0"),
        tt.VariableSpec([None], alias_id=0),
        tt.Scalar(float),
    ],
)
def test_guards_of_written_specs_agree_with_subtyping(spec):
    guard = compile_guard(spec)
    for value in DISTINCT:
        assert bool(guard(value)) == from_value(value).is_subtype_of(spec)


def test_equal_dtypes_pass_under_any_class():
    guard = compile_guard(from_value(np.int64(1)))
    assert guard(np.longlong(1)) and guard(np.array(1, "q")) and not guard(1)


class Even(tt.TraceType):
    def is_subtype_of(self, other):
        return self == other

    def most_specific_common_supertype(self, others):
        return self if all(self == other for other in others) else None

    def placeholder_value(self, placeholder_context):
        return 0

    def __eq__(self, other):
        return isinstance(other, Even)

    def __hash__(self):
        return 0


class Number:
    def __init__(self, n):
        self.n = n

    def __tracing_type__(self, context):
        return Even() if self.n % 2 == 0 else tt.Literal(self.n)


def test_users_types_get_a_working_default():
    t = from_value([Number(2), 1])
    guard = compile_guard(widen(t, from_value([Number(4), 2])))
    assert guard([Number(6), 3])
    assert not any(guard([wrong, 1]) for wrong in (Number(3), Number("raises"), bytearray()))
    number = Number(2)
    assert t.cast([number, 1], tt.CastContext())[0] is number
    assert t.flatten() == [] and t.from_tensors(iter([])) == [0, 1]
    with pytest.raises(tt.CastError, match=r"value\[0\]"):
        t.cast([Number(3), 1], tt.CastContext())


def test_generated_source_shows_in_tracebacks_while_it_lives():
    function = compile_function("def f():\n    return one / 0\n", "f", {"one": 1}, "my\nlabel")
    filename = function.__code__.co_filename
    assert filename.startswith("<my?label #")
    linecache.checkcache()
    try:
        function()
    except ZeroDivisionError:
        assert "return one / 0" in traceback.format_exc()
    del function
    gc.collect()
    assert filename not in linecache.cache


def test_file_names_are_unique_among_the_living_and_then_reused():
    def make():
        return compile_function("def f(): pass", "f", {}, "reused")

    living = [make() for _ in range(50)]
    assert len({f.__code__.co_filename for f in living}) == 50
    assert len({make().__code__.co_filename for _ in range(500)}) < 50
