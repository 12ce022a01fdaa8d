import threading

import numpy as np
import pytest

import tracing
from tests.tracing.summary.reading import logged
from tracing import SummaryManager, summary


def runs(root):
    folders = {path.parent for path in root.rglob("*tfevents*")}
    return {folder.relative_to(root).as_posix(): logged(folder) for folder in folders}


def test_inner_dicts_are_subdirectories(tmp_path):
    step = tracing.Variable(3)
    manager = SummaryManager(tmp_path, summary.scalar, step)
    manager.write_summaries({"a": 1, "x": {"b": 2, "y": {"c": 3}}, "empty": {}, "d": 4})
    step.assign_add(1)
    manager.write_summaries({b"x/y": {"c": 5}})
    assert runs(tmp_path) == {
        ".": [("a", 3, 1), ("d", 3, 4)],
        "x": [("b", 3, 2)],
        "x/y": [("c", 3, 3), ("c", 4, 5)],
    }
    assert len(list(tmp_path.rglob("*tfevents*"))) == 3
    assert manager.summary_writer("x/./y/") is manager.summary_writer("x/y")
    assert manager.summary_writer("x/..") is manager.summary_writer()


def test_default_step_and_changed_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manager = SummaryManager("logs", summary.scalar)
    monkeypatch.chdir(tmp_path.parent)
    summary.set_step(8)
    manager.write_summaries({"x": {"a": 1}})
    assert runs(tmp_path) == {"logs/x": [("a", 8, 1)]}


@pytest.mark.parametrize("key", ["..", "../b", "a/../../b", "..\\b", "C:\\b", "memory://b", "a\0"])
def test_a_key_cannot_leave(tmp_path, key):
    manager = SummaryManager(tmp_path / "in" / "logs", summary.scalar, 0)
    for each in (key, str(tmp_path / "absolute")):
        with pytest.raises(ValueError, match="The key"):
            manager.write_summaries({"first": 1, each: {"x": 1}})
        with pytest.raises(ValueError, match="The key"):
            manager.summary_writer(each)
    assert not list(tmp_path.iterdir())


def test_other_bad_input(tmp_path):
    manager = SummaryManager(tmp_path, summary.scalar, 0)
    loop = {}
    loop["a"] = loop
    with pytest.raises(ValueError, match="contain themselves"):
        manager.write_summaries(loop)
    with pytest.raises(TypeError, match="must be text"):
        manager.write_summaries({1: {"x": 1}})
    with pytest.raises(TypeError, match="takes a dict"):
        manager.write_summaries([1])
    with pytest.raises(TypeError, match="summary_fn"):
        SummaryManager(tmp_path, None)


def test_without_a_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with SummaryManager(None, summary.scalar) as manager:
        tracing.function(manager.write_summaries, strict=True)({"a": 1, "x": {"b": 2}})
        with manager.summary_writer("x").as_default():
            assert not summary.scalar("a", 1, 0)
        manager.flush()
    assert not list(tmp_path.iterdir())


def test_close(tmp_path):
    with SummaryManager(tmp_path, summary.scalar, 0) as manager:
        writer = manager.summary_writer("x")
    assert writer.closed
    with pytest.raises(ValueError, match="is closed"):
        manager.write_summaries({"new": {"a": 1}})
    assert runs(tmp_path) == {"x": []}


def test_threads_share_one_file(tmp_path):
    manager = SummaryManager(tmp_path, summary.scalar, 0)
    barrier = threading.Barrier(8)

    def work():
        barrier.wait()
        manager.write_summaries({"x": {"a": 1}})

    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(list(tmp_path.rglob("*tfevents*"))) == 1
    assert len(runs(tmp_path)["x"]) == 8


def test_replayed_from_the_first_call(tmp_path):
    def log(manager, step, metrics):
        step.assign_add(1)
        manager.write_summaries({"mean": metrics["w"].mean(), "eval": metrics["eval"]})
        with manager.summary_writer("extra").as_default():
            summary.scalar("top", metrics["w"].max(), step)
        manager.flush()

    traced = tracing.function(log, strict=True)
    for side, function in (("plain", log), ("traced", traced)):
        step = tracing.Variable(0)
        with SummaryManager(tmp_path / side, summary.scalar, step) as manager:
            for n in range(12):
                inner = {"a": n / 2, "deep" if n < 6 else "later": {"b": n / 4}}
                function(manager, step, {"w": np.arange(3.0) * n, "eval": inner})
        with pytest.raises(ValueError, match="is closed"):
            function(manager, step, {"w": np.arange(3.0), "eval": inner})
        assert step.numpy() == 13
    assert len(runs(tmp_path / "plain")) == 5
    assert runs(tmp_path / "traced") == runs(tmp_path / "plain")
    assert traced.cache_info().hits >= 8


def test_a_recording_alone_makes_no_directory(tmp_path):
    manager = SummaryManager(tmp_path, summary.scalar, 0)
    tracing.function(manager.write_summaries).get_concrete_function({"x": {"a": 1.0}})
    manager.close()
    assert not list(tmp_path.iterdir())
