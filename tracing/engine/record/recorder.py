"""One recording: turns what traced code passes about into nodes, and collects its effects."""

import collections
import operator
from collections.abc import Callable, Iterable
from itertools import repeat
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tracing.engine.errors import Site
from tracing.engine.graph import primitives
from tracing.engine.graph.nodes import Node, ancestors, argument_key, name_of
from tracing.engine.record import data
from tracing.engine.record.classify import DICTS, MUTABLE, Kind
from tracing.engine.record.deferred import CONSTANTS, Pending
from tracing.engine.record.footprints import DATA
from tracing.engine.record.placeholder import Placeholder, Traced, traced_of
from tracing.engine.record.tape import Tape, apart
from tracing.engine.ruleset import RuleSet

_FOLDED = (bool, int, float, str)
_LOCAL_CONTAINERS = frozenset(
    {tuple, list, set, frozenset, slice, collections.deque, SimpleNamespace, *DICTS[:3]}
)


class Kept(NamedTuple):
    """An argument that an effect keeps, so that it counts as it is when the call ends."""

    value: Any


class Effect(NamedTuple):
    """A deferred call: its node, and the real arguments for this first call."""

    node: Node
    args: list[Any]
    kwargs: dict[str, Any]


def is_local_container(value: Any) -> bool:
    """Tell whether this is a real container that the traced code built, around placeholders."""
    return type(value) in _LOCAL_CONTAINERS


def _state_of(value: Any) -> Any:
    """Return something that differs once the traced code has changed a value that it made."""
    if traced := traced_of(value):
        return traced.node if traced.kind is Kind.ARRAY else id(traced)
    if is_local_container(value):
        return [_state_of(item) for item in data.contents(value)]
    return argument_key(value)


