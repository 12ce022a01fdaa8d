"""Literal values to protobuf and back."""

from __future__ import annotations

import datetime
import decimal
import fractions
import math
import pathlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tracetype.errors import SerializationError
from tracetype.leaves import Literal
from tracetype.protos.types_pb2 import SerializedLiteral
from tracetype.reprs import describe


def encode_text(text: str) -> bytes:
    """Return UTF-8 that can carry lone surrogates."""
    return text.encode("utf-8", "surrogatepass")


def decode_text(data: bytes) -> str:
    """Undo ``encode_text``."""
    return data.decode("utf-8", "surrogatepass")


def _numpy() -> Any:
    import numpy

    return numpy


def _numpy_scalar(dtype: str, data: str | bytes) -> Any:
    known = _numpy().dtype(dtype)
    if known.kind in "US":
        return known.type(data[:])
    if known.kind not in "biufcmM":
        raise SerializationError(f"a NumPy value of dtype {describe(dtype)} cannot be stored.")
    return _numpy().frombuffer(data, known)[0]


def _moment(value: Any) -> tuple[str, int]:
    return value.isoformat(), value.fold


# The parts of a value, by its class; and how to put them together, by the name of that class.
_PARTS: dict[type, Callable[[Any], Sequence[Any]]] = {
    complex: lambda v: (v.real, v.imag),
    range: lambda v: (v.start, v.stop, v.step),
    type(...): lambda v: (),
    decimal.Decimal: lambda v: (str(v),),
    fractions.Fraction: lambda v: (v.numerator, v.denominator),
    datetime.date: lambda v: (v.year, v.month, v.day),
    datetime.timedelta: lambda v: (v.days, v.seconds, v.microseconds),
    datetime.datetime: _moment,
    datetime.time: _moment,
    pathlib.PurePosixPath: lambda v: (str(v),),
    pathlib.PureWindowsPath: lambda v: (str(v),),
    type(pathlib.Path()): lambda v: (str(v),),
}
_BUILDERS: dict[str, Callable[..., Any]] = {
    "complex": complex,
    "range": range,
    "ellipsis": lambda: ...,
    "Decimal": decimal.Decimal,
    "Fraction": lambda top, bottom: fractions.Fraction(top, bottom),
    "date": datetime.date,
    "timedelta": datetime.timedelta,
    "datetime": lambda text, fold: datetime.datetime.fromisoformat(text).replace(fold=fold),
    "time": lambda text, fold: datetime.time.fromisoformat(text).replace(fold=fold),
    "PurePosixPath": pathlib.PurePosixPath,
    "PureWindowsPath": pathlib.PureWindowsPath,
    "PosixPath": pathlib.Path,
    "WindowsPath": pathlib.Path,
    "numpy.dtype": lambda text: _numpy().dtype(text),
    "numpy.generic": _numpy_scalar,
}


def _compound(value: Any) -> tuple[str, Sequence[Any]] | None:
    cls, numpy = type(value), sys.modules.get("numpy")
    if any(cls is known for known in _PARTS):
        return cls.__name__, _PARTS[cls](value)
    if numpy is not None and issubclass(cls, numpy.dtype):
        return "numpy.dtype", (value.str,)
    if numpy is not None and issubclass(cls, numpy.generic):
        data = str.__str__(value) if isinstance(value, str) else value.tobytes()
        return "numpy.generic", (value.dtype.str, data)
    return None


def _encode(value: Any) -> SerializedLiteral:
    cls = type(value)
    if value is None:
        return SerializedLiteral(none_value=True)
    if cls is bool:
        return SerializedLiteral(bool_value=value)
    if cls is int:
        size = value.bit_length() // 8 + 1
        return SerializedLiteral(int_value=value.to_bytes(size, "big", signed=True))
    if cls is float:
        return SerializedLiteral(float_value=value if value == value else math.nan)
    if cls is str:
        return SerializedLiteral(str_value=encode_text(value))
    if cls is bytes:
        return SerializedLiteral(bytes_value=value)
    if cls is tuple:
        return SerializedLiteral(tuple_value=SerializedLiteral.Items(items=map(_encode, value)))
    if cls is frozenset:
        items = sorted(map(_encode, value), key=SerializedLiteral.SerializeToString)
        return SerializedLiteral(frozenset_value=SerializedLiteral.Items(items=items))
    if (compound := _compound(value)) is not None:
        kind, parts = compound
        proto = SerializedLiteral(
            compound_value=SerializedLiteral.Compound(kind=kind, parts=map(_encode, parts))
        )
        # A named time zone or a structured dtype, say, would come back as something else.
        if Literal(_decode(proto)) == Literal(value):
            return proto
    raise SerializationError(
        f"the literal {describe(value)} cannot be stored. Use a standard value in its place, "
        "or give its class a Serializable type."
    )


def _decode(proto: SerializedLiteral) -> Any:
    field = proto.WhichOneof("value")
    if field == "none_value":
        return None
    if field in ("bool_value", "float_value", "bytes_value"):
        return getattr(proto, field)
    if field == "int_value":
        return int.from_bytes(proto.int_value, "big", signed=True)
    if field == "str_value":
        return decode_text(proto.str_value)
    if field == "tuple_value":
        return tuple(map(_decode, proto.tuple_value.items))
    if field == "frozenset_value":
        return frozenset(map(_decode, proto.frozenset_value.items))
    if field == "compound_value" and proto.compound_value.kind in _BUILDERS:
        return _BUILDERS[proto.compound_value.kind](*map(_decode, proto.compound_value.parts))
    raise SerializationError("this kind of literal is unknown. Try a newer release of tracetype.")


def encode_literal(literal: Literal) -> SerializedLiteral:
    """Return the message for a literal."""
    if literal._enum is None:
        return _encode(literal.value)
    named, key = literal._value
    name = encode_text(literal._enum.name)
    return SerializedLiteral(
        enum_value=SerializedLiteral.EnumMember(class_name=name, named=named, key=_encode(key))
    )


def decode_literal(proto: SerializedLiteral) -> Literal:
    """Undo ``encode_literal``. An enum member comes back without its class."""
    if not proto.HasField("enum_value"):
        return Literal(_decode(proto))
    member = proto.enum_value
    return Literal._lost_member(decode_text(member.class_name), (member.named, _decode(member.key)))
