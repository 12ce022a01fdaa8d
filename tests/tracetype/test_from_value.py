import collections
import dataclasses
import os
import subprocess
import sys
import weakref

import attrs
import numpy as np
import pytest

import tracetype as tt
from tests.tracetype import corpus as c
from tests.tracetype.corpus import compile_guard, rebuilt
from tracetype import from_value
from tracetype.errors import MAX_DEPTH

ONE, TWO = tt.Literal(1), tt.Literal(2)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1, ONE),
        ([1, 2], tt.List(ONE, TWO)),
        ((1, 2), tt.Tuple(ONE, TWO)),
        ({"a": 1, 5: 2}, tt.Dict({5: TWO, "a": ONE})),
        (collections.OrderedDict(a=1), tt.Dict({"a": ONE}, collections.OrderedDict)),
        (collections.defaultdict(None, a=1), tt.Dict({"a": ONE}, collections.defaultdict)),
        ({1, "a"}, tt.Set(["a", 1])),
        (slice(1, 2), tt.Slice(ONE, TWO, tt.Literal(None))),
        (c.Point(1, 2), tt.NamedTuple.from_type_and_attributes(c.Point, (ONE, TWO))),
        (c.Data(1, 2), tt.Dataclass("Data", ("x", "y"), (ONE, TWO), c.Data)),
        (c.Private(x=1), tt.Attrs.from_type_and_attributes(c.Private, (ONE,))),
        (c.THING, tt.Weakref(weakref.ref(c.THING))),
        (c.Color.RED, tt.Literal(c.Color.RED)),
        (np.ones((2, 3)), tt.ArraySpec((2, 3), np.float64, library="numpy")),
        (np.int8(1), tt.ArraySpec((), "int8", library="numpy")),
        (c.Wrapper(c.Wrapper([1])), tt.List(ONE)),
        (c.Hooked((1,)), tt.Tuple(ONE)),
    ],
)
def test_walker_agrees_with_the_constructors(value, expected):
    assert from_value(value) == expected
    assert hash(from_value(value)) == hash(expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: float("nan"),
        lambda: complex("nan"),
        lambda: frozenset([1, (2, "a")]),
        lambda: c.Frozen(x=np.ones(2)),
        lambda: {c.Frozen(x=1): 1},
        lambda: c.THING.method,
        lambda: c.V.__tracing_type__,
        lambda: c.Text("a"),
    ],
)
def test_equal_temporaries_have_one_type(make):
    t = from_value(make())
    assert from_value(make()) == t
    assert compile_guard(t)(make())


def test_a_plain_dict_ignores_order_but_remembers_it():
    ab, ba = from_value({"a": 1, "b": 2}), from_value({"b": 2, "a": 1})
    assert ab == ba and hash(ab) == hash(ba)
    assert list(ba.mapping) == list(ba.placeholder_value(tt.PlaceholderContext())) == ["b", "a"]
    assert ba.children == (TWO, ONE)
    assert hash(from_value({"a": 1})) != hash(from_value({"a": 2}))


def test_rebuilt_values_behave_like_the_originals():
    assert rebuilt(collections.defaultdict(list))["missing"] == []
    assert rebuilt(collections.Counter(a=3))["a"] == 3
    assert rebuilt(range(3)) == range(3)
    assert rebuilt(c.Doubling(1)).x == [1, 1]
    assert hash(rebuilt(c.Private(x=1))) == hash(c.Private(x=1))
    assert rebuilt(c.Tagged([1], "t")).tag == "t"
    assert rebuilt(c.AttrDict(a=1)).a == 1
    assert rebuilt(c.Table(a=1)) == {"a": 1}
    assert rebuilt(c.wrapping) is c.wrapping
    assert rebuilt(c.THING.method)() is c.THING
    assert rebuilt({c.THING: 1, c.Color.RED: 2}) == {c.THING: 1, c.Color.RED: 2}
    assert type(rebuilt(complex("nan"))) is complex
    moved = collections.OrderedDict(a=1, b=2)
    moved.move_to_end("a")
    assert list(rebuilt(moved)) == ["b", "a"]


