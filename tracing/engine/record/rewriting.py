"""Rewrites the copy of a function that the recorder enters, where placeholders alone cannot see.

Python makes text with instructions that insist on real strings, so those become calls of rules.
So does the lookup of an operator by its name, as in `(2.0).__mul__`.
And no `except` or `finally` clause may handle an exception, since any exception means a plain call.
"""

import sys
from types import CodeType
from typing import Any

import attrs

from tracing.engine.graph.assembly import Step, assemble, disassemble
from tracing.engine.graph.primitives import BINARY_METHODS

_MATMUL = next(s for s in disassemble((lambda a, b: a @ b).__code__) if s.name == "BINARY_OP")
_CONVERSIONS = (None, str, repr, ascii)


class _Hook:
    """Calls a rule on `operands @ hook`. Unlike a call, that is the same in every CPython."""

    def __init__(self, rule: str, *options: Any) -> None:
        self._rule, self._options = rule, options

    def __rmatmul__(self, operands: tuple[Any, ...]) -> Any:
        recorder = sys._getframe(1).f_globals.recorder  # type: ignore[attr-defined]
        return recorder.rules.methods[self._rule](recorder, *self._options, *operands)


def _hook_for(step: Step) -> tuple[int, _Hook] | None:
    """Return how many operands an instruction takes, and the hook that replaces it, if any."""
    match step.name:
        case "FORMAT_VALUE":
            return 1 + (step.arg >> 2 & 1), _Hook("format field", _CONVERSIONS[step.arg & 3])
        case "FORMAT_SIMPLE" | "FORMAT_WITH_SPEC":
            return 1 + (step.name != "FORMAT_SIMPLE"), _Hook("format field", None)
        case "CONVERT_VALUE":
            return 1, _Hook("format field", _CONVERSIONS[step.arg])
        case "BUILD_STRING":
            return step.arg, _Hook("join fields")
        case "BINARY_OP" if step.meaning in ("%", "%="):
            return 2, _Hook("percent", step.meaning == "%=")
        case "LOAD_ATTR" | "LOAD_METHOD" if step.meaning in ("format", "join"):
            return 1, _Hook("template")
        case "LOAD_ATTR" | "LOAD_METHOD" if step.meaning in BINARY_METHODS:
            return 1, _Hook("operator's owner", step.meaning)
    return None


def _is_in_try(step: Step, tries: set[Step]) -> bool:
    seen = set()
    while step.handler and step not in seen:
        seen.add(step)
        step = step.handler[0]
        if step in tries:
            return True
    return False


def rewritten(code: CodeType, in_try: dict[int, set[int]]) -> CodeType:
    """Return the code to enter. `in_try` gets, by each code's id, the units that a `try` covers."""
    constants = [rewritten(c, in_try) if isinstance(c, CodeType) else c for c in code.co_consts]
    old, steps, tries = disassemble(code), [], set()
    for step, following in zip(old, [*old[1:], old[-1]], strict=True):
        # The step itself comes first, since jumps lead to it.
        steps.append(step)
        added: list[Step] = []
        if step.name == "PUSH_EXC_INFO" and following.name != "WITH_EXCEPT_START":
            tries.add(step)
            added = [Step("RERAISE")]
        elif found := _hook_for(step):
            added = [Step("LOAD_CONST", len(constants)), attrs.evolve(_MATMUL)]
            added += [attrs.evolve(step)] if step.name.startswith("LOAD") else []
            step.name, step.arg, step.caches = "BUILD_TUPLE", found[0], 0
            constants.append(found[1])
        for each in added:
            each.line, each.handler = step.line, step.handler
        steps += added
    if len(steps) == len(old) and all(map(lambda a, b: a is b, constants, code.co_consts)):
        return code
    new, places = assemble(code, steps, constants, more_stack=2)
    if tries:
        in_try[id(new)] = {unit for s in steps if _is_in_try(s, tries) for unit in places[s]}
    return new
