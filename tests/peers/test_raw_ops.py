"""The raw ops against tf.raw_ops, on generated inputs of every dtype, in files and databases."""

import contextlib
import io
import sqlite3
import uuid

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from tensorflow.core.util.event_pb2 import Event

from tests.peers.test_summary_kinds import HALVES, INTEGERS, REALS, generated
from tracing.summary import ops

RED = np.array([255, 0, 7, 200], np.uint8)
NUMBERS = [dtype for dtype in REALS if dtype is not np.bool_]


def our_side(op, **arguments):
    return getattr(ops, op)(**arguments)


def tensorflow_side(op, **arguments):
    for key in {"value", "values"} & set(arguments):
        arguments[key] = readable_by_tensorflow(arguments[key])
    return getattr(tf.raw_ops, op.title().replace("_", ""))(**arguments)


def readable_by_tensorflow(value):
    """Its writers refuse bfloat16 scalars and histograms, which float32 holds exactly."""
    return value.astype(np.float32) if value.dtype == ml_dtypes.bfloat16 else value


def play(side, calls, create, **where):
    writer = side("summary_writer", shared_name=uuid.uuid4().hex)
    side(create, writer=writer, **where)
    for op, arguments in calls:
        side(op, writer=writer, **arguments)
    side("flush_summary_writer", writer=writer)
    side("close_summary_writer", writer=writer)


@pytest.fixture
def in_files(tmp_path):
    """Make the calls on both sides, and return pairs of their events without the times."""

    def run(calls):
        sides = []
        for side in (our_side, tensorflow_side):
            folder = tmp_path / side.__name__
            options = {"max_queue": 10, "flush_millis": 1000, "filename_suffix": ".v2"}
            play(side, calls, "create_summary_file_writer", logdir=str(folder), **options)
            (path,) = folder.glob("*tfevents*.v2")
            events = [Event.FromString(r.numpy()) for r in tf.data.TFRecordDataset(str(path))][1:]
            for event in events:
                event.wall_time *= event.wall_time < 100  # An imported event keeps its own.
            sides.append(events)
        assert len(sides[0]) == len(calls)
        return list(zip(*sides, strict=True))

    return run


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png))).astype(int)


def scalar_calls(dtype):
    values = [generated(dtype, (), seed, -1e4, 1e4) for seed in range(10)]
    return [
        ("write_scalar_summary", {"step": step - 2, "tag": "s é", "value": value})
        for step, value in enumerate(values)
    ]


def histogram_calls(dtype):
    arrays = [generated(dtype, (n, 3), n, -(3.0**n), 2.0**n) for n in range(10)]
    arrays += [np.zeros(4, dtype), generated(dtype, 20_000, 0, -5, 5)]
    return [
        ("write_histogram_summary", {"step": step, "tag": "h", "values": array})
        for step, array in enumerate(arrays)
    ]


