"""Traced logging functions and TensorBoard summaries for NumPy, PyTorch and JAX."""

from typing import TYPE_CHECKING

from tracing import compat, logs, summary
from tracing.engine.marks import load_before_tracing
from tracing.lazy import export_lazily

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
export_lazily(
    globals(),
    {
        ".": "adapters",
        ".engine.concrete": "ConcreteFunction",
        ".engine.decorator": "function",
        ".engine.errors": "TraceError",
        ".engine.runner": "run_functions_eagerly",
        ".engine.saved.loading": "load",
        ".engine.saved.saving": "save",
        ".engine.variable": "Variable",
        ".summary.manager": "SummaryManager",
        ".summary.statistics": "StatsAggregator",
        "tracetype": "ArraySpec",
    },
)

load_before_tracing("tracing.summary.traced")
load_before_tracing("tracing.summary.saved_ops")
