"""Awkward values, strategies that nest them, and helpers that the tests share."""

import collections
import dataclasses
import datetime
import decimal
import enum
import functools
import pathlib
import time
import types
import typing
from collections.abc import Mapping

import attrs
import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import tracetype as tt
from tracetype.codegen import compile_function

seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def compile_guard(*expected):
    namespace = {}
    builder = tt.GuardBuilder(namespace, "_g")
    # Parameters that shadow builtins show that a guard uses none by its own name.
    names = ["type", "len", "id", "getattr"][: len(expected)]
    tests = " and ".join(t.guard(name, builder) for t, name in zip(expected, names, strict=True))
    source = f"def guard({', '.join(names)}):\n    return {tests}\n"
    guard = compile_function(source, "guard", namespace, "test guard")
    guard.source = source
    return guard


def rebuilt(value):
    t = tt.from_value(value)
    return t.from_tensors(iter(t.to_tensors(value)))


class Thing:
    def method(self):
        return self


class Variable:
    def __init__(self, shape=(2,), dtype="float32", name=None):
        self.shape, self.dtype, self.name = shape, np.dtype(dtype), name

    def __tracing_type__(self, context):
        return tt.VariableSpec.of(self, context)


class Hooked:
    def __init__(self, inner):
        self.inner = inner

    def __tracing_type__(self, context):
        return tt.from_value(self.inner, context)


class Wrapper:
    def __init__(self, inner):
        self.__wrapped__ = inner


class Color(enum.Enum):
    RED = 1
    BLUE = 2


class Level(enum.IntEnum):
    ONE = 1


class Word(enum.StrEnum):
    A = "a"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


Point = collections.namedtuple("Point", "x y")
OtherPoint = collections.namedtuple("Point", "x y")


class TypedPoint(typing.NamedTuple):
    x: object
    y: object


@dataclasses.dataclass
class Data:
    x: object
    y: object = None


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class Frozen:
    x: object


@attrs.define
class Doubling:
    x = attrs.field(converter=lambda x: [x, x])


@attrs.frozen(kw_only=True, cache_hash=True)
class Private:
    _x: object


class Tagged(list):
    def __init__(self, items, tag):
        super().__init__(items)
        self.tag = tag


class Pair(tuple):
    def __new__(cls, a, b):
        return super().__new__(cls, (a, b))


class SlottedDict(dict):
    __slots__ = ("unit",)

    def __init__(self, unit, **items):
        super().__init__(items)
        self.unit = unit


