"""Makes our frames look like the user's, which warnings, log records and tracebacks then name."""

import builtins
import functools
import itertools
import operator
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from tracing.engine.errors import Site
from tracing.engine.graph.assembly import line_table
from tracing.engine.graph.primitives import call_method, with_item


def moved(code: CodeType, site: Site, lines: dict[int, int]) -> CodeType:
    """Put code in a site's file and function. `lines` maps its lines; the rest get the site's."""
    runs, start = [], 0
    for own, ranges in itertools.groupby(code.co_lines(), operator.itemgetter(2)):
        *_, (_, end, _) = ranges
        runs.append(((end - start) // 2, lines.get(own or 0, site.line)))
        start = end
    return code.replace(
        co_filename=site.file,
        co_firstlineno=site.line,
        co_name=site.function,
        co_qualname=site.function,
        co_linetable=line_table(runs, site.line),
    )


def globals_at(site: Site) -> dict[str, Any]:
    """Return the globals in which `warnings` looks for a module's name and what it has shown."""
    names = getattr(sys.modules.get(site.module), "__dict__", None)
    return names if type(names) is dict else {"__name__": site.module, "__builtins__": builtins}


def _relay(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


@functools.lru_cache(maxsize=2048)
def relay_at(site: Site, template: Callable[..., Any] = _relay) -> Callable[..., Any]:
    """Return a function that calls its first argument from a site, or another `template` there."""
    return FunctionType(moved(template.__code__, site, {}), globals_at(site))


def call_at(site: Site, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a node's target with no frame of ours between the site and the library."""
    if target is with_item:
        return relay_at(site, with_item)(*args)
    if target is call_method:
        target, args = getattr(args[0], args[1]), args[2:]
    return relay_at(site)(target, *args, **kwargs)
