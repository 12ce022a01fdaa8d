import jax.numpy as jnp
import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.compat.proto.summary_pb2 import SummaryMetadata
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util.tensor_util import make_ndarray

from tests.tracing.adapters.decoded import frames, points, sound
from tracing import summary
from tracing.adapters import MetricWriter


def test_tensorboard_reads_every_kind(tmp_path):
    pictures = np.arange(5 * 6, dtype=np.uint8).reshape(5, 2, 3, 1)
    metadata = SummaryMetadata(plugin_data={"plugin_name": "mine"})
    with MetricWriter(tmp_path) as writer:
        writer.write_scalars(jnp.int32(7), {"loss": jnp.float32(0.5)})
        writer.write_images(7, {"batch": pictures, "one": jnp.asarray(pictures[1])})
        writer.write_videos(7, {"clip": pictures})
        writer.write_audios(7, {"clips": jnp.full((4, 2, 1), 0.5)}, sample_rate=8000)
        writer.write_texts(7, {"note": "é"})
        writer.write_histograms(7, {b"a": jnp.arange(5), "b": jnp.arange(5)}, {b"a": 4})
        writer.write_summaries(7, {b"raw": jnp.arange(3)}, {b"raw": metadata})
        writer.write_hparams({"optimizer": {"rate": 0.5}})
    run = EventAccumulator(str(tmp_path)).Reload()

    def read(tag, plugin):
        (event,) = run.Tensors(tag)
        assert (event.step, run.SummaryMetadata(tag).plugin_data.plugin_name) == (7, plugin)
        return make_ndarray(event.tensor_proto)

    assert read("loss", "scalars") == 0.5
    assert np.array_equal([frames(x)[0] for x in read("batch", "images")[2:]], pictures[..., 0])
    assert np.array_equal(frames(read("one", "images")[2])[0], pictures[1, ..., 0])
    assert np.array_equal(frames(read("clip", "images")[2]), pictures.repeat(3, -1))
    assert [sound(x) for x in read("clips", "audio")] == [(8000, [[16384]] * 2)] * 4
    assert read("note", "text").item() == "é".encode()
    assert read("a", "histograms")[:, 2].tolist() == [1, 1, 1, 2]
    assert len(read("b", "histograms")) == 30
    assert read("raw", "mine").tolist() == [0, 1, 2]
    (stored,) = run.PluginTagToContent("hparams").values()
    settings = HParamsPluginData.FromString(stored).session_start_info.hparams
    assert settings["optimizer.rate"].number_value == 0.5


def test_it_ignores_the_surroundings_and_outlives_bad_input(tmp_path):
    with MetricWriter(tmp_path) as writer, summary.record_if(False), summary.name_scope("s"):
        with pytest.raises(ValueError, match=r"'bad'.*\(3,\)"):
            writer.write_images(0, {"bad": np.ones(3)})
        writer.write_scalars(1, {})
        writer.close()
        writer.write_scalars(1, {"x": 2})
    assert points(tmp_path) == [("x", 1, 2)]


def test_none_discards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with MetricWriter(None) as writer:
        writer.write_scalars(1, {"x": 2})
    assert not list(tmp_path.iterdir())
