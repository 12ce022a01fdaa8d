"""The legacy forms of histograms, images and audio, which the raw ops and PyTorch write."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from tracing.engine.marks import pure
from tracing.logs.wire import double_field, field, float_field, int_field
from tracing.summary.histograms import warn_skipped
from tracing.summary.inputs import as_number, problem, real_array, to_float
from tracing.summary.png import encode_png
from tracing.summary.sounds import as_sample_rate, encode_wav
from tracing.summary.tallies import Tally, tally
from tracing.summary.values import AUDIO, HISTO, IMAGE, summary_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LARGEST = sys.float_info.max


@functools.cache
def default_limits() -> NDArray[np.float64]:
    """Return TensorFlow's 1,551 bucket limits, which are 10% apart and end in the largest float."""
    positive = [1e-12]
    while positive[-1] * 1.1 < 1e20:
        positive.append(positive[-1] * 1.1)
    side = np.array([*positive, _LARGEST])
    limits = np.concatenate([-side[::-1], [0.0], side])
    limits.flags.writeable = False
    return limits


@pure
def encode_histo(
    tag: str,
    minimum: Any,
    maximum: Any,
    count: Any,
    total: Any,
    sum_squares: Any,
    limits: Any,
    counts: Any,
) -> bytes:
    """Return the serialized Summary of a histogram with these right edges and counts."""
    limits = real_array(limits, tag, "the bucket limits").astype("<f8", copy=False)
    counts = real_array(counts, tag, "the bucket counts").astype("<f8", copy=False)
    if limits.ndim != 1 or limits.shape != counts.shape:
        what = f"the bucket limits have shape {limits.shape} and the counts {counts.shape}"
        raise ValueError(problem(tag, what, "Pass two lists of one length."))
    totals = {
        "min": minimum,
        "max": maximum,
        "num": count,
        "sum": total,
        "sum_squares": sum_squares,
    }
    parts = [
        double_field(number, to_float(as_number(value, tag, role)))
        for number, (role, value) in enumerate(totals.items(), 1)
    ]
    if limits.size:
        parts += field(6, limits.tobytes()), field(7, counts.tobytes())
    return summary_of(tag, HISTO, b"".join(parts))


def encode_tally(tag: str, found: Tally) -> bytes:
    """Return the serialized Summary of a tally over `default_limits()`, as TensorFlow packs it."""
    counts = found.counts[:-1].copy()
    counts[-1] += found.counts[-1]  # No limit is above the largest float itself.
    # A run of empty buckets is written as its last one.
    kept = counts > 0
    kept[:-1] |= kept[1:].copy()
    kept[-1] = True
    low, high = min(found.min, _LARGEST), max(found.max, -_LARGEST)
    totals = low, high, counts.sum(), found.sum, found.sum_squares
    return encode_histo(tag, *totals, default_limits()[kept], counts[kept])


@pure
def encode_default_histo(tag: str, data: Any) -> bytes:
    """Return the serialized Summary of an array's finite values in TensorFlow's fixed buckets."""
    found = tally(data, default_limits(), tag)
    if found.skipped:
        warn_skipped(tag, found.skipped, found.skipped + int(found.counts.sum()))
    return encode_tally(tag, found)


@pure
def encode_image_file(tag: str, file: bytes, height: int, width: int, channels: int) -> bytes:
    """Return the serialized Summary of one picture that is already a PNG or GIF file."""
    sizes = int_field(1, height) + int_field(2, width) + int_field(3, channels)
    return summary_of(tag, IMAGE, sizes + field(4, file))


@pure
def encode_picture(tag: str, pixels: NDArray[np.uint8]) -> bytes:
    """Return the serialized Summary of uint8 `[height, width, 1 to 4 channels]` pixels."""
    if pixels.ndim != 3 or not pixels.size or pixels.shape[2] > 4:
        what = f"a picture must have shape [height, width, 1 to 4 channels], not {pixels.shape}"
        raise ValueError(problem(tag, what, "Check the order of its dimensions."))
    return encode_image_file(tag, encode_png(pixels), *pixels.shape)


@pure
def encode_clip(tag: str, samples: NDArray[np.int16], sample_rate: Any) -> bytes:
    """Return the serialized Summary of int16 `[frames, channels]` samples, as WAV."""
    file = encode_wav(samples, as_sample_rate(sample_rate, tag), tag)
    frames, channels = samples.shape
    parts = [
        float_field(1, as_number(sample_rate, tag, "sample_rate")),
        int_field(2, channels),
        int_field(3, frames),
        field(4, file),
        field(5, b"audio/wav"),
    ]
    return summary_of(tag, AUDIO, b"".join(parts))
