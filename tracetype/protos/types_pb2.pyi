from google.protobuf import any_pb2 as _any_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SerializedTraceType(_message.Message):
    __slots__ = ("representation",)
    REPRESENTATION_FIELD_NUMBER: _ClassVar[int]
    representation: _any_pb2.Any
    def __init__(self, representation: _Optional[_Union[_any_pb2.Any, _Mapping]] = ...) -> None: ...

class SerializedLiteral(_message.Message):
    __slots__ = ("none_value", "bool_value", "int_value", "float_value", "str_value", "bytes_value", "tuple_value", "frozenset_value", "enum_value", "compound_value")
    class Items(_message.Message):
        __slots__ = ("items",)
        ITEMS_FIELD_NUMBER: _ClassVar[int]
        items: _containers.RepeatedCompositeFieldContainer[SerializedLiteral]
        def __init__(self, items: _Optional[_Iterable[_Union[SerializedLiteral, _Mapping]]] = ...) -> None: ...
    class EnumMember(_message.Message):
        __slots__ = ("class_name", "named", "key")
        CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
        NAMED_FIELD_NUMBER: _ClassVar[int]
        KEY_FIELD_NUMBER: _ClassVar[int]
        class_name: bytes
        named: bool
        key: SerializedLiteral
        def __init__(self, class_name: _Optional[bytes] = ..., named: bool = ..., key: _Optional[_Union[SerializedLiteral, _Mapping]] = ...) -> None: ...
    class Compound(_message.Message):
        __slots__ = ("kind", "parts")
        KIND_FIELD_NUMBER: _ClassVar[int]
        PARTS_FIELD_NUMBER: _ClassVar[int]
        kind: str
        parts: _containers.RepeatedCompositeFieldContainer[SerializedLiteral]
        def __init__(self, kind: _Optional[str] = ..., parts: _Optional[_Iterable[_Union[SerializedLiteral, _Mapping]]] = ...) -> None: ...
    NONE_VALUE_FIELD_NUMBER: _ClassVar[int]
    BOOL_VALUE_FIELD_NUMBER: _ClassVar[int]
    INT_VALUE_FIELD_NUMBER: _ClassVar[int]
    FLOAT_VALUE_FIELD_NUMBER: _ClassVar[int]
    STR_VALUE_FIELD_NUMBER: _ClassVar[int]
    BYTES_VALUE_FIELD_NUMBER: _ClassVar[int]
    TUPLE_VALUE_FIELD_NUMBER: _ClassVar[int]
    FROZENSET_VALUE_FIELD_NUMBER: _ClassVar[int]
    ENUM_VALUE_FIELD_NUMBER: _ClassVar[int]
    COMPOUND_VALUE_FIELD_NUMBER: _ClassVar[int]
    none_value: bool
    bool_value: bool
    int_value: bytes
    float_value: float
    str_value: bytes
    bytes_value: bytes
    tuple_value: SerializedLiteral.Items
    frozenset_value: SerializedLiteral.Items
    enum_value: SerializedLiteral.EnumMember
    compound_value: SerializedLiteral.Compound
    def __init__(self, none_value: bool = ..., bool_value: bool = ..., int_value: _Optional[bytes] = ..., float_value: _Optional[float] = ..., str_value: _Optional[bytes] = ..., bytes_value: _Optional[bytes] = ..., tuple_value: _Optional[_Union[SerializedLiteral.Items, _Mapping]] = ..., frozenset_value: _Optional[_Union[SerializedLiteral.Items, _Mapping]] = ..., enum_value: _Optional[_Union[SerializedLiteral.EnumMember, _Mapping]] = ..., compound_value: _Optional[_Union[SerializedLiteral.Compound, _Mapping]] = ...) -> None: ...

class SerializedScalar(_message.Message):
    __slots__ = ("python_type",)
    PYTHON_TYPE_FIELD_NUMBER: _ClassVar[int]
    python_type: str
    def __init__(self, python_type: _Optional[str] = ...) -> None: ...

class SerializedStandardClass(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class SerializedShape(_message.Message):
    __slots__ = ("sizes",)
    SIZES_FIELD_NUMBER: _ClassVar[int]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, sizes: _Optional[_Iterable[int]] = ...) -> None: ...

class SerializedArraySpec(_message.Message):
    __slots__ = ("shape", "dtype", "name", "library", "device", "variant")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    LIBRARY_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    VARIANT_FIELD_NUMBER: _ClassVar[int]
    shape: SerializedShape
    dtype: str
    name: bytes
    library: str
    device: str
    variant: str
    def __init__(self, shape: _Optional[_Union[SerializedShape, _Mapping]] = ..., dtype: _Optional[str] = ..., name: _Optional[bytes] = ..., library: _Optional[str] = ..., device: _Optional[str] = ..., variant: _Optional[str] = ...) -> None: ...

class SerializedVariableSpec(_message.Message):
    __slots__ = ("shape", "dtype", "trainable", "alias_id")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    TRAINABLE_FIELD_NUMBER: _ClassVar[int]
    ALIAS_ID_FIELD_NUMBER: _ClassVar[int]
    shape: SerializedShape
    dtype: str
    trainable: bool
    alias_id: int
    def __init__(self, shape: _Optional[_Union[SerializedShape, _Mapping]] = ..., dtype: _Optional[str] = ..., trainable: bool = ..., alias_id: _Optional[int] = ...) -> None: ...

class SerializedContainer(_message.Message):
    __slots__ = ("kind", "class_name", "standard_class", "children", "keys", "state", "extra")
    class Key(_message.Message):
        __slots__ = ("text", "constant")
        TEXT_FIELD_NUMBER: _ClassVar[int]
        CONSTANT_FIELD_NUMBER: _ClassVar[int]
        text: bytes
        constant: SerializedTraceType
        def __init__(self, text: _Optional[bytes] = ..., constant: _Optional[_Union[SerializedTraceType, _Mapping]] = ...) -> None: ...
    KIND_FIELD_NUMBER: _ClassVar[int]
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    STANDARD_CLASS_FIELD_NUMBER: _ClassVar[int]
    CHILDREN_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    EXTRA_FIELD_NUMBER: _ClassVar[int]
    kind: str
    class_name: bytes
    standard_class: bool
    children: _containers.RepeatedCompositeFieldContainer[SerializedTraceType]
    keys: _containers.RepeatedCompositeFieldContainer[SerializedContainer.Key]
    state: _containers.RepeatedScalarFieldContainer[bytes]
    extra: SerializedContainer.Key
    def __init__(self, kind: _Optional[str] = ..., class_name: _Optional[bytes] = ..., standard_class: bool = ..., children: _Optional[_Iterable[_Union[SerializedTraceType, _Mapping]]] = ..., keys: _Optional[_Iterable[_Union[SerializedContainer.Key, _Mapping]]] = ..., state: _Optional[_Iterable[bytes]] = ..., extra: _Optional[_Union[SerializedContainer.Key, _Mapping]] = ...) -> None: ...
