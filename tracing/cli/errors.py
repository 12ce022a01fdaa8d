"""How a command ends."""

import importlib
from typing import Any

from tracing.logs.extras import install_hint

OK = 0
DAMAGED = 1
FAILED = 2
INTERRUPTED = 130  # What shells report for SIGINT and SIGPIPE.
PIPE_CLOSED = 141


class UserError(Exception):
    """A mistake that the user can put right. The message says how."""

    status = FAILED


class DamageError(UserError):
    """Damage at which a command stops."""

    status = DAMAGED


def explain(error: Exception) -> str:
    """Return an error's message without Python's decoration."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename!r}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def require(module: str, extra: str, purpose: str) -> Any:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs {module.partition('.')[0]} ({error}); {install_hint(extra)}"
        ) from None
