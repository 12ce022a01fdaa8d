"""Measures the sides of a row in turns and reports their ratio.

A module of this package lists its rows in `ROWS`. A side is a context manager function. It gets an
empty folder, sets up, yields `work(count)`, and checks after the `yield` that the work was really
done. `work` does the operation `count` times and flushes. Sides import their libraries themselves,
so that one row can run without the others' imports.

    @contextmanager
    def ours(folder):
        writer = summary.create_file_writer(folder)
        done = 0

        def work(count):
            nonlocal done
            ...

        yield work
        check(len(read_scalars(folder)["."]["loss"].step) == done, "scalars are missing")

    ROWS = [Race("One scalar", ours, {"PyTorch": pytorch, "tensorboardX": tbx}, at_least=15)]

`python -m benchmarks WORDS` runs the rows whose "module: title" contains any of the words.
"""

import gc
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

Work = Callable[[int], object]
Side = Callable[[Path], AbstractContextManager[Work]]

TURN_SECONDS = 0.06
_MEGABYTE = bytes(1 << 20)


@dataclass
class Result:
    """One line of the report. `met` is `None` for a row without a target."""

    text: str
    met: bool | None = None


def check(condition: object, message: str) -> None:
    """Stop the run if a side did not produce its output."""
    if not condition:
        raise AssertionError(message)


def duration(seconds: float) -> str:
    """Format a time with three significant digits."""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def _seconds_each(work: Work, count: int) -> float:
    start = time.perf_counter()
    work(count)
    return (time.perf_counter() - start) / count


def _turn_count(work: Work) -> int:
    """Warm a side up, and find how many operations fill a turn."""
    work(3)
    count = 1
    while (each := _seconds_each(work, count)) * count < TURN_SECONDS / 4:
        count *= 4
    return max(1, round(TURN_SECONDS / each))


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _touch_page_cache(folder: Path, size: int) -> None:
    """Write and delete a file, so that the next writes get memory that has been used just now.

    A virtual machine may give its free memory back to its host, and a write must then wait for
    each page. That measures the host, at up to fifteen times the cost of the write itself.
    """
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        for _ in range(size >> 20):
            file.write(_MEGABYTE)


def time_in_turns(sides: Mapping[str, Side], rounds: int) -> dict[str, list[float]]:
    """Return each side's seconds per operation, for each round."""
    with tempfile.TemporaryDirectory() as root, ExitStack() as stack:
        works = {}
        for number, (name, side) in enumerate(sides.items()):
            folder = Path(root, str(number))
            folder.mkdir()
            works[name] = stack.enter_context(side(folder))
        counts = {name: _turn_count(work) for name, work in works.items()}
        # A full collection over the peers' millions of objects would land on one side by chance.
        gc.collect()
        gc.freeze()
        stack.callback(gc.unfreeze)
        times: dict[str, list[float]] = {name: [] for name in works}
        written = 0
        for _ in range(rounds):
            before, written = written, _bytes_in(Path(root))
            _touch_page_cache(Path(root), 2 * (written - before))
            for name, work in works.items():
                times[name].append(_seconds_each(work, counts[name]))
    return times


@dataclass
class Race:
    """How many times faster we are than the fastest of `peers`. `also` sides are only shown."""

    title: str
    ours: Side
    peers: Mapping[str, Side]
    at_least: float | None = None
    also: Mapping[str, Side] | None = None

    def run(self, rounds: int) -> Result:
        """Report the median of the rounds' ratios, with their quartiles."""
        times = time_in_turns({"ours": self.ours, **self.peers, **(self.also or {})}, rounds)
        medians = {name: statistics.median(each) for name, each in times.items()}
        fastest = min(self.peers, key=medians.__getitem__)
        ratios = [peer / ours for peer, ours in zip(times[fastest], times["ours"], strict=True)]
        low, ratio, high = statistics.quantiles(ratios, n=4, method="inclusive")
        text = f"{ratio:.3g}x {fastest} ({low:.3g} to {high:.3g})"
        if self.at_least is not None:
            text += f", target {self.at_least:g}x"
        text += "; " + ", ".join(f"{name} {duration(each)}" for name, each in medians.items())
        return Result(text, None if self.at_least is None else ratio >= self.at_least)


def peak_memory(work: Work) -> int:
    """Return the most bytes that one operation holds at once, beyond its input."""
    tracemalloc.start()  # It sees NumPy's arrays, and the kernel allocates nothing.
    try:
        work(1)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@dataclass
class Growth:
    """Time and memory when the input is ten times as large. `at_most` bounds the time's ratio."""

    title: str
    small: Side
    large: Side
    at_most: float | None = None

    def run(self, rounds: int) -> Result:
        """Report the median of the rounds' ratios, and the peak memory of one warm operation."""
        times = time_in_turns({"small": self.small, "large": self.large}, rounds)
        ratio = statistics.median(b / a for a, b in zip(*times.values(), strict=True))
        small, large = (duration(statistics.median(each)) for each in times.values())
        peaks = []
        for side in (self.small, self.large):
            with tempfile.TemporaryDirectory() as folder, side(Path(folder)) as work:
                _turn_count(work)
                peaks.append(peak_memory(work))
        text = f"time {ratio:.3g}x ({small} to {large})"
        if self.at_most is not None:
            text += f", target at most {self.at_most:g}x"
        text += f"; memory {peaks[1] / peaks[0]:.3g}x ({peaks[0]:,} to {peaks[1]:,} B)"
        return Result(text, None if self.at_most is None else ratio <= self.at_most)


@dataclass
class Figure:
    """A row that is not a race, such as peak memory. `measure` gets an empty folder."""

    title: str
    measure: Callable[[Path], Result]

    def run(self, rounds: int) -> Result:
        """Take the figure once."""
        with tempfile.TemporaryDirectory() as folder:
            return self.measure(Path(folder))
