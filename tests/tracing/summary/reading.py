"""Reads what the tests wrote with TensorBoard's own code."""

from pathlib import Path

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.util.tensor_util import make_ndarray


def events_in(folder):
    paths = sorted(Path(folder).glob("*tfevents*"))
    events = [event for path in paths for event in LegacyEventFileLoader(str(path)).Load()]
    return [event for event in events if event.HasField("summary")]


def content(value):
    return value.simple_value if value.HasField("simple_value") else make_ndarray(value.tensor)


def logged(folder):
    """Return (tag, step, content) of every value."""
    return [(v.tag, e.step, content(v)) for e in events_in(folder) for v in e.summary.value]


def only_value(summary_bytes):
    (value,) = Summary.FromString(summary_bytes).value
    return value


def decoded(summary_bytes):
    return content(only_value(summary_bytes))
