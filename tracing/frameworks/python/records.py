"""Makes a log record whose caller is known, which spares `logging` its search of the stack."""

import logging
import os
from collections.abc import Callable
from logging import Logger
from typing import Any

# By the qualified name of a logger's method.
LEVELS = {
    "Logger.debug": logging.DEBUG, "Logger.info": logging.INFO, "Logger.warning": logging.WARNING,
    "Logger.error": logging.ERROR, "Logger.critical": logging.CRITICAL,
}  # fmt: skip


def logging_from(
    method: Callable[..., None], level: int, file: str, line: int, function: str
) -> Callable[..., None]:
    """Return what logs as a level's method does when it is called at that place, with no keywords.

    It calls the method after all if anyone has changed the search, or the step that makes it.
    """
    names, source = vars(logging), os.path.normcase(logging.addLevelName.__code__.co_filename)
    write, search, start = (
        each if getattr(each, "__globals__", None) is names else None
        for each in (vars(Logger).get("_log"), Logger.findCaller, logging.currentframe)
    )

    def log(logger: Any, message: Any, /, *args: Any) -> None:
        cls, own = type(logger), logger.__dict__
        if (
            cls._log is not write
            or cls.findCaller is not search
            or "_log" in own
            or "findCaller" in own
            or logging.currentframe is not start
            or names.get("_srcfile") != source
        ):
            method(logger, message, *args)
        elif logger.isEnabledFor(level):
            record = logger.makeRecord(
                logger.name, level, file, line, message, args, None, function, None, None
            )
            logger.handle(record)

    return log
