"""The functions of `tests/realistic` under `@function`, against the same functions undecorated."""

import contextlib
import gc
import io
import math
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import tracing
from benchmarks.harness import Figure, Result, check, duration
from tracing import summary
from tracing.adapters import SummaryWriter

MEDIAN_GAIN = 1.25
# What any one function may lose: the larger of a share of its time and so many seconds.
LOSS_SHARE, LOSS_SECONDS = 0.1, 1e-6
# A turn is a whole number of most functions' periods, such as "every 50 steps".
TURN, WARM_TURNS, TURNS = 100, 3, 15


class Timing(NamedTuple):
    """One function's seconds per warm call, and the extra seconds that warming it up took."""

    name: str
    plain: float
    decorated: float
    recording: float
    replayed: float

    @property
    def gain(self) -> float:
        """How many times faster the decorated function is."""
        return self.plain / self.decorated

    @property
    def loses(self) -> bool:
        """Whether it is slower by more than is allowed."""
        return self.decorated - self.plain > max(LOSS_SHARE * self.plain, LOSS_SECONDS)

    def __str__(self) -> str:
        saved = self.plain - self.decorated
        payback = f"{math.ceil(self.recording / saved):,} calls" if saved > 0 else "never"
        return (
            f"{self.name:32} {self.gain:5.2f}x {duration(self.plain):>9} to "
            f"{duration(self.decorated):>9}, {self.replayed:4.0%} replayed, "
            f"pays back: {payback}{'  LOSES' if self.loses else ''}"
        )


def _turns(function: Any, arguments: Callable[[int], Any], writer: Any) -> Iterator[float]:
    """Yield the seconds that each turn spends inside the function."""
    clock, first = time.perf_counter, 0
    while True:
        spent = 0.0
        with writer.as_default():
            for step in range(first, first + TURN):
                given = arguments(step)
                started = clock()
                function(*given)
                spent += clock() - started
        first += TURN
        yield spent


def measure(case: Any, folder: Path) -> Timing:
    """Time one case's two sides in turns."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        sides = []
        for name, decorate in (("plain", lambda f: f), ("decorated", tracing.function)):
            board = stack.enter_context(SummaryWriter(folder / name / "drop_in"))
            writer = stack.enter_context(summary.create_file_writer(folder / name))
            function, arguments = case.make(decorate, board)
            sides.append(_turns(function, arguments, writer))
        # The plain side goes first, so it is the one to pay for imports and for what JAX compiles.
        warming = [[next(side) for side in sides] for _ in range(WARM_TURNS)]
        hits = function.cache_info().hits
        turns = [[next(side) for side in sides] for _ in range(TURNS)]
        hits = function.cache_info().hits - hits
    for name in ("plain", "decorated"):
        written = sum(path.stat().st_size for path in (folder / name).rglob("*tfevents*"))
        check(written > 1000, f"{case.name} logged nothing")
    plain = statistics.median(turn[0] for turn in turns)
    decorated = plain * statistics.median(turn[1] / turn[0] for turn in turns)
    recording = max(0.0, sum(turn[1] for turn in warming) - WARM_TURNS * decorated)
    return Timing(case.name, plain / TURN, decorated / TURN, recording, hits / (TURN * TURNS))


def gains(folder: Path, word: str = "") -> Result:
    """Report each function whose name contains `word`, the slowest first."""
    from tests.realistic.cases import all_cases

    cases = [case for case in all_cases() if word in case.name]
    gc.collect()
    gc.freeze()  # A collection that walks PyTorch and JAX would take longer than a turn.
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is no longer traced")
            timings = [measure(case, folder / case.name) for case in cases]
    finally:
        gc.unfreeze()
    timings.sort(key=lambda timing: timing.gain)
    median = statistics.median(timing.gain for timing in timings)
    losers = sum(timing.loses for timing in timings)
    headline = (
        f"median {median:.3g}x, target {MEDIAN_GAIN:g}x; {losers} of {len(timings)} lose more than "
        f"{LOSS_SHARE:.0%} and {duration(LOSS_SECONDS)}, target none"
    )
    text = "\n         ".join([headline, *map(str, timings)])
    return Result(text, median >= MEDIAN_GAIN and not losers)


ROWS = [Figure("Realistic functions once warm, against ours undecorated", gains)]
