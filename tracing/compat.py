"""Conversions between text, bytes and paths, under TensorFlow's names."""

import os
from typing import Any

__all__ = ["as_bytes", "as_str", "as_str_any", "as_text", "path_to_str"]


def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    """Return text encoded, and bytes as they are. Anything else is a TypeError."""
    if isinstance(bytes_or_text, str):
        return bytes_or_text.encode(encoding)
    if isinstance(bytes_or_text, bytes | bytearray):
        return bytes(bytes_or_text)
    raise _not_a_string(bytes_or_text)


def as_text(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> str:
    """Return bytes decoded, and text as it is. Anything else is a TypeError."""
    if isinstance(bytes_or_text, str):
        return bytes_or_text
    if isinstance(bytes_or_text, bytes | bytearray):
        return bytes_or_text.decode(encoding)
    raise _not_a_string(bytes_or_text)


as_str = as_text


def as_str_any(value: object, encoding: str = "utf-8") -> str:
    """Return bytes decoded, and `str(value)` for anything else."""
    return value.decode(encoding) if isinstance(value, bytes | bytearray) else str(value)


def path_to_str(path: Any) -> Any:
    """Return a `PathLike` as text, and anything else as it is."""
    return os.fsdecode(path) if isinstance(path, os.PathLike) else path


def _not_a_string(value: object) -> TypeError:
    return TypeError(
        f"Expected binary or unicode string, got {type(value).__name__}; "
        "use as_str_any() to convert any value"
    )
