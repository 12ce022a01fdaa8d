"""The time from nothing to the first logged scalar, in a new interpreter."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Figure, Result, check, duration
from tracing.logs import read_scalars

_TIMED = "import sys, time\nstart = time.perf_counter()\n{}\nprint(time.perf_counter() - start)"
_FIRST_SCALAR = """
import tracing
with tracing.summary.create_file_writer(sys.argv[1]).as_default():
    {}(lambda: tracing.summary.scalar("x", 1.0, step=0))()
"""


def startup(decorator: str, at_most: float | None) -> Figure:
    """Return the row that compares the import and one call with importing NumPy alone."""

    def measure(folder: Path) -> Result:
        # Both sides load from bytecode, as installed packages do.
        env = {**os.environ, "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        env.pop("PYTHONDONTWRITEBYTECODE", None)

        def seconds(code: str) -> float:
            command = [sys.executable, "-c", _TIMED.format(code), str(folder / "run")]
            return float(subprocess.check_output(command, env=env))

        code = _FIRST_SCALAR.format(decorator)
        pairs = [(seconds(code), seconds("import numpy")) for _ in range(16)][1:]
        check(len(read_scalars(folder / "run")["."]["x"].step) == 16, "scalars are missing")
        ratio = statistics.median(ours / numpy for ours, numpy in pairs)
        ours, numpy = (duration(statistics.median(each)) for each in zip(*pairs, strict=True))
        target = f", target at most {at_most:g}x" if at_most else ""
        met = ratio <= at_most if at_most else None
        return Result(f"{ratio:.3g}x as long as NumPy{target}; {ours} and {numpy}", met)

    kind = "traced" if decorator else "plain"
    return Figure(f"import tracing and the first {kind} scalar", measure)


ROWS = [startup("", 2), startup("tracing.function", None)]
