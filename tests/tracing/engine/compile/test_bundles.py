"""A long replay hands its values on in lists, and still does what the plain call does."""

import tracemalloc

import numpy as np
import pytest

import tracing
from tests.programs.observing import MemoryLog, content
from tests.tracing.engine.compile.test_shortcuts import outcome
from tracing import _native, summary
from tracing.engine.compile.bundles import MIN_BUNDLED, Bundle, bundled
from tracing.engine.compile.passes import optimised
from tracing.engine.graph.nodes import Node

pytestmark = pytest.mark.skipif(_native.core is None, reason="needs the native core")
COUNT = MIN_BUNDLED + 8


def logged(function, arrays):
    with MemoryLog() as log, summary.SummaryWriter(log).as_default():
        return outcome(function, arrays), [(t, s, content(v)) for t, s, v in log.take()]


def in_order(arrays):
    for place, x in enumerate(arrays):
        summary.scalar(f"max/{place}", x.max(), step=0)


def also_returned(arrays):
    found = [x.max() for x in arrays]
    for place, value in enumerate(found):
        summary.scalar(f"max/{place}", value, step=0)
    return found[3], found[-1]


def backwards(arrays):
    found = [x.max() for x in arrays]
    for place, value in enumerate(reversed(found)):
        summary.scalar(f"max/{place}", value, step=0)


def interleaved(arrays):
    for place, x in enumerate(arrays):
        summary.scalar(f"max/{place}", top := x.max(), step=0)
        if place % 9 == 0:
            summary.scalar(f"twice/{place}", 2 * top, step=0)
            summary.scalar(f"again/{place}", top, step=0)


def only_returned(arrays):
    return "all", *[x.max() for x in arrays]


def steering(arrays):
    found = [x.max() for x in arrays]
    if found[-1] > 100:
        return None
    return [x.min() - top for x, top in zip(arrays, found, strict=True)]


def samples():
    """Yield lists that look alike to the cache, in some of which a shortcut must decline."""
    rng = np.random.default_rng(0)
    odd = [np.full(6, np.nan), np.arange(12.0)[::2], np.full(6, -0.0), np.full(6, np.inf)]
    for step in range(24):
        arrays = [rng.standard_normal(6) for _ in range(COUNT)]
        if step > 3:
            arrays[step % 5 * 9] = odd[step % 4]
        yield arrays
    for size in (7, 8, 9, 0, 0):
        yield [*arrays[:-2], np.ones(size), arrays[-1]]


@pytest.mark.parametrize(
    "plain", [in_order, also_returned, backwards, interleaved, only_returned, steering]
)
def test_bundled_shortcuts_decline_one_by_one(plain):
    f = tracing.function(plain)
    for arrays in samples():
        assert logged(f, arrays) == logged(plain, arrays)
    assert f.cache_info().hits >= 22
    graph = bundled(optimised(f.cache_entries()[0].graph, f._runner.rules))
    assert any(type(node.target) is Bundle for node in graph.nodes)
    if plain in (in_order, backwards, interleaved):
        assert sum(len(node.args) > MIN_BUNDLED for node in graph.nodes) == 1  # The bundle.


@pytest.mark.parametrize("fuse", [False, True])
@pytest.mark.parametrize("view", ["{}[0, :99]", "{}.diagonal()", "{}.T[0][:50][::2]"])
def test_a_small_view_does_not_make_large_temporaries_pile_up(view, fuse):
    f = tracing.function(
        eval(f"lambda ws: [{view.format('(w * 2)')}.max() for w in ws]"), fuse=fuse
    )
    arrays = [*np.ones((COUNT, 800, 800), "float32")]
    f(arrays), f(arrays)
    tracemalloc.start()
    try:
        assert f(arrays) == [2] * COUNT
        assert tracemalloc.get_traced_memory()[1] < 3 * arrays[0].nbytes
    finally:
        tracemalloc.stop()
    assert f.cache_info().hits == 2


def test_a_chain_of_shortcuts_compiles_in_proportion_to_its_length(monkeypatch):
    def chained(x, length):
        for _ in range(length):
            x = x - x.max()
        return x

    looks, sources = [], Node.sources
    monkeypatch.setattr(Node, "sources", lambda node: looks.append(None) or sources(node))
    counts = []
    for length in (100, 400):
        f = tracing.function(chained)
        f(np.ones(3), length)
        looks.clear()
        assert f(np.ones(3), length).tolist() == [0, 0, 0]
        counts.append(len(looks))
    assert counts[1] < 5 * counts[0]
