"""Histograms in PyTorch's buckets."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tracing.engine.marks import pure
from tracing.summary.histograms import MAX_BUCKETS, warn_skipped
from tracing.summary.inputs import as_count, problem, real_array
from tracing.summary.legacy import default_limits, encode_histo
from tracing.summary.tallies import Tally, tally

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ESTIMATORS = ("auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt")


def _in_default_buckets(values: Any, tag: str) -> tuple[Tally, NDArray[Any]]:
    edges = default_limits()[1:-1]
    return tally(values, edges, tag), edges


def _checked_bins(bins: Any, tag: str) -> Any:
    """Return an estimator's name, a number of buckets or their edges."""
    if isinstance(bins, str):
        if bins not in _ESTIMATORS:
            remedy = f"Use 'tensorflow', a number, a list of edges, or one of {_ESTIMATORS}."
            raise ValueError(problem(tag, f"bins is {bins!r}", remedy))
        return bins
    edges = real_array(bins, tag, "bins").astype(np.float64)
    if edges.ndim == 0:
        count = as_count(bins, tag, "bins")
        if not 1 <= count <= MAX_BUCKETS:
            raise ValueError(problem(tag, f"bins is {count:,}", f"Use 1 to {MAX_BUCKETS:,}."))
        return count
    if edges.ndim > 1 or edges.size < 2 or not (edges[:-1] <= edges[1:]).all():
        raise ValueError(problem(tag, "bins must be an ascending list of two or more edges"))
    return edges


def _in_chosen_buckets(values: Any, bins: Any, tag: str) -> tuple[Tally, NDArray[Any]]:
    """Count as `np.histogram` does, which leaves out values beyond the edges that it is given."""
    bins = _checked_bins(bins, tag)
    array = real_array(values, tag).astype(np.float64, copy=False).ravel()
    is_finite = np.isfinite(array)
    finite = array if is_finite.all() else array[is_finite]
    low, high = float(finite.min(initial=math.inf)), float(finite.max(initial=-math.inf))
    # One bucket, for a range that is too narrow or too wide for NumPy to divide.
    counts, edges = np.array([finite.size]), np.array([low, high])
    with np.errstate(all="ignore"):
        with contextlib.suppress(ValueError, IndexError, OverflowError, MemoryError):
            counts, edges = np.histogram(finite, bins)
        total, squares = float(finite.sum()), float(np.einsum("i,i", finite, finite))
    counts = np.concatenate([[0], counts, [0]])
    return Tally(counts, low, high, total, squares, array.size - finite.size), edges


@pure
def encode_histogram(tag: str, values: Any, bins: Any, max_bins: Any) -> bytes:
    """Return the serialized Summary of the buckets from the first in use to the last."""
    if isinstance(bins, str) and bins == "tensorflow":
        found, edges = _in_default_buckets(values, tag)
        size = int(found.counts.sum())
    else:
        found, edges = _in_chosen_buckets(values, bins, tag)
        size = real_array(values, tag).size - found.skipped
    counts = found.counts
    if max_bins is not None:
        if not (most := as_count(max_bins, tag, "max_bins")):
            raise ValueError(problem(tag, "max_bins is 0", "Use 1 or more, or None."))
        if (group := (len(edges) - 1) // most) > 1:
            starts = np.arange(0, len(edges) - 1, group)
            inner = np.add.reduceat(counts[1:-1], starts)
            counts = np.concatenate([counts[:1], inner, counts[-1:]])
            edges = np.append(edges[starts], edges[-1])
    if found.skipped:
        warn_skipped(tag, found.skipped, found.skipped + size)
    if not size:
        return encode_histo(tag, 0, 0, 0, 0, 0, [0], [0])
    used = counts.nonzero()[0]
    # Only right edges are stored, so an empty bucket in front gives the first one its left edge.
    start, stop = (max(int(used[0]) - 1, 0), int(used[-1]) + 1) if used.size else (0, len(edges))
    limits = edges[start:stop]
    if stop > len(edges):
        limits = np.append(limits, found.max)
    totals = found.min, found.max, size, found.sum, found.sum_squares
    return encode_histo(tag, *totals, limits, counts[start:stop])
