"""The base of every log: a bounded buffer that loses nothing and never deadlocks."""

import _thread
import math
import numbers
import sys
import time
from collections.abc import Callable
from typing import Any, Self

from tracing.logs import lifecycle
from tracing.logs.lifecycle import before_flush

__all__ = ["Batch", "Log", "before_flush"]

MAX_BUFFER_BYTES = 1 << 20
_MIN_TIMER_SECS = 0.005  # A shorter interval is met by writing through.
_NESTED_WAIT_SECS = 2.0
_ALL = slice(None)  # Made once: making an object can start the collector, and with it finalizers.

_local = _thread._local()  # `.storing` is true while this thread is inside any log's store.


class Batch(list[bytes]):
    """Whole framed records, to be stored together.

    If storing fails, the same batch is offered again, unchanged. `place` is for the store to
    note where it began to put them, so that the second try does not make a second copy.
    """

    place: Any = None


def _at_least_zero(value: Any, kind: type) -> bool:
    is_number = isinstance(value, kind)
    return is_number and bool(value >= 0)


class Log:
    """Buffers framed records, and has them stored when full, on a timer, and at the end.

    A subclass defines `_store`, and if need be `_sync`, `_release` and `_reopen`. They are called
    by one thread at a time, though not always the same one.
    """

    # Whether a signal handler may call `_store` while it is interrupted with the same batch.
    _reentrant = False

    def __init__(
        self, location: str, *, max_queue: int | None = None, flush_secs: float = 1.0
    ) -> None:
        if max_queue is not None and not _at_least_zero(max_queue, numbers.Integral):
            raise ValueError(f"max_queue must be None or a whole number >= 0, got {max_queue!r}")
        if not _at_least_zero(flush_secs, numbers.Real):
            raise ValueError(f"the flush interval must be a number >= 0, got {flush_secs!r}")
        self.location = location
        self.closed = False
        self._max_queue = 0 if flush_secs < _MIN_TIMER_SECS else max_queue
        self._period = 0.9 * float(flush_secs)  # The rest is for waking up and writing.
        self._hooks: list[Callable[[], object]] = []
        self._released = False
        self._inherited = False
        self._reset()
        lifecycle.join(self)

    def _reset(self) -> None:
        self._lock = _thread.RLock()
        self._pending: list[bytes] = []
        self._batch: Batch | None = None
        self._size = 0
        self._limit = -1  # Past this size `append` calls `_spill`.
        self._queue: float = 0  # How many records may wait.
        self._due = math.inf
        self._storing = False
        self._failed = False
        self._attention = True  # Unused so far in this process, failed, or closed.

    # What subclasses define.

    def _store(self, batch: Batch) -> None:
        """Put a batch where it outlives this process, or raise an OSError that says where."""
        raise NotImplementedError

    def _sync(self) -> None:
        """Make what was stored outlive the machine. Called by `close`."""

    def _release(self) -> None:
        """Free what the store holds. Called once, last."""

    def _reopen(self) -> None:
        """Get a store of this process's own. Called in a forked child, before its first batch."""

    # What users call.

    def append(self, record: bytes) -> None:
        """Add one or more whole framed records."""
        if self._attention:
            self._attend()
        size = len(record)
        self._pending.append(record)
        self._size += size
        if self._size > self._limit:
            self._spill()

    def before_flush(self, callback: Callable[[], object]) -> None:
        """Call `callback` before this log is flushed, closed or collected, and at exit."""
        self._hooks.append(callback)

    def flush(self) -> None:
        """Store everything appended so far, so that it survives the death of this process."""
        try:
            self._run_hooks()
        finally:
            self._exclusively(self._drain)

    def close(self) -> None:
        """Flush, sync and refuse further records. After a failure, another call tries again."""
        try:
            self._run_hooks()
        finally:
            self.closed = self._attention = True
            self._limit = -1
            self._exclusively(self._drain)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{'closed ' if self.closed else ''}{type(self).__name__} {self.location!r}>"

    def __reduce__(self) -> Any:
        raise TypeError(
            f"the open log at {self.location!r} cannot be pickled or copied; pass its location "
            "and create a writer in the other process"
        )

    def __del__(self) -> None:
        if not hasattr(self, "_attention"):
            return  # The constructor raised.
        lifecycle.leave(self)
        # Not closed: another finalizer of the same garbage may still log.
        self._max_queue = 0
        self._write_through()
        try:
            # Only its own hooks, which are garbage too: the process's may wait for other threads.
            for hook in () if self.closed else self._hooks:
                hook()
        except Exception as error:
            lifecycle.report(error)
        if self._pending or self._batch:
            try:
                self._exclusively(self._drain)
            except Exception as error:
                lifecycle.report(error)

    # The slow paths of `append`.

    def _attend(self) -> None:
        if self.closed:
            raise self._closed_error()
        if self._failed:
            # Raises while the fault lasts, before the new record can grow the buffer.
            self._exclusively(self._drain)
        self._attention = False
        if self._max_queue != 0 and lifecycle.may_buffer():
            self._due = min(self._due, time.monotonic() + self._period)
            if lifecycle.start_timer():
                self._queue = math.inf if self._max_queue is None else self._max_queue
                self._limit = MAX_BUFFER_BYTES if self._max_queue is None else -1
        if self.closed:  # By another thread, meanwhile.
            self._attention = True
            self._limit = -1

    def _spill(self) -> None:
        if self.closed or self._size > MAX_BUFFER_BYTES or len(self._pending) > self._queue:
            self._exclusively(self._drain)

    def _closed_error(self) -> ValueError:
        return ValueError(f"the writer for {self.location!r} is closed; create a new one")

    def _write_through(self) -> None:
        self._limit = -1
        self._queue = 0

    # Storing.

    def _run_hooks(self) -> None:
        if not self.closed and not getattr(_local, "storing", False):
            lifecycle.run_hooks(self._hooks)

    def _exclusively(self, action: Callable[[], None]) -> None:
        """Run `action` under the lock, unless waiting for it could be waiting for ever."""
        if sys.is_finalizing():
            action()  # Other threads have stopped for good, perhaps holding the lock.
        elif not getattr(_local, "storing", False):
            try:
                _local.storing = True
                with self._lock:
                    action()
            finally:
                _local.storing = False
        # A signal handler or finalizer has interrupted a store. The thread that holds this lock
        # may be waiting for that one, and then writes our records itself.
        elif self._lock.acquire(timeout=_NESTED_WAIT_SECS):
            try:
                action()
            finally:
                self._lock.release()

    def _drain(self) -> None:
        """Store what waits, and finish a close."""
        if self._released:
            if self._pending:  # An append lost the race with close.
                self._pending.clear()
                raise self._closed_error()
            return
        interrupted = self._storing
        if interrupted and not self._reentrant:
            return  # The interrupted call goes on to these records.
        try:
            self._storing = True
            self._store_batch()  # One that failed or was interrupted.
            self._take_batch()
            self._store_batch()
            # Other threads may append for ever, so chase them only if nothing else will.
            while self._pending and (self.closed or not self._queue):
                self._take_batch()
                self._store_batch()
            self._failed = False
            if self.closed and not self._released:
                self._finish()
        except Exception:
            self._failed = self._attention = True
            raise
        finally:
            self._storing = interrupted

    def _take_batch(self) -> None:
        batch = Batch()
        # No call is made from here on, so no other thread, signal handler or exception can come
        # between the records' entering the batch and their leaving the buffer.
        if self._pending and self._batch is None:
            self._size = 0
            batch += self._pending
            self._batch = batch
            del self._pending[_ALL]

    def _store_batch(self) -> None:
        batch = self._batch
        if batch is None:
            return
        if self._inherited:
            self._reopen()
            self._inherited = False
        self._store(batch)
        if self._batch is batch:
            self._batch = None

    def _finish(self) -> None:
        self._released = True
        lifecycle.leave(self)
        if not self._inherited:  # Otherwise the store is the parent's.
            try:
                self._sync()
            finally:
                self._release()

    # What `lifecycle` calls.

    def _on_timer(self, now: float) -> None:
        # On a common grid, so that a thousand logs wake the thread once.
        self._due = (now // self._period + 1) * self._period
        if not (self._pending or self._batch):
            return
        # Whoever holds the lock may be stuck on a slow disk; the other logs must not wait too.
        if not self._lock.acquire(blocking=False):
            self._due = now + min(self._period, 0.05)
            return
        try:
            self._exclusively(self._drain)
        except Exception:
            pass  # The records stay, and the next append, flush or close tries again and raises.
        finally:
            self._lock.release()

    def _on_exit(self) -> None:
        self._write_through()  # For later exit handlers and finalizers.
        self.flush()

    def _on_fork(self) -> None:
        self._reset()  # The parent writes what was waiting.
        self._inherited = True
