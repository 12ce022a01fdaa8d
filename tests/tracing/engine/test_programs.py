"""Generated programs do the same plain and decorated, and a missing guard makes them differ."""

import functools

import pytest

from tests.programs.generator import generate
from tests.programs.reducing import reduce
from tests.programs.running import compare
from tracing.engine.tape import Tape

COUNT = 300
BATCH = 50


@functools.cache
def outcome_of(seed):
    return compare(generate(seed))


@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
def test_programs_agree(first):
    reports = [
        f"python -m tests.programs --reduce --show {seed}\n{found}\n{generate(seed).source}"
        for seed in range(first, first + BATCH)
        if (found := outcome_of(seed).disagreement)
    ]
    assert not reports, "\n".join(reports)


def test_enough_calls_are_replayed_for_that_to_mean_something():
    outcomes = [outcome_of(seed) for seed in range(COUNT)]
    calls = sum(outcome.calls for outcome in outcomes)
    assert sum(outcome.replayed for outcome in outcomes) > 0.45 * calls
    assert 0 < sum(outcome.raised for outcome in outcomes) < 0.15 * calls


def test_a_seed_gives_one_program():
    assert generate(7) == generate(7)
    assert generate(7).changes != generate(8).changes


def first_caught(monkeypatch, removed):
    """Remove one kind of guard, and return the first program that was right only with it."""
    guard = Tape.guard

    def careless(tape, test, *args):
        if test.__name__ != removed:
            guard(tape, test, *args)

    for seed in range(1000):
        program = generate(seed, calls=12, libraries=())
        with monkeypatch.context() as patch:
            patch.setattr(Tape, "guard", careless)
            found = compare(program).disagreement
        if found and not compare(program).disagreement:
            monkeypatch.setattr(Tape, "guard", careless)
            return program, found
    pytest.fail(f"no program needs the guard {removed}")


@pytest.mark.parametrize("removed", ["truth", "not_", "is_", "equals", "has_keys"])
def test_a_removed_guard_is_caught(monkeypatch, removed):
    _, found = first_caught(monkeypatch, removed)
    assert found.how == "replayed"


def test_a_reduced_program_is_shorter_and_still_disagrees(monkeypatch):
    program, found = first_caught(monkeypatch, "not_")
    smaller, _ = reduce(program, found)
    assert len(smaller.body) < len(program.body)
    assert compare(smaller).disagreement.aspect == found.aspect
