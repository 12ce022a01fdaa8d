"""A run resumed with `purge_step` looks right in a real TensorBoard, with either loader."""

import json
import urllib.error
import urllib.request

import numpy as np
import pytest

from tests.peers.servers import LOADERS, tensorboard
from tests.tracing.logs.support import wait_for
from tracing import logs, summary


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resumed")
    with summary.create_file_writer(folder) as writer, writer.as_default():
        for step in range(6):
            for tag in "every", "rare", "dropped":
                summary.scalar(tag, 0.0, step=step)
            summary.histogram("weights", [1.0, 2.0], step=step)
            summary.image("picture", np.zeros((1, 2, 2, 3)), step=step)
            summary.text("note", "old", step=step)
    with summary.create_file_writer(folder, purge_step=3) as writer, writer.as_default():
        summary.scalar("every", 1.0, step=3)
        summary.scalar("every", 1.0, step=4)
        summary.scalar("rare", 1.0, step=4)
        summary.histogram("weights", [1.0, 2.0], step=4)
        summary.scalar("done", 1.0, step=4)
    return folder


EXPECTED = {
    "every": [[0, 0], [1, 0], [2, 0], [3, 1], [4, 1]],
    "rare": [[0, 0], [1, 0], [2, 0], [4, 1]],
    "dropped": [[0, 0], [1, 0], [2, 0]],
}


@pytest.mark.parametrize("loader", LOADERS)
def test_in_tensorboard(logdir, tmp_path, loader):
    def get(route, tag):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"{address}/data/plugin/{route}?run=.&tag={tag}") as response:
                return json.load(response)
        except urllib.error.HTTPError:
            return None

    with tensorboard(logdir, tmp_path, loader) as address:
        wait_for(lambda: get("scalars/scalars", "done"))
        found = {tag: [point[1:] for point in get("scalars/scalars", tag)] for tag in EXPECTED}
        assert found == EXPECTED
        assert [point[1] for point in get("histograms/histograms", "weights")] == [0, 1, 2, 4]
        assert [point["step"] for point in get("images/images", "picture")] == [0, 1, 2]
        assert [point["step"] for point in get("text/text", "note")] == [0, 1, 2]


def test_in_our_reader(logdir):
    run = logs.read_scalars(logdir, resolve_restarts=True)["."]
    assert {tag: np.c_[run[tag].step, run[tag].value].tolist() for tag in EXPECTED} == EXPECTED
