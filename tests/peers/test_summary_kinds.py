"""The five summary kinds and `write` against tf.summary, on generated inputs of every dtype."""

import io

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.tracing.summary.reading import content, events_in
from tracing import summary

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
HALVES = [np.float16, ml_dtypes.bfloat16]
REALS = [np.bool_, *INTEGERS, *HALVES, np.float32, np.float64]


@pytest.fixture
def both(tmp_path):
    """Run `log(api, name_scope)` on both sides. Check all but the contents, and return those."""

    def run(log):
        sides = []
        for api, name_scope in ((summary, summary.name_scope), (tf.summary, tf.name_scope)):
            writer = api.create_file_writer(str(tmp_path / api.__name__))
            with writer.as_default(step=7):
                log(api, name_scope)
            writer.close()
            events = events_in(tmp_path / api.__name__)
            sides.append([(e.step, value) for e in events for value in e.summary.value])
        pairs = []
        for (step, ours), (tf_step, theirs) in zip(*sides, strict=True):
            assert (step, ours.tag) == (tf_step, theirs.tag)
            if ours.HasField("tensor"):
                assert ours.metadata == theirs.metadata
                assert ours.tensor.dtype == theirs.tensor.dtype
            if ours.tensor.dtype == tf.bfloat16.as_datatype_enum:  # TensorBoard cannot decode it.
                pairs.append((tf.make_ndarray(ours.tensor), tf.make_ndarray(theirs.tensor)))
            else:
                pairs.append((content(ours), content(theirs)))
        assert pairs
        return pairs

    return run


def generated(dtype, shape, seed, low=-0.2, high=1.2):
    rng = np.random.default_rng(seed)
    if dtype in INTEGERS:
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = np.asarray(rng.uniform(low, high, shape))
    return values > 0.5 if dtype is np.bool_ else values.astype(dtype)


@pytest.mark.parametrize("dtype", REALS)
def test_scalars(both, dtype):
    def log(api, _):
        for seed in range(30):
            api.scalar("x", generated(dtype, (), seed, -1e4, 1e4), step=seed - 3)

    for ours, theirs in both(log):
        assert ours == theirs


@pytest.mark.parametrize("dtype", REALS)
def test_histograms(both, dtype):
    def log(api, _):
        for seed, shape in enumerate([(), (0,), (2,), (7, 5), (3000,), (400, 400)]):
            for buckets in (None, 0, 1, 7, 100):
                api.histogram("h", generated(dtype, shape, seed), buckets=buckets, description="d")
        api.histogram("on the edges", np.arange(91).astype(dtype))
        api.histogram("on the edges", (np.arange(91) / 10).astype(dtype))

    for ours, theirs in both(log):
        np.testing.assert_array_equal(ours, theirs)


# TensorFlow cannot convert the others to pixels.
@pytest.mark.parametrize("dtype", [t for t in REALS if t not in (np.bool_, np.uint32, np.uint64)])
def test_images(both, dtype):
    def log(api, _):
        for channels in (1, 2, 3, 4):
            api.image("i", generated(dtype, (4, 9, 11, channels), channels), max_outputs=channels)
        api.image("i", generated(dtype, (0, 2, 3, 1), 0), description="none")

    for ours, theirs in both(log):
        assert (ours.shape, list(ours[:2])) == (theirs.shape, list(theirs[:2]))
        for files in zip(ours[2:], theirs[2:], strict=True):
            mine, other = (np.asarray(Image.open(io.BytesIO(file)), int) for file in files)
            # TensorFlow scales 16-bit floats in 16 bits.
            np.testing.assert_allclose(mine, other, atol=1 if dtype in HALVES else 0)


def test_audio(both):
    def log(api, _):
        for seed, shape in enumerate([(1, 1, 1), (4, 500, 2), (2, 50, 5), (0, 4, 1)]):
            api.audio("a", generated(np.float32, shape, seed, -1.2, 1.2), 8000 * (seed + 1))
        halves = (np.arange(-9, 9, dtype=np.float32) / 65536)[None, :, None]
        api.audio("a", halves, 44100, encoding="wav", description="ties")

    for ours, theirs in both(log):
        assert ours.tolist() == theirs.tolist()


def test_text(both):
    def log(api, _):
        for data in ("", "*é*", b"\xff\0", ["a", "b"], [["a"], ["b"]], np.array([[["c"]]])):
            api.text("t", data, description="d")

    for ours, theirs in both(log):
        assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("dtype", [*REALS, np.complex64, np.complex128])
def test_write(both, dtype):
    def log(api, _):
        for data in (generated(dtype, (), 0), generated(dtype, (2, 3), 1), 1, 0.1, [2**40], "s"):
            api.write("w", data, metadata=b"\x12\x01n")

    for ours, theirs in both(log):
        assert ours.tolist() == theirs.tolist()


def test_tags_scopes_and_conditions(both):
    def log(api, name_scope):
        with name_scope("outer") as outer:
            for name in ("a b:c é", "/lead", "trail/", ""):
                api.scalar(name, 1)
            api.histogram("", [1.0])
            api.text("", "t")
            api.image("", np.zeros((1, 1, 1, 1)))
            api.audio("", np.zeros((1, 1, 1), np.float32), 1)
            api.write("as given", 1)
            for name in ("inner", "inner", outer, ""):
                with name_scope(name):
                    api.scalar("x", 1)
            with api.experimental.summary_scope("my kind") as (tag, _):
                api.write(tag, 1)
                api.scalar("x", 1)
        with api.record_if(False):
            api.scalar("off", 1)
            with api.record_if(lambda: True):
                api.scalar("on", 1)

    assert len(both(log)) == 16