def test_rebuilding_runs_none_of_the_class():
    calls = []

    @dataclasses.dataclass(frozen=True)
    class Checked:
        x: int
        seed: dataclasses.InitVar[int]
        unset: int = dataclasses.field(init=False)

        def __post_init__(self, seed):
            calls.append("post_init")
            object.__setattr__(self, "_Checked__secret", seed)

    @attrs.define
    class Validated:
        x = attrs.field(validator=lambda *_: calls.append("validator"))

    value = [Checked(1, 7), Validated(2)]
    calls.clear()
    checked, validated = rebuilt(value)
    assert calls == []
    assert vars(checked) == {"x": 1, "_Checked__secret": 7} and validated.x == 2


def test_typing_and_guarding_run_no_user_code():
    calls = []

    class Meta(type):
        def __getattr__(cls, name):
            calls.append(name)
            raise AttributeError(name)

    class Nosy(metaclass=Meta):
        def __getattr__(self, name):
            calls.append(name)
            return self

        def __eq__(self, other):
            calls.append("eq")

        def __repr__(self):
            calls.append("repr")

    @dataclasses.dataclass
    class Watched:
        x: int

        def __getattribute__(self, name):
            calls.append(name)
            return object.__getattribute__(self, name)

    items, generator = iter([1, 2]), (i for i in range(2))
    value = [Nosy(), Watched(1), items, generator]
    calls.clear()
    t = from_value(value)
    assert compile_guard(t)(value) and t == from_value(value) and "Nosy" in repr(t)
    assert calls == []
    assert list(items) == [1, 2] and list(generator) == [0, 1]


def test_hooks():
    class Legacy(list):
        def __tf_tracing_type__(self, context):
            return TWO

    class Broken:
        def __tracing_type__(self, context):
            return 1

    assert from_value(Legacy()) == TWO
    assert isinstance(Legacy(), tt.SupportsTracingProtocol)
    assert not isinstance(c.THING, tt.SupportsTracingProtocol)
    assert isinstance(from_value(Legacy), tt.Weakref)
    with pytest.raises(TypeError, match=r"value\[0\]: .*Broken.* must return a TraceType"):
        from_value([Broken()])


def test_legacy_signatures_take_types_as_they_are():
    spec = tt.ArraySpec([None])
    assert from_value({"a": spec}, tt.TracingContext(True)) == tt.Dict({"a": spec})
    assert from_value(spec) == tt.Literal(spec)


def test_register():
    class Box:
        pass

    node = rebuilt(c.Node(np.ones(2), ["any", {"aux": 1}]))
    assert node.label == ["any", {"aux": 1}] and node.child.tolist() == [1, 1]
    for taken in (c.Node, list):
        with pytest.raises(ValueError, match="only once"):
            tt.register(taken, list, list)
    tt.register(Box, lambda box: None, lambda aux, children: Box())
    with pytest.raises(TypeError, match=r"must return \(children, aux\)"):
        from_value(Box())


@pytest.mark.parametrize(
    ("value", "path"),
    [
        ({"a": [0, c.Data(bytearray())]}, "x['a'][1].x"),
        ({(1, "b"): c.Point(0, weakref.ref(c.THING))}, "x[(1, 'b')].y"),
        (c.Tagged([], bytearray()), "x.tag"),
        ([c.Hooked([bytearray()])], "x[0][0]"),
        ([{float("nan"): 1, float("nan"): 2}], "x[0]"),
        ([bytearray().append], "x[0].__self__"),
    ],
)
def test_untypeable_leaves_give_their_path(value, path):
    with pytest.raises(tt.UntypeableError) as caught:
        from_value(value, name="x")
    assert caught.value.path == path
    assert str(caught.value).startswith(f"{path}: ")


