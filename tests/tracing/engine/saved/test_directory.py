"""What `save` refuses, and what it leaves on disk."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tracing
from tracing import summary

X = np.ones(3)
HISTORY = []
HOLDER = SimpleNamespace()


def adder(amount):
    f = tracing.function(lambda x: x + amount)
    f(0)
    return f


def stores(x):
    HOLDER.last = x


class Model:
    pass


@pytest.mark.parametrize(
    ("plain", "argument", "named"),
    [
        (lambda x: print("x"), X, r"test_directory.py:\d+: a call of print"),
        (lambda x: HISTORY.append(x), X, "the method append"),
        (stores, X, "a store to the attribute last"),
        (lambda x: x + np.random.rand(), X, "runs plain.*rand"),
        (lambda x: np.block([x, x]), X, "block"),
        (lambda x: x.data, X, "the attribute data|runs plain"),
        (lambda x: np.array(x, copy=True), X, "keyword 'copy'"),
        (lambda x: HOLDER, X, "result: a SimpleNamespace"),
        (lambda model: 1, Model(), "the argument model"),
        (lambda x, how=len: x, X, "the argument how"),
    ],
)
def test_what_cannot_be_saved_is_named(tmp_path, plain, argument, named):
    f = tracing.function(plain)
    f(argument)
    with pytest.raises(ValueError, match=f"Cannot save .*({named})"):
        tracing.save(f, tmp_path / "f")
    assert not os.listdir(tmp_path)


def test_a_captured_writer_is_named(tmp_path):
    with summary.create_file_writer(tmp_path / "run") as writer:

        @tracing.function
        def f(x):
            with writer.as_default():
                summary.scalar("x", x, step=0)

        f(1.0)
        with pytest.raises(ValueError, match="SummaryWriter"):
            tracing.save(f, tmp_path / "f")


def test_only_a_traced_function_is_saved(tmp_path):
    with pytest.raises(TypeError, match="@tracing.function"):
        tracing.save(stores, tmp_path)
    with pytest.raises(ValueError, match="no trace"):
        tracing.save(tracing.function(stores), tmp_path)
    with pytest.raises(FileNotFoundError, match="no saved function"):
        tracing.load(tmp_path)


def test_assets_travel_with_the_directory(tmp_path):
    source = tmp_path / "wörds 1.txt"
    source.write_text("cat")
    tracing.save(adder(1), os.fsencode(tmp_path / "a" / "f"), assets=[source, str(source)])
    source.unlink()
    shutil.move(tmp_path / "a" / "f", tmp_path / "moved")
    assets = tracing.load(str(tmp_path / "moved")).assets
    assert {name: path.read_text() for name, path in assets.items()} == {"wörds 1.txt": "cat"}


def test_bad_assets_are_refused(tmp_path):
    paths = [tmp_path / folder / "same" for folder in "ab"]
    for path in paths:
        path.parent.mkdir()
        path.touch()
    for assets, error in ((paths, ValueError), (paths[0], TypeError), ([tmp_path], OSError)):
        with pytest.raises(error, match="asset"):
            tracing.save(adder(1), tmp_path / "f", assets=assets)


def test_other_files_are_not_replaced(tmp_path):
    for name in ("notes.txt", "manifest.json"):
        (tmp_path / name).write_text("{}")
        with pytest.raises(FileExistsError, match="empty directory"):
            tracing.save(adder(1), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}", "{}"]


def test_an_interrupted_save_leaves_the_old_function_or_the_new(tmp_path, monkeypatch):
    real, found = os.fsync, []
    for failing in range(20):
        tracing.save(adder(1), tmp_path / str(failing))
        syncs = iter(range(100))

        def fsync(descriptor, syncs=syncs, failing=failing):
            if next(syncs) == failing:
                raise KeyboardInterrupt

        monkeypatch.setattr(os, "fsync", fsync)
        try:
            tracing.save(adder(2), tmp_path / str(failing), as_text=True)
        except KeyboardInterrupt:
            found.append(tracing.load(tmp_path / str(failing))(0))
        else:
            break
        finally:
            monkeypatch.setattr(os, "fsync", real)
    assert found == sorted(found) and set(found) == {1, 2}
    assert len(os.listdir(tmp_path / str(failing))) == 2


def test_a_reader_sees_whole_functions_while_they_are_replaced(tmp_path):
    functions = [adder(1), adder(2)]
    tracing.save(functions[0], tmp_path)
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(lambda: [tracing.save(f, tmp_path) for f in functions * 10])
        while not saving.done():
            assert tracing.load(tmp_path)(0) in (1, 2)
    assert saving.result() and tracing.load(tmp_path)(0) == 2


def test_timestamped_saves_never_collide(tmp_path):
    functions = [adder(amount) for amount in range(6)]
    with ThreadPoolExecutor(3) as pool:
        paths = list(pool.map(lambda f: tracing.save(f, tmp_path, timestamped=True), functions))
    assert [tracing.load(path)(0) for path in paths] == list(range(6))
    assert sorted(os.listdir(tmp_path)) == sorted(str(int(path.name)) for path in paths)


def test_a_url_never_becomes_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for place in "memory://a/b", Path("memory://a/b"), b"", "file://":
        with pytest.raises(ValueError, match=r"is a URL|is empty"):
            tracing.save(adder(1), place)
    assert not os.listdir()
    assert tracing.save(adder(1), f"file://{tmp_path}/f") == tmp_path / "f"
    assert tracing.load(f"file://{tmp_path}/f")(0) == 1
