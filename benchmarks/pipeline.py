"""What measuring an input pipeline adds to each of its elements."""

import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import Figure, Result, Side, Work, check, duration, time_in_turns

ROUNDS = 15


def _drain(elements: Iterable[object]) -> None:
    for _ in elements:
        pass


@contextmanager
def bare(folder: Path) -> Iterator[Work]:
    """Loop over the elements without measuring them."""
    yield lambda count: _drain(itertools.repeat(None, count))


def measuring(method: str) -> Side:
    """Return a side that loops over batches through a method of an aggregator with a writer."""

    @contextmanager
    def side(folder: Path) -> Iterator[Work]:
        import numpy as np

        import tracing

        writer = tracing.summary.create_file_writer(folder)
        wrap = getattr(tracing.StatsAggregator(writer), method)
        batch = np.zeros((32, 8), np.float32), np.zeros(32, np.int64)
        done = 0

        def work(count: int) -> None:
            nonlocal done
            _drain(wrap(itertools.repeat(batch, count), "input"))
            writer.flush()
            done += count

        yield work
        writer.close()
        *_, last = tracing.logs.read_values(folder)
        check(last.proto.histo.num == done, "samples are missing")

    return side


def cost(method: str, limit: float | None = None) -> Callable[[Path], Result]:
    """Return the measurement of a method's seconds per element, the loop included."""

    def measure(folder: Path) -> Result:
        times = time_in_turns({"ours": measuring(method), "bare": bare}, ROUNDS)
        low, middle, high = statistics.quantiles(times["ours"], n=4, method="inclusive")
        text = f"{duration(middle)} an element ({duration(low)} to {duration(high)})"
        text += f", target under {duration(limit)}" if limit else ""
        text += f"; the bare loop {duration(statistics.median(times['bare']))}"
        return Result(text, None if limit is None else middle < limit)

    return measure


ROWS = [
    Figure("latency_stats", cost("latency_stats", 1e-6)),
    Figure("bytes_produced_stats, a pair of arrays", cost("bytes_produced_stats")),
]
