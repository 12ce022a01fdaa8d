"""Finds listed things in the libraries that are imported, and tells whose code is whose."""

import sys
from collections.abc import Mapping
from types import FunctionType
from typing import Any

# The packages whose own classes are taken not to change, and whose modules may load a name at its
# first use. Where a package is installed makes no difference.
_TRUSTED = sys.stdlib_module_names | {
    "attr", "attrs", "einops", "flax", "function_cache", "jax", "jaxlib", "ml_collections",
    "ml_dtypes", "numpy", "omegaconf", "optax", "scipy", "sklearn", "torch", "torchvision", "tqdm",
    "tracetype", "tracing",
}  # fmt: skip

MISSING: Any = object()
_IMMUTABLE_TYPE = 1 << 8


def package_of(module: object) -> str:
    """Return the first part of a module's name."""
    return module.partition(".")[0] if type(module) is str else ""


def is_library(module: object) -> bool:
    """Tell whether the module of this name belongs to a listed package."""
    return package_of(module) in _TRUSTED


def is_library_code(function: Any) -> bool:
    """Tell a listed package's Python function from one of the user's, even under `wraps`."""
    return type(function) is FunctionType and is_library(function.__globals__.get("__name__"))


def is_immutable(cls: type) -> bool:
    """Tell whether nobody can change a class. Only C code can make such a one."""
    return bool(cls.__flags__ & _IMMUTABLE_TYPE)


def is_lasting(cls: type) -> bool:
    """Tell whether a class is a listed package's, so that holding it keeps nothing else alive."""
    if is_immutable(cls):
        return True
    module = cls.__module__
    return is_library(module) and vars(sys.modules.get(module, sys)).get(cls.__name__) is cls


def find(module: str, path: str) -> Any:
    """Return what a dotted path names in a module, or None. It imports and runs nothing."""
    found = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def find_classes(table: Mapping[str, str]) -> tuple[type, ...]:
    """Return the classes that are loaded, of those that a table names for each module."""
    found = (find(module, path) for module, paths in table.items() for path in paths.split())
    return tuple(cls for cls in found if cls is not None)


def class_attribute(cls: type, name: str, after: type | None = None) -> Any:
    """Look a name up along a class's bases without running a descriptor, or return `MISSING`."""
    bases = cls.__mro__
    for base in bases[bases.index(after) + 1 :] if after else bases:
        if name in base.__dict__:
            return base.__dict__[name]
    return MISSING
