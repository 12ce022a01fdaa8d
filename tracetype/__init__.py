"""Turns any Python value into a hashable type with subtyping, placeholders and guards."""

from tracetype.builtin_containers import Dict, List, Set, Slice, Tuple
from tracetype.container import Container
from tracetype.contexts import (
    CastContext,
    InternalCastContext,
    InternalPlaceholderContext,
    InternalTracingContext,
    PlaceholderContext,
    TracingContext,
    WeakrefDeletionObserver,
)
from tracetype.differences import Difference, diff
from tracetype.errors import CastError, UntypeableError
from tracetype.guards import GuardBuilder
from tracetype.leaves import Literal, Placeholder, Scalar, Weakref
from tracetype.protocol import SupportsTracingProtocol, TraceType
from tracetype.records import Attrs, Dataclass, NamedTuple, register
from tracetype.serialization import Serializable, deserialize, register_serializable, serialize
from tracetype.specs import ArraySpec, TensorSpec, VariableSpec
from tracetype.walker import from_value

__all__ = [
    "ArraySpec",
    "Attrs",
    "CastContext",
    "CastError",
    "Container",
    "Dataclass",
    "Dict",
    "Difference",
    "GuardBuilder",
    "InternalCastContext",
    "InternalPlaceholderContext",
    "InternalTracingContext",
    "List",
    "Literal",
    "NamedTuple",
    "Placeholder",
    "PlaceholderContext",
    "Scalar",
    "Serializable",
    "Set",
    "Slice",
    "SupportsTracingProtocol",
    "TensorSpec",
    "TraceType",
    "TracingContext",
    "Tuple",
    "UntypeableError",
    "VariableSpec",
    "Weakref",
    "WeakrefDeletionObserver",
    "deserialize",
    "diff",
    "from_value",
    "register",
    "register_serializable",
    "serialize",
]
