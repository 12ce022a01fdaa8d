"""The one place that turns generated source into a function."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any

_serial = itertools.count(1)
# Numbers are reused because profilers, tracemalloc for one, keep every file name they have seen.
_free_numbers: list[int] = []
_shared: weakref.WeakValueDictionary[tuple[str, str], CodeType] = weakref.WeakValueDictionary()


def _release(cache: dict[str, Any], filename: str, number: int) -> None:
    cache.pop(filename, None)
    _free_numbers.append(number)


def compile_function(
    source: str, name: str, namespace: dict[str, Any], label: str
) -> Callable[..., Any]:
    """Run ``source`` with ``namespace`` as its globals, and return the function ``name``.

    Tracebacks show the source under the file name ``<label #n>`` for as long as the function's
    code lives. The function is not stored in ``namespace``, so the two form no reference cycle.
    """
    import linecache  # Pulls in the tokenizer, which ``import tracetype`` should not pay for.

    printable = "".join(c if c.isprintable() else "?" for c in label[:200])
    try:
        number = _free_numbers.pop()
    except IndexError:
        number = next(_serial)
    filename = f"<{printable} #{number}>"
    defined: dict[str, Any] = {}
    exec(compile(source, filename, "exec", dont_inherit=True), namespace, defined)
    function: Callable[..., Any] = defined[name]
    # An entry without a modification time survives ``linecache.checkcache``.
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    weakref.finalize(function.__code__, _release, linecache.cache, filename, number).atexit = False
    return function


def shared_code(source: str, name: str, label: str) -> CodeType:
    """Return the code of the function ``name``, compiled once for as long as anything holds it."""
    code = _shared.get((label, source))
    if code is None:
        code = _shared[label, source] = compile_function(source, name, {}, label).__code__
    return code
