"""Tells a library's object from one into which the user has hooked code of their own."""

import logging
from types import FunctionType
from typing import Any

from tracing.engine import libraries
from tracing.engine.knowledge import class_attribute, is_lasting, is_library_file


def is_stock_logger(logger: Any) -> bool:
    """Tell whether a record that goes to this logger meets none of the user's code."""
    parts = [logger, *logger.filters]
    while logger is not None:
        for handler in logger.handlers:
            parts += [handler, handler.formatter, getattr(handler, "stream", None)]
            parts += handler.filters
        logger = logger.parent if logger.propagate else None
    classes = set(map(type, parts))
    return (
        FunctionType not in classes
        and all(map(is_lasting, classes))
        and logging.getLogRecordFactory() is logging.LogRecord
    )


def is_stock_module(module: Any, with_hooks: bool) -> bool:
    """Tell whether listing a PyTorch module's members runs none of the user's code."""
    waiting, seen = [module], set()
    while waiting:
        module = waiting.pop()
        if module is None or id(module) in seen:
            continue
        seen.add(id(module))
        if with_hooks and any(vars(module).get(name) for name in libraries.MODULE_HOOKS.split()):
            return False
        for name in () if is_lasting(type(module)) else libraries.MODULE_LISTERS.split():
            method = class_attribute(type(module), name)
            if type(method) is FunctionType and not is_library_file(method.__code__.co_filename):
                return False
        waiting += vars(module).get("_modules", {}).values()
    return True
