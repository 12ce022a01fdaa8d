import warnings

import numpy as np
import pytest

import tracetype as tt
from tests.tracetype.corpus import compile_guard, rebuilt
from tracetype import from_value
from tracetype.arrays import LIBRARIES, library_of
from tracetype.widening import widen


@pytest.fixture(params=list(LIBRARIES))
def library(request):
    pytest.importorskip(request.param)
    return LIBRARIES[request.param]


def check_distinct(arrays):
    arrays = [*arrays, np.ones(2, "float32"), None]
    for index, array in enumerate(arrays):
        t = from_value(array)
        guard = compile_guard(t)
        assert [i for i, other in enumerate(arrays) if guard(other)] == [index], t
        assert [i for i, other in enumerate(arrays) if from_value(other) == t] == [index], t
        assert tt.deserialize(tt.serialize(t)) == t


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "bool", "complex64"])
def test_table(library, dtype):
    x = library.example((2, 3), dtype, "cpu")
    assert library_of(x) is library and not library.is_tracer(x)
    assert (library.dtype_name(x), library.device(x)) == (dtype, "cpu")
    assert from_value(x) == tt.ArraySpec((2, 3), x.dtype, library=library.name, device="cpu")
    np.testing.assert_array_equal(library.to_numpy(x), np.ones((2, 3), dtype))
    assert library.to_numpy(x).dtype == dtype


def test_other_things_are_no_arrays():
    for value in (1.0, [1], np.str_("a"), np.ndarray, np.dtype("f4")):
        assert library_of(value) is None


def test_widened_and_written_guards(library):
    two, three, five = (library.example((n, 4), "float32") for n in (2, 3, 5))
    wrong = [library.example(*each) for each in [((2, 5), "float32"), ((2, 4), "int32")]]
    for t in (widen(from_value(two), from_value(three)), tt.ArraySpec([None, 4])):
        guard = compile_guard(t)
        assert guard(five) and not any(map(guard, [*wrong, library.example((2,), "float32")]))


def test_cast_makes_arrays_of_the_library(library):
    spec = tt.ArraySpec([2], "float32", library=library.name)
    x = spec.cast([1, 2], tt.CastContext())
    assert library_of(x) is library and library.to_numpy(x).tolist() == [1, 2]
    assert spec.cast(x, tt.CastContext()) is x
    if library.name != "numpy":
        with pytest.raises(TypeError, match="got Array"):
            spec.cast(library.example((2,), "int32"), tt.CastContext())


@pytest.mark.parametrize("name", ["torch", "jax"])
@pytest.mark.parametrize(("dtype", "number"), [("bfloat16", 2.0**20), ("float8_e4m3fn", 256.0)])
def test_small_floats_come_to_the_host_as_float32(name, dtype, number):
    pytest.importorskip(name)
    library = LIBRARIES[name]
    x = library.convert(np.array([number], "float32"), dtype)
    assert from_value(x).dtype == dtype and compile_guard(from_value(x))(x)
    assert library.to_numpy(x).dtype == np.float32 and library.to_numpy(x)[0] == number


def test_torch():
    torch = pytest.importorskip("torch")
    x, library = torch.ones(2), LIBRARIES["torch"]
    parameter = torch.nn.Parameter(x)
    assert from_value(parameter) == from_value(x) and compile_guard(from_value(x))(parameter)
    assert np.shares_memory(library.to_numpy(parameter), x.numpy())
    assert library.to_numpy(x.to_sparse()).tolist() == [1, 1]
    with warnings.catch_warnings(action="ignore"):
        nested = torch.nested.nested_tensor([x, torch.ones(3)])
    subclass = x.as_subclass(type("Marked", (torch.Tensor,), {}))
    check_distinct([x, x.double(), x[0], x.to("meta"), x.to_sparse(), nested, subclass])
    check_distinct([x, torch.nn.UninitializedParameter()])
    for value in (x.shape, x.max(0), {parameter: {"step": 1}}, torch.float32, x.device):
        assert type(rebuilt(value)) is type(value)
        assert compile_guard(from_value(value))(value)
    assert next(iter(rebuilt({parameter: 1}))) is parameter


def test_jax():
    jax = pytest.importorskip("jax")
    x, seen = jax.numpy.ones(2), []
    check_distinct([x, x[0], jax.numpy.asarray(1.0), x.astype("bfloat16"), jax.random.key(0)])
    concrete = compile_guard(from_value(x))

    def look(tracer):
        t = from_value(tracer)
        seen.append((library_of(tracer).is_tracer(tracer), t.device, bool(concrete(tracer))))
        assert compile_guard(t)(tracer) and not compile_guard(t)(x)
        assert t.is_subtype_of(tt.ArraySpec([2], library="jax"))
        return tracer.sum()

    jax.jit(look)(x)
    jax.grad(look)(x)
    jax.vmap(look)(jax.numpy.ones((3, 2)))
    assert seen == [(True, "traced", False)] * 3
    donated = jax.numpy.ones(2)
    donated.delete()
    assert concrete(donated) and from_value(donated) == from_value(x)
