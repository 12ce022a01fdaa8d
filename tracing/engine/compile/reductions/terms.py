"""Works out which nodes are a statistic of an array, through all that people write around one."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tracing.engine.compile.reductions.calls import SYNONYMS, Call, as_call
from tracing.engine.graph.nodes import Node, Seen
from tracing.frameworks import catalog
from tracing.frameworks.dialect import Dialect
from tracing.frameworks.numpy import spellings as numpy
from tracing.frameworks.torch import spellings as torch

_PRECISION = {"float16": 0, "bfloat16": 0, "float32": 1, "float64": 2}
# What an elementwise operation makes of what the elements are so far.
_MAPS = {
    (name, before): after
    for name, after in (
        ("abs", "abs"), ("square", "square"), ("eq", "zero"), ("ne", "nonzero"), ("isnan", "nan"),
        ("isinf", "inf"), ("isfinite", "finite"),
    )
    for before in ("value", "abs")
} | {
    ("logical_not", before): after
    for pair in (("zero", "nonzero"), ("finite", "nonfinite"))
    for before, after in (pair, pair[::-1])
}  # fmt: skip
MASKS = frozenset({"zero", "nonzero", "nan", "inf", "finite", "nonfinite"})
_NORMS = {1: ("abs", "sum"), 2: ("square", "sum"), math.inf: ("abs", "max")}


@dataclass(eq=False, slots=True)
class Term:
    """What a node computes from `root`: something `of` each element, and then its `reduce`."""

    root: Node
    # The node's own library and dtype. A Python number has no library.
    library: str
    dtype: str
    of: str = "value"
    reduce: str = ""
    sqrt: bool = False
    # The node that reduced the array.
    reduction: Node | None = None
    # For a norm that was spelled as one, of the root as it lies in memory: its order.
    order: float | None = None
    flat: bool = False
    # The calls that may have put the elements elsewhere in memory, with their options.
    copies: tuple[str, ...] = ()
    detached: bool = False
    moved: bool = False
    # An intermediate value is held in half precision, where it may overflow or vanish.
    narrow: bool = False
    # What the above rests on: the root's number of dimensions, other things about the root, and
    # the options that are not constants.
    by_rank: bool = False
    conditions: frozenset[Callable[[Any], bool]] = frozenset()
    options: frozenset[Node] = frozenset()

    def but(self, **changes: Any) -> "Term":
        """Return a copy with other values in some fields."""
        term = Term(*_fields_of(self))
        for name, value in changes.items():
            setattr(term, name, value)
        return term

    @property
    def is_half(self) -> bool:
        """Whether its dtype is one of half precision."""
        return _PRECISION.get(self.dtype) == 0


_fields_of = operator.attrgetter(*Term.__slots__)


def _holds(wide: str, narrow: str) -> bool:
    """Tell whether a float dtype has all the values of another."""
    return wide == narrow or _PRECISION.get(wide, -1) > _PRECISION.get(narrow, 9)


class Terms:
    """The terms of a graph's nodes, added in order. Only those that `admit` takes are kept."""

    def __init__(self, readouts: list[Callable[..., Any]], admit: Callable[[Node, Term], bool]):
        self._readouts, self._admit = readouts, admit
        self.found: dict[Node, Term] = {}

    def add(self, node: Node) -> None:
        """Find a node's term, if it has one."""
        if node.seen is None or (node.modes and not all(map(_is_harmless, node.modes))):
            return
        if (call := as_call(node, self._readouts)) is None:
            return
        for before in self._readings(call.subject):
            term = self._after(before, node, node.seen, call)
            if term and self._admit(node, term):
                self.found[node] = term
                return

    def _readings(self, arg: Any) -> list[Term]:
        """Return what an argument is: a term so far, and an array of floats in its own right."""
        if type(arg) is not Node:
            return []
        terms = [self.found[arg]] if arg in self.found else []
        # Libraries have answers, warnings and errors of their own for fewer than two values.
        if arg.seen and arg.shape and math.prod(arg.shape) > 1 and arg.seen.dtype in _PRECISION:
            terms.append(Term(arg, arg.seen.library, arg.seen.dtype))
        return terms

    def _after(self, term: Term, node: Node, seen: Seen, call: Call) -> Term | None:
        name = SYNONYMS.get(call.name, call.name)
        if not term.library and name != "item":
            return None
        dialect = catalog.DIALECTS.get(call.library or term.library)
        # A conversion may give the very tensor that it was given, which stays in its graph.
        converts = dialect and (call.name in dialect.conversions or call.name in dialect.flatteners)
        is_stopped = node.modes and any(map(torch.stops_gradients, node.modes))
        if is_stopped and not (converts and seen.library == "torch"):
            term = term.but(detached=True)
        if len(call.args) == 1 and type(second := call.args[0]) is Node and not node.kwargs:
            other = term if second is call.subject else self.found.get(second)
            if other and (both := _of_two(name, term, other, seen, node)):
                return both
        given = [*call.args, *node.kwargs.values()]
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        if given:
            options = {each for each in given if type(each) is Node}
            if not all(each.seen and each.seen.is_setting for each in options):
                return None
            term = term.but(options=term.options | options) if options else term
            args += map(_value, call.args)
            kwargs.update(zip(node.kwargs, map(_value, node.kwargs.values()), strict=True))
        if name == "item":
            return _as_number(term, seen) if not given else None
        if name == "size":
            plain = not (term.reduce or given) and seen.dtype == "int"
            return term.but(reduce="size", library="", dtype="int") if plain else None
        if not (dialect and seen.library and (moved := _in_library(term, seen, call))):
            return None
        if converts or call.name in dialect.detachers:
            return _converted(moved, node, seen, call.name, (args, kwargs), dialect)
        if term.reduce:
            is_root = name == "sqrt" and not given or name == "pow" and args == [0.5] and not kwargs
            return _square_root(moved, seen) if is_root else None
        if call.name in dialect.reductions and not node.shape:
            names = dialect.reductions[call.name].split()
            if len(args) > len(names):
                return None
            kwargs.update(zip(names, args, strict=False))
            narrow = term.narrow or (term.is_half and call.name not in dialect.widening)
            return _reduced(moved, node, narrow, name, kwargs, dialect.correction)
        return _mapped(moved, seen, name, args) if not kwargs else None