def image_calls(dtype):
    calls = []
    for step in range(18):
        shape = (1 + step % 4, 5, 7, (1, 3, 4)[step % 3])
        data = generated(dtype, shape, step, -(step % 2) * 9, 1 + step)
        if dtype is not np.uint8 and step > 8:
            data[0, 0, :3, 0] = np.nan, np.inf, -np.inf
            data[1:2] *= dtype(1e-9)
        options = {"bad_color": RED, "max_images": 1 + step // 6}
        calls.append(("write_image_summary", {"step": step, "tag": "i", "tensor": data, **options}))
    return calls


def audio_calls():
    calls = []
    for step, shape in enumerate([(1, 50), (4, 50, 1), (2, 30, 2), (3, 9, 5)]):
        data = generated(np.float32, shape, step, -1.2, 1.2)
        options = {"sample_rate": [8000.0, 44100.5, 0.2][step % 3], "max_outputs": 1 + step}
        calls.append(("write_audio_summary", {"step": step, "tag": "a", "tensor": data, **options}))
    return calls


def tensor_calls(dtype):
    metadata = tf.compat.v1.SummaryMetadata(display_name="T", summary_description="About")
    metadata.plugin_data.plugin_name, metadata.plugin_data.content = "mine", b"\1"
    calls = []
    for step, shape in enumerate([(), (3,), (2, 3, 2)]):
        if dtype is bytes:
            data = np.array(generated(np.int16, shape, step).astype("S"), object)
        else:
            data = generated(dtype, shape, step)
        options = {"tag": "t", "summary_metadata": metadata.SerializeToString()}
        calls.append(("write_summary", {"step": step, "tensor": data, **options}))
    return calls


def serialized_calls():
    summaries = [tf.compat.v1.Summary(value=[{"tag": tag, "simple_value": 2}]) for tag in "abc"]
    a, b, c = (each.SerializeToString() for each in summaries)
    nodes = [{"name": "x", "op": "X"}, {"name": "y", "op": "Y", "input": ["x:1", "^x"]}]
    graph = tf.compat.v1.GraphDef(node=nodes).SerializeToString()
    event = Event(wall_time=5, step=9, summary=summaries[0]).SerializeToString()
    return [
        ("write_graph_summary", {"step": 3, "tensor": graph}),
        ("import_event", {"event": event}),
        ("write_raw_proto_summary", {"step": 1, "tensor": a}),
        ("write_raw_proto_summary", {"step": 2, "tensor": np.array([b, c], object)}),
    ]


@pytest.mark.parametrize("dtype", NUMBERS)
def test_scalars(in_files, dtype):
    for ours, theirs in in_files(scalar_calls(dtype)):
        assert ours == theirs


@pytest.mark.parametrize("dtype", REALS)
def test_histograms(in_files, dtype):
    for ours, theirs in in_files(histogram_calls(dtype)):
        mine, other = ours.summary.value[0].histo, theirs.summary.value[0].histo
        slack = 1e-12 * (other.num * other.sum_squares) ** 0.5  # The order of additions differs.
        assert mine.sum == pytest.approx(other.sum, abs=slack)
        assert mine.sum_squares == pytest.approx(other.sum_squares, rel=1e-12)
        mine.sum, mine.sum_squares = other.sum, other.sum_squares
        assert ours == theirs


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
def test_images(in_files, dtype):
    for ours, theirs in in_files(image_calls(dtype)):
        for mine, other in zip(ours.summary.value, theirs.summary.value, strict=True):
            files = mine.image.encoded_image_string, other.image.encoded_image_string
            assert abs(pixels(files[0]) - pixels(files[1])).max() <= (dtype in HALVES)
            mine.image.encoded_image_string = files[1]
        assert ours == theirs


def test_audio_and_serialized_messages(in_files):
    for ours, theirs in in_files(audio_calls() + serialized_calls()):
        assert ours == theirs


@pytest.mark.parametrize("dtype", [*REALS, np.complex64, np.complex128, bytes])
def test_tensors(in_files, dtype):
    for ours, theirs in in_files(tensor_calls(dtype)):
        assert ours == theirs


QUERIES = {
    "runs": """SELECT user_name, experiment_name, run_name, finished_time > 0
        FROM Runs JOIN Experiments USING (experiment_id) JOIN Users USING (user_id)""",
    "tags": """SELECT tag_name, display_name, plugin_name, plugin_data, description
        FROM Tags LEFT JOIN Descriptions ON id = tag_id ORDER BY 1""",
    "tensors": """SELECT tag_name, step, dtype, shape, data
        FROM Tensors JOIN Tags ON series = tag_id WHERE dtype ORDER BY 1, 2""",
    "strings": """SELECT tag_name, step, idx, TensorStrings.data FROM TensorStrings
        JOIN Tensors ON tensor_rowid = Tensors.rowid JOIN Tags ON series = tag_id
        ORDER BY 1, 2, 3""",
    "nodes": "SELECT node_id, node_name, op, device, node_def FROM Nodes ORDER BY 1",
    "inputs": """SELECT node_id, idx, input_node_id, input_node_idx, is_control
        FROM NodeInputs ORDER BY 1, 2""",
}


@pytest.fixture
def in_databases(tmp_path):
    """Make the calls on both sides, and return the rows of each."""

    def run(calls):
        sides = []
        for side in (our_side, tensorflow_side):
            path = str(tmp_path / f"{side.__name__}.db")
            names = {"experiment_name": "e", "run_name": "r", "user_name": "u"}
            play(side, calls, "create_summary_db_writer", db_uri=path, **names)
            with contextlib.closing(sqlite3.connect(path)) as db:
                db.text_factory = bytes
                sides.append({name: db.execute(sql).fetchall() for name, sql in QUERIES.items()})
        assert sides[0]["tensors"]
        return sides

    return run


@pytest.mark.parametrize("dtype", [d for d in NUMBERS if d is not ml_dtypes.bfloat16])
def test_scalars_in_a_database(in_databases, dtype):
    ours, theirs = in_databases(scalar_calls(dtype))
    # TensorFlow keeps the input's dtype.
    theirs["tensors"] = [
        (tag, step, 1, shape, np.frombuffer(data, dtype).astype(np.float32).tobytes())
        for tag, step, _, shape, data in theirs["tensors"]
    ]
    assert ours == theirs


@pytest.mark.parametrize("dtype", [*INTEGERS, np.float16, np.float32, np.complex128, bytes])
def test_tensors_in_a_database(in_databases, dtype):
    ours, theirs = in_databases(tensor_calls(dtype))
    assert ours == theirs


@pytest.mark.parametrize("dtype", REALS)
def test_histograms_in_a_database(in_databases, dtype):
    calls = histogram_calls(dtype)
    ours, theirs = in_databases(calls)
    rows = zip(calls, ours.pop("tensors"), theirs.pop("tensors"), strict=True)
    for (_, arguments), mine, other in rows:
        assert mine[:3] == other[:3]
        # TensorFlow's outer buckets are empty and endless. Ours end at the data's own range.
        expected = np.frombuffer(other[4]).reshape(-1, 3).copy()
        used = np.flatnonzero(expected[:, 2])
        expected = expected[used[0] : used[-1] + 1] if used.size else expected[:0]
        if used.size:
            data = arguments["values"].astype(np.float64)
            expected[0, 0], expected[-1, 1] = data.min(), data.max()
        assert mine[3:] == (b"%d,3" % len(expected), expected.tobytes())
    assert ours == theirs


def test_media_and_messages_in_a_database(in_databases):
    ours, theirs = in_databases(image_calls(np.float32) + audio_calls() + serialized_calls())
    for side in (ours, theirs):
        side["strings"] = [
            (*row, pixels(data).tolist() if data.startswith(b"\x89PNG") else data)
            for *row, data in side["strings"]
        ]
    assert ours == theirs
