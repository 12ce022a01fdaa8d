"""What the recorder cannot follow runs plain, once per call, and says why."""

import asyncio
import contextlib
import gc
import inspect
import io
import logging
import operator
import sys
import threading
import traceback
import warnings
import weakref

import numpy as np
import pytest

import tracing
from tracing import summary
from tracing.engine.record import bytecode

COUNT = 0


def global_store(x, out):
    global COUNT
    COUNT += 1
    out.append(x)


def print_in_try(x, out):
    with contextlib.suppress(OSError):
        print(end="")
    out.append(x)


def with_match(x, out):
    match [x]:
        case [first]:
            out.append(first)


def with_is(x, out):
    out.append(x is out)


LOCK = threading.Lock()


def with_lock(x, out):
    out.append(x)
    with LOCK:
        out.append(x)


def unknown_call(x, out):
    out.append(x)
    out.append(np.random.default_rng(x).random())


def escaping_function(x, out):
    out.append(x)
    return lambda: x


def reverse(x, out):
    out.extend([x, x])
    out.reverse()


CAUSES = {
    global_store: ("global", 2),
    print_in_try: ("inside try", 2),
    with_match: ("match", 2),
    with_is: ("`is`", 1),
    with_lock: ("with block", 2),
    unknown_call: ("default_rng", 2),
    escaping_function: ("function that is made in the call", 0),
    reverse: ("list.reverse", 2),
}


@pytest.mark.parametrize("plain", CAUSES)
def test_runs_plain_and_says_why(plain):
    f, expected, found = tracing.function(plain), [], []
    for x in range(4):
        plain(x, expected)
        f(x, found)
    assert found == expected
    assert f.cache_info()[:3] == (0, 0, 4)
    assert CAUSES[plain][0] in f.explain().plain[0].cause


@pytest.mark.parametrize("plain", CAUSES)
def test_strict_names_the_line_and_does_nothing(plain):
    f, out = tracing.function(plain, strict=True), []
    cause, offset = CAUSES[plain]
    for _ in range(2):
        with pytest.raises(tracing.TraceError, match="Remedy") as caught:
            f(1, out)
        error = caught.value
        assert (error.file, out) == (__file__, [])
        assert cause in error.cause
        assert offset is None or error.line == plain.__code__.co_firstlineno + offset


@pytest.mark.parametrize(
    "change",
    [
        lambda a, b: np.add(a, a, b),
        lambda a, b: np.add(a, a, out=b),
        lambda a, b: a.clip(0, 9, b),
        lambda a, b: np.nan_to_num(b, copy=False),
        lambda a, b: b.sort(),
        lambda a, b: b.__iadd__(a),
        lambda a, b: np.asarray(b).__setitem__(0, 5),
    ],
)
def test_a_write_to_an_array_is_neither_skipped_nor_repeated(change):
    def plain(a, b):
        change(a, b)

    f = tracing.function(plain)
    for _ in range(3):
        expected, found = np.array([3, np.nan, 1]), np.array([3, np.nan, 1])
        plain(np.ones(3), expected)
        f(np.ones(3), found)
        np.testing.assert_array_equal(found, expected)


def test_a_plain_branch_leaves_its_sibling_fast():
    @tracing.function
    def f(step):
        return np.random.default_rng(step).random() if step % 10 == 0 else step

    assert [f(step) for step in range(200)] == [f.python_function(step) for step in range(200)]
    assert f.cache_info()[:3] == (179, 1, 20)


def test_generators_and_coroutines():
    @tracing.function
    def count(n):
        yield from range(n)

    @tracing.function
    async def double(x):
        return 2 * x

    assert [list(count(n)) for n in (1, 2)] == [[0], [0, 1]]
    assert [asyncio.run(double(n)) for n in (1, 2)] == [2, 4]
    assert inspect.isgeneratorfunction(count) and inspect.iscoroutinefunction(double)
    method = type("Holder", (), {"double": double})().double
    assert inspect.iscoroutinefunction(method) and not inspect.signature(method).parameters
    assert double.cache_info().plain_calls == 2


def test_an_iterator_is_consumed_once():
    f = tracing.function(lambda items: next(items))
    items = iter(range(5))
    assert [f(items) for _ in range(3)] == [0, 1, 2]


def test_an_exception_has_the_users_line_and_follows_earlier_events(run):
    @tracing.function(strict=True)
    def f(x):
        summary.scalar("before", x, step=0)
        return 1 / x

    for x in (0, 1, 2, 4, 0):
        if x:
            assert f(x) == 1 / x
            continue
        with pytest.raises(ZeroDivisionError) as caught:
            f(x)
        assert traceback.extract_tb(caught.tb)[-1].line == "return 1 / x"
        assert caught.value.__context__ is None
    assert [value for _, _, value in run.values()] == [0, 1, 2, 4, 0]


