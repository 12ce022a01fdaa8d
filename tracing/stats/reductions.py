"""The statistics request for reductions: many arrays in, many numbers out.

**The bound.** On the host every sum is taken in double precision, in blocks of 1024 that are merged
in pairs. Before the one rounding to the result's dtype, and whatever the number of elements:

- a sum or mean is off by at most 2**-42 of the same sum or mean of absolute values;
- a variance is off by at most 2**-39 of itself, however large the mean;
- extremes and counts are exact.

The native result does not depend on the number of threads or the vector width. An accelerator adds
in float32, or in float64 for such data, so its error is that of the library's own reductions.

**Declining.** A result is left to the library whenever its answer could differ by more than
rounding, or it could warn or raise: for an array that is not as recorded, is not ordinary or has
under two elements; for a sum over an infinity, or one that could overflow; for a mean square or
variance among the subnormal numbers; and where JAX would flush those to zero. NaN propagates,
except that JAX is asked for its own extremes of data with a NaN, which it sometimes passes over.

Each library's `reducing` module offers the same names:

- `is_usual()` is false while a setting or a mode changes what its operations do.
- `reader(*source)` makes the function that gives an array's memory as a buffer, or None.
- `maker(dtypes)` makes the function from numbers and their source arrays to 0-d arrays.
- For accelerators, `checker(*source)` makes the test of an array, and `measurer(names, fetched,
  derive)` the function from arrays to the `fetched` measures, still on the device, and the arrays
  that `derive` returns. `numbers` reads those measures once they have come over.
"""

import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tracing import _native
from tracing.frameworks import devices
from tracing.frameworks.jax import reducing as _jax
from tracing.frameworks.numpy import reducing as _numpy
from tracing.frameworks.torch import reducing as _torch
from tracing.stats import threads
from tracing.stats.device_reductions import DeviceReductions, can_derive
from tracing.stats.moments import DTYPES, Goal, Need, finish
from tracing.stats.scanning import scan

_HOMES: dict[str, Any] = {"numpy": _numpy, "torch": _torch, "jax": _jax}


class Source(NamedTuple):
    """An array as it was recorded: its class, its library's dtype, and its device's name."""

    cls: type
    dtype: Any
    device: str


class Wanted(NamedTuple):
    """One result: `reduce` over something `of` each element of a source, rounded to `dtype`."""

    source: int
    of: str
    reduce: str
    sqrt: bool
    dtype: str
    narrow: bool
    library: str


def _home(source: Source) -> Any:
    if issubclass(source.cls, np.ndarray):
        return _numpy
    return _jax if isinstance(source.dtype, np.dtype) else _torch


def _dtype_name(source: Source) -> str:
    dtype = source.dtype
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")


def _goal(wanted: Wanted, name: str, is_jax: bool, exact: bool) -> Goal:
    return Goal(
        wanted.source,
        wanted.of,
        wanted.reduce,
        wanted.dtype,
        working=name if wanted.narrow or name == "float64" else "float32",
        sqrt=wanted.sqrt,
        exact=exact,
        # XLA works on float16 as float32, in which none of its numbers is subnormal.
        flushes=is_jax and name != "float16",
        # On the CPU, JAX 0.10 finds a finite maximum among 5,000 values with a NaN, though not 100.
        loses_nan=is_jax,
    )


class HostReductions:
    """Goals that are computed on the host. A source without needs is not read."""

    def __init__(self, sources: Sequence[Source], goals: list[Goal], needs: list[int]) -> None:
        self._goals, self._needs = goals, needs
        self._names = list(map(_dtype_name, sources))
        self._readers = [_home(each).reader(*each) for each in sources]
        ways = tuple(
            (_home(source) is _torch and _torch.exchange(source.cls)) or read
            for source, read in zip(sources, self._readers, strict=True)
        )
        kinds = map(DTYPES.index, self._names)
        packed = b"".join(struct.pack("2I", *pair) for pair in zip(kinds, needs, strict=True))
        most = min(threads._cores(), threads.MAX_THREADS)
        self._plan = ways, packed, b"".join(goal.packed() for goal in goals), most

    def __call__(self, arrays: tuple[Any, ...]) -> tuple[list[Any], int]:
        """Return a number or None for each goal, and how many are None."""
        if (core := _native.core) is not None:
            answer: tuple[list[Any], int] = core.reduce(arrays, *self._plan)
            return answer
        found = []
        with np.errstate(all="ignore"):
            for array, read, name, needs in zip(
                arrays, self._readers, self._names, self._needs, strict=True
            ):
                memory = read(array) if needs else None
                is_usable = memory is not None and memory.size > 1
                found.append(scan(np.asarray(memory), name, needs) if is_usable else None)
        results = [(m := found[goal.source]) and finish(goal, m) for goal in self._goals]
        return results, results.count(None)


class Reductions:
    """Computes the wanted results of arrays like the sources. It holds no array.

    With `exact`, a result equals the library's bit for bit. Only extremes and masks can.
    """

    def __init__(
        self, sources: Sequence[Source], wanted: Sequence[Wanted], exact: bool = False
    ) -> None:
        self._count = len(wanted)
        owners, names = [*map(_home, sources)], [*map(_dtype_name, sources)]
        goals = [_goal(w, names[w.source], owners[w.source] is _jax, exact) for w in wanted]
        homes = {*owners} - {_numpy}
        # Any array's sums may have been NumPy's, through a conversion.
        if any(goal.needs() & Need.SUMS for goal in goals):
            homes.add(_numpy)
        self._conditions = [home.is_usual for home in homes]
        needs, elsewhere, made = [0] * len(sources), defaultdict(list), defaultdict(list)
        for place, (goal, each) in enumerate(zip(goals, wanted, strict=True)):
            source = sources[goal.source]
            home, is_array = owners[goal.source], each.library in ("torch", "jax")
            if home is _numpy or not devices.is_accelerator(source.device):
                needs[goal.source] |= goal.needs()
            elif not is_array or can_derive(goal):
                elsewhere[home, source.device].append((place, goal, is_array))
                if is_array:
                    continue
            if each.library:
                made[each.library].append((place, goal.source, goal.dtype))
        self._host = HostReductions(sources, goals, needs)
        self._devices, self._makers = [], []
        for (home, _), rows in elsewhere.items():
            places, some, stays = zip(*rows, strict=True)
            self._devices.append((places, DeviceReductions(home, sources, some, stays)))
        for library, columns in made.items():
            places, origins, dtypes = zip(*columns, strict=True)
            self._makers.append((places, origins, _HOMES[library].maker(dtypes)))

    def __call__(self, *arrays: Any) -> tuple[list[Any], Sequence[int]]:
        """Return one result for each that is wanted, and the places of those declined."""
        for holds in self._conditions:
            if not holds():
                return [None] * self._count, range(self._count)
        results, missing = self._host(arrays)
        if not (missing or self._makers):
            return results, ()
        for places, reduce in self._devices:
            for place, result in zip(places, reduce(arrays), strict=True):
                results[place] = result
        for places, origins, make in self._makers:
            made = make([results[place] for place in places], [arrays[each] for each in origins])
            for place, result in zip(places, made, strict=True):
                results[place] = result
        return results, tuple([place for place, each in enumerate(results) if each is None])
