"""All that differs between NumPy, PyTorch and JAX.

A library is recognised through ``sys.modules``: whoever holds one of its arrays has imported it.
"""

from __future__ import annotations

import abc
import collections
import functools
import sys
from collections.abc import Sequence
from typing import Any

from tracetype.checks import Check, all_of, any_of, attribute, with_shape
from tracetype.instances import remember
from tracetype.reprs import class_name

TRACED = "traced"  # The device of a JAX tracer, which has no data anywhere.


class ArrayLibrary(abc.ABC):
    """How to look at, and how to make, the arrays of one library."""

    name: str

    @property
    def module(self) -> Any:
        """The library, which the user must have imported."""
        try:
            return sys.modules[self.name]
        except KeyError:
            raise ValueError(f"{self.name} is not imported. Import it first.") from None

    def dtype_name(self, x: Any) -> str:
        """Return the dtype of ``x`` under the name that NumPy gives it."""
        return _dtype_text(x.dtype)

    def shape(self, x: Any) -> tuple[int | None, ...] | None:
        """Return the shape of ``x``, with ``None`` for whatever is symbolic or ragged."""
        return tuple([size if type(size) is int else None for size in x.shape])

    @abc.abstractmethod
    def device(self, x: Any) -> str:
        """Return where ``x`` lives, such as ``"cpu"`` or ``"cuda:0"``."""

    def is_tracer(self, x: Any) -> bool:
        """Tell whether ``x`` is a stand-in without data."""
        return False

    @abc.abstractmethod
    def variant(self, x: Any) -> str:
        """Return what makes ``x`` act unlike an ordinary array; ``""`` if nothing does."""

    def to_numpy(self, x: Any) -> Any:
        """Return ``x`` detached and on the host, uncopied if possible; small floats as float32."""
        return _standard_dtype(sys.modules["numpy"].asarray(x))

    @abc.abstractmethod
    def convert(self, x: Any, dtype: str, device: str | None = None) -> Any:
        """Return the NumPy array ``x`` as an array of this library."""

    def example(self, shape: Sequence[int], dtype: str, device: str | None = None) -> Any:
        """Return an array of ones."""
        return self.convert(numpy_module().ones(tuple(shape), "uint8"), dtype, device)

    @abc.abstractmethod
    def _owns(self, cls: type) -> bool: ...

    @abc.abstractmethod
    def check(self, spec: Any) -> Check | None:
        """Return the check of the arrays of an ``ArraySpec``, or ``None`` if there is none."""


def numpy_module() -> Any:
    """Return NumPy, which ``import tracetype`` does not load."""
    import numpy

    return numpy


