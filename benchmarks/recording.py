"""The first calls of a decorated function, which record and compile, against the first release."""

import contextlib
import inspect
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.fusion import log_layers, perceptron
from benchmarks.harness import Figure, Result, check, duration

RELEASE = "3a6aa22"
AT_LEAST = 4
ROUNDS = 45
_CHECKOUT = Path(__file__).resolve().parents[1]

# For each line that it reads, it prints the seconds of a new function's first three calls.
_WORKER = """
import gc, sys, time
from typing import Any

sys.path.insert(0, sys.argv[1])
import tracing
from tracing import summary

{functions}
assert tracing.__file__.startswith(sys.argv[1])
model = perceptron(30)
gc.collect()
gc.freeze()
with summary.create_file_writer(sys.argv[2]) as writer, writer.as_default():
    for _ in sys.stdin:
        log = tracing.function(log_layers, strict=True)
        started = time.perf_counter()
        for step in range(3):
            log(model, step)
        seconds = time.perf_counter() - started
        assert log.cache_info().hits == 1
        del log
        gc.collect()  # Or this round's compiled code would serve the next.
        print(seconds, flush=True)
"""


@contextlib.contextmanager
def _worker(script: Path, source: Path, logs: Path) -> Iterator[Callable[[], float]]:
    command = [sys.executable, "-B", script, source, logs]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:

        def turn() -> float:
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield turn
    check(process.returncode == 0, f"the worker for {source} failed")


def against_release(folder: Path) -> Result:
    """Take turns with the release, which comes from the repository's history."""
    archive = ["git", "archive", "--output", folder / "release.zip", RELEASE]
    if not shutil.which("git") or subprocess.run(archive, cwd=_CHECKOUT, check=False).returncode:
        return Result(f"not measured: it needs git, and a clone that has {RELEASE}", False)
    shutil.unpack_archive(folder / "release.zip", folder / "release")
    script = folder / "worker.py"
    functions = "\n".join(map(inspect.getsource, (log_layers, perceptron)))
    script.write_text(_WORKER.format(functions=functions))
    with (
        _worker(script, _CHECKOUT, folder / "ours") as ours,
        _worker(script, folder / "release", folder / "theirs") as release,
    ):
        _, *rounds = [(ours(), release()) for _ in range(1 + ROUNDS)]
    low, ratio, high = statistics.quantiles([b / a for a, b in rounds], n=4, method="inclusive")
    times = (duration(statistics.median(each)) for each in zip(*rounds, strict=True))
    text = f"{ratio:.3g}x {RELEASE} ({low:.3g} to {high:.3g}), target {AT_LEAST}x"
    return Result(text + "; ours {}, the release {}".format(*times), ratio >= AT_LEAST)


ROWS = [Figure("Recording and compiling 420 summaries of a model", against_release)]
