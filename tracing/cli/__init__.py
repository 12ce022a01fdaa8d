"""The `tracing` command, which reads anyone's TensorBoard logs."""

from tracing.cli.app import main

__all__ = ["main"]
