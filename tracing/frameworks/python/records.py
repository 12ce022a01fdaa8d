"""Makes a log record whose caller is known, which spares `logging` its search of the stack."""

import logging
from collections.abc import Callable
from logging import Logger
from typing import Any

# By the qualified name of a logger's method.
LEVELS = {
    "Logger.debug": logging.DEBUG, "Logger.info": logging.INFO, "Logger.warning": logging.WARNING,
    "Logger.error": logging.ERROR, "Logger.critical": logging.CRITICAL,
}  # fmt: skip


def logging_from(
    level: int, file: str, line: int, function: str, otherwise: Callable[..., None]
) -> Callable[..., None]:
    """Return what logs as a level's method does when it is called at that place, with no keywords.

    If anyone has replaced a step that this leaves out, or has switched the search off, it calls
    `otherwise`.
    """
    names = vars(logging)
    write, search = (
        each if getattr(each, "__globals__", None) is names else None
        for each in (vars(Logger).get("_log"), Logger.findCaller)
    )

    def log(logger: Any, message: Any, /, *args: Any) -> None:
        cls, own = type(logger), logger.__dict__
        is_stock = cls._log is write and cls.findCaller is search and names.get("_srcfile")
        if not is_stock or "_log" in own or "findCaller" in own:
            otherwise(logger, message, *args)
        elif logger.isEnabledFor(level):
            record = logger.makeRecord(
                logger.name, level, file, line, message, args, None, function, None, None
            )
            logger.handle(record)

    return log
