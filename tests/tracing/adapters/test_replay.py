import jax.numpy as jnp
import numpy as np
import pytest
import torch

import tracing
from tests.tracing.adapters import script
from tests.tracing.adapters.decoded import assert_same, events, points
from tracing.adapters import MetricWriter, SummaryWriter


def metrics(writer, data, step):
    writer.write_scalars(step, {"loss": data["loss"], "one": data["one"]})
    writer.write_images(step, {"image": data["bytes"]})
    writer.write_videos(step, {"video": data["batch"].permute(0, 2, 3, 1)})
    writer.write_audios(step, {"sound": data["sound"].T}, sample_rate=8000)
    writer.write_texts(step, {"text": "x"})
    writer.write_histograms(step, {"a": data["wide"], "b": data["counts"]}, {"a": 5})
    writer.write_summaries(step, {"raw": data["cloud"]})
    writer.flush()


@pytest.mark.parametrize("part", [*script.REPLAYED, script.video, metrics])
def test_every_method_is_replayed(tmp_path, part):
    make = MetricWriter if part is metrics else SummaryWriter
    traced = tracing.function(part, strict=True)
    figure = script.make_data()["figure"]
    for name, function in (("plain", part), ("traced", traced)):
        with make(tmp_path / name) as writer:
            for step in range(1, 6):
                function(writer, {**script.make_data(step), "figure": figure}, step)
    assert_same(tmp_path / "traced", tmp_path / "plain")
    assert traced.cache_info()[:3] == (3, 2, 0)


def test_a_calls_scalars_are_one_event(tmp_path):
    writer = SummaryWriter(tmp_path)

    @tracing.function(strict=True)
    def log(values, step):
        for name, value in values.items():
            writer.add_scalar(f"train/{name}", value, step)
        writer.add_scalars("pair", {"a": values["a"], "b": values["b"]}, step)

    for step in range(6):
        log({"a": step / 2, "b": torch.tensor(step), "c": jnp.float32(step)}, step)
    writer.close()
    assert log.cache_info().hits == 4
    assert [len(event.summary.value) for event in events(tmp_path)][-4:] == [3] * 4
    assert points(tmp_path)[-3:] == [("train/a", 5, 2.5), ("train/b", 5, 5), ("train/c", 5, 5)]
    assert points(tmp_path / "pair_a") == [("pair", step, step / 2) for step in range(6)]


def test_a_dict_of_metrics_is_one_event(tmp_path):
    with MetricWriter(tmp_path) as writer:
        log = tracing.function(lambda step, x: writer.write_scalars(step, x), strict=True)
        for step in range(5):
            log(np.int32(step), {"a": 1.0, "b": np.float32(step)})
        tracing.function(lambda: writer.write_hparams({"a": {"b": 1}}), strict=True)()
    assert [len(event.summary.value) for event in events(tmp_path)][-4:] == [2, 2, 2, 1]


def test_a_replay_follows_close_and_use_metadata(tmp_path):
    writer = SummaryWriter(tmp_path)
    log = tracing.function(lambda x: writer.add_scalar("x", x), strict=True)
    for step in range(1, 7):
        with writer.use_metadata(global_step=step, walltime=step + 0.5):
            log(1.0)
        writer.close()
    log(1.0)
    writer.close()
    assert log.cache_info().hits == 5
    found = [(event.step, event.wall_time) for event in events(tmp_path)]
    assert found[:6] == [(step, step + 0.5) for step in range(1, 7)]
    assert found[6][0] == 0 and found[6][1] > 1e9


def test_making_a_concrete_function_touches_nothing(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for part in script.REPLAYED:
            tracing.function(part, strict=True).get_concrete_function(writer, script.make_data(), 1)
    assert len(list(tmp_path.iterdir())) == 1
    assert not events(tmp_path)


def test_an_error_in_a_replay_is_the_plain_calls(tmp_path):
    def log(writer, x, step):
        writer.add_scalar("first", 1, 0)
        writer.add_scalars("runs", {"a": 1}, step)
        writer.add_scalar("x", x, step)

    for name, function in (("plain", log), ("traced", tracing.function(log))):
        with SummaryWriter(tmp_path / name) as writer:
            for step in range(4):
                function(writer, np.ones(1), step)
            function(writer, "2.5", 4)
            with pytest.raises(ValueError, match=r"'x'.*shape \(2,\)"):
                function(writer, np.ones(2), 5)
            with pytest.raises(ValueError, match="'runs'.*int64"):
                function(writer, np.ones(1), 2**63)
    assert_same(tmp_path / "traced", tmp_path / "plain")


def test_a_subclass_and_a_discarding_writer(tmp_path):
    class Prefixed(SummaryWriter):
        def add_scalar(self, tag, *args):
            super().add_scalar("my/" + tag, *args)

    log = tracing.function(lambda writer, step: writer.add_scalar("x", 1.0, step), strict=True)
    with Prefixed(tmp_path) as writer, Prefixed(tmp_path / "no", write_to_disk=False) as silent:
        for step in range(4):
            log(writer, step)
            log(silent, step)
    assert points(tmp_path) == [("my/x", step, 1) for step in range(4)]
    assert not (tmp_path / "no").exists()
