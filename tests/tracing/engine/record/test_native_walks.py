"""The walks that guards make natively answer as their twins in Python do."""

import collections
import io
import logging
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracing import _native
from tracing.engine.compile import python
from tracing.engine.record import data, footprints
from tracing.frameworks.python import outputs

pytestmark = pytest.mark.skipif(_native.core is None, reason="needs the native core")


class Text(str):
    pass


def both(function, *args):
    core, native = _native.core, function(*args)
    try:
        _native.core = None
        return native, function(*args)
    finally:
        _native.core = core


KEYS = st.sampled_from(["a", "b", 1, Text("a"), (1,), (object(),)])
LEAVES = st.sampled_from(
    [1, 0.5, None, "a", Text(), np.float32(1), np.ones(2), np.array([None]), object(), {1}]
)
MAPPINGS = (dict, collections.OrderedDict, types.MappingProxyType, dict.items, dict.values)


def containers(items):
    sequences = [st.lists(items, max_size=3).map(cls) for cls in (list, tuple, collections.deque)]
    return st.one_of(
        *sequences, *(st.dictionaries(KEYS, items, max_size=3).map(m) for m in MAPPINGS)
    )


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(containers(st.recursive(LEAVES, containers, max_leaves=5)), st.booleans())
def test_what_a_container_holds(container, flat):
    native, twin = both(data.is_data, container, False, flat)
    assert native is twin
    native, twin = both(footprints.reach, container, footprints.DATA)
    assert native == twin


def test_a_list_that_holds_itself_is_not_data():
    items = [1]
    items.append(items)
    assert both(data.is_data, items, False, False) == (False, False)


@pytest.mark.parametrize("keys", [(), ("a",), ("b", "a"), ("a", "b"), (Text("a"), "b"), ("a", 1)])
def test_keys(keys):
    mapping = dict.fromkeys(keys)
    expected = keys == ("a", "b") and Text not in map(type, keys)
    assert _native.core.has_keys(mapping, ("a", "b")) is expected
    assert python._has_keys(mapping, ("a", "b")) is expected


def chain():
    logger, buffer = logging.Logger("child"), io.BytesIO()
    logger.parent = logging.Logger("parent")
    logger.parent.addHandler(handler := logging.StreamHandler(stream := io.TextIOWrapper(buffer)))
    handler.setFormatter(formatter := logging.Formatter())
    return logger, handler, formatter, stream, buffer


@pytest.mark.parametrize(
    ("place", "name"), [*enumerate(["handle", "emit", "format", "write", "flush"])]
)
def test_a_method_of_the_users_on_any_part_of_a_logger(place, name):
    parts = chain()
    native, twin = both(outputs.route_of, parts[0])
    assert [*map(id, native)] == [*map(id, twin)] and {*map(id, parts)} <= {*map(id, native)}
    setattr(parts[place], name, print)
    assert both(outputs.route_of, parts[0]) == (None, None)
    parts[0].propagate = False
    assert [route is None for route in both(outputs.route_of, parts[0])] == [place == 0] * 2


def test_a_logger_that_is_its_own_parent_has_no_route():
    logger = chain()[0]
    logger.parent = logger
    assert both(outputs.route_of, logger) == (None, None)


@pytest.mark.parametrize("output", [None, [], [io.StringIO()], print])
def test_what_is_no_output_has_no_route(output):
    assert both(outputs.route_of, output) == (None, None)
