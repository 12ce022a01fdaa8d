"""Optional libraries, imported when a method needs them."""

import importlib
from typing import Any

from tracing.logs.extras import install_hint

_EXTRAS = {"PIL": ("Pillow", "images"), "matplotlib": ("matplotlib", "plot")}


def require(module: str, purpose: str) -> Any:
    """Import `module`, or raise an ImportError that says what to install."""
    top = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != top:
            raise
        if top in _EXTRAS:
            package, extra = _EXTRAS[top]
            message = f"{purpose} needs {package}; {install_hint(extra)}"
        else:
            message = f"{purpose} needs {top}: pip install {top}"
        raise ModuleNotFoundError(message, name=top) from error
