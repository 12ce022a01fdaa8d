"""Shortcuts give the library's very bits, warnings and errors, or leave the work to it."""

import collections
import gc
import importlib.util
import itertools
import pickle
import time
import types
import warnings
import weakref

import numpy as np
import pytest

import tracing
from tracing import _native
from tracing.engine.compile.passes import optimised
from tracing.engine.compile.shortcuts.step import Shortcut
from tracing.engine.graph.primitives import ARITHMETIC, operator_named
from tracing.frameworks.jax import merging
from tracing.frameworks.numpy.shortcuts import calculation
from tracing.stats import small

pytestmark = pytest.mark.skipif(_native.core is None, reason="needs the native core")
HAS = {name: importlib.util.find_spec(name) is not None for name in ("torch", "jax")}
torch = importlib.import_module("torch") if HAS["torch"] else None
jax = importlib.import_module("jax") if HAS["jax"] else None
jnp = jax and jax.numpy
needs_torch = pytest.mark.skipif(not torch, reason="needs PyTorch")
OPERATORS = {sign: name for name, sign in ARITHMETIC.items()}
needs_jax = pytest.mark.skipif(not jax, reason="needs JAX")


def function_of(text):
    return eval(f"lambda x: {text}")


def outcome(function, *args):
    """Return all that a caller sees: classes and bits, or the error, and the warnings' lines."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = function(*args)
            result = type(result), pickle.dumps(result)
        except Exception as error:
            result = type(error), str(error)
    return result, {(str(each.message), each.filename, each.lineno) for each in caught}


def shortcuts(f):
    graph = optimised(f.cache_entries()[-1].graph, f._runner.rules)
    return [node.target for node in graph.nodes if type(node.target) is Shortcut]


def ordinary(rng, dtype):
    sizes = [*range(1, 70), *rng.integers(70, small.MAX_SIZE, 60), small.MAX_SIZE, 4097, 9000]
    for size in sizes:
        scale, offset = 10.0 ** rng.integers(-6, 6), rng.choice([0, 0, 1, 1e4])
        values = (rng.standard_normal(size) + offset) * scale
        yield values > offset * scale if dtype == "bool" else values.clip(-1e9, 1e9).astype(dtype)


def awkward(rng, dtype):
    """Yield arrays that look to the cache like the ordinary ones."""
    values = (rng.standard_normal(300) * 100).astype(dtype)
    yield from (values[:0], values[::2], values[::-1], values * values.dtype.type(0), values[1:])
    yield np.broadcast_to(values[0], 40)
    if "float" in dtype:
        limits = np.finfo(dtype)
        for special in (np.nan, np.inf, limits.max, limits.tiny, limits.smallest_subnormal, -0.0):
            yield np.full(20, special, dtype)
            yield np.array([1, special, -special, 0, 2], dtype)
        yield np.array([-0.0, 0.0, -0.0], dtype)
        yield np.array([1e-14, -1.0000001e-14, 0, 0], dtype)
    if dtype == "int64":
        yield np.array([2**62 + 1, 2**62 + 3, 1])


def check(text, dtype, convert=lambda x: x, expected=True):
    plain, rng = function_of(text), np.random.default_rng(0)
    f = tracing.function(plain)
    arrays = [convert(each) for each in ordinary(rng, dtype)]
    for x in arrays[5:] + arrays[:5]:
        assert outcome(f, x) == outcome(plain, x), x
    assert f.cache_info().hits > 100
    if expected:
        (shortcut,) = shortcuts(f)
        assert sum(shortcut.quick(x) is not None for x in arrays) > 60
    for x in map(convert, awkward(rng, dtype)):
        for under in ("ignore", "raise"):
            with np.errstate(under=under):
                assert outcome(f, x) == outcome(plain, x), x
    return f


def adds_as_we_do(library, dtype, reduce):
    return small._order(library, dtype, reduce) is not None


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "text",
    [
        "x.sum()", "np.mean(x)", "x.var()", "np.std(x, ddof=1)", "x.max()", "np.amin(x)",
        "np.abs(x).mean()", "np.mean(x**2)", "np.square(x).sum()", "(x > 0.1).mean()",
        "(abs(x) <= 1).sum()", "(x != 0).all()", "(x >= 3).any()", "np.percentile(x[:900], 95)",
        "np.quantile(x[:900], 0.25)", "np.median(x[:900])",
    ],
)  # fmt: skip
def test_numpy_floats(text, dtype):
    f = check(text, dtype, expected="900" not in text and adds_as_we_do("numpy", dtype, "mean"))
    assert shortcuts(f) or np.__version__ < "2.3"


def operands_of(rng, dtype):
    """Yield pairs: ordinary ones, values from the whole range, and other kinds of operand."""
    for shape in [(3,), (3,), (3,), (1,), (4, 4), (5, 1), (1, 5), (2, 1, 3), (128,), (129,), (0,)]:
        yield rng.standard_normal((2, *shape)).astype(dtype)
    limits, x = np.finfo(dtype), np.array([1.5, -0.0, 3], dtype)
    ends = [0, -0.0, 1, 0.5, 2, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal]
    for left, right in itertools.product([*ends, 1 - limits.epsneg], repeat=2):
        yield np.array([1, left, 2], dtype), np.array([3, right, 0.1], dtype)
    for _ in range(300):
        yield np.frombuffer(rng.bytes(6 * x.itemsize), dtype).reshape(2, 3)
    numbers = [0.1, -0.0, 3, 40_000, 2**24 + 1, 2**70, 1e-40, 1e300, True, 1j, np.float64(0.1)]
    arrays = [x[:1], x[::-1], x[0], np.array(x[0]), x[None], x.astype("f2"), x.astype(">f8")]
    unaligned = np.frombuffer(b"\0" + x.tobytes(), dtype, offset=1)
    for other in (*numbers, *arrays, unaligned, np.ma.array(x), [1, 2, 3]):
        yield from ((x, other), (other, x))
    yield np.ones((2, 3), dtype).T, np.ones((3, 2), dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("text", ["a + b", "a - b", "a * b", "a / b", "a * a", "0.1 - a", "a / 7"])
def test_numpy_arithmetic(text, dtype):
    held = types.SimpleNamespace()
    body = text.replace("a", "held.a").replace("b", "held.b")
    plain = eval(f"lambda: {body}", {"held": held})
    f, function = tracing.function(plain), operator_named(OPERATORS[text.split()[1]])
    quick, taken = calculation(function, dtype), 0
    held.a = held.b = np.ones(3, dtype)
    assert f().shape == (3,) and len(shortcuts(f)) == 1
    for held.a, held.b in operands_of(np.random.default_rng(0), dtype):
        with np.errstate(all="warn"):
            assert outcome(f) == outcome(plain), (held.a, held.b)
        if (found := quick(held.a, held.b)) is not None:
            taken += 1
            with np.errstate(all="raise"):
                expected = function(held.a, held.b)
            assert (found.dtype, found.strides) == (expected.dtype, expected.strides)
            assert found.tobytes() == expected.tobytes() and found.flags.writeable
    assert taken > 100 and f.cache_info().hits > 300


@pytest.mark.parametrize("dtype", ["bool", "int32", "int64"])
@pytest.mark.parametrize("text", ["x.sum()", "x.mean()", "x.max()"])
def test_numpy_counts(text, dtype):
    check(text, dtype)


@pytest.mark.parametrize("text", ["np.mean(x)", "np.std(x)", "np.median(x)"])
@pytest.mark.parametrize("cls", [list, tuple, collections.deque])
def test_sequences_from_outside(text, cls):
    plain, held = (
        eval(f"lambda: {text.replace('x', 'held[0]')}", {"np": np, "held": (box := [0])}),
        box,
    )
    f, rng = tracing.function(plain), np.random.default_rng(0)
    odd = [[], [1, 2], [1, 2.5], [True, 2.5], [2**70, 1], [2**53 + 1, 1], ["a", 1], [[1.0], [2.0]]]
    odd += [[np.float32(0.1), np.float32(0.2)], [np.float64(0.1), 0.2], [np.nan, 1.0]]
    for values in [each.tolist() for each in ordinary(rng, "float64")][3:] + odd:
        held[0] = cls(values)
        assert outcome(f) == outcome(plain), values
    assert f.cache_info().hits > 100


@pytest.mark.parametrize("text", ["x.sum()", "x.std()", "np.percentile(x, 30)"])
def test_layouts_and_classes_that_change_after_the_recording(text):
    held = [np.ones((6, 7), "float32")]
    plain = eval(f"lambda: {text.replace('x', 'held[0]')}", {"np": np, "held": held})
    f, values = tracing.function(plain), np.random.default_rng(0).random((30, 40), "float32")
    unaligned = np.frombuffer(b"\0" + values.tobytes(), "float32", offset=1)
    others = [values, values.T, values[:, ::2], values[::2], values[:, 3], unaligned, values[:5]]
    others += [values.astype(dtype) for dtype in (">f4", "f2", "f8", "i4", "c8", object)]
    for x in [held[0]] * 3 + others + [np.ma.masked_less(values, 0.5), values[0, 0]]:
        held[0] = x
        assert outcome(f) == outcome(plain)


def test_a_small_buffer_changes_nothing():
    plain, x = function_of("x.sum()"), np.random.default_rng(0).random(3000, "float32")
    f = tracing.function(plain)
    assert f(x) == f(x) == f(x)
    before = np.setbufsize(16)
    try:
        assert outcome(f, x) == outcome(plain, x)
    finally:
        np.setbufsize(before)


def test_an_order_that_is_not_the_librarys_is_not_used(monkeypatch):
    def in_a_row(samples, reduce):
        return samples, [float(np.cumsum(each)[-1] / each.size) for each in samples]

    monkeypatch.setattr(small._numpy, "own_results", in_a_row)
    assert small._order.__wrapped__("numpy", "float32", "mean") is None


def as_tensor(x):
    return torch.from_numpy(x) if x.flags.writeable and x.strides[0] > 0 else torch.tensor(x.copy())


@needs_torch
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("text", "reduce"),
    [
        ("x.sum().item()", "mean"), ("float(x.mean())", "mean"), ("x.data.var().item()", "var"),
        ("torch.std(x, unbiased=False).item()", "var"), ("x.detach().norm().item()", "norm"),
        ("x.norm(2).cpu().item()", "norm"), ("torch.linalg.vector_norm(x).tolist()", "norm"),
        ("x.abs().max().item()", "mean"), ("x.pow(2).mean().item()", "mean"),
        ("int((x < 0.05).sum())", "mean"), ("(x.abs() > 1).double().mean().item()", "mean"),
        ("bool(x.mean())", "mean"), ("bool((x == 0).any())", "mean"),
        ("x[3].detach().item()", "mean"),
    ],
)  # fmt: skip
def test_torch_floats(text, reduce, dtype):
    check(text, dtype, as_tensor, expected=adds_as_we_do("torch", dtype, reduce))


@needs_torch
@pytest.mark.parametrize(
    ("text", "dtype"),
    [("x.float().mean().item()", "bool"), ("x.sum().item()", "int32"), ("int(x.max())", "int64")],
)
def test_torch_counts(text, dtype):
    check(text, dtype, as_tensor, expected=adds_as_we_do("torch", "float32", "mean"))


@needs_torch
@pytest.mark.parametrize("text", ["float(x.mean())", "x.detach().cpu().item()", "x.data.tolist()"])
def test_tensors_that_change_after_the_recording(text):
    values = torch.rand(30, 40, generator=torch.Generator().manual_seed(0))
    held = [values if "mean" in text else values[0, 0]]
    plain = eval(f"lambda: {text.replace('x', 'held[0]')}", {"held": held})
    f = tracing.function(plain)
    others = [values.T, values[:, 3], values[:1, :1], values.to_sparse(), values.half()]
    others += [values.to("meta"), torch._neg_view(held[0]), torch.nn.Parameter(held[0])]
    torch.set_warn_always(True)
    try:
        for x in [held[0]] * 3 + others + [held[0].clone().requires_grad_()]:
            held[0] = x
            assert outcome(f) == outcome(plain)
    finally:
        torch.set_warn_always(False)
    assert shortcuts(f) or "tolist" in text or not adds_as_we_do("torch", "float32", "mean")


def described(tensor):
    return type(tensor), tensor.dtype, tensor.requires_grad, tensor.is_inference(), tensor.tolist()


@needs_torch
@pytest.mark.parametrize(
    "text",
    [
        "x.mean()", "x.detach().std()", "x.norm(2)", "(x > 0.3).float().mean()", "x * 0.1", "3 + x",
        "x / 7", "x - 1e-9", "0.7 * x.sum()", "x >= 0.3", "sum([x, x * 3])", "2 / x", "2 - x",
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_tensors_and_their_gradients(text):
    held, generator = [None], torch.Generator().manual_seed(0)
    plain = eval(f"lambda: {text.replace('x', 'held[0]')}", {"held": held})
    f = tracing.function(plain)
    for step in range(60):
        dtype = [torch.float32, torch.float64, torch.float16][max(step % 10 - 7, 0)]
        x = held[0] = torch.rand(2 + step, generator=generator).to(dtype)
        x.requires_grad_(step % 5 == 4)
        with [torch.enable_grad, torch.no_grad, torch.inference_mode][max(step % 7 - 4, 0)]():
            ours, theirs = f(), plain()
        assert described(ours) == described(theirs)
        if ours.requires_grad:
            assert torch.equal(*(torch.autograd.grad(y.sum(), x)[0] for y in (ours, theirs)))
    with torch.autograd.forward_ad.dual_level():
        held[0] = torch.autograd.forward_ad.make_dual(torch.rand(4), torch.rand(4))
        ours, theirs = (torch.autograd.forward_ad.unpack_dual(g()).tangent for g in (f, plain))
        assert ours is theirs is None or torch.equal(ours, theirs)


@needs_torch
@pytest.mark.parametrize(
    "text", ["x * c.k", "c.k + x", "x / c.k", "x >= c.k", "x - c.k", "c.k - x"]
)
@pytest.mark.parametrize("first", [3, 0.1, 0.0, 2**24 + 1])
def test_an_operand_from_a_config_may_change(text, first):
    config, x = types.SimpleNamespace(k=first), torch.tensor([1.5, -0.0, 3.0, 2.0**24])
    plain = eval(f"lambda x: ({text}).numpy().tobytes()", {"c": config})
    f = tracing.function(plain)
    for k in (first, first, first, 3, 3.0, -0.0, 0, True, 0.1, np.float64(0.1), 1j, 2**70, first):
        config.k = k
        assert outcome(f, x) == outcome(plain, x), k
    assert len(shortcuts(f)) == (first != 0 and text != "c.k - x")


@needs_torch
def test_an_order_or_a_threshold_may_change():
    def plain(x, order):
        return x.norm(order).item(), (x > order).sum().item()

    f, x = tracing.function(plain), torch.arange(9.0)
    for order in (2.0, 2.0, 2.0, 1.0, 3.0, 2.0, 2, 2, np.inf):
        assert f(x, order) == plain(x, order)


@needs_torch
@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.* is deprecated")
def test_a_tracer_sees_the_operations_and_a_transform_leaves_nothing_behind():
    f, x = tracing.function(function_of("x.mean() * 0.5")), torch.ones(3)
    for _ in range(3):
        torch.func.functionalize(lambda z: z.sum() + f(x))(x)
    assert x.clone().add_(f(x)).tolist() == [1.5] * 3
    f.cache_clear()
    assert f(x) == f(x) == f(x)
    assert torch.jit.trace(lambda z: f(z), x, check_trace=False)(x * 10) == 5


@needs_torch
def test_checkpointing_sees_the_same_operations_twice():
    from torch.utils.checkpoint import checkpoint

    def plain(x):
        unused = x.exp()  # noqa: F841
        return (x * 0.1).sin()

    f, x = tracing.function(plain), torch.ones(3, requires_grad=True)
    (expected,) = torch.autograd.grad(plain(x).sum(), x)
    for _ in range(3):
        for y in (checkpoint(f, x, use_reentrant=False), f(x)):
            assert torch.equal(torch.autograd.grad(y.sum(), x)[0], expected)
    assert f.cache_info().hits == 2 and "checkpointing" in str(f.explain())


@needs_jax
def test_a_wait_stays_before_the_clock_that_times_it():
    def plain(x):
        ready = x.block_until_ready()
        return time.perf_counter(), float(ready)

    f = tracing.function(plain)
    f(jnp.ones(()))
    code = f.cache_entries()[0].code
    assert code.index(".block_until_ready()") < code.index("= perf_counter")


def test_two_corrections_are_left_to_numpy():
    check(
        "np.var(x, ddof=0, correction=1)" if np.__version__ >= "2" else "x.var()",
        "float64",
        expected=False,
    )


def test_stacks():
    held = [None]
    plain = eval("lambda: np.stack(held[0])", {"np": np, "held": held})
    f, ones = tracing.function(plain), np.ones((2, 3), "float32")
    parts = [[ones[0], ones[1]]] * 3 + [[ones.T, ones.T], [ones[0], ones[0, :2]], [], [1.0, 2.0]]
    parts += [[ones[0], np.arange(3)], [np.array(1), np.array(2)], [np.ma.ones(2)] * 2]
    parts += [[ones[0].astype(">f4")] * 2, [ones[0, 0]] * 2, *([[jnp.ones(2)] * 2] if jax else [])]
    for held[0] in parts:
        assert outcome(f) == outcome(plain)
    assert len(shortcuts(f)) == 1


@needs_torch
def test_a_mode_sees_the_operations():
    class Doubling(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            return result * 2 if function is torch.Tensor.mean else result

    f, x = tracing.function(function_of("x.mean().item()")), torch.ones(5)
    assert [f(x) for _ in range(3)] == [1, 1, 1]
    with Doubling():
        assert f(x) == 2


JAX_STEPS = [
    "(x * x + x).sum()", "jnp.sqrt(jnp.mean(x**2))", "(x / 7 - 0.3 * x).max()", "(-x).min() + 0",
    "jnp.exp(jnp.log(abs(x) + 1e-9)).std()", "jnp.var(jnp.tanh(x) * jnp.cos(x) + jnp.sin(x))",
    "jnp.where(x > 0.1, x, 0).sum() / (x != 0).sum()", "jnp.linalg.norm(jnp.clip(x, max=0.5))",
    "sum(jnp.sum(jnp.square(y)) for y in (x, x[::2], x.reshape(-1, 4)[0]))",
    "jax.nn.log_softmax(x).argmax() + jnp.argmin(jnp.minimum(x, 0.2) * jnp.maximum(x, 3))",
    "(jnp.log1p(x * x) - jnp.log10(x * x))[None].mean(axis=-1).squeeze()",
    "jnp.logical_or(jnp.isnan(x), ~jnp.isfinite(x) & (x <= 1)).any()",
    "jnp.take_along_axis(x * 3, (x >= 0).sum(keepdims=True) - 1, axis=0).ravel().sum()",
]  # fmt: skip


@pytest.fixture
def eager_twice(monkeypatch):
    monkeypatch.setattr(merging, "CALLS_BEFORE_COMPILING", 2)
    monkeypatch.setattr(merging, "CALLS_COMPARED", 0)


def merged_calls(monkeypatch):
    """Return the list that gets an item for each call that a merged program answers."""
    answered, call = [], merging.Merged.__call__

    def spy(self, *values):
        was_ready, result = bool(self._ready), call(self, *values)
        answered.extend([result] * (was_ready and result is not None))
        return result

    monkeypatch.setattr(merging.Merged, "__call__", spy)
    return answered


@needs_jax
@pytest.mark.parametrize("text", JAX_STEPS)
def test_merged_jax_operations_keep_their_bits(text, eager_twice, monkeypatch):
    plain, rng = function_of(f"({text}).item()"), np.random.default_rng(0)
    f, answered = tracing.function(plain, strict=True), merged_calls(monkeypatch)
    for size in (12, 1000):
        arrays = [rng.standard_normal(size, "float32") for _ in range(40)]
        arrays += [np.full(size, each, "float32") for each in (-0.0, np.nan, np.inf, 1e-40)]
        for x in map(jnp.asarray, arrays):
            assert outcome(f, x) == outcome(plain, x)
    assert len(answered) > 70 or jax.__version_info__ < merging.FIRST_VERSION


@needs_jax
def test_a_merged_program_that_rounds_otherwise_is_given_up(monkeypatch):
    monkeypatch.setattr(merging, "WITH_OPTIONS", merging.WITH_OPTIONS | {"var"})
    plain, rng = function_of("(x * 2).var().item()"), np.random.default_rng(0)
    f = tracing.function(plain)
    for x in map(jnp.asarray, rng.standard_normal((200, 12), "float32")):
        assert f(x) == plain(x)


@needs_jax
def test_merged_operations_take_changing_numbers_and_raise_as_eager_ones(eager_twice):
    def plain(x, step):
        return float((jnp.cos(step / 10) * x + step).sum()) + float(jnp.isnan(x / x).sum())

    f, x = tracing.function(plain), jnp.arange(5.0)
    for step in (*range(20), 2**40, 0.5, True, np.float64(3)):
        assert outcome(f, x, step) == outcome(plain, x, step)
    for setting in (jax.debug_nans, lambda: jax.transfer_guard("disallow"), jax.disable_jit):
        with setting():
            assert outcome(f, x, 1) == outcome(plain, x, 1)
    x.delete()
    assert outcome(f, x, 1) == outcome(plain, x, 1)


@needs_jax
def test_merged_operations_keep_no_array_alive(eager_twice):
    f = tracing.function(function_of("float((x * x).sum())"))
    for _ in range(6):
        f(x := jnp.ones(3))
        reference = weakref.ref(x)
        del x
        gc.collect(0)
        assert reference() is None


@needs_jax
def test_arrays_that_leave_the_call_are_jaxs_own(eager_twice):
    def plain(x):
        return jnp.cos(2.0) * 3, jax.device_get(x), float((x + 1).sum())

    f, x = tracing.function(plain), jax.device_put(jnp.ones(3), jax.devices()[0])
    for _ in range(6):
        made, fetched, number = f(x)
        assert (made.committed, made.weak_type, number) == (False, True, 6)
        assert not fetched.flags.writeable


@needs_jax
def test_trees_on_the_host_are_read_in_place():
    held = [{"a": jnp.arange(3.0), "b": [jnp.ones(2, "bfloat16")]}]

    def plain():
        return repr(jax.device_get(held[0]))

    f = tracing.function(plain)
    for tree in [held[0]] * 3 + [{"a": 1.5, "b": [np.ones(2)]}, {"a": None, "b": [jnp.ones(())]}]:
        held[0] = tree
        assert f() == plain()
    assert f.cache_info().hits >= 2


@pytest.mark.parametrize("name", ["isfinite", "isinf", "isnan"])
def test_numpys_tests_of_one_float(name):
    plain, held = function_of(f"np.{name}(x.value)"), types.SimpleNamespace()
    f = tracing.function(plain)
    for held.value in (0.5, 1.5, np.inf, -np.inf, np.nan, -0.0, 3, 1j, np.float32("nan"), 10**400):
        assert outcome(f, held) == outcome(plain, held)
    assert len(shortcuts(f)) == 1 and f.cache_info().hits == 8


@needs_torch
def test_a_difference_that_is_flushed_to_zero():
    tiny, plain = np.full(3, np.finfo("float32").tiny), lambda a, b: a - b
    f, pair = tracing.function(plain), (tiny * np.float32(1.5), tiny)
    try:
        torch.set_flush_denormal(True)
        with np.errstate(under="raise"):
            for given in [(tiny, tiny)] * 3 + [pair]:
                assert outcome(f, *given) == outcome(plain, *given)
    finally:
        torch.set_flush_denormal(False)