def validated(x):
    if x < 0:
        raise ValueError("negative")
    return LOCK.absent if x == 3 else x.shape if x == 4 else x


def test_strict_lets_the_users_own_errors_through():
    f = tracing.function(validated, strict=True)
    assert [f(1), f(2)] == [1, 2]
    for x, error in [(-1, ValueError), (3, AttributeError), (4, AttributeError)] * 2:
        with pytest.raises(error):
            f(x)


def test_a_failing_effect_has_the_users_line():
    v = tracing.Variable([0.0])

    @tracing.function(strict=True)
    def f(x):
        v.assign(x)

    f(np.ones(1))
    for size in (2, 3, 4):
        with pytest.raises(ValueError, match="shape") as caught:
            f(np.ones(size))
        assert "v.assign(x)" in [frame.line for frame in traceback.extract_tb(caught.tb)]


@pytest.mark.parametrize(
    ("value", "step", "message"),
    [(np.ones(2), 1, "loss"), (1.0, None, "no step"), (1.0, 1.9, "1.9"), (1.0, 2**63, "int64")],
)
def test_bad_input_gets_the_plain_error_and_the_writer_goes_on(run, value, step, message):
    f = tracing.function(lambda value, step: summary.scalar("loss", value, step=step))
    for good in range(3):
        f(float(good), good)
    with pytest.raises(ValueError, match=message):
        f(value, step)
    f(3.0, 3)
    assert run.values() == [("loss", step, step) for step in range(4)]


def test_a_closed_writer_is_an_error(new_run):
    f = tracing.function(lambda step: summary.scalar("loss", 1.0, step=step))
    run = new_run()
    with pytest.raises(ValueError, match=r"loss.*closed"), run.writer.as_default():
        for step in range(9):
            f(step)
            if step == 4:
                run.writer.close()
    assert len(run.values()) == 5


def test_an_unknown_opcode_means_plain(monkeypatch):
    monkeypatch.setattr(bytecode, "_FOLLOWED", bytecode._FOLLOWED - {"BINARY_OP"})
    f = tracing.function(lambda x: x + 17)
    assert f(1) == 18
    assert "BINARY_OP" in f.explain().plain[0].cause


def test_a_function_without_a_source_file():
    names = {"scale": 2}
    exec("def f(x):\n    return helper(x) * scale\ndef helper(x):\n    return x + 1", names)
    f = tracing.function(names["f"], strict=True)
    assert [f(x) for x in range(4)] == [2, 4, 6, 8]
    exec("def helper(x):\n    return x", names)
    assert f(3) == 6


def test_traces_that_are_never_reused_stop_with_one_warning():
    f = tracing.function(lambda tag: tag + "!")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [f(str(n)) for n in range(2_000)] == [f"{n}!" for n in range(2_000)]
    assert len(caught) == 1
    assert "tag" in str(caught[0].message)
    assert f.cache_info().traces < 150
    f.cache_clear()
    f("a"), f("a")
    assert f.cache_info()[:3] == (1, 1, 0)


def test_a_sweep_through_many_models_is_still_replayed():
    class Model:
        size = 2

    f = tracing.function(lambda model, step: model.size * step, strict=True)
    for _ in range(300):
        model = Model()
        for step in range(10):
            assert f(model, step) == 2 * step
    assert f.cache_info().hits >= 300 * 8


def test_a_huge_list_runs_plain():
    f, items = tracing.function(lambda items: items[-1]), [0.5] * 1_000_000
    assert [f(items) for _ in range(200)] == [0.5] * 200
    assert "4,096" in str(f.explain()).replace("4096", "4,096")


@pytest.mark.parametrize("fails", [False, True])
def test_a_trace_holds_no_array(run, fails):
    holder = type("Holder", (), {})()

    @tracing.function
    def f(x, extra):
        doubled = [each * 2 for each in (x, extra["a"], holder.array)]
        summary.histogram("h", doubled[0], step=0)
        return np.random.default_rng(0) if fails else doubled

    gc.disable()
    try:
        for _ in range(3):
            x, a, holder.array = np.ones(3), np.ones(3), np.ones(3)
            result = f(x, {"a": a})
            references = [weakref.ref(each) for each in (x, a, holder.array)]
            references += [] if fails else [weakref.ref(each) for each in result]
            del x, a, holder.array, result
            assert [reference() for reference in references] == [None] * len(references)
    finally:
        gc.enable()


