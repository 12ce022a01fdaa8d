"""What traced code holds in place of a real value."""

from collections.abc import Callable
from typing import Any

from tracing.engine.graph.primitives import BINARY_METHODS, UNARY
from tracing.engine.record.classify import KINDS, kind_of


class Traced:
    """A real value, the node or constant that gives it at replay, and what is guarded so far."""

    __slots__ = (
        "class_known", "compared", "contents_known", "fresh", "is_new", "is_text", "kind", "member",
        "node", "owner", "recorder", "structure_known", "value",
    )  # fmt: skip

    def __init__(self, recorder: Any, node: Any, value: Any) -> None:
        self.recorder = recorder
        self.node = node
        self.value = value
        self.kind = KINDS.get(type(value)) or kind_of(type(value))
        self.class_known = node is value
        # The argument's type already fixes this container's length or set of keys.
        self.structure_known = False
        # No replay can find other classes of values in this container, at any depth.
        self.contents_known = False
        # An array that the call made in memory of its own, and whether nothing else can see it yet.
        self.is_new = self.fresh = False
        # A string that was made from changing values, and that no guard fixes.
        self.is_text = False
        # For a bound method, a dict view or an instance dict: whose it is, and which.
        self.owner: Traced | None = None
        self.member = ""
        # For the result of `==`: its operands.
        self.compared: tuple[Traced, Traced] | None = None

    @property
    def constant(self) -> bool:
        """Whether every replay has this very value."""
        return self.node is self.value


class Placeholder:
    """Stands for a value. Every special method goes to the recorder's rule for it.

    None outlives its recording: stores wait until it has ended, and receive real values.
    """

    __slots__ = ("traced",)

    def __new__(cls, traced: Traced) -> "Placeholder":
        value = traced.value
        if (singletons := traced.recorder.singletons) and id(value) in singletons:
            existing: Placeholder = singletons[id(value)]
            return existing
        self: Placeholder = _new(Placeholder if type(value) in _NUMBERS else IndexablePlaceholder)
        _set(self, traced)
        return self


class IndexablePlaceholder(Placeholder):
    """Stands for all but Python's numbers: `%` takes whatever has `__getitem__` for a mapping."""

    __slots__ = ()


_new, _get, _set = (
    object.__new__,
    vars(Placeholder)["traced"].__get__,
    vars(Placeholder)["traced"].__set__,
)
_NUMBERS = frozenset({int, float, bool})
_CLASSES = frozenset({Placeholder, IndexablePlaceholder})


def traced_of(value: Any) -> Traced | None:
    """Return what a placeholder stands for, or `None` for any other value."""
    return _get(value) if type(value) in _CLASSES else None


def real(value: Any) -> Any:
    """Look at a value without recording anything. Only what is guarded may be relied on."""
    return _get(value).value if type(value) in _CLASSES else value


def _forwarding(name: str) -> Callable[..., Any]:
    def forward(self: Placeholder, /, *args: Any, **kwargs: Any) -> Any:
        traced = _get(self)
        return traced.recorder.rules.methods[name](traced.recorder, traced, *args, **kwargs)

    def forward_one(self: Placeholder, other: Any) -> Any:
        traced = _get(self)
        return traced.recorder.rules.methods[name](traced.recorder, traced, other)

    return forward_one if name == "__getattribute__" else forward


_SPECIAL = """
    bool call contains delattr delitem enter exit float format getattribute getitem hash index int
    iter len next repr reversed setattr setitem str
"""
for _name in (*[f"__{name}__" for name in (*_SPECIAL.split(), *UNARY)], *BINARY_METHODS):
    _class = IndexablePlaceholder if _name == "__getitem__" else Placeholder
    setattr(_class, _name, _forwarding(_name))


class Block:
    """A `with` block that the recorder follows. It changes the recorder's state alone."""

    def __init__(self, enter: Callable[[], Any], leave: Callable[[], object]) -> None:
        self._enter, self._leave = enter, leave

    def __enter__(self) -> Any:
        return self._enter()

    def __exit__(self, *error: object) -> None:
        self._leave()