def test_cycles():
    loop, data, hooked, wrapper = [], c.Data(None), c.Hooked(None), c.Wrapper(None)
    loop += [loop, loop]
    data.x, hooked.inner, wrapper.__wrapped__ = {"up": data}, [hooked], wrapper
    for value, path in ((loop, "[0]"), (data, ".x['up']"), (hooked, "[0]"), (wrapper, "")):
        with pytest.raises(tt.UntypeableError, match="contains itself") as caught:
            from_value(value)
        assert caught.value.path == "value" + path
    shared = [1]
    assert from_value([shared, shared]) == from_value([[1], [1]])


def nest(depth, wrap=lambda x: [x], leaf=1):
    for _ in range(depth):
        leaf = wrap(leaf)
    return leaf


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: {**c.WIDE, "x": x}, c.Data])
def test_everything_works_at_the_depth_limit(wrap):
    from tracetype.widening import skeleton, widen

    value = nest(MAX_DEPTH, wrap)
    t, other = from_value(value), from_value(nest(MAX_DEPTH, wrap, 2))
    assert t == from_value(rebuilt(value)) != other and hash(t) != hash(other)
    assert t.is_subtype_of(widen(t, other)) and skeleton(t) == skeleton(other)
    assert t.most_specific_common_supertype([t]) == t
    assert t.cast(value, tt.CastContext()) is value and len(tt.diff(t, other)) == 1
    assert from_value(t.placeholder_value(tt.PlaceholderContext())) == t
    assert compile_guard(t)(value) and not compile_guard(other)(value)
    assert t.is_subtype_of(tt.deserialize(tt.serialize(t)))
    for depth in (MAX_DEPTH + 1, 2000):
        with pytest.raises(tt.UntypeableError, match=f"more than {MAX_DEPTH} deep") as caught:
            from_value(nest(depth, wrap))
        assert len(str(caught.value)) < 200


def test_a_hook_that_drops_its_context_gives_no_recursion_error():
    class Careless:
        def __tracing_type__(self, context):
            return from_value([self])

    with pytest.raises(tt.UntypeableError, match="pass their context on"):
        from_value(Careless())


def test_max_leaves_counts_over_the_context():
    context = tt.TracingContext(max_leaves=5)
    from_value({"a": [1, 2], "b": c.Hooked([3, 4])}, context)
    from_value(5, context)
    with pytest.raises(tt.UntypeableError, match="more than 5 leaves"):
        from_value(6, context)


@pytest.mark.parametrize("value", [[bytearray()] * 11, nest(100, lambda x: [x, x]), {*range(11)}])
def test_max_leaves_refuses_before_walking(value):
    with pytest.raises(ValueError, match="more than 10 leaves"):
        from_value(value, tt.TracingContext(max_leaves=10))


def test_what_cannot_be_copied_safely_goes_by_identity(tmp_path):
    @dataclasses.dataclass
    class Failure(Exception):
        code: int

    np.savez(tmp_path / "a.npz", x=[1])
    with np.load(tmp_path / "a.npz") as archive:  # A mapping whose __del__ closes its file.
        for value in (archive, Failure(1), collections.deque([1])):
            assert rebuilt(value) is value
        assert archive["x"] == [1]


def test_import_is_light():
    code = (
        "import sys, tracetype as tt; tt.from_value({'a': [1, 2.0]}); tt.ArraySpec([1]);"
        "print([m for m in ('numpy', 'google.protobuf', 'attr', 'typing_extensions', 'torch',"
        " 'jax', 'dataclasses') if m in sys.modules])"
    )
    root = os.path.dirname(os.path.dirname(tt.__file__))
    result = subprocess.run([sys.executable, "-Bc", code], capture_output=True, text=True, cwd=root)
    assert result.stdout == "[]\n", result.stderr
