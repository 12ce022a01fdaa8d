from tracetype.protos import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Parameter(_message.Message):
    __slots__ = ("name", "kind", "is_optional", "type_constraint")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNDEFINED: _ClassVar[Parameter.Kind]
        POSITIONAL_ONLY: _ClassVar[Parameter.Kind]
        POSITIONAL_OR_KEYWORD: _ClassVar[Parameter.Kind]
        VAR_POSITIONAL: _ClassVar[Parameter.Kind]
        KEYWORD_ONLY: _ClassVar[Parameter.Kind]
        VAR_KEYWORD: _ClassVar[Parameter.Kind]
    UNDEFINED: Parameter.Kind
    POSITIONAL_ONLY: Parameter.Kind
    POSITIONAL_OR_KEYWORD: Parameter.Kind
    VAR_POSITIONAL: Parameter.Kind
    KEYWORD_ONLY: Parameter.Kind
    VAR_KEYWORD: Parameter.Kind
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    IS_OPTIONAL_FIELD_NUMBER: _ClassVar[int]
    TYPE_CONSTRAINT_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    kind: Parameter.Kind
    is_optional: bool
    type_constraint: _types_pb2.SerializedTraceType
    def __init__(self, name: _Optional[bytes] = ..., kind: _Optional[_Union[Parameter.Kind, str]] = ..., is_optional: bool = ..., type_constraint: _Optional[_Union[_types_pb2.SerializedTraceType, _Mapping]] = ...) -> None: ...

class Capture(_message.Message):
    __slots__ = ("name", "type_constraint")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_CONSTRAINT_FIELD_NUMBER: _ClassVar[int]
    name: _types_pb2.SerializedTraceType
    type_constraint: _types_pb2.SerializedTraceType
    def __init__(self, name: _Optional[_Union[_types_pb2.SerializedTraceType, _Mapping]] = ..., type_constraint: _Optional[_Union[_types_pb2.SerializedTraceType, _Mapping]] = ...) -> None: ...

class FunctionType(_message.Message):
    __slots__ = ("parameters", "captures")
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    CAPTURES_FIELD_NUMBER: _ClassVar[int]
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    captures: _containers.RepeatedCompositeFieldContainer[Capture]
    def __init__(self, parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., captures: _Optional[_Iterable[_Union[Capture, _Mapping]]] = ...) -> None: ...
