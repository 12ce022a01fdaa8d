import contextlib
import gc
import inspect
import threading

from function_cache import FunctionType, Parameter, specialize
from tracetype import ArraySpec

WARM = 200  # Enough calls for an entry to be inlined.
DEADLINE = 60


class Thing:
    pass


def same(fn, function_type):
    return fn


def labelled(fn, **options):
    """Specialise fn so that each call returns the type that its target was built for."""
    return specialize(lambda _, t: lambda *args, **kwargs: t, **options)(fn)


def signature(*types, captures=None):
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return FunctionType([Parameter(f"p{i}", kind, False, t) for i, t in enumerate(types)], captures)


def shaped(*shape):
    return signature(ArraySpec(shape))


def is_inlined(f):
    return ".calls += 1" in "".join(inspect.getsourcelines(f.__code__)[0])


@contextlib.contextmanager
def no_collector():
    gc.collect()
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def run_threads(*jobs):
    """Run the jobs at once and return their results. A deadlock or an error fails the test."""
    barrier = threading.Barrier(len(jobs))
    results, errors = [None] * len(jobs), []

    def run(index):
        try:
            barrier.wait(DEADLINE)
            results[index] = jobs[index]()
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=run, args=(i,), daemon=True) for i in range(len(jobs))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(DEADLINE)
        assert not thread.is_alive(), "deadlock"
    if errors:
        raise errors[0]
    return results