def _is_harmless(mode: Any) -> bool:
    """Tell whether a reduction may be taken out of a recorded `with` block."""
    return torch.stops_gradients(mode) or numpy.ignores_underflow(mode)


def _value(arg: Any) -> Any:
    return arg.seen.value if type(arg) is Node and arg.seen else arg


def _is_number(value: Any, *wanted: float) -> bool:
    return type(value) in (int, float) and value in wanted


def _in_library(term: Term, seen: Seen, call: Call) -> Term | None:
    """Follow values into the library of the node's result. Only NumPy takes the others' arrays."""
    # NumPy's reductions hand another library's array to that library's method.
    is_handed_over = call.library == "numpy" and call.name in (
        "max",
        "mean",
        "min",
        "std",
        "sum",
        "var",
    )
    if (
        call.library not in ("", seen.library)
        and not (is_handed_over and seen.library == "jax")
        and call.name != "device_get"
    ):
        return None
    root = term.root.seen
    if seen.library == term.library:
        return term.but(moved=True) if root and seen.device != root.device else term
    if seen.library != "numpy":
        return None
    refusals = [] if term.library != "torch" or term.detached else [torch.is_untracked]
    return term.but(library="numpy", conditions=term.conditions.union(refusals))


def _converted(
    term: Term, node: Node, seen: Seen, name: str, given: Any, dialect: Dialect
) -> Term | None:
    args, kwargs = given
    if term.of in MASKS:
        # Half precision cannot count far, and nor can a short integer.
        keeps = seen.dtype in (term.dtype, "float32", "float64", "int32", "int64")
        keeps = keeps and (not term.reduce or seen.dtype == term.dtype or "int" in term.dtype)
    else:
        keeps = seen.dtype == term.dtype or (not term.reduce and _holds(seen.dtype, term.dtype))
    if not keeps or "ndmin" in kwargs:
        return None
    if name in dialect.detachers:
        return term.but(detached=True)
    copies = (*term.copies, f"{name}{args}{kwargs}")
    if name in dialect.flatteners:
        if term.reduce or kwargs or args not in ([], [-1], [(-1,)]) or len(node.shape or ()) != 1:
            return None
        if name in dialect.viewers and term.copies:
            return None
        strides = [torch.is_contiguous] if name in dialect.viewers else []
        return term.but(flat=True, copies=copies, conditions=term.conditions.union(strides))
    if term.reduce and bool(node.shape):
        return None
    # The usual no-ops give the tensor itself, so a norm would still add in the same order.
    is_same = name in ("cpu", "float", "double") and seen.dtype == term.dtype
    # A transposition takes only some numbers of dimensions.
    by_rank = term.by_rank or name in ("t", "T", "transpose")
    return term.but(dtype=seen.dtype, copies=term.copies if is_same else copies, by_rank=by_rank)


def _mapped(term: Term, seen: Seen, name: str, args: list[Any]) -> Term | None:
    if name == "pow" and len(args) == 1 and _is_number(args[0], 2):
        name = "square"
    elif len(args) != (name in ("eq", "ne")) or (args and not _is_number(args[0], 0)):
        return None
    after = _MAPS.get((name, term.of))
    if after is None or seen.dtype != ("bool" if after in MASKS else term.dtype):
        return None
    narrow = after == "square" and term.is_half
    return term.but(of=after, dtype=seen.dtype, narrow=narrow)