class AttrDict(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Backwards(list):
    def __iter__(self):
        return reversed(self)

    def __getitem__(self, index):
        return list.__getitem__(self, -1 - index)


class Table(Mapping):
    def __init__(self, **items):
        self._items = items

    def __getitem__(self, key):
        return self._items[key]

    def __iter__(self):
        return iter(self._items)

    def __len__(self):
        return len(self._items)


class NamedSet(set):
    def __init__(self, members, name):
        super().__init__(members)
        self.name = name


class Metres(float):
    pass


class Text(str):
    pass


class Node:
    def __init__(self, child, label):
        self.child, self.label = child, label


tt.register(Node, lambda n: ([n.child], n.label), lambda label, children: Node(*children, label))


def with_attribute(value, **extra):
    vars(value).update(extra)
    return value


THING, OTHER_THING = Thing(), Thing()
V, W = Variable(), Variable()
WIDE = {f"k{i}": float(i) for i in range(8)}


@functools.wraps(Thing.method)
def wrapping(self):
    return None


# No two of these have the same type.
DISTINCT = [
    *(None, ..., True, False, 0, 1, -1, -2, 2**70, 10**400),
    *(0.0, -0.0, 1.0, float("nan"), float("inf"), 1j, complex(0.0, -0.0), complex("nan")),
    *("", "a", "\ud800", "'); raise SystemExit #\n", b"a", np.str_("a"), Text("a"), Metres(1.0)),
    *(range(3), range(0), range(1, 1), slice(1), slice(1.0), slice(0, 1)),
    *(Color.RED, Color.BLUE, Level.ONE, Word.A, Access.READ, Access.READ | Access.WRITE, Access(0)),
    *(decimal.Decimal("1.0"), decimal.Decimal("1.00"), pathlib.PurePosixPath("a"), np.dtype("f4")),
    datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC),
    datetime.datetime(2020, 1, 1, 13, tzinfo=datetime.timezone(datetime.timedelta(hours=1))),
    *(THING, OTHER_THING, Thing, Thing.method, wrapping, len, np, THING.method, OTHER_THING.method),
    *("a".upper, "a".lower, "b".upper, dict.fromkeys),
    *(np.ones(2), np.ones(3), np.ones((2, 2)), np.ones(2, "f4"), np.ones(2, ">f4"), np.ones(0)),
    *(np.float32(1), np.float64(1), np.array(1), np.bool_(True), np.array(["ab"]), np.ma.ones(2)),
    *(np.datetime64("2020-01-01"), np.datetime64("2020-01"), np.zeros(2, [("a", "f4")])),
    *((), [], {}, set(), frozenset(), (1,), [1], (True,), (1, 2), [[1]], [np.ones(2)]),
    *({"a": 1}, {"a": 2}, {"b": 1}, {Word.A: 1}, {Text("a"): 1}, {1: 1}, {True: 1}, {1.0: 1}),
    *({(1,): 1}, {(True,): 1}, {1: 1, "a": 2}, {THING: 1}, {OTHER_THING: 1}, {np.int64(1): 1}),
    *({float("nan"): 1}, {Point(1, 2): 1}, {(1, 2): 1}, {Frozen(x=1): 1}, {Color.RED: 1}, {V: 1}),
    WIDE,
    {**WIDE, "k7": 7},
    {(Text(key) if key == "k3" else key): item for key, item in WIDE.items()},
    {("z" if key == "k3" else key): item for key, item in WIDE.items()},
    *({"a": 1, "b": 2}, collections.OrderedDict(a=1, b=2), collections.OrderedDict(b=2, a=1)),
    *(collections.defaultdict(list, a=1), collections.defaultdict(int, a=1)),
    *(collections.defaultdict(int, b=1), collections.Counter(a=1), collections.UserDict(a=1)),
    *(types.MappingProxyType({"a": 1}), collections.ChainMap({"a": 1}, {}), Table(a=1), Table(a=2)),
    *(SlottedDict("m", a=1), SlottedDict("s", a=1), AttrDict(a=1), AttrDict(a=2)),
    *({1}, {True}, {1, 2}, frozenset([1]), {"a"}, {Word.A}, {THING}, {Frozen(x=1)}),
    *(NamedSet([1], "a"), NamedSet([1], "b"), Tagged([1], "a"), Tagged([1], "b"), Pair(1, 2)),
    *(Backwards([1, 2]), Backwards([2, 1]), time.gmtime(0), with_attribute(Metres(1.0), unit="m")),
    *(Point(1, 2), OtherPoint(1, 2), TypedPoint(1, 2), Point(1, np.ones(2))),
    *(Data(1), Data(2), Data(np.ones(2)), with_attribute(Data(1), z=1), Frozen(x=1), Frozen(x=2)),
    *(Doubling(1), Private(x=1), Private(x=2), Node(1, "a"), Node(1, "b"), Node(np.ones(2), "a")),
    *(V, Variable((3,)), Variable(dtype="int32"), [V, V], [V, W], [V, W, V], [V, W, W]),
    *({"a": V, "b": W}, {"b": W, "a": V}, (Hooked(V), V), (Hooked(V), W)),
    *(Hooked("hooked"), Wrapper(["wrapped"]), tt.ArraySpec([2])),
]


def label(value):
    return repr(tt.from_value(value)).partition(" at 0x")[0][:40]


arrays = st.builds(
    np.ones, st.lists(st.integers(1, 2), max_size=2), st.sampled_from(["float32", "int32"])
)
numbers = st.sampled_from([0, 1, 2, 0.0, -0.0, 1.0, True])
keys = st.sampled_from(["a", "b", 1, True, (1,), Color.RED, Word.A, THING])
CONTAINERS = [
    list,
    tuple,
    lambda items: dict(zip("abc", items, strict=False)),
    lambda items: dict(zip("cba", items, strict=False)),
    lambda items: dict(enumerate(items)),
    lambda items: {**WIDE, "items": items},
    lambda items: collections.OrderedDict(zip("abc", items, strict=False)),
    lambda items: Point(items[0], items[-1]),
    lambda items: Data(items[0], items[-1]),
    lambda items: Frozen(x=items[0]),
    lambda items: Private(x=items[0]),
    lambda items: Tagged(items[1:], items[0]),
    lambda items: Table(a=items[0]),
    lambda items: Node(items[0], "a"),
    lambda items: slice(items[0], items[-1]),
]
leaves = st.sampled_from(DISTINCT) | arrays | numbers
values = st.recursive(
    leaves,
    lambda inner: (
        st.dictionaries(keys, inner, max_size=3)
        | st.builds(
            lambda make, items: make(items),
            st.sampled_from(CONTAINERS),
            st.lists(inner, min_size=1, max_size=3),
        )
    ),
    max_leaves=6,
)
FAMILIES = [
    st.integers(0, 2),
    st.sampled_from([0.0, -0.0, 1.5]),
    st.builds(np.ones, st.tuples(st.integers(1, 2), st.integers(1, 2))),
    st.sampled_from([V, W, Variable((3,))]),
    st.builds(Hooked, st.integers(0, 1)),
    arrays,
    leaves,
]


@st.composite
def relatives(draw, depth=2):
    """Three values with one outline, so that their types are often related."""
    if depth == 0 or draw(st.integers(0, 3)) == 0:
        family = draw(st.sampled_from(FAMILIES))
        return [draw(family) for _ in range(3)]
    make = draw(st.sampled_from(CONTAINERS))
    columns = draw(st.lists(relatives(depth - 1), min_size=1, max_size=2))
    return [make(list(row)) for row in zip(*columns, strict=True)]