def test_threads_have_each_effect_once(new_run):
    run, seen, total = new_run(), [], tracing.Variable(0)

    @tracing.function
    def f(step):
        seen.append(step)
        total.assign_add(1)
        if step % 3:
            summary.scalar("x", 1.0, step=step)

    def work(start):
        with run.writer.as_default():
            for step in range(start, start + 500):
                f(step)

    threads = [threading.Thread(target=work, args=(500 * n,)) for n in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == list(range(4_000))
    assert total.numpy() == 4_000
    assert sorted(step for _, step, _ in run.values()) == [s for s in range(4_000) if s % 3]


def test_a_handler_of_the_users_runs_in_its_place(run):
    class Forwarding(logging.Handler):
        def emit(self, record):
            summary.scalar("log", 1.0, step=0)

    logger = logging.Logger("own")

    @tracing.function
    def f():
        with summary.name_scope("train"):
            logger.warning("x")

    logger.addHandler(logging.NullHandler())
    f(), f()
    logger.addHandler(Forwarding())
    f(), f()
    assert run.values() == [("train/log", 0, 1)] * 2
    assert f.cache_info()[:3] == (1, 1, 2)


def test_reads_see_what_a_print_or_a_bar_has_done(monkeypatch):
    written = []
    monkeypatch.setattr(sys, "stdout", type("Tee", (), {"write": lambda _, s: written.append(s)})())
    f = tracing.function(lambda: print("x") or len(written))
    assert [f(), f(), f()] == [2, 4, 6]
    bar = pytest.importorskip("tqdm").tqdm(file=io.StringIO())
    g = tracing.function(lambda a: bar.set_postfix(a=a) or bar.postfix)
    assert [g(a) for a in range(3)] == ["a=0", "a=1", "a=2"]


def test_a_modules_hooks_and_overrides_run_once_a_call():
    torch = pytest.importorskip("torch")
    calls = []

    class Counting(torch.nn.Linear):
        def named_parameters(self, *args, **kwargs):
            calls.append(1)
            return super().named_parameters(*args, **kwargs)

    hooked = torch.nn.Linear(1, 1)
    f = tracing.function(lambda m, i: (len(m.state_dict()), len(list(m.parameters())), i % 3 or 7))
    f(hooked, 1), f(hooked, 2)
    hooked.register_state_dict_pre_hook(lambda *args: calls.append(1))
    for model in (hooked, Counting(1, 1)):
        calls.clear()
        assert [f(model, i)[:2] for i in range(9)] == [(2, 2)] * 9
        assert len(calls) == 9


def test_a_statement_that_only_checks_is_kept():
    @tracing.function(strict=True)
    def f(x):
        int(x)

    f(1.0), f(2.0), f(3.0)
    with pytest.raises(ValueError, match="NaN"):
        f(float("nan"))


@pytest.mark.parametrize("text", ["'%s' % reversed(x)", "f'{iter(x)}'", "'{}'.format(reversed(x))"])
def test_the_text_of_an_iterator_names_its_own_class(text):
    plain = eval(f"lambda x: ({text}).split()[0]")
    f = tracing.function(plain)
    assert [f([1, 2]) for _ in range(3)] == [plain([1, 2])] * 3


@pytest.mark.parametrize(
    "text",
    [
        "(2.0).__add__(x)", "(2.0).__lt__(x)", "getattr(2.0, '__rmul__')(x)", "(x,).__eq__(pair)",
        "[*map((0.5).__mul__, pair)]", "[*filter((1.0).__ne__, pair)]",
        "operator.methodcaller('__add__', x)(2.0)", "operator.attrgetter('__add__')(2.0)(x)",
    ],
)  # fmt: skip
def test_an_operator_of_a_constant_that_is_called_by_its_name(text):
    plain = eval(f"lambda x, pair: str([{text}])", {"operator": operator})
    f = tracing.function(plain)
    for x in (1.0, 2.0, 3.0, 1.0):
        assert f(x, (x,)) == plain(x, (x,))
    assert "use the operator" in str(f.explain()) or "'" in text


def test_an_operator_of_the_users_is_replayed_by_its_name_too():
    class Base:
        def __add__(self, other):
            return other + 1

    class Child(Base):
        def __add__(self, other):
            return 2 * super().__add__(other)

    f, child = tracing.function(lambda x, y: x.__add__(y), strict=True), Child()
    assert [f(child, y) for y in (1.0, 2.0, 3.0)] == [4, 6, 8]
