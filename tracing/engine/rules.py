"""Where rules are registered, by the engine and by the layers above it."""

import importlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from tracing.engine.graph import Graph
from tracing.engine.marks import RULE_MODULES

F = TypeVar("F", bound=Callable[..., Any])

# By the callable's id: `rule(recorder, function, *args, **kwargs)` stands in for its call.
RULES: dict[int, Callable[..., Any]] = {}
# The same, for all the library functions of one role.
ROLE_RULES: dict[str, Callable[..., Any]] = {}
# Run after the engine's own clean-up of a graph, before it is ordered and compiled.
PASSES: list[Callable[[Graph], Graph]] = []
# Entered around a recording that is only for show, so that it leaves no output out.
REHEARSALS: list[Callable[[], AbstractContextManager[Any]]] = []


def rule_for(*functions: Any) -> Callable[[F], F]:
    """Register the rule for calls of these module-level functions or classes."""

    def register(rule: F) -> F:
        RULES.update(dict.fromkeys(map(id, functions), rule))
        return rule

    return register


def rule_for_role(role: str) -> Callable[[F], F]:
    """Register the rule for a role in `libraries.FUNCTIONS`."""

    def register(rule: F) -> F:
        ROLE_RULES[role] = rule
        return rule

    return register


def load_rules() -> None:
    """Import the modules that the upper layers have named with `marks.load_before_tracing`."""
    for module in RULE_MODULES:
        importlib.import_module(module)
