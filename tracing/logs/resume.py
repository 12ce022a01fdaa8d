"""The records that make readers drop the abandoned end of a run."""

import time

from tracing.logs.wire import SESSION_LOG, event_record, int_field


def purge_records(directory: str, step: int) -> bytes:
    """Return what a new file must open with, for the run in `directory` to resume at `step`."""
    # TensorBoard's Python loader ignores a run's first START and purges on each later one.
    return 2 * event_record(time.time(), step, int_field(1, 1), SESSION_LOG)
