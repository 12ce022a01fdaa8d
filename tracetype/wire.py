"""The built-in types to protobuf and back, and the table of users' messages."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError, Message

from tracetype.builtin_containers import Dict, List, Set, Slice, Tuple
from tracetype.container import STANDARD_CLASSES, Container, Key
from tracetype.errors import MAX_DEPTH, SerializationError
from tracetype.instances import ClassRef
from tracetype.leaves import Literal, Scalar, Weakref
from tracetype.protocol import TraceType, show
from tracetype.protos import types_pb2 as pb
from tracetype.records import Attrs, Dataclass, NamedTuple, Record, Registered, Subclass
from tracetype.reprs import describe, printable
from tracetype.serialization import Serializable
from tracetype.specs import ArraySpec, Shape, VariableSpec
from tracetype.wire_literals import decode_literal, decode_text, encode_literal, encode_text

# These names are stored, so they stay as they are even if a class is renamed.
_KINDS: dict[str, type[Container]] = {
    "Tuple": Tuple,
    "List": List,
    "Dict": Dict,
    "Set": Set,
    "Slice": Slice,
    "NamedTuple": NamedTuple,
    "Attrs": Attrs,
    "Dataclass": Dataclass,
    "Subclass": Subclass,
    "Registered": Registered,
}
_KIND_NAMES = {kind: name for name, kind in _KINDS.items()}
_STANDARD_KINDS = {"tuple": Tuple, "list": List, "set": Set, "frozenset": Set, "slice": Slice}
_NAMED_CLASSES: dict[str, Any] = STANDARD_CLASSES | {
    c.__name__: c for c in (bool, int, float, complex, str, bytes)
}
_NEWER = "Try a newer release of tracetype."
_SIGNS_OF_DAMAGE = (
    DecodeError,
    ValueError,
    TypeError,
    LookupError,
    ArithmeticError,
    RuntimeError,
    SyntaxError,
)
_user_classes: dict[str, Any] = {}


def _encode_shape(shape: Shape) -> pb.SerializedShape | None:
    if shape is None:
        return None
    return pb.SerializedShape(sizes=[-1 if size is None else size for size in shape])


def _decode_shape(proto: Any) -> Shape:
    if not proto.HasField("shape"):
        return None
    return tuple(None if size < 0 else size for size in proto.shape.sizes)


def _optional(proto: Message, field: str) -> Any:
    return getattr(proto, field) if proto.HasField(field) else None


def _encode_array(t: ArraySpec) -> Message:
    return pb.SerializedArraySpec(
        shape=_encode_shape(t.shape),
        dtype=t.dtype,
        name=None if t.name is None else encode_text(t.name),
        library=t.library,
        device=t.device,
        variant=t.variant,
    )


def _decode_array(proto: pb.SerializedArraySpec) -> TraceType:
    name = decode_text(proto.name) if proto.HasField("name") else None
    # The constructor checks all but the dtype, which may belong to a library that is not loaded.
    library, device = _optional(proto, "library"), _optional(proto, "device")
    spec = ArraySpec(_decode_shape(proto), name=name, library=library, device=device)
    return ArraySpec._make(spec.shape, proto.dtype, name, library, spec.device, proto.variant)


def _encode_variable(t: VariableSpec) -> Message:
    return pb.SerializedVariableSpec(
        shape=_encode_shape(t.shape), dtype=t.dtype, trainable=t.trainable, alias_id=t.alias_id
    )


def _decode_variable(proto: pb.SerializedVariableSpec) -> TraceType:
    alias_id = _optional(proto, "alias_id")
    spec = VariableSpec(_decode_shape(proto), trainable=proto.trainable, alias_id=alias_id)
    spec.dtype = proto.dtype
    return spec


def _encode_weakref(t: Weakref) -> Message:
    for name, cls in _NAMED_CLASSES.items():
        if t.ref() is cls:
            return pb.SerializedStandardClass(name=name)
    raise SerializationError(
        f"{t!r} names an object of this process, so it cannot be stored. Pass plain data, or "
        "give the class a Serializable type."
    )


def _encode_key(key: Key) -> pb.SerializedContainer.Key:
    if isinstance(key, str):
        return pb.SerializedContainer.Key(text=encode_text(key))
    return pb.SerializedContainer.Key(constant=pack(key))


def _decode_key(proto: pb.SerializedContainer.Key, depth: int) -> Key:
    return _unpack(proto.constant, depth) if proto.HasField("constant") else decode_text(proto.text)


def _encode_container(t: Container) -> Message:
    if type(t) not in _KIND_NAMES:
        raise SerializationError(f"{show(t)} is bound to an object, so it cannot be stored.")
    proto = pb.SerializedContainer(
        kind=_KIND_NAMES[type(t)],
        class_name=encode_text(t.cls.name),
        standard_class=t.has_standard_class(),
        state=map(encode_text, t.state),
        extra=None if t.extra is None else _encode_key(t.extra),
    )
    for index, child in enumerate(t.children):
        try:
            proto.children.append(pack(child))
            if index < len(t.keys):
                proto.keys.append(_encode_key(t.keys[index]))
        except SerializationError as error:
            error.steps.insert(0, t.step(index))
            raise
    return proto


def _decode_container(proto: pb.SerializedContainer, depth: int = 0) -> TraceType:
    if depth > MAX_DEPTH:
        raise SerializationError(f"nested more than {MAX_DEPTH} deep.")
    kind, name = _KINDS.get(proto.kind), decode_text(proto.class_name)
    if kind is None or (proto.standard_class and name not in STANDARD_CLASSES):
        raise SerializationError(f"the container {describe(proto.kind)} is unknown. {_NEWER}")
    children = tuple([_unpack(child, depth + 1) for child in proto.children])
    keys = tuple([_decode_key(key, depth + 1) for key in proto.keys])
    state = tuple(map(decode_text, proto.state))
    extra = _decode_key(proto.extra, depth + 1) if proto.HasField("extra") else None
    items = len(children) - len(state)
    named = issubclass(kind, (Record, Slice))
    if (
        items < 0
        or not len(keys) == len(set(keys)) == (items if named or kind in (Dict, Set) else 0)
        or (named and not all(isinstance(key, str) for key in keys))
        or (kind is Slice and keys != Slice.FIELDS)
        or (kind in (Subclass, Registered)) != isinstance(extra, TraceType)
        or (proto.standard_class and _STANDARD_KINDS.get(name, Dict) is not kind)
        or (proto.standard_class and name == "dict" and state)
    ):
        raise SerializationError(f"this {proto.kind} is damaged: its parts do not fit together.")
    cls = ClassRef(STANDARD_CLASSES[name] if proto.standard_class else None, name=name)
    return kind._blank()._fill(cls, children, keys, state, extra)


_CODECS: list[tuple[type, Any, Callable[[Any], Message], Callable[[Any], TraceType]]] = [
    (Literal, pb.SerializedLiteral, encode_literal, decode_literal),
    (ArraySpec, pb.SerializedArraySpec, _encode_array, _decode_array),
    (Container, pb.SerializedContainer, _encode_container, _decode_container),
    (VariableSpec, pb.SerializedVariableSpec, _encode_variable, _decode_variable),
    (
        Scalar,
        pb.SerializedScalar,
        lambda t: pb.SerializedScalar(python_type=t.python_type.__name__),
        lambda proto: Scalar(_NAMED_CLASSES[proto.python_type]),
    ),
    (
        Weakref,
        pb.SerializedStandardClass,
        _encode_weakref,
        lambda proto: Weakref(weakref.ref(_NAMED_CLASSES[proto.name])),
    ),
]
_DECODERS = {message.DESCRIPTOR.full_name: (message, decode) for _, message, _, decode in _CODECS}


def codec(cls: type) -> tuple[Any, Callable[[Any], Message], Callable[[Any], TraceType]]:
    """Return the message class, encoder and decoder of a built-in type's class."""
    return next(row[1:] for row in _CODECS if issubclass(cls, row[0]))


