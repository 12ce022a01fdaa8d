"""Runs the training scripts as a user would, and reads their logs with TensorBoard's reader."""

import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

ROOT = Path(__file__).parents[1]
STEPS = 200


def train(script, folder):
    """Run a script, and return how many calls it says were replayed."""
    command = [sys.executable, ROOT / "examples" / script, "logs", f"--steps={STEPS}"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    assert "plain_calls=0" in done.stdout
    return int(re.search(r"hits=(\d+)", done.stdout)[1])


def read(run, plugin):
    """Return {tag: {step: array}} for one of TensorBoard's plugins."""
    reader = EventAccumulator(str(run), size_guidance={"tensors": 0}).Reload()
    return {
        tag: {event.step: make_ndarray(event.tensor_proto) for event in reader.Tensors(tag)}
        for tag in reader.PluginTagToContent(plugin)
    }


def counts(histograms):
    return {tag: {s: h[:, 2].sum() for s, h in by.items()} for tag, by in histograms.items()}


def test_pytorch(tmp_path):
    assert train("pytorch_training.py", tmp_path) >= STEPS - 5
    sizes = {"0.weight": 64, "0.bias": 32, "2.weight": 64, "2.bias": 2}
    scalars = read(tmp_path / "logs/train", "scalars")
    assert set(scalars) == {"loss", "accuracy", "learning_rate", *[f"grad_norm/{n}" for n in sizes]}
    assert all(list(series) == list(range(STEPS)) for series in scalars.values())
    cosine = [0.05 * (1 + math.cos(math.pi * step / STEPS)) for step in range(STEPS)]
    assert list(map(float, scalars["learning_rate"].values())) == pytest.approx(cosine)
    assert scalars["loss"][STEPS - 1] < scalars["loss"][0] / 2
    assert counts(read(tmp_path / "logs/train", "histograms")) == {
        f"weights/{name}": dict.fromkeys(range(0, STEPS, 50), size) for name, size in sizes.items()
    }
    accuracy = read(tmp_path / "logs/validation", "scalars")["accuracy"]
    assert list(accuracy) == list(range(0, STEPS, 25))
    assert accuracy[STEPS - 25] > 0.9


def test_jax(tmp_path):
    assert train("jax_training.py", tmp_path) >= STEPS - 5
    scalars = read(tmp_path / "logs", "scalars")
    assert set(scalars) == {"loss", "learning_rate", "grad_norm"}
    assert all(list(series) == list(range(STEPS)) for series in scalars.values())
    linear = [0.05 * (1 - step / STEPS) for step in range(STEPS)]
    assert list(map(float, scalars["learning_rate"].values())) == pytest.approx(linear)
    assert scalars["loss"][STEPS - 1] < scalars["loss"][0] / 2
    sizes = {"hidden/kernel": 16, "hidden/bias": 16, "output/kernel": 16, "output/bias": 1}
    assert counts(read(tmp_path / "logs", "histograms")) == {
        f"weights/{name}": dict.fromkeys(range(0, STEPS, 50), size) for name, size in sizes.items()
    }
