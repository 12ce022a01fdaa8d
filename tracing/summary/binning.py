"""Counts values in host memory, with the C kernel or, to the same result, with chunked NumPy."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from tracing.summary.buckets import NO_EXTENT, Buckets, Extent, joined_extent
from tracing.summary.inputs import bfloat16_bits, real_array
from tracing.summary.parallel import MAX_THREADS, in_parallel

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Result = TypeVar("Result")

kernel: Any
try:
    kernel = importlib.import_module("tracing.summary._kernel")
except ImportError:  # Installed without a compiler.
    kernel = None

_FLOAT16, _BFLOAT16, _FLOAT32, _FLOAT64 = range(4)  # As in the kernel.
_KINDS: dict[Any, int] = {np.dtype("e"): _FLOAT16, np.dtype("f"): _FLOAT32, np.dtype("d"): _FLOAT64}
_CHUNK = 1 << 16  # NumPy's temporaries of this many values stay in the cache.
_PER_THREAD = 1 << 21  # Fewer values would not pay for starting a thread.
_FEW_BUCKETS = 64


class HostValues:
    """An array's values in no particular order. Whatever its dtype and strides, it is not copied."""

    __slots__ = ("array", "kind", "size", "whole")

    def __init__(self, data: Any, tag: str) -> None:
        kind = _KINDS.get(data.dtype) if type(data) is np.ndarray else None
        if kind is not None:
            array = data
        elif (array := bfloat16_bits(data, tag)) is not None:
            kind = _BFLOAT16
        else:
            array = real_array(data, tag)
            kind = _KINDS.get(array.dtype)
        flags = array.flags
        if not flags.c_contiguous:  # A transposed array is contiguous in another order.
            array = array.transpose(np.argsort(array.strides)[::-1])
            flags = array.flags
        self.array: NDArray[Any] = array
        self.size: int = array.size
        self.kind = _FLOAT64 if kind is None else kind
        # Whether the kernel can read it as it is.
        self.whole: bool = kind is not None and flags.c_contiguous and flags.aligned

    def _chunks(self) -> Iterator[NDArray[Any]]:
        """Yield contiguous pieces of `kind`. Each is valid until the next."""
        return np.nditer(  # type: ignore[return-value]
            self.array,
            flags=["external_loop", "buffered", "zerosize_ok"],
            op_flags=[["readonly", "contig", "aligned"]],
            op_dtypes=[np.float64 if self.kind == _FLOAT64 else self.array.dtype],
            casting="unsafe",
            buffersize=_CHUNK,
        )

    def by_kernel(self, function: Callable[[NDArray[Any]], Result]) -> Iterator[Result]:
        """Apply `function` to contiguous pieces of `kind`, on several threads if they are large."""
        if not self.whole:
            return map(function, self._chunks())
        count = min(self.size // _PER_THREAD, MAX_THREADS)
        if count < 2:
            return iter([function(self.array)])
        return iter(in_parallel(function, np.array_split(self.array.reshape(-1), count)))

    def floats(self, only_finite: bool = False) -> Iterator[NDArray[Any]]:
        """Yield pieces as float32 or float64, for NumPy."""
        for chunk in self._chunks():
            if self.kind == _BFLOAT16:
                chunk = np.left_shift(chunk, 16, dtype=np.uint32).view(np.float32)
            elif self.kind == _FLOAT16:
                chunk = chunk.astype(np.float32)
            yield chunk[np.isfinite(chunk)] if only_finite else chunk

    def usual_rows(self, buckets: int) -> bytes | None:
        """Return a histogram's rows in one call of the kernel, unless it needs special care."""
        if kernel is None or not self.whole or self.size >= 2 * _PER_THREAD:
            return None
        rows: bytes | None = kernel.usual_rows(self.array, self.kind, buckets)
        return rows

    def extent(self) -> Extent:
        """Return the range of the finite values."""
        if kernel is None:
            return joined_extent([_numpy_extent(chunk) for chunk in self.floats()])
        return joined_extent(list(self.by_kernel(lambda piece: kernel.extent(piece, self.kind))))

    def count(self, buckets: Buckets, any_skipped: bool) -> NDArray[np.int64]:
        """Return how many finite values each bucket holds."""
        total = np.zeros(buckets.count, np.int64)

        def count_piece(piece: NDArray[Any]) -> NDArray[np.int64]:
            counts = np.zeros(buckets.count + 1, np.int64)
            kernel.count_equal(piece, self.kind, buckets.low, buckets.high, any_skipped, counts)
            return counts[:-1]

        if kernel is not None and buckets.scale == 1:
            return sum(self.by_kernel(count_piece), total)
        if self.kind != _FLOAT64 and buckets.count <= _FEW_BUCKETS and self.size >= 2 * _CHUNK:
            return _count_by_comparing(self.floats(any_skipped), buckets)
        for chunk in self.floats(any_skipped):
            total += np.bincount(buckets.index(chunk), minlength=buckets.count)
        return total


def _numpy_extent(chunk: NDArray[Any]) -> Extent:
    low, high = float(chunk.min()), float(chunk.max())
    if -np.inf < low <= high < np.inf:
        return Extent(low, high, 0)
    finite = chunk[np.isfinite(chunk)]
    extent = _numpy_extent(finite) if finite.size else NO_EXTENT
    return extent._replace(skipped=chunk.size - finite.size)


def _count_by_comparing(chunks: Iterator[NDArray[Any]], buckets: Buckets) -> NDArray[np.int64]:
    """NumPy vectorises comparing and counting, so a pass for each bucket beats `bincount`."""
    thresholds = [np.array(each) for each in buckets.thresholds(np.float32)]
    at_least = [0] * (buckets.count + 1)
    room = np.empty(_CHUNK, bool)
    for chunk in chunks:
        at_least[0] += chunk.size
        reached = room[: chunk.size] if chunk.size <= _CHUNK else None
        for bucket, threshold in enumerate(thresholds, 1):
            at_least[bucket] += int(np.count_nonzero(np.greater_equal(chunk, threshold, reached)))
    return -np.diff(at_least)


class Tally(NamedTuple):
    """What `tally` finds. All but `skipped` describe the finite values alone.

    Without any, `min` is infinity and `max` its negative.
    """

    counts: NDArray[np.int64]
    min: float
    max: float
    sum: float
    sum_squares: float
    skipped: int


@functools.lru_cache(maxsize=8)
def _lookup(edge_bytes: bytes) -> tuple[NDArray[np.float64], NDArray[np.int32], int]:
    """Return the kernel's padded edges, its start for each top 16 bits, and its first stride."""
    edges = np.frombuffer(edge_bytes)
    cells = np.arange(1 << 16, dtype=np.uint64) << np.uint64(48)
    inner, outer = cells.view(np.float64), (cells | np.uint64(2**48 - 1)).view(np.float64)
    finite = np.isfinite(inner)
    ends = [np.searchsorted(edges, np.where(finite, end, 0), "right") for end in (inner, outer)]
    stride = 1 << max(int(np.abs(ends[0] - ends[1]).max()).bit_length() - 1, 0)
    padded = np.append(edges, np.full(2 * stride, np.inf))
    return padded, np.minimum(*ends).astype(np.int32), stride


def tally(data: Any, edges: ArrayLike, tag: str) -> Tally:
    """Count an array's finite values between sorted edges. `tag` is only for errors.

    `counts[i]` is the number of values with `edges[i - 1] <= value < edges[i]`, so there is one
    more count than edges: the first is for values below all edges, the last for the rest.
    """
    edges = np.asarray(edges, np.float64)
    if edges.ndim != 1 or np.isnan(edges).any() or (edges[1:] < edges[:-1]).any():
        raise ValueError(f"The bucket edges for {tag!r} must be one ascending list of numbers.")
    values = HostValues(data, tag)
    size = len(edges) + 1

    def with_kernel(piece: NDArray[Any]) -> tuple[NDArray[np.int64], float, float]:
        counts = np.zeros(size, np.int64)
        return counts, *kernel.count_table(piece, values.kind, *table, counts)

    def with_numpy(chunk: NDArray[Any]) -> tuple[NDArray[np.int64], float, float]:
        wide = np.sort(chunk).astype(np.float64, copy=False)
        counts = np.diff(wide.searchsorted(edges), prepend=0, append=wide.size)
        with np.errstate(all="ignore"):
            return counts, float(wide.sum()), float(np.einsum("i,i", wide, wide))

    extent = values.extent()
    if kernel is None:
        parts: Iterator[Any] = map(with_numpy, values.floats(extent.skipped > 0))
    else:
        table = _lookup(edges.tobytes())
        parts = values.by_kernel(with_kernel)
    counts, total, squares = np.zeros(size, np.int64), 0.0, 0.0
    for part in parts:
        counts += part[0]
        total += part[1]
        squares += part[2]
    return Tally(counts, extent.low, extent.high, total, squares, extent.skipped)
