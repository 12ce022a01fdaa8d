from tracetype.protos import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SavedFunction(_message.Message):
    __slots__ = ("name", "parameters", "traces", "constants", "variables")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    TRACES_FIELD_NUMBER: _ClassVar[int]
    CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    VARIABLES_FIELD_NUMBER: _ClassVar[int]
    name: str
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    traces: _containers.RepeatedCompositeFieldContainer[Trace]
    constants: _containers.RepeatedCompositeFieldContainer[Value]
    variables: _containers.RepeatedCompositeFieldContainer[Variable]
    def __init__(self, name: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., traces: _Optional[_Iterable[_Union[Trace, _Mapping]]] = ..., constants: _Optional[_Iterable[_Union[Value, _Mapping]]] = ..., variables: _Optional[_Iterable[_Union[Variable, _Mapping]]] = ...) -> None: ...

class Parameter(_message.Message):
    __slots__ = ("name", "kind", "default", "cast_to")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_FIELD_NUMBER: _ClassVar[int]
    CAST_TO_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: str
    default: int
    cast_to: _types_pb2.SerializedTraceType
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[str] = ..., default: _Optional[int] = ..., cast_to: _Optional[_Union[_types_pb2.SerializedTraceType, _Mapping]] = ...) -> None: ...

class Trace(_message.Message):
    __slots__ = ("types", "paths")
    TYPES_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    types: _containers.RepeatedCompositeFieldContainer[_types_pb2.SerializedTraceType]
    paths: _containers.RepeatedCompositeFieldContainer[Path]
    def __init__(self, types: _Optional[_Iterable[_Union[_types_pb2.SerializedTraceType, _Mapping]]] = ..., paths: _Optional[_Iterable[_Union[Path, _Mapping]]] = ...) -> None: ...

class Path(_message.Message):
    __slots__ = ("steps", "effects", "result")
    STEPS_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    effects: _containers.RepeatedCompositeFieldContainer[Step]
    result: Operand
    def __init__(self, steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., effects: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., result: _Optional[_Union[Operand, _Mapping]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("op", "args", "keywords", "guard", "modes")
    OP_FIELD_NUMBER: _ClassVar[int]
    ARGS_FIELD_NUMBER: _ClassVar[int]
    KEYWORDS_FIELD_NUMBER: _ClassVar[int]
    GUARD_FIELD_NUMBER: _ClassVar[int]
    MODES_FIELD_NUMBER: _ClassVar[int]
    op: str
    args: _containers.RepeatedCompositeFieldContainer[Operand]
    keywords: _containers.RepeatedCompositeFieldContainer[Keyword]
    guard: bool
    modes: _containers.RepeatedCompositeFieldContainer[Mode]
    def __init__(self, op: _Optional[str] = ..., args: _Optional[_Iterable[_Union[Operand, _Mapping]]] = ..., keywords: _Optional[_Iterable[_Union[Keyword, _Mapping]]] = ..., guard: bool = ..., modes: _Optional[_Iterable[_Union[Mode, _Mapping]]] = ...) -> None: ...

class Keyword(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: Operand
    def __init__(self, name: _Optional[str] = ..., value: _Optional[_Union[Operand, _Mapping]] = ...) -> None: ...

class Operand(_message.Message):
    __slots__ = ("parameter", "step", "constant")
    PARAMETER_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    parameter: int
    step: int
    constant: int
    def __init__(self, parameter: _Optional[int] = ..., step: _Optional[int] = ..., constant: _Optional[int] = ...) -> None: ...

class Mode(_message.Message):
    __slots__ = ("name", "options")
    class OptionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    options: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[str] = ..., options: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Value(_message.Message):
    __slots__ = ("literal", "array", "variable", "tuple", "list", "dict", "slice", "numpy_dtype", "torch_dtype", "torch_device", "number_class", "set", "frozenset")
    class Items(_message.Message):
        __slots__ = ("items",)
        ITEMS_FIELD_NUMBER: _ClassVar[int]
        items: _containers.RepeatedCompositeFieldContainer[Value]
        def __init__(self, items: _Optional[_Iterable[_Union[Value, _Mapping]]] = ...) -> None: ...
    LITERAL_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    VARIABLE_FIELD_NUMBER: _ClassVar[int]
    TUPLE_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    DICT_FIELD_NUMBER: _ClassVar[int]
    SLICE_FIELD_NUMBER: _ClassVar[int]
    NUMPY_DTYPE_FIELD_NUMBER: _ClassVar[int]
    TORCH_DTYPE_FIELD_NUMBER: _ClassVar[int]
    TORCH_DEVICE_FIELD_NUMBER: _ClassVar[int]
    NUMBER_CLASS_FIELD_NUMBER: _ClassVar[int]
    SET_FIELD_NUMBER: _ClassVar[int]
    FROZENSET_FIELD_NUMBER: _ClassVar[int]
    literal: _types_pb2.SerializedLiteral
    array: Array
    variable: int
    tuple: Value.Items
    list: Value.Items
    dict: Value.Items
    slice: Value.Items
    numpy_dtype: str
    torch_dtype: str
    torch_device: str
    number_class: str
    set: Value.Items
    frozenset: Value.Items
    def __init__(self, literal: _Optional[_Union[_types_pb2.SerializedLiteral, _Mapping]] = ..., array: _Optional[_Union[Array, _Mapping]] = ..., variable: _Optional[int] = ..., tuple: _Optional[_Union[Value.Items, _Mapping]] = ..., list: _Optional[_Union[Value.Items, _Mapping]] = ..., dict: _Optional[_Union[Value.Items, _Mapping]] = ..., slice: _Optional[_Union[Value.Items, _Mapping]] = ..., numpy_dtype: _Optional[str] = ..., torch_dtype: _Optional[str] = ..., torch_device: _Optional[str] = ..., number_class: _Optional[str] = ..., set: _Optional[_Union[Value.Items, _Mapping]] = ..., frozenset: _Optional[_Union[Value.Items, _Mapping]] = ...) -> None: ...

class Array(_message.Message):
    __slots__ = ("library", "dtype", "shape", "data", "device", "is_number", "requires_grad", "weak")
    LIBRARY_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    IS_NUMBER_FIELD_NUMBER: _ClassVar[int]
    REQUIRES_GRAD_FIELD_NUMBER: _ClassVar[int]
    WEAK_FIELD_NUMBER: _ClassVar[int]
    library: str
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    device: str
    is_number: bool
    requires_grad: bool
    weak: bool
    def __init__(self, library: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ..., device: _Optional[str] = ..., is_number: bool = ..., requires_grad: bool = ..., weak: bool = ...) -> None: ...

class Variable(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: Array
    def __init__(self, name: _Optional[str] = ..., value: _Optional[_Union[Array, _Mapping]] = ...) -> None: ...
