"""The state that typing, building placeholders and casting carry through a nested value."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracetype.container import Container
    from tracetype.leaves import Leaf


class WeakrefDeletionObserver:
    """The callback of every weak reference that is made under one ``TracingContext``.

    Listeners run wherever an object happens to die, so they must not block.
    """

    __slots__ = ("_listeners", "_triggered", "__weakref__")

    def __init__(self) -> None:
        self._listeners: list[Callable[[], object]] = []
        self._triggered = False

    def add_listener(self, on_delete: Callable[[], object]) -> None:
        """Call ``on_delete()`` at every death, and at once if there has been one already."""
        # Appending first means that a death in another thread cannot fall between the two steps.
        self._listeners.append(on_delete)
        if self._triggered:
            on_delete()

    def weakref_deleted(self) -> None:
        """Call every listener. If some raise, the rest still run and the first error follows."""
        self._triggered = True
        errors = []
        for listener in self._listeners[:]:
            try:
                listener()
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def __call__(self, _ref: object = None) -> None:
        self.weakref_deleted()


class TracingContext:
    """What ``from_value`` shares between the arguments of one call.

    Under ``is_legacy_signature`` a ``TraceType`` stands for itself. ``max_leaves`` bounds the
    leaves of all the values that are typed in this context together.
    """

    def __init__(self, is_legacy_signature: bool = False, *, max_leaves: int | None = None) -> None:
        if max_leaves is not None and max_leaves < 0:
            raise ValueError(f"max_leaves must be None or at least 0, not {max_leaves}.")
        self.is_legacy_signature = is_legacy_signature
        self.max_leaves = max_leaves
        self.deletion_observer = WeakrefDeletionObserver()
        self._aliases: dict[Hashable, int] = {}
        self._placeholders: dict[Hashable, Any] = {}
        self._handledata: dict[Hashable, Any] = {}
        # The walker's state lives here so that it carries through hooks that call from_value.
        self._leaves = 0
        self._open: set[int] = set()

    def alias_global_id(self, global_id: Hashable) -> int:
        """Number the ids 0, 1, 2... in the order in which they are first seen."""
        return self._aliases.setdefault(global_id, len(self._aliases))

    def add_placeholder(self, alias_id: Hashable, variable: Any) -> None:
        """Remember the object behind an alias id."""
        self._placeholders[alias_id] = variable

    def get_placeholder_mapping(self) -> dict[Hashable, Any]:
        """Return the objects by alias id, as ``PlaceholderContext`` takes them."""
        return self._placeholders

    def add_handledata(self, spec_id: Hashable, handledata: Any) -> None:
        """Remember facts that a placeholder needs but that are no part of its type."""
        self._handledata[spec_id] = handledata

    def get_handledata_mapping(self) -> dict[Hashable, Any]:
        """Return the handle data by id, as ``PlaceholderContext`` takes it."""
        return self._handledata


class PlaceholderContext:
    """What ``placeholder_value`` shares between the arguments of one trace.

    Override ``leaf`` and ``container`` to decide what the built-in types turn into.
    """

    def __init__(
        self,
        context_graph: Any = None,
        placeholder_mapping: dict[Hashable, Any] | None = None,
        handledata_mapping: dict[Hashable, Any] | None = None,
        unnest_only: bool = False,
    ) -> None:
        self.context_graph = context_graph
        self.unnest_only = unnest_only
        self.naming_scope: str | None = None
        self._placeholders = dict(placeholder_mapping or ())
        self._handledata = dict(handledata_mapping or ())

    def has_placeholder(self, alias_id: Hashable) -> bool:
        """Tell whether the alias id has its placeholder yet."""
        return alias_id in self._placeholders

    def get_placeholder(self, alias_id: Hashable) -> Any:
        """Return the placeholder of an alias id; ``KeyError`` if there is none."""
        if alias_id not in self._placeholders:
            raise KeyError(f"Alias id {alias_id} has no placeholder. Add one first.")
        return self._placeholders[alias_id]

    def add_placeholder(self, alias_id: Hashable, placeholder: Any) -> None:
        """Give an alias id its placeholder; ``KeyError`` if it has one."""
        if alias_id in self._placeholders:
            raise KeyError(f"Alias id {alias_id} already has a placeholder. Use that one.")
        self._placeholders[alias_id] = placeholder

    def has_handledata(self, spec_id: Hashable) -> bool:
        """Tell whether there is handle data under this id."""
        return spec_id in self._handledata

    def get_handledata(self, spec_id: Hashable) -> Any:
        """Return the handle data under this id; ``KeyError`` if there is none."""
        if spec_id not in self._handledata:
            raise KeyError(f"There is no handle data for id {spec_id}. Ask has_handledata first.")
        return self._handledata[spec_id]

    def update_naming_scope(self, naming_scope: str | None) -> None:
        """Set the name that placeholders of unnamed specs get from now on."""
        self.naming_scope = naming_scope

    def leaf(self, leaf_type: Leaf) -> Any:
        """Return the placeholder of a built-in leaf type."""
        return leaf_type.default_placeholder(self)

    def container(self, container_type: Container) -> Any:
        """Return the placeholder of a built-in container: itself, around its children's."""
        children = [child.placeholder_value(self) for child in container_type.children]
        return container_type.rebuild(children)


class CastContext:
    """Options for ``cast``. With ``allow_specs`` a spec may stand in for an array or a number."""

    def __init__(self, allow_specs: bool = False) -> None:
        self.allow_specs = allow_specs


InternalTracingContext = TracingContext
InternalPlaceholderContext = PlaceholderContext
InternalCastContext = CastContext
