"""The rows of all libraries together, and how to find the one for a callable or a member."""

import functools
import sys
from types import FunctionType
from typing import Any

from tracing.frameworks.jax import operations as jax
from tracing.frameworks.jax.spellings import DIALECT as JAX_DIALECT
from tracing.frameworks.numpy import operations as numpy
from tracing.frameworks.numpy.spellings import DIALECT as NUMPY_DIALECT
from tracing.frameworks.packages import find, is_library, is_library_code, package_of
from tracing.frameworks.python import operations as python
from tracing.frameworks.rows import Operation
from tracing.frameworks.torch import operations as torch
from tracing.frameworks.torch.spellings import DIALECT as TORCH_DIALECT

FUNCTIONS = [*python.FUNCTIONS, *numpy.FUNCTIONS, *torch.FUNCTIONS, *jax.FUNCTIONS]
_MEMBERS = [*python.MEMBERS, *numpy.MEMBERS, *torch.MEMBERS, *jax.MEMBERS]
METHODS = {(row.home, row.path): row for row in _MEMBERS if "attribute" not in row.role}
# By name alone, since a replay may meet another library's array than the recording did.
ATTRIBUTES = {row.path: row for row in _MEMBERS if "attribute" in row.role}
DISPUTED_METHODS = frozenset(row.path for row in _MEMBERS if row.disputed)

# By module: the classes of arrays, which count exactly, since a subclass may override anything.
ARRAYS = numpy.ARRAYS | torch.ARRAYS | jax.ARRAYS
# Immutable values whose operators are pure. So is a subclass that adds no special method.
ATOMS = python.ATOMS | numpy.ATOMS | torch.ATOMS | jax.ATOMS
DIALECTS = {"numpy": NUMPY_DIALECT, "torch": TORCH_DIALECT, "jax": JAX_DIALECT}

# With one of these keywords a call is not pure, or its result is not fresh.
WRITING_KEYWORDS = frozenset({"inplace", "out"})
DOUBTFUL_KEYWORDS = frozenset({"copy", "overwrite_input", "requires_grad"})

# Holding each callable keeps its id its own.
_found: dict[int, tuple[Operation, Any]] = {}


def _is_genuine(function: Any) -> bool:
    """Tell a library's own callable from a mock or a wrapper that a user has put in its place."""
    if type(function) is FunctionType:
        return is_library_code(function)
    maker = type(function).__module__
    return is_library(maker) and package_of(maker) not in ("functools", "unittest")


@functools.lru_cache(maxsize=1)
def _find_all(modules_loaded: int) -> None:
    """Find the listed callables. Any import may have added some, so this runs again after one."""
    # Of two names for one function, the one that allows more counts.
    for row in sorted(FUNCTIONS, key=lambda row: (row.saved is None, not row.fresh)):
        function = find(row.home, row.path) if row.home in sys.modules else None
        if function is not None and id(function) not in _found and _is_genuine(function):
            _found[id(function)] = row, function


def row_of(function: Any) -> Operation | None:
    """Return a callable's row, if it has one."""
    if id(function) not in _found:
        _find_all(len(sys.modules))
    return _found[id(function)][0] if id(function) in _found else None


def role_of(function: Any) -> str | None:
    """Return a listed callable's role."""
    row = row_of(function)
    return row.role if row else None


def _home(module: object) -> str:
    package = package_of(module)
    return jax.ALIASES.get(package, package)


def library_name(cls: type) -> str:
    """Return the home of the rows for a class of array, number or atom."""
    return _home(cls.__module__)


@functools.lru_cache(maxsize=1024)
def method_row(module: str, name: str) -> Operation | None:
    """Return the row of a method of an array, a number or an atom, by its class's module."""
    return METHODS.get((_home(module), name))
