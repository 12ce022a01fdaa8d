"""What counts as a local path, and as an event file."""

import os
import re

AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# Two letters at least, to leave Windows drives alone; "::" chains file systems in fsspec.
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+(::[A-Za-z0-9+.-]+)*://")
# What pathlib makes of a URL.
_COLLAPSED_URL = re.compile(r"(s3a?|gs|gcs|az|abfss?|hdfs|https?|s?ftp|memory|file):[/\\]")


def path_text(path: AnyPath) -> str:
    """Return a str, bytes or PathLike path as text."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"expected a path as str, bytes or PathLike, got {type(path).__name__}")
    return os.fsdecode(path)


def is_url(path: str) -> bool:
    """Tell whether `path` names a scheme, such as `s3://bucket/run`."""
    return _URL.match(path) is not None


def local_path(path: AnyPath) -> str:
    """Return a local path as text. A URL is refused, so that it never becomes a folder."""
    text = path_text(path)
    if not text:
        raise ValueError("the path is empty; use '.' for the current directory")
    if is_url(text):
        raise ValueError(f"{text!r} is a URL; give a local path")
    if _COLLAPSED_URL.match(text):
        raise ValueError(
            f"{text!r} looks like a URL that pathlib has shortened; pass a URL as a str, or start "
            "a local path with './'"
        )
    return text


def is_event_file(name: str) -> bool:
    """Tell whether TensorBoard reads a file of this base name."""
    return "tfevents" in name
