"""Other writers' interfaces, and logging from many ranks."""

from typing import TYPE_CHECKING

from tracing.lazy import export_lazily

if TYPE_CHECKING:
    from tracing.adapters.distributed import create_distributed_writer
    from tracing.adapters.lightning import LightningLogger as LightningLogger
    from tracing.adapters.metric_writer import MetricWriter
    from tracing.adapters.summary_writer import SummaryWriter

# LightningLogger is left out, because `import *` would then need Lightning.
__all__ = ["MetricWriter", "SummaryWriter", "create_distributed_writer"]

# Imported on first use, so that each adapter loads only its own libraries.
export_lazily(
    globals(),
    {
        ".distributed": "create_distributed_writer",
        ".lightning": "LightningLogger",
        ".metric_writer": "MetricWriter",
        ".summary_writer": "SummaryWriter",
    },
)
