"""Tells a listed stream, logger or progress bar from one that runs code of the user's."""

import functools
import io
import logging
import sys
from typing import Any, NamedTuple

from tracing import _native
from tracing.frameworks.packages import find, find_classes
from tracing.frameworks.rows import Footprint, words

# By module: the classes that an output may go through.
_PARTS = {
    "_io": "BufferedRandom BufferedWriter BytesIO FileIO StringIO TextIOWrapper _WindowsConsoleIO",
    "logging": """
        FileHandler Filter Formatter Logger NullHandler RootLogger StreamHandler _StderrHandler
    """,
    "logging.handlers": "RotatingFileHandler TimedRotatingFileHandler WatchedFileHandler",
    "absl.logging": "ABSLHandler ABSLLogger PythonFormatter PythonHandler",
    "colorlog": "ColoredFormatter",
    "rich.logging": "RichHandler",
    "ipykernel.iostream": "OutStream",
    "_pytest.capture": "CaptureIO EncodedFile",
    "_pytest.logging": """
        ColoredLevelFormatter DatetimeFormatter LogCaptureHandler _FileHandler
        _LiveLoggingNullHandler
    """,
    "tqdm.std": "tqdm",
    "tqdm.utils": "DisableOnWriteError",
    "tqdm.auto": "tqdm",
    "tqdm.notebook": "tqdm",
    "lightning.pytorch.callbacks.progress.tqdm_progress": "Tqdm",
    "pytorch_lightning.callbacks.progress.tqdm_progress": "Tqdm",
}
# Those that a user may set on one stream, logger, handler or bar, to get a word in.
_METHODS = words("critical display emit error filter flush format handle refresh write")
# A longer route may be a circle.
_MAX_PARTS = 256


class _Part(NamedTuple):
    """How an output goes through the instances of one class."""

    # An instance must not have these of its own.
    methods: tuple[str, ...]
    # The attributes that hold the next parts, or lists of them.
    leads: tuple[str, ...]
    # The attribute, if any, that must be true for the output to follow the last of those.
    gate: str | None = None


def _part(cls: type) -> _Part:
    methods = tuple(sys.intern(name) for name in _METHODS if hasattr(cls, name))
    if issubclass(cls, logging.Logger):
        return _Part(methods, ("filters", "handlers", "parent"), "propagate")
    leads = {
        logging.StreamHandler: ("filters", "formatter", "stream"),
        logging.Handler: ("filters", "formatter"),
        io.TextIOWrapper: ("buffer",),
        io.BufferedWriter: ("raw",),
        io.BufferedRandom: ("raw",),
        find("tqdm.std", "tqdm"): ("fp",),
        find("tqdm.utils", "DisableOnWriteError"): ("_wrapped",),
    }
    return _Part(methods, next((leads[base] for base in cls.__mro__ if base in leads), ()))


# The listed classes that have been seen to be loaded.
_known: dict[type, _Part] = {}


def _walk(output: Any, known: dict[type, _Part], limit: int) -> list[Any] | None:
    route = [output]
    for place, part in enumerate(route):
        if len(route) > limit:
            return None
        if place and type(part) is list:
            route += part
        elif found := known.get(type(part)):
            if not getattr(part, "__dict__", {}).keys().isdisjoint(found.methods):
                return None
            is_shut = found.gate and not getattr(part, found.gate, None)
            following = [
                getattr(part, name, None) for name in found.leads[: -1 if is_shut else None]
            ]
            route += [each for each in following if each is not None]
        else:
            return None
    return route


@functools.lru_cache(maxsize=1)
def _learn(modules_loaded: int) -> None:
    _known.update({cls: _part(cls) for cls in find_classes(_PARTS)})


def route_of(output: Any) -> list[Any] | None:
    """List the objects and lists that text goes through from a stream, a logger or a bar.

    Return None if one of them is not listed, or may run the user's code.
    """
    walk = _walk if _native.core is None else _native.core.route
    if (route := walk(output, _known, _MAX_PARTS)) is None:
        _learn(len(sys.modules))
        route = walk(output, _known, _MAX_PARTS)
    return route


ROUTE = Footprint(
    " ".join(_METHODS) + " filters formatter handlers parent propagate stream",
    (list,),
    parts=route_of,
)


@functools.cache
def _record_fields() -> frozenset[str]:
    return frozenset(vars(logging.LogRecord("", 0, "", 0, "", (), None))) | {"asctime", "message"}


def is_valid_extra(extra: Any) -> bool:
    """Tell whether `logging` is sure to take this as `extra`. It raises for a field of its own."""
    return extra is None or (type(extra) is dict and _record_fields().isdisjoint(extra))
