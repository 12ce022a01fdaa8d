"""A branch that is taken by turns is foreseen, and a wrong guess changes nothing."""

import random

import pytest

import tracing
from tracing.engine.run.entry import Traces


@pytest.fixture
def misses(monkeypatch):
    seen, missed = [], Traces._missed

    def counting(self, path, guard, subject, *values):
        seen.append(values[-1])
        return missed(self, path, guard, subject, *values)

    monkeypatch.setattr(Traces, "_missed", counting)
    return seen


def branching(every):
    def plain(state, step):
        state["total"] += step
        if step % every:
            return "added"
        if step % 100:
            return "shown", state["total"]
        return "saved", state["total"]

    return plain


def run(plain, steps):
    f, ours, theirs = tracing.function(plain), {"total": 0}, {"total": 0}
    for step in steps:
        assert f(ours, step) == plain(theirs, step)
    assert ours == theirs
    info = f.cache_info()
    assert info.plain_calls == 0 and info.traces <= 5


@pytest.mark.parametrize("every", [2, 4, 5, 10])
def test_a_branch_at_every_so_many_calls_is_tried_first(every, misses):
    run(branching(every), range(1, 500))
    assert [step for step in misses if step > 100] == [200, 300, 400]


def test_a_new_epoch_may_shift_the_turns(misses):
    run(branching(4), [*range(1, 50), *range(1, 51), *range(101, 200)])
    assert max(misses) < 130


def test_any_order_of_branches():
    rng = random.Random(0)
    runs = [range(start := rng.randrange(300), start + rng.randrange(40)) for _ in range(60)]
    run(branching(3), [step for each in runs for step in each])