def register(cls: Any) -> None:
    """Enter a user's class under the name of its message."""
    name = cls.experimental_type_proto().DESCRIPTOR.full_name
    if name in _DECODERS or _user_classes.setdefault(name, cls) is not cls:
        raise ValueError(f"The message {name} already has a class. Give {describe(cls)} its own.")


def pack(t: Any) -> pb.SerializedTraceType:
    """Wrap the message of any serializable type."""
    if not isinstance(t, Serializable):
        what = show(t) if isinstance(t, TraceType) else describe(t)
        raise SerializationError(f"{what} cannot be stored. Derive its class from Serializable.")
    message, expected = t.experimental_as_proto(), t.experimental_type_proto()
    if not isinstance(message, expected):
        raise SerializationError(
            f"experimental_as_proto returned {describe(message)}. It must return an instance of "
            f"experimental_type_proto(), which is {describe(expected)}."
        )
    proto = pb.SerializedTraceType()
    proto.representation.Pack(message, deterministic=True)
    return proto


def _unpack(proto: pb.SerializedTraceType, depth: int) -> TraceType:
    name, data = proto.representation.TypeName(), proto.representation.value
    if name in _DECODERS:
        message, decode = _DECODERS[name]
        if message is pb.SerializedContainer:
            return _decode_container(message.FromString(data), depth)
        return decode(message.FromString(data))
    if name not in _user_classes:
        raise SerializationError(
            f"no class is registered for the message '{printable(name)}'. Import the module that "
            "defines it and call register_serializable."
        )
    cls = _user_classes[name]
    result: TraceType = cls.experimental_from_proto(cls.experimental_type_proto().FromString(data))
    return result


def load(proto: pb.SerializedTraceType | bytes) -> TraceType:
    """Unwrap a message, turning every sign of damage into a ``ValueError``."""
    if not isinstance(proto, (bytes, pb.SerializedTraceType)):
        raise ValueError(f"Expected a SerializedTraceType or its bytes, not {describe(proto)}.")
    try:
        parsed = pb.SerializedTraceType.FromString(proto) if isinstance(proto, bytes) else proto
        return _unpack(parsed, 0)
    except SerializationError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise SerializationError(f"the message is damaged: {printable(str(error), 200)}") from error
