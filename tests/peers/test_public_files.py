"""Files from other people's programs read the same here as in TensorBoard's loader."""

import os
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing import event_file_loader, plugin_event_multiplexer
from tensorboard.plugins.hparams import metadata as hparams_metadata
from tensorboard.util import tensor_util

from tracing import logs

DEFAULT = Path(__file__).resolve().parents[3] / "shared" / "eventfiles"
FOLDER = Path(os.environ.get("TRACING_EVENT_FILES", DEFAULT))
PLUGINS = {"scalars": "scalar", "histograms": "histogram", "images": "image"}

pytestmark = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="set TRACING_EVENT_FILES to a folder of public event files"
)


@pytest.fixture(scope="module")
def theirs():
    multiplexer = plugin_event_multiplexer.EventMultiplexer(
        size_guidance={"tensors": 0}, purge_orphaned_data=False
    )
    return multiplexer.AddRunsFromDirectory(str(FOLDER)).Reload()


def their_tags(theirs, plugin):
    return {
        (run, tag) for run, tags in theirs.PluginRunToTagToContent(plugin).items() for tag in tags
    }


@pytest.mark.parametrize(
    "path", sorted(FOLDER.rglob("*tfevents*")), ids=lambda path: path.parent.name
)
def test_records_and_events(path):
    assert list(logs.read_records(path)) == list(
        event_file_loader.RawEventFileLoader(str(path)).Load()
    )
    expected = list(event_file_loader.LegacyEventFileLoader(str(path)).Load())
    parse = type(expected[0]).FromString
    assert [parse(event.SerializeToString()) for event in logs.read_events(path)] == expected
    assert logs.check_file(path) == logs.FileReport(str(path), len(expected), [], None)


def test_runs_and_scalars(theirs):
    ours = logs.read_scalars(FOLDER)
    assert set(ours) == set(theirs.Runs())
    assert (
        {(run, tag) for run in ours for tag in ours[run]} == their_tags(theirs, "scalars") != set()
    )
    for run, tag in their_tags(theirs, "scalars"):
        expected = [
            (each.step, each.wall_time, tensor_util.make_ndarray(each.tensor_proto).item())
            for each in theirs.Tensors(run, tag)
        ]
        np.testing.assert_array_equal(np.transpose([*vars(ours[run][tag]).values()]), expected)


@pytest.mark.parametrize("plugin", PLUGINS)
def test_values(theirs, plugin):
    ours = {}
    for value in logs.read_values(FOLDER, kinds=PLUGINS[plugin]):
        ours.setdefault((value.run, value.tag), []).append(value)
    assert set(ours) == their_tags(theirs, plugin) != set()
    for key, values in ours.items():
        for value, point in zip(values, theirs.Tensors(*key), strict=True):
            assert (value.step, value.wall_time) == (point.step, point.wall_time)
            data, expected = value.decode(), tensor_util.make_ndarray(point.tensor_proto)
            if plugin == "images":
                size = [int(each) for each in expected[:2]]
                assert data == [logs.Image(*size, each) for each in expected[2:]]
                continue
            if plugin == "histograms":
                data = np.stack([data.left, data.right, data.count], axis=1)
            np.testing.assert_array_equal(np.asarray(data, expected.dtype), expected)


def test_hparams(theirs):
    expected = {}
    for run, tags in theirs.PluginRunToTagToContent("hparams").items():
        if content := tags.get(hparams_metadata.SESSION_START_INFO_TAG):
            info = hparams_metadata.parse_session_start_info_plugin_data(content)
            expected[run] = {k: getattr(v, v.WhichOneof("kind")) for k, v in info.hparams.items()}
    assert logs.read_hparams(FOLDER) == expected != {}


@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.tfrecord*")), ids=lambda path: path.name)
def test_record_files(path):
    import tensorflow as tf

    dataset = tf.data.TFRecordDataset(str(path), "GZIP" if path.suffix == ".gz" else "")
    assert list(logs.read_records(path)) == list(dataset.as_numpy_iterator()) != []
