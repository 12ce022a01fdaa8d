"""Traced logging functions and TensorBoard summaries for NumPy, PyTorch and JAX."""

import importlib
from typing import TYPE_CHECKING, Any

from tracing import compat, logs, summary
from tracing.engine.marks import load_before_tracing

if TYPE_CHECKING:
    from tracetype import ArraySpec
    from tracing import adapters
    from tracing.engine.concrete import ConcreteFunction
    from tracing.engine.decorator import function
    from tracing.engine.errors import TraceError
    from tracing.engine.runner import run_functions_eagerly
    from tracing.engine.saved.loading import load
    from tracing.engine.saved.saving import save
    from tracing.engine.variable import Variable
    from tracing.summary.manager import SummaryManager
    from tracing.summary.statistics import StatsAggregator

__all__ = [
    "ArraySpec",
    "ConcreteFunction",
    "StatsAggregator",
    "SummaryManager",
    "TraceError",
    "Variable",
    "adapters",
    "compat",
    "function",
    "load",
    "logs",
    "run_functions_eagerly",
    "save",
    "summary",
]

# Imported on first use, so that a script which only logs starts quickly.
_HOMES = {
    "ArraySpec": "tracetype",
    "ConcreteFunction": "tracing.engine.concrete",
    "StatsAggregator": "tracing.summary.statistics",
    "SummaryManager": "tracing.summary.manager",
    "TraceError": "tracing.engine.errors",
    "Variable": "tracing.engine.variable",
    "function": "tracing.engine.decorator",
    "load": "tracing.engine.saved.loading",
    "run_functions_eagerly": "tracing.engine.runner",
    "save": "tracing.engine.saved.saving",
}

load_before_tracing("tracing.summary.traced")
load_before_tracing("tracing.summary.saved_ops")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "adapters":
            return importlib.import_module("tracing.adapters")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
