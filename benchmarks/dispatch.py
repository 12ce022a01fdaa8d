"""The call path of `specialize`: hits, hits among many entries, misses, and memory."""

import gc
import itertools
import linecache
import statistics
import sys
import weakref
from contextlib import contextmanager

from benchmarks.harness import Figure, Race, Result, check, duration, time_in_turns


class Model:
    """An argument that is typed by identity."""


def cached(fn, **options):
    """Return `fn` behind the dispatcher, with `fn` itself as every specialisation."""
    from function_cache import specialize

    return specialize(lambda fn, function_type: fn, **options)(fn)


def add(x, y):
    """The function of the 4x4 rows."""
    return x + y


def adding(library):
    """Return the side that adds two 4x4 arrays through a library's decorator."""

    @contextmanager
    def side(folder):
        import numpy as np

        x = np.ones((4, 4), "float32")
        if library == "jax":
            import jax

            f, x = jax.jit(add), jax.numpy.asarray(x)
        elif library == "numba":
            import numba

            f = numba.njit(add)
        else:
            f = cached(add) if library == "ours" else add

        def work(count):
            for _ in range(count):
                f(x, x)

        yield work
        check(float(f(x, x).sum()) == 32, "the sum is wrong")

    return side


def first_plus_last(arrays):
    """The function of the row with 100 arrays."""
    return arrays["w0"] + arrays["w99"]


def hundred_arrays(library):
    """Return the side that passes a dict of 100 arrays."""

    @contextmanager
    def side(folder):
        import numpy as np

        arrays = {f"w{i}": np.ones((4, 1 + i % 3), "float32") for i in range(100)}
        if library == "jax":
            import jax

            f, arrays = jax.jit(first_plus_last), jax.device_put(arrays)
        else:
            f = cached(first_plus_last)

        def work(count):
            for _ in range(count):
                f(arrays)

        yield work
        check(float(f(arrays).sum()) == 8, "the sum is wrong")

    return side


def argument(kind, number):
    """Return a value whose type differs from that for any other number."""
    import numpy as np

    makers = {"shapes": np.ones, "tags": "train/layer{}".format, "objects": lambda _: Model()}
    return makers[kind](number)


def cycling(kind, size):
    """Return the side that goes round `size` entries."""

    @contextmanager
    def side(folder):
        f = cached(lambda x: None, reduce_retracing=False, maxsize=None)
        values = [argument(kind, number) for number in range(size)]
        for value in values * 2:
            f(value)
        stream = itertools.cycle(values)

        def work(count):
            for value in itertools.islice(stream, count):
                f(value)

        yield work
        check(f.cache_info().traces == size, "the entries were not all reused")

    return side


def many_entries(kind):
    """Return the row that compares a hit among 1,000 entries with one among 10."""

    def measure(folder):
        times = time_in_turns({"few": cycling(kind, 10), "many": cycling(kind, 1000)}, 9)
        ratio = statistics.median(b / a for a, b in zip(times["few"], times["many"], strict=True))
        few, many = (duration(statistics.median(each)) for each in times.values())
        return Result(f"{ratio:.3g}x as long, target at most 2x; {many} and {few}", ratio <= 2)

    return Figure(f"A hit among 1,000 {kind}, against one among 10", measure)


def always_new(kind, library, calls=1):
    """Return the side whose every argument is new, and is passed `calls` times."""

    @contextmanager
    def side(folder):
        if library == "jax":
            import jax

            f = jax.jit(lambda x: None, static_argnums=0)
        else:
            f = cached(lambda x: None)
        numbers = itertools.count()

        def work(count):
            for _ in range(count):
                value = argument(kind, next(numbers))
                for _ in range(calls):
                    f(value)

        yield work
        if library == "ours":
            check(f.cache_info().traces == next(numbers), "an argument had no entry of its own")

    return side


def new_entries(title, kind, calls=1):
    """Return a row that races the making of entries."""
    return Race(title, always_new(kind, "ours", calls), {"jax.jit": always_new(kind, "jax", calls)})


def short_lived(folder):
    """Check that 100,000 short-lived arguments leave nothing behind."""
    f = cached(lambda x: None)

    def sweep(count):
        for number in range(count):
            model = Model()
            for _ in range(50 if number % 100 == 0 else 1):
                f(model)
        reference = weakref.ref(model)
        del model
        check(reference() is None, "an argument was kept alive")
        gc.collect()
        return sys.getallocatedblocks(), len(linecache.cache)

    before, after = sweep(1000), sweep(100_000)
    blocks, files, left = after[0] - before[0], after[1] - before[1], f.cache_info().currsize
    text = f"{blocks:+} memory blocks, {files:+} linecache files, {left} entries left"
    return Result(text, blocks < 1000 and files <= 0 and left == 0)


PLAIN = {"plain": adding("plain")}
ROWS = [
    Race("specialize, x + y on 4x4", adding("ours"), {"jax.jit": adding("jax")}, 6, PLAIN),
    Race("specialize, x + y on 4x4, against Numba", adding("ours"), {"Numba": adding("numba")}),
    Race("specialize, 100 arrays", hundred_arrays("ours"), {"jax.jit": hundred_arrays("jax")}),
    *map(many_entries, ("shapes", "tags", "objects")),
    new_entries("A new tag on every call", "tags"),
    new_entries("A new object on every call", "objects"),
    new_entries("A short-lived model, called 1,000 times", "objects", 1000),
    Figure("After 100,000 short-lived arguments", short_lived),
]
