"""Scalars into a SQLite database, against TensorFlow's database writer."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import Race, Side, Work, check


def _check(folder: Path, done: int) -> None:
    from tracing.logs import read_scalars

    steps = read_scalars(folder / "logs.db")["e/r"]["loss"].step
    check(steps.tolist() == list(range(done)), "scalars are missing")


@contextmanager
def ours(folder: Path) -> Iterator[Work]:
    """Log through `summary.scalar`."""
    from tracing import summary

    done = 0

    def work(count: int) -> None:
        nonlocal done
        with writer.as_default():  # Flushes at its end.
            for step in range(done, done + count):
                summary.scalar("loss", 0.5, step=step)
        done += count

    with summary.create_db_writer(folder / "logs.db", "e", "r", "u") as writer:
        yield work
    _check(folder, done)


def tensorflow(**pragmas: str) -> Side:
    """Return a side that logs through TensorFlow's raw op, with these SQLite settings."""

    @contextmanager
    def side(folder: Path) -> Iterator[Work]:
        import os
        from unittest import mock

        import tensorflow as tf

        ops = tf.raw_ops
        writer = ops.SummaryWriter(shared_name=str(folder))
        with mock.patch.dict(os.environ, {f"TF_SQLITE_{k.upper()}": v for k, v in pragmas.items()}):
            ops.CreateSummaryDbWriter(
                writer=writer,
                db_uri=str(folder / "logs.db"),
                experiment_name="e",
                run_name="r",
                user_name="u",
            )
        tag, value = tf.constant("loss"), tf.constant(0.5)
        done = 0

        def work(count: int) -> None:
            nonlocal done
            for step in range(done, done + count):
                ops.WriteScalarSummary(writer=writer, step=step, tag=tag, value=value)
            ops.FlushSummaryWriter(writer=writer)
            done += count

        yield work
        ops.CloseSummaryWriter(writer=writer)
        _check(folder, done)

    return side


ROWS = [
    Race(
        "One scalar into SQLite",
        ours,
        {"TensorFlow": tensorflow()},
        at_least=10,
        # By default it syncs every value, so its time is mostly the disk's.
        also={"TensorFlow with our settings": tensorflow(journal_mode="wal", synchronous="normal")},
    )
]
