"""One run from the many ranks of a `torch.distributed` job."""

from tracing.adapters.distributed.writer import create_distributed_writer

__all__ = ["create_distributed_writer"]
