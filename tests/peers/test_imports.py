"""Our protobuf modules load beside the peers', whichever comes first."""

import subprocess
import sys

import pytest

OURS = """
import importlib, pathlib, tracing
root = pathlib.Path(tracing.__file__).parents[1]
tops = "tracetype", "function_cache", "tracing"
found = [p for top in tops for p in (root / top).rglob("*_pb2.py")]
assert len(found) > 3
for path in found:
    importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts))
"""
PEERS = """
import tensorflow, tensorboardX, tensorboard.compat.proto.event_pb2, tensorboard.plugins.hparams.api
"""
JOB = """
import sys
with tracing.summary.create_file_writer(sys.argv[1]).as_default():
    tracing.summary.scalar("x", 2.0, step=1)
(path,) = pathlib.Path(sys.argv[1]).iterdir()
*_, theirs = tensorflow.compat.v1.train.summary_iterator(str(path))
*_, ours = tracing.logs.read_events(path)
print(theirs.summary.value[0].simple_value, ours.summary.value[0].simple_value)
"""


@pytest.mark.parametrize("imports", [OURS + PEERS, PEERS + OURS], ids=["ours first", "ours last"])
def test_either_order(imports, tmp_path):
    command = [sys.executable, "-c", imports + JOB, tmp_path]
    assert subprocess.check_output(command, text=True).split() == ["2.0", "2.0"]
