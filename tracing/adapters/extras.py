"""Optional libraries, imported when a method needs them."""

import importlib
from typing import Any

_PACKAGES = {"PIL": "pillow"}


def require(module: str, purpose: str) -> Any:
    """Import `module`, or raise an ImportError that says what to install."""
    top = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != top:
            raise
        package = _PACKAGES.get(top, top)
        message = f"{purpose} needs {package}: pip install {package}"
        raise ModuleNotFoundError(message, name=top) from error
