"""TensorBoard summaries from Python values and NumPy, PyTorch and JAX arrays."""

from tracing.summary import experimental
from tracing.summary.calls import audio, histogram, image, scalar, text, write, write_raw_pb
from tracing.summary.state import (
    get_step,
    name_scope,
    record_if,
    set_step,
    should_record_summaries,
)
from tracing.summary.writers import SummaryWriter, create_file_writer, create_noop_writer, flush

__all__ = [
    "SummaryWriter",
    "audio",
    "create_file_writer",
    "create_noop_writer",
    "experimental",
    "flush",
    "get_step",
    "histogram",
    "image",
    "name_scope",
    "record_if",
    "scalar",
    "set_step",
    "should_record_summaries",
    "text",
    "write",
    "write_raw_pb",
]
