"""Summaries in a SQLite database, in TensorFlow's schema."""

from tracing.logs.database.writer import open_database

__all__ = ["open_database"]
