"""Types to protobuf and back. protobuf is imported at first use."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, TypeVar

from tracetype.protocol import BuiltinType, TraceType

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from tracetype.protos.types_pb2 import SerializedTraceType

_S = TypeVar("_S", bound="type[Serializable]")


class Serializable(abc.ABC):
    """A type that can be stored. Pass the class to ``register_serializable`` to load it."""

    __slots__ = ()

    @classmethod
    @abc.abstractmethod
    def experimental_type_proto(cls) -> type[Message]:
        """Return the class of the message that this class is stored as."""

    @classmethod
    @abc.abstractmethod
    def experimental_from_proto(cls, proto: Any) -> Any:
        """Return the type that ``proto`` describes."""

    @abc.abstractmethod
    def experimental_as_proto(self) -> Message:
        """Return the message that describes this type."""


Serializable.register(BuiltinType)  # type: ignore[type-abstract]


def register_serializable(cls: _S) -> _S:
    """Let ``deserialize`` build ``cls`` from its message. A message can have only one class."""
    from tracetype import wire

    if not isinstance(cls, type) or not issubclass(cls, Serializable):
        raise ValueError("register_serializable takes a subclass of tracetype.Serializable.")
    wire.register(cls)
    return cls


def serialize(t: TraceType | Serializable) -> SerializedTraceType:
    """Return the message for a type. A ``ValueError`` gives the path to what cannot be stored."""
    from tracetype import wire

    return wire.pack(t)


def deserialize(proto: SerializedTraceType | bytes) -> TraceType:
    """Return the type in a message or its bytes, or raise ``ValueError``.

    Nothing that the message names is imported or run. So a user's class comes back as a name
    alone, and the result is then a supertype of the original.
    """
    from tracetype import wire

    return wire.load(proto)
