"""Histogram loops over contiguous floats. Kinds 0 to 3 are float16, bfloat16, float32, float64."""

from typing import Any

from numpy.typing import NDArray

def extent(values: NDArray[Any], kind: int, /) -> tuple[float, float, int]:
    """Return the least and greatest finite value, and how many values are not finite."""

def count_equal(
    values: NDArray[Any],
    kind: int,
    low: float,
    high: float,
    any_skipped: bool,
    counts: NDArray[Any],
    /,
) -> None:
    """Add to the int64 counts of equal buckets. `counts` has one more entry, as scratch."""

def edge_table(edges: bytes, /) -> object | None:
    """Return the table of ascending float64 edges, or None if they are too close for one."""

def count_table(
    values: NDArray[Any], kind: int, table: object, any_skipped: bool, /
) -> tuple[bytes, float, float]:
    """Return the finite values' int64 counts between the edges, sum and sum of squares."""

def histograms(*forms_and_arrays: Any) -> list[bytes | None]:
    """Return a serialized Summary for each pair of a `Plan.form` and an array of floats.

    uint16 stands for bfloat16. The answer is None if either of a pair is, or if the array is
    empty, has gaps, is not all finite, or has a range that equal buckets cannot simply divide.
    """

def deflate_noise(data: NDArray[Any], is_last: bool, /) -> bytes | None:
    """Return a raw deflate stream that ends on a byte, or None if zlib's would be far shorter."""

class Buffer:
    """The base of a log: the fields that an append reads, and the twin of `Log.append`."""

    def _native_append(self, record: bytes, /) -> None: ...

def make_plan(
    slots: tuple[tuple[str, bytes, int], ...],
    as_step: Any,
    as_float: Any,
    refuse_size: Any,
    max_event: int,
    /,
) -> Any:
    """Return a write plan. It calls the functions for what is not an int, a float or short."""

def record_bounds(data: bytes, /) -> bytes:
    """Return 0 and the end of each intact record that `data` starts with, as int64."""

def scan_scalars(
    data: bytes, bounds: bytes, /
) -> tuple[list[str], bytes, bytes, bytes, bytes, bytes, bytes, bytes]:
    """Return the tags, the int32 indices of the events left, and the columns of `Points`."""

def choose(bits: int, /) -> str:
    """Use the CPU's widest loops of at most `bits` bits a vector, and return their name."""

def instructions() -> str:
    """Return the name of the loops in use."""

def reduce(
    arrays: tuple[Any, ...], ways: tuple[Any, ...], sources: bytes, goals: bytes, threads: int, /
) -> tuple[list[Any], int]:
    """Return a number or None for each packed `Goal`, and how many are None.

    Each array has a way to its memory, and in `sources` its kind and needs as two uint32.
    """

def arithmetic(operation: int, cls: type, dtype: Any, /) -> Any:
    """Return the function that adds, subtracts, multiplies or divides, for operations 0 to 3.

    It takes two small NumPy arrays of one shape and this dtype, or one and a number of Python's.
    It gives None for any others, and where NumPy might warn.
    """

def shortcut(
    recipe: tuple[Any, ...],
    way: Any,
    maker: Any,
    objections: tuple[Any, ...],
    refusals: tuple[Any, ...],
    /,
) -> Any:
    """Return the function from a small array to one number, or to None if it declines.

    `way` is a class with buffers, a frozenset of classes of sequence, or a way to read tensors.
    It declines if an objection returns true, or a refusal does for the array. `maker`, if there
    is one, converts the number.
    """

def holds_only(
    container: Any, leaves: Any, ndarray: type, inner: Any, ids: set[int] | None, /
) -> bool:
    """Tell whether it holds only floats, `leaves`, arrays without objects, and such `inner` ones.

    Those two are sets of classes. It says no past a depth of 8, and adds containers to `ids`.
    """

def has_keys(mapping: Any, keys: tuple[str, ...], /) -> bool:
    """Tell whether a mapping's keys are these in their order, and none is of a subclass."""

def route(output: Any, known: dict[type, Any], limit: int, /) -> list[Any] | None:
    """List what an output goes through, or give None if a part is not known to be stock."""

def walk_model(
    model: Any, modules: str, table: str, limit: int, /
) -> tuple[list[Any], list[Any], int]:
    """Return a model's modules and members in one list, its structure, and its size."""

def standing(
    constants: tuple[Any, ...],
    references: tuple[Any, ...],
    steps: tuple[tuple[int, int, int, int, int], ...],
    outputs: tuple[int, ...],
    /,
) -> Any:
    """Return the function that makes the steps.

    A step is an operation, and the places of two operands, of the object that its result must be
    and of that result's class. The last two may be -1. The constants take the first places, the
    weak references' objects the next, and then each step one. The function gives whether all
    succeed; with `outputs`, a tuple of that and of what those places hold.
    """
