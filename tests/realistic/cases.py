"""The register of realistic logging functions."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MODULES = {"numpy": "with_numpy", "torch": "with_torch", "jax": "with_jax"}
_CASES = []


class Case(NamedTuple):
    """`build(decorate, rng)` returns the function, and what gives its arguments at a step."""

    name: str
    library: str
    build: Callable


def case(build):
    library = build.__module__.rpartition("with_")[2]
    _CASES.append(Case(f"{library}.{build.__name__}", library, build))
    return build


def all_cases():
    """Return the cases of the libraries that are installed."""
    for library, module in MODULES.items():
        if importlib.util.find_spec(library):
            importlib.import_module(f"tests.realistic.{module}")
    return list(_CASES)


def floats(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)
