"""The calls that TensorFlow keeps under `tf.summary.experimental`."""

from tracing.summary.calls import write_raw_pb
from tracing.summary.state import get_step, set_step, summary_scope

__all__ = ["get_step", "set_step", "summary_scope", "write_raw_pb"]