class Recorder(Tape):
    """The state that rules work on. Its methods take what the traced code holds."""

    def __init__(self, start: Site, rules: RuleSet) -> None:
        super().__init__(start, rules)
        self.pending = Pending(self, lambda value: self.export(value, {}))
        self.effects: list[Effect] = []
        # What effects keep, and how it looked when a later effect that may fail was reached.
        self._kept: list[Any] = []
        self._before_failure: list[tuple[Any, Any]] = []
        self._constants: dict[int, Traced] = {}
        self.depth = 0
        self.gave_text = False
        # Iterators from outside that the call has begun, and that it must use up.
        self.unfinished: list[Traced] = []
        # The globals that names were read from. Each name is read only once.
        self.namespaces: list[Traced] = []
        # For the rules' own state. Each entry has a `clear` method.
        self.notes: dict[Any, Any] = {}
        # Containers built in the call that a pure call's result holds: what they held, and node.
        self._shared: dict[int, tuple[Any, list[Any], Traced]] = {}

    def close(self) -> None:
        super().close()
        for note in self.notes.values():
            note.clear()
        self.notes.clear()
        self.pending.clear()
        self._shared.clear()
        self.namespaces.clear()
        self.unfinished.clear()
        self._kept.clear()
        self._constants.clear()
        self._before_failure.clear()
        self.effects = []

    def lower(self, value: Any, built: list[tuple[Any, Traced]] | None = None) -> Traced:
        """Turn a value into an operand, as it is now. Containers made for it go into `built`."""
        if type(value) in CONSTANTS:
            if (constant := self._constants.get(id(value))) is None:
                constant = self._constants[id(value)] = self.constant(value)
                constant.contents_known = True
            return constant
        traced = value if type(value) is Traced else traced_of(value)
        return self._lower_local(value, built) if traced is None else self.pending.current(traced)

    def _lower_local(self, value: Any, built: list[tuple[Any, Traced]] | None) -> Traced:
        items: list[Traced] = []

        def lower_item(item: Any) -> Traced:
            items.append(self.lower(item, built))
            return items[-1]

        result = self._build(value, lower_item)
        result.contents_known = all(i.contents_known or i.kind is not Kind.CONTAINER for i in items)
        if built is not None and type(value) in (*MUTABLE, SimpleNamespace):
            built.append((value, result))
        return result

    def export(self, value: Any, seen: dict[int, Traced]) -> Traced:
        """Turn a value that outlives the call into an operand, keeping who is who."""
        traced = traced_of(value)
        if traced is not None:
            return traced
        if id(value) not in seen:
            seen[id(value)] = self._build(value, lambda item: self.export(item, seen))
        return seen[id(value)]

    def _build(self, value: Any, lower: Callable[[Any], Traced]) -> Traced:
        cls = type(value)
        if cls in CONSTANTS:
            return self.constant(value)
        if not is_local_container(value):
            self.refuse(
                f"a {name_of(cls)} that is made in the call and then leaves it",
                "pass on or return a list or a value instead",
            )
        items = [lower(item) for item in data.contents(value)]
        if cls in (tuple, slice) and all(item.constant for item in items):
            values = [item.value for item in items]
            return self.constant(tuple(values) if cls is tuple else slice(*values))
        for item in items:
            item.fresh = False
        if cls is tuple:
            return self.record(primitives.make_tuple, *items)
        if cls is slice:
            return self.record(slice, *items)
        if cls is SimpleNamespace:
            names = [name.value for name in items[::2]]
            return self.record(cls, **dict(zip(names, items[1::2], strict=True)))
        plain = self.record(primitives.make_dict if cls in DICTS else primitives.make_list, *items)
        if cls is collections.defaultdict:
            return self.record(cls, lower(value.default_factory), plain)
        if cls is collections.deque:
            return self.record(cls, plain, value.maxlen)
        return plain if cls in (list, dict) else self.record(cls, plain)

    def require_data(self, traced: Traced, use: Any, objects: bool = False) -> None:
        """Refuse an operand on which a library call might run the user's code, or see old state."""
        if type(traced.value) in data.LEAVES:
            return
        takes_objects, objects = objects, objects and not self.pending
        # A flat container can show no change but its own, and that is the cheaper guard.
        flat = bool(self.pending) and data.is_data(traced.value, False, True)
        if traced.kind is Kind.CONTAINER and not traced.contents_known and not objects:
            self.decide(data.is_data, traced, objects, flat)
        if flaw := data.flaw(traced.value, objects, False):
            if takes_objects and not data.flaw(traced.value, True, False):
                cause = f"{flaw} given to {name_of(use)}, which may miss a change made before it"
                self.refuse(cause, "make the change after this line")
            self.refuse(f"{flaw} given to {name_of(use)}")
        if traced.kind is Kind.CONTAINER:
            self.pending.require_apart(traced)
        if not flat and self.pending.touches(traced, DATA):
            self.refuse(f"a changed container inside another, given to {name_of(use)}")

    def call(
        self,
        target: Callable[..., Any],
        args: Iterable[Any],
        kwargs: dict[str, Any] | None = None,
        *,
        fresh: bool = False,
        objects: bool = False,
        live: bool = False,
        check: Callable[[list[Traced], dict[str, Traced]], None] | None = None,
    ) -> Traced:
        """Record a pure call on data. `fresh` says that an array it gives shares no memory.

        A `live` call, which the user vouches for, is made at each replay even on constants.
        """
        built: list[tuple[Any, Traced]] = []
        everything = operands = []
        for arg in args:
            operands.append(self.lower(arg, built))
        keywords = {}
        if kwargs:
            keywords = dict(
                zip(kwargs, map(self.lower, kwargs.values(), repeat(built)), strict=True)
            )
            everything = [*operands, *keywords.values()]
        is_constant, has_callee = not live, live and target is operator.call
        for operand in everything[1:] if has_callee else everything:
            is_constant &= operand.node is operand.value
            if type(operand.value) not in data.LEAVES:
                use = operands[1].value if target is primitives.call_method else target
                self.require_data(operand, operands[0].value if has_callee else use, objects)
        if check:
            check(operands, keywords)
        result = self.record_at(spot := self.spot(), target, operands, keywords)
        if is_constant and type(result.value) in _FOLDED:
            self.tried.pop(result.node, None)  # It did not raise, so it never will.
            return self.constant(result.value)
        # A call that is a statement of its own, like `int(x)`, can only be a check.
        result.node.is_check = spot.discards
        result.contents_known = not objects
        self._note_aliases(result, everything, fresh)
        if self.pending.updates and not (result.fresh or result.kind in (Kind.NUMBER, Kind.ATOM)):
            self.pending.require_no_view(result)
        if result.kind in (Kind.CONTAINER, Kind.OBJECT, Kind.VARIABLE):
            self._note_sharing(result, everything, built)
        return result

    def give(self, traced: Traced, outside: bool = False) -> Any:
        """Hand over the result of `call`: bare if it is the same at every replay."""
        if traced.node is traced.value and type(traced.value) in CONSTANTS:
            return traced.value
        return self.hand(traced, outside)

    def give_text(self, traced: Traced) -> Any:
        """Like `give`, but leave a string a placeholder, so that it may differ at each replay."""
        if traced.constant or self.terms.exact_text or type(traced.value) is not str:
            return self.give(traced)
        traced.is_text = self.gave_text = True
        return Placeholder(traced)

    def _note_aliases(self, result: Traced, operands: list[Traced], fresh: bool) -> None:
        """Take the right to be changed in place from the arrays that a result may depend on."""
        result.is_new = result.fresh = fresh and result.kind is Kind.ARRAY
        for operand in operands:
            if not operand.fresh or result.kind is Kind.ATOM:
                continue
            if result.kind is Kind.NUMBER:
                # From an array of another rank, the same call might give a view.
                if not fresh and isinstance(result.value, np.generic):
                    self.know_class(result)
            # A gradient graph keeps its operands, and notices when they change.
            elif not result.fresh or type(operand.value) is not np.ndarray:
                operand.fresh = False

    def _note_sharing(
        self, result: Traced, operands: list[Traced], built: list[tuple[Any, Traced]]
    ) -> None:
        for copy in self.pending.copies():
            given = any(data.holds(operand.value, copy) for operand in operands)
            if given and data.holds(result.value, copy):
                self.refuse("a container or Variable that is changed and then put in another value")
        for local, traced in built:
            if data.holds(result.value, traced.value):
                if id(local) in self._shared:
                    self.refuse("a container that is made in the call and put in two others")
                self._shared[id(local)] = local, data.contents(local), traced

    def defer(self, target: Callable[..., Any], /, *args: Any, **kwargs: Traced) -> Node:
        """Add an effect. Its arguments are `Traced` values as they are now, constants or `Kept`."""
        (sources, values), spot = apart(args), self.spot()
        site = (self.origin() if spot.is_ours else spot).site
        keywords = kwargs and {key: arg.node for key, arg in kwargs.items()}
        node = Node("effect", target, sources, keywords, site, (), self.scope)
        if not primitives.cannot_fail(target, node.args, values[0] if values else None):
            if self.is_trying():
                what = node.args[1] if target is primitives.call_method else name_of(target)
                if what.startswith("__"):  # The user wrote `pop`, `del` or `+=`.
                    what = f"a change to a {name_of(type(values[0]))}"
                self.refuse(f"{what} inside try, where it may fail", "move it after the statement")
            self._before_failure += [(value, _state_of(value)) for value in self._kept]
            self._kept.clear()
        if Kept in map(type, args):
            self._kept += [arg.value for arg in args if type(arg) is Kept]
        self.effects.append(
            Effect(node, values, kwargs and {k: a.value for k, a in kwargs.items()})
        )
        return node

    def finish(self, result: Any) -> Traced:
        """Build all that outlives the call, and put the effects after the other nodes."""
        if self.unfinished:
            self.refuse("an iterator from outside that is not used up", "pass in a list")
        for namespace in self.namespaces:
            self.pending.require_unchanged(namespace)
        if any(_state_of(value) != state for value, state in self._before_failure):
            self.refuse("a change to a value that was stored before an effect which may fail")
        seen: dict[int, Traced] = {}
        for key, (local, contents, traced) in self._shared.items():
            now = data.contents(local)
            if self.pending.changes or list(map(id, now)) != list(map(id, contents)):
                self.refuse("a change to a container after it was put in another value")
            seen[key] = traced
        for effect in (each for each in self.effects if Kept in map(type, each.node.args)):
            args = list(effect.node.args)
            for index, arg in enumerate(args):
                if type(arg) is Kept:
                    kept = self.export(arg.value, seen)
                    args[index], effect.args[index] = kept.node, kept.value
            effect.node.args = tuple(args)
        exported = self.export(result, seen)
        self.nodes += [effect.node for effect in self.effects]
        if self.tried:
            # In a `try`, a call may be there for no more than its exception.
            needed = ancestors([exported.node, *[n for n in self.nodes if n.op != "call"]])
            for node in self.tried.keys() - needed:
                node.is_check = True
        return exported
