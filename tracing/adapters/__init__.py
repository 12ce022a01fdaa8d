"""Other writers' interfaces, and logging from many ranks."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracing.adapters.distributed import create_distributed_writer
    from tracing.adapters.lightning import LightningLogger as LightningLogger
    from tracing.adapters.metric_writer import MetricWriter
    from tracing.adapters.summary_writer import SummaryWriter

# LightningLogger is left out, because `import *` would then need Lightning.
__all__ = ["MetricWriter", "SummaryWriter", "create_distributed_writer"]

# Imported on first use, so that each adapter loads only its own libraries.
_HOMES = {
    "LightningLogger": "tracing.adapters.lightning",
    "MetricWriter": "tracing.adapters.metric_writer",
    "SummaryWriter": "tracing.adapters.summary_writer",
    "create_distributed_writer": "tracing.adapters.distributed",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