def _of_two(name: str, term: Term, other: Term, seen: Seen, node: Node) -> Term | None:
    """Follow an operation whose two operands come from the same array."""
    if other.root is not term.root or seen.library != term.library:
        return None
    both = term.but(
        detached=term.detached and other.detached,
        by_rank=term.by_rank or other.by_rank,
        conditions=term.conditions | other.conditions,
        options=term.options | other.options,
    )
    if name == "div" and other.reduce == "size" and (term.reduce, term.sqrt) == ("sum", False):
        if seen.dtype not in _PRECISION:
            return None
        return both.but(
            reduce="mean", dtype=seen.dtype, narrow=term.narrow or term.is_half, order=None
        )
    if term.reduce or other.reduce or (other.copies, other.dtype) != (term.copies, term.dtype):
        return None
    if name == "logical_or" and {term.of, other.of} == {"nan", "inf"} and seen.dtype == "bool":
        return both.but(of="nonfinite")
    if name == "mul" and other.of == term.of:
        return _mapped(both, seen, "square", [])
    if name == "dot" and other.of == term.of and (squares := _mapped(both, seen, "square", [])):
        return _reduced(_without_autocast(squares), node, squares.narrow, "sum", {"axis": 0}, 0)
    return None


def _without_autocast(term: Term) -> Term:
    """Require that the caller's `autocast` does not choose another dtype for a result."""
    is_torch = term.library == "torch"
    return term.but(conditions=term.conditions | {torch.is_outside_autocast}) if is_torch else term


def _reduced(
    term: Term, node: Node, narrow: bool, name: str, given: dict[str, Any], correction: int
) -> Term | None:
    if (seen := node.seen) is None or given.pop("keepdims", False) or given.pop("keepdim", False):
        return None
    is_cast = given.pop("dtype", None) is not None  # The node's own dtype tells to what.
    if term.is_half and seen.device != "cpu":
        term = _without_autocast(term)
    if type(given.get("unbiased")) is int:  # In that position, a number is a dimension.
        given["dim"] = given.pop("unbiased")
    rank = 1 if term.flat else len(term.root.shape or ())
    axes = given.pop("axis", given.pop("dim", None))
    along = axes is not None
    order = given.pop("p", given.pop("ord", None)) if "norm" in name else None
    # With an order, `linalg.norm` of a matrix is a norm of matrices.
    if along or (name == "linalg.norm" and order is not None):
        is_whole = type(axes) is tuple and len(axes) == rank and "norm" not in name
        if rank != 1 and not is_whole and (along or order != "fro"):
            return None
        term = term.but(by_rank=term.by_rank or not term.flat)
    of, reduce, sqrt, spelled = term.of, name, False, None
    if name in ("std", "var"):
        for key in ("ddof", "correction", "unbiased"):
            value = given.pop(key, None)
            if type(value) is not (bool if key == "unbiased" else int) and value is not None:
                return None
            correction = correction if value is None else value
        if of != "value" or correction not in (0, 1):
            return None
        reduce, sqrt = "sample_var" if correction else "var", name == "std"
    elif "norm" in name:
        order = 2 if order is None or (type(order) is str and order == "fro") else order
        if of not in ("value", "abs") or not _is_number(order, *_NORMS):
            return None
        as_it_lies = of == "value" and not (term.copies or along) and seen.dtype == term.dtype
        (of, reduce), sqrt, spelled = _NORMS[order], order == 2, order if as_it_lies else None
    elif name in ("count_nonzero", "any", "all"):
        of = "nonzero" if of in ("value", "abs") else of
        reduce = {"count_nonzero": "sum", "any": "max", "all": "min"}[name]
        if of not in MASKS:
            return None
    elif of == "square" and name in ("min", "max"):
        return None
    if of in MASKS:
        fits = seen.dtype in ("float32", "float64") or (
            seen.dtype in ("int32", "int64", "int") if reduce == "sum" else reduce != "mean"
        )
        fits = fits and (seen.dtype == "bool" or reduce in ("sum", "mean"))
    else:
        fits = _holds(seen.dtype, term.dtype) if is_cast else seen.dtype == term.dtype
    if given or not fits:
        return None
    return term.but(
        of=of,
        reduce=reduce,
        sqrt=sqrt,
        order=spelled,
        dtype=seen.dtype,
        reduction=node,
        narrow=narrow,
    )


def _square_root(term: Term, seen: Seen) -> Term | None:
    never_negative = term.of == "square" or term.reduce in ("var", "sample_var")
    if not never_negative or term.sqrt or seen.dtype != term.dtype:
        return None
    return term.but(sqrt=True, narrow=term.narrow or term.is_half)


def _as_number(term: Term, seen: Seen) -> Term | None:
    """Follow `.item()` and the like. The dtype stays the one that the number was rounded to."""
    if term.reduce in ("", "size") or seen.library:
        return None
    kind = "float" if term.dtype in _PRECISION else "bool" if term.dtype == "bool" else "int"
    if seen.dtype == kind:
        return term.but(library="")
    is_count = (kind, seen.dtype) == ("int", "float")
    return term.but(library="", dtype="float64") if is_count else None
