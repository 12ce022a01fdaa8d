"""Generated programs do the same plain and decorated, and a missing guard makes them differ."""

import functools
import itertools
import re

import attrs
import pytest

from tests.programs import installed
from tests.programs.generator import INSTALLED, generate
from tests.programs.reducing import reduce
from tests.programs.running import compare
from tracing.engine.compile import python
from tracing.engine.record.deferred import Pending
from tracing.engine.record.tape import Tape
from tracing.engine.rules import attributes, calls
from tracing.frameworks.python import outputs

COUNT = 200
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


def test_programs_agree_within_rounding_when_fused():
    reducing = re.compile(r"\b(sum|mean|var|std|norm)\(")
    programs = (generate(seed, calls=12) for seed in itertools.count(COUNT))
    for program in itertools.islice((p for p in programs if reducing.search(p.body)), 60):
        found = compare(program, fuse=True).disagreement
        assert not found, f"python -m tests.programs --fuse --show {program.seed}\n{found}"


def test_enough_calls_are_replayed_for_that_to_mean_something():
    outcomes = [outcome_of(seed) for seed in range(COUNT)]
    calls = sum(outcome.calls for outcome in outcomes)
    assert sum(outcome.replayed for outcome in outcomes) > 0.45 * calls
    assert 0 < sum(outcome.raised for outcome in outcomes) < 0.15 * calls


def test_a_seed_gives_one_program():
    assert generate(7) == generate(7)
    assert generate(7).changes != generate(8).changes


NEEDED_FOR = {"truth": r"(?m)^if ", "has_keys": r"stats\.items\(|CONFIG\.items\("}


def first_caught(monkeypatch, removed):
    """Remove one kind of guard, and return the first program that was right only with it."""
    guard = Tape.guard

    def careless(tape, test, *args):
        if test.__name__ != removed:
            guard(tape, test, *args)

    for seed in range(1000):
        program = generate(seed, calls=12, libraries=())
        if not re.search(NEEDED_FOR.get(removed, ""), program.body):
            continue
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
    # A widened entry's first trace may be a replay of the narrow one's.
    assert found.how in ("replayed", "recorded")


def test_a_reduced_program_is_shorter_and_still_disagrees(monkeypatch):
    program, found = first_caught(monkeypatch, "not_")
    smaller, _ = reduce(program, found)
    assert len(smaller.body) < len(program.body)
    assert compare(smaller).disagreement.aspect == found.aspect


def blind_to_changes(patch):
    patch.setattr(Pending, "touches", lambda *args: False)


def trusting_installed_classes(patch):
    for cls in vars(installed.module).values():
        if isinstance(cls, type):
            patch.setitem(outputs._known, cls, outputs._part(cls))


def listing_every_iterator(patch):
    row = calls._row
    patch.setattr(calls, "_row", lambda function: attrs.evolve(row(function), consumes=True))


def taking_attributes_for_the_librarys(patch):
    patch.setattr(attributes, "_instance_dict", lambda _, v: {} if hasattr(v, "grad") else vars(v))


def warning_from_our_frames(patch):
    patch.setattr(python, "moved", lambda code, *place: code)


# How to take a fix out, and what a program must hold to be worth running then.
FAULTS = {
    "module buffers": (blind_to_changes, "register_buffer", "torch"),
    "module lists": (blind_to_changes, r"layers\.append", "torch"),
    "views": (blind_to_changes, r"\.(keys|items)\(\)\)?\n", None),
    "installed streams": (trusting_installed_classes, "sink", None),
    "installed handlers": (trusting_installed_classes, "handler", None),
    "generators": (listing_every_iterator, r"np\.(all|any|size)\((e|map|zip)\b", None),
    "tensor attributes": (taking_attributes_for_the_librarys, "idx", "torch"),
    "warnings": (warning_from_our_frames, r"np\.log\(", None),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_removed_fix_is_caught(monkeypatch, fault):
    remove_fix, needed, library = FAULTS[fault]
    if library and library not in INSTALLED:
        pytest.skip(f"needs {library}")
    for seed in range(10_000):
        program = generate(seed, calls=12, libraries=[library])
        if re.search(needed, program.body):
            with monkeypatch.context() as patch:
                remove_fix(patch)
                found = compare(program).disagreement
            if found and not compare(program).disagreement:
                return
    pytest.fail(f"no program needs the fix for {fault}")