@functools.lru_cache(maxsize=512)
def _dtype_text(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


@functools.lru_cache(maxsize=512)
def numpy_dtype(name: str) -> Any:
    """Return the NumPy dtype that has this name, or ``None``."""
    try:
        dtype = numpy_module().dtype(name)
    except (TypeError, ValueError, SyntaxError):
        return None
    return dtype if str(dtype) == name else None


def _standard_dtype(x: Any) -> Any:
    """Widen the dtypes that ml_dtypes adds to NumPy, which few readers understand."""
    if x.dtype.type.__module__ != "ml_dtypes":
        return x
    return x.astype("float32" if "float" in x.dtype.name else "int32")


class _NumPy(ArrayLibrary):
    name = "numpy"

    @property
    def module(self) -> Any:
        return numpy_module()

    def _owns(self, cls: type) -> bool:
        np = self.module
        return issubclass(cls, (np.ndarray, np.generic)) and not issubclass(cls, (str, bytes))

    def device(self, x: Any) -> str:
        return "cpu"

    def variant(self, x: Any) -> str:
        cls = type(x)
        ordinary = cls is x.dtype.type or cls is self.module.ndarray
        return "" if ordinary else _unique_name(cls)

    def convert(self, x: Any, dtype: str, device: str | None = None) -> Any:
        return self.module.asarray(x, dtype)

    def check(self, spec: Any) -> Check | None:
        np, known = self.module, numpy_dtype(spec.dtype)
        if known is None or spec.variant or (spec.device or "cpu") != "cpu":
            return None
        array = Check("ndarray", (np.ndarray, known, spec.shape))
        if spec.shape:
            return array
        if known.kind not in "biufc" or not known.isnative:
            return None
        # The class of a number says everything, but two classes may share a dtype.
        codes = np.typecodes["All"]
        twins = {np.dtype(code).type for code in codes if np.dtype(code) == known} - {known.type}
        return any_of(Check("class", known.type), array, *[Check("class", twin) for twin in twins])


# DLPack's code and bits of the usual dtypes.
_DLPACK_TYPES = {
    "int32": (0, 32), "int64": (0, 64), "float16": (2, 16), "float32": (2, 32), "float64": (2, 64),
    "bfloat16": (4, 16), "bool": (6, 8),
}  # fmt: skip


class _Torch(ArrayLibrary):
    name = "torch"

    def _owns(self, cls: type) -> bool:
        return issubclass(cls, getattr(self.module, "Tensor", ()))

    def shape(self, x: Any) -> tuple[int | None, ...] | None:
        try:
            return None if x.is_nested else super().shape(x)
        except RuntimeError:  # The parameter of a lazy module, before its first call.
            return None

    def device(self, x: Any) -> str:
        return "cpu" if x.is_cpu else str(x.device)

    def variant(self, x: Any) -> str:
        torch, cls = self.module, type(x)
        traits = [] if cls is torch.Tensor or cls is torch.nn.Parameter else [_unique_name(cls)]
        if x.layout is not torch.strided:
            traits.append(str(x.layout).removeprefix("torch."))
        if x.is_nested:
            traits.append("nested")
        return " ".join(traits)

    def to_numpy(self, x: Any) -> Any:
        try:
            return x.numpy(force=True)
        except (TypeError, RuntimeError):  # NumPy lacks the dtype or the layout.
            x = x.detach()
        if x.is_quantized:
            x = x.dequantize()
        if x.layout is not self.module.strided:
            x = x.to_dense()
        x = x.cpu()
        if not self.dtype_name(x).endswith(("float16", "float32", "float64")):
            x = x.float() if x.is_floating_point() else x
        elif x.dtype is self.module.bfloat16:
            x = x.float()
        return x.numpy(force=True)

    def convert(self, x: Any, dtype: str, device: str | None = None) -> Any:
        torch = self.module
        known = getattr(torch, dtype, None)
        if not isinstance(known, torch.dtype):
            raise TypeError(f"PyTorch has no dtype {dtype!r}.")
        return torch.from_numpy(_standard_dtype(x).copy()).to(device=device, dtype=known)

    def check(self, spec: Any) -> Check | None:
        torch, device = self.module, spec.device or "cpu"
        known = vars(torch).get(spec.dtype)
        if spec.variant or not isinstance(known, torch.dtype) or _dtype_text(known) != spec.dtype:
            return None
        try:
            place = attribute("device", Check("equals", torch.device(device)))
        except RuntimeError:
            return None
        parts: tuple[Check, ...] = (
            attribute("dtype", Check("is", known)),
            attribute("is_cpu", Check("is", True)) if device == "cpu" else place,
            attribute("layout", Check("is", torch.strided)),
            attribute("is_nested", Check("is", False)),  # Reading a nested tensor's shape raises.
            *with_shape(spec.shape),
        )
        capsule, code = self.exchange(), _DLPACK_TYPES.get(spec.dtype)
        if capsule and code and device == "cpu":
            parts = (Check("tensor", (capsule, *code, spec.shape), parts),)
        classes = any_of(Check("class", torch.Tensor), Check("class", torch.nn.Parameter))
        return all_of(classes, *parts)

    def exchange(self) -> Any:
        """Return the capsule through which C code reads tensors, if PyTorch offers one."""
        capsule = getattr(self.module.Tensor, "__dlpack_c_exchange_api__", None)
        return capsule if type(capsule).__name__ == "PyCapsule" else None


class _Jax(ArrayLibrary):
    name = "jax"

    def __init__(self) -> None:
        self._concrete: type | None = None  # Private to JAX, so learnt from the first array.
        self._shardings: dict[str, Any] = {}

    def _owns(self, cls: type) -> bool:
        jax = self.module
        if not hasattr(jax, "Array") or not hasattr(jax, "core"):
            return False  # Still being imported.
        if class_name(cls) == "ArrayImpl" and cls.__module__.startswith("jax"):
            self._concrete = cls
            return True
        return issubclass(cls, (jax.Array, jax.core.Tracer))

    def is_tracer(self, x: Any) -> bool:
        return type(x) is not self._concrete and isinstance(x, self.module.core.Tracer)

    @staticmethod
    def _device_name(device: Any) -> str:
        name = f"{device.platform}:{device.id}"
        return "cpu" if name == "cpu:0" else name

    def device(self, x: Any) -> str:
        if self.is_tracer(x):
            return TRACED
        sharding = x.sharding
        name = ",".join(sorted(map(self._device_name, sharding.device_set)))
        self._shardings[name] = sharding
        return name

    def variant(self, x: Any) -> str:
        # A weakly typed array promotes as a Python number does.
        return "weak" if getattr(x, "weak_type", False) else ""

    def convert(self, x: Any, dtype: str, device: str | None = None) -> Any:
        jax = self.module
        array = jax.numpy.asarray(x, dtype)
        if device is None or device == TRACED or self.device(array) == device:
            return array
        first = device.partition(",")[0]
        for candidate in jax.devices(first.partition(":")[0]):
            if self._device_name(candidate) == first:
                return jax.device_put(array, candidate)
        raise ValueError(f"JAX has no device {device!r}.")

    def check(self, spec: Any) -> Check | None:
        variant, device = spec.variant, spec.device or "cpu"
        known, sharding = numpy_dtype(spec.dtype), self._shardings.get(device)
        if known is None or sharding is None or not self._concrete or variant not in ("", "weak"):
            return None
        weakness = attribute("weak_type", Check("is", bool(variant)))
        dtype = attribute("dtype", Check("equals", known))
        placed = Check("equals", sharding)
        # Each result has a sharding of its own, and to compare two takes longer than all the rest.
        if type(sharding).__name__ == "SingleDeviceSharding" and hasattr(sharding, "_device"):
            same_device = attribute("_device", Check("is", sharding._device))
            placed = all_of(Check("class", type(sharding)), same_device)
        return all_of(
            Check("class", self._concrete),
            attribute("aval", weakness, dtype, *with_shape(spec.shape)),
            any_of(
                attribute("sharding", placed),
                Check("passes", lambda x: self.device(x) == device),
            ),
        )


LIBRARIES: dict[str, ArrayLibrary] = {each.name: each for each in (_NumPy(), _Torch(), _Jax())}

_libraries: dict[int, ArrayLibrary | None] = {}
_names: dict[int, str] = {}
_name_uses: collections.Counter[str] = collections.Counter()


def _unique_name(cls: type) -> str:
    """Name an array subclass, with a number if another class has had that name."""
    if id(cls) not in _names:
        name = class_name(cls)
        _name_uses[name] += 1
        remember(_names, cls, name if _name_uses[name] == 1 else f"{name}#{_name_uses[name]}")
    return _names[id(cls)]


def loaded_libraries() -> list[ArrayLibrary]:
    """Return the libraries that the program has imported."""
    return [each for each in LIBRARIES.values() if sys.modules.get(each.name) is not None]


def library_of(value: object) -> ArrayLibrary | None:
    """Return the library that ``value`` is an array of, or ``None``. NumPy's numbers count."""
    try:
        return _libraries[id(type(value))]
    except KeyError:
        cls = type(value)
    return remember(_libraries, cls, next((e for e in loaded_libraries() if e._owns(cls)), None))
