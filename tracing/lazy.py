"""Lets a package import a public name only when it is first used, which keeps start-up short."""

import importlib
from collections.abc import Mapping
from typing import Any


def export_lazily(namespace: dict[str, Any], homes: Mapping[str, str]) -> None:
    """Give a package, by its globals, the names that each module in `homes` lists.

    A module that starts with a dot is relative to the package. The package's own submodules are
    listed under `"."`. Type checkers see none of this, and need the same imports written out.
    """
    package = namespace["__name__"]
    home_of = {name: module for module, names in homes.items() for name in names.split()}

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if home_of[name] == ".":
            return importlib.import_module(f".{name}", package)
        namespace[name] = getattr(importlib.import_module(home_of[name], package), name)
        return namespace[name]

    namespace["__getattr__"] = load
    namespace["__dir__"] = lambda: sorted({*namespace, *namespace["__all__"]})
