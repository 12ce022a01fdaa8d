"""The growing list of a recording's nodes: run a real call, note it, guard what was assumed."""

import functools
import operator
import sys
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tracetype.arrays import LIBRARIES, library_of
from tracetype.interrupts import reraise_interrupt
from tracing.engine.errors import KEEP_OUTSIDE, RAISES, VOUCH, Reason, Refusal, Site
from tracing.engine.graph import primitives
from tracing.engine.graph.frames import call_at
from tracing.engine.graph.nodes import Node, Seen, argument_key, name_of
from tracing.engine.record.classify import NUMBERS, Kind, is_ours, is_singleton
from tracing.engine.record.placeholder import Placeholder, Traced
from tracing.engine.record.stack import Spot, Stack
from tracing.engine.ruleset import RuleSet
from tracing.frameworks import catalog
from tracing.frameworks.catalog import role_of
from tracing.frameworks.packages import class_attribute, is_lasting
from tracing.frameworks.torch.spellings import saving_hooks, tracks_gradient

MAX_NODES = 20_000
_OF_ONE_CLASS = frozenset(map(id, (bool, float, hash, int, isinstance, len)))
# A power may be an int, a float or a complex number.
_ARITHMETIC = frozenset(
    id(primitives.operator_named(name))
    for name in (*primitives.ARITHMETIC, *primitives.COMPARISONS, *primitives.UNARY)
    if name != "pow"
)
_NUMERIC = (Kind.ARRAY, Kind.NUMBER)
# Reads that may compute on an array or load a module's name, and so may warn.
_LOUD_READS = frozenset(map(id, (getattr, hasattr, len, operator.getitem, tuple)))


class Terms(NamedTuple):
    """How values are handed over. Each costs guards, so a recording asks for it only at need."""

    # Bools are bare, so that `is True` works.
    bare_bools: bool = False
    # A class, an enum member or a sentinel has one placeholder, so that `is` works on those.
    singletons: bool = False
    # Text made from changing values is a real string, under a guard, and not a placeholder.
    exact_text: bool = False


def apart(args: Iterable[Any]) -> tuple[tuple[Any, ...], list[Any]]:
    """Return what a node has for some `Traced` values and constants, and what they are now."""
    sources, values = [], []
    for arg in args:
        if type(arg) is Traced:
            sources.append(arg.node)
            values.append(arg.value)
        else:
            sources.append(arg)
            values.append(arg)
    return tuple(sources), values


def _cause_of(error: Exception) -> str:
    reraise_interrupt(error)
    return f"an exception ({name_of(type(error))})"


def _is_known_number(arg: Any) -> bool:
    if type(arg) is Traced:
        return arg.class_known and type(arg.value) in (int, float, bool)
    return type(arg) in (int, float, bool)


def _settles_class(target: Any, args: Sequence[Any]) -> bool:
    """Tell whether a call gives one class whatever the values, so that it needs no guard."""
    if id(target) in _ARITHMETIC:
        return all(map(_is_known_number, args))
    return id(target) in _OF_ONE_CLASS


class Tape(Stack):
    """Holds the nodes. Its methods take `Traced` values and constants, never placeholders."""

    def __init__(self, start: Site, rules: RuleSet) -> None:
        super().__init__(start)
        self.rules = rules
        self.terms = Terms()
        # Set if the recording has ended only in order to start again on these terms.
        self.new_terms: Terms | None = None
        self.singletons: dict[int, Placeholder] = {}
        self.nodes: list[Node] = []
        self.modes: tuple[Callable[[], Any], ...] = ()
        self.scope = ""
        self.refusal: Reason | None = None
        # The recording ended in an exception, which the plain function may or may not raise too.
        self.raised = False
        # The calls whose exceptions the function would catch, and whether one ended the recording.
        self.tried: dict[Node, None] = {}
        self.caught = False
        self._reads: dict[Hashable, Traced] = {}
        self._seen: dict[Any, Seen] = {}
        self._guards: set[Hashable] = set()
        self._has_met_tensor = False
        # `class_attribute`, remembered: nothing changes while we record.
        self.member: Any = functools.cache(class_attribute)

    def close(self) -> None:
        """Let go of every real value."""
        self._reads.clear()
        self.member.cache_clear()
        self.singletons.clear()
        self.outer_frame = None

    def refuse(self, cause: str, remedy: str = KEEP_OUTSIDE) -> NoReturn:
        """End the recording. Calls that pass the guards so far will run plain."""
        site, callee = self.place()
        if callee and getattr(callee.f_globals, "is_ours", False):
            # Its name may be a private one, and to vouch for it would lose what it logs.
            cause, remedy = f"a call into tracing, which involves {cause}", KEEP_OUTSIDE
        elif callee:
            cause, remedy = f"a call of {callee.f_code.co_qualname}, which involves {cause}", VOUCH
        self.give_up(Reason(cause, site, remedy))

    def give_up(self, reason: Reason) -> NoReturn:
        """Like `refuse`, for a reason that has its own line."""
        self.refusal = self.refusal or reason
        raise Refusal

    def require(self, bare_bools: bool, singletons: bool) -> None:
        """Go on if values have been handed over on these terms, or else ask to start again."""
        now = self.terms
        terms = Terms(bare_bools or now.bare_bools, singletons or now.singletons, now.exact_text)
        if terms != self.terms:
            self.new_terms = terms
            self.refuse("`is`")

    def run(self, target: Callable[..., Any], /, *values: Any) -> Any:
        """Make a real call. C code in between might swallow its exception, so that ends it all."""
        try:
            return target(*values)
        except Exception as error:
            cause = _cause_of(error)
        self.fail(cause)

    def fail(self, cause: str) -> NoReturn:
        """End the recording where the plain function will probably raise. That is no refusal."""
        self.raised = self.raised or self.refusal is None
        self.caught = self.raised and self.is_trying()
        self.give_up(Reason(cause, self.site(), RAISES))

    def _append(self, node: Node) -> None:
        if len(self.nodes) >= MAX_NODES:
            self.refuse(f"more than {MAX_NODES:,} steps", "replace the loop by an array operation")
        self.nodes.append(node)

    def record(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Traced:
        """Run a pure call and add its node."""
        return self.record_at(self.spot(), target, args, kwargs)

    def record_at(
        self, spot: Spot, target: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Traced:
        """Like `record`, for a caller that has looked up the running instruction."""
        if spot.is_ours:
            spot = self.origin()
        sources, values = apart(args)
        keywords = kwargs
        if kwargs:
            kwargs, keywords = (dict(zip(kwargs, part)) for part in apart(kwargs.values()))  # noqa: B905
        cause = None
        try:
            if target is primitives.call_method:
                value = spot.relay(getattr(values[0], values[1]), *values[2:], **keywords)
            else:
                value = call_at(spot.site, target, *values, **keywords)
        except Exception as error:
            cause = _cause_of(error)
        if cause:
            self.fail(cause)
        node = Node("call", target, sources, kwargs, spot.site, self.modes, self.scope)
        self._append(node)
        if (self.in_try or self.suppressing) and self.is_trying():
            self.tried[node] = None
        traced = Traced(self, node, value)
        if traced.kind is not Kind.CONTAINER:
            self.describe(traced)
        if traced.kind is Kind.NUMBER:
            traced.class_known = _settles_class(target, args)
        return traced

    def describe(self, traced: Traced) -> None:
        """Note on a node what its value is, if that is an array, a number or a dtype."""
        node, value, cls = traced.node, traced.value, type(traced.value)
        if cls is float or cls is int or cls is bool:
            node.seen = Seen(cls, "", cls.__name__, "", False, True, value)
        elif traced.kind in _NUMERIC and (library := library_of(value)):
            node.dtype = value.dtype
            key = cls, node.dtype, library.device(value), tracks_gradient(value)
            if (seen := self._seen.get(key)) is None:
                seen = self._seen[key] = Seen(
                    cls, library.name, library.dtype_name(value), *key[2:]
                )
            node.seen = seen
            node.shape = (*value.shape,) if traced.kind is Kind.ARRAY else None
        elif traced.kind is Kind.ATOM and catalog.library_name(cls) in catalog.DIALECTS:
            is_setting = isinstance(value, np.dtype) or cls.__name__ in ("device", "dtype")
            node.seen = Seen(cls, is_setting=is_setting, value=value if is_setting else None)

    def read(self, target: Callable[..., Any], *args: Any) -> Traced:
        """Record a look at something that exists already, once: nothing changes while we record."""
        key = id(target), argument_key(apart(args)[0])
        if (found := self._reads.get(key)) is None:
            found = self._reads[key] = self.record_at(self.spot(), target, args, {})
            found.node.is_silent = id(target) not in _LOUD_READS
        elif type(found.node) is Node and self.is_trying():
            self.tried[found.node] = None
        return found

    def constant(self, value: Any) -> Traced:
        """Wrap a value that the trace may hold for good."""
        return Traced(self, value, value)

    def guard(self, test: Callable[..., Any], subject: Traced, *args: Any) -> None:
        """Require at replay what is true now."""
        others = apart(args)[0]
        if subject.node is subject.value and Node not in map(type, others):
            return
        key = id(test), id(subject.node), argument_key(others)
        if key not in self._guards:
            self._guards.add(key)
            sources = subject.node, *others
            self._append(Node("guard", test, sources, {}, self.site(), self.modes, self.scope))

    def truth(self, traced: Traced) -> bool:
        """Return a value's truth, under a guard."""
        outcome: bool = self.run(bool, traced.value)
        self.guard(operator.truth if outcome else operator.not_, traced)
        return outcome

    def decide(self, test: Callable[..., Any], *args: Any) -> bool:
        """Return the outcome of a pure test, under a guard."""
        return self.truth(self.read(test, *args))

    def same(self, left: Traced, right: Traced) -> bool:
        """Tell whether two values are one object, under a guard."""
        outcome = left.value is right.value
        if left.node is not right.node:
            self.guard(operator.is_ if outcome else operator.is_not, left, right)
        return outcome

    def exactly(self, traced: Traced) -> Any:
        """Return a string or an integer itself, under a guard."""
        self.guard(primitives.equals, traced, traced.value, type(traced.value))
        return traced.value

    def know_class(self, traced: Traced) -> type:
        """Return a value's class, under a guard."""
        cls = type(traced.value)
        if not traced.class_known:
            if is_lasting(cls):
                self.guard(primitives.has_class, traced, cls)
            else:
                self.guard(primitives.has_weak_class, traced, weakref.ref(cls))
            traced.class_known = True
        return cls

    def pin(self, traced: Traced, weakly: bool = False) -> None:
        """Guard on a value's identity. Unless it is held weakly, it is a constant from here on."""
        if weakly:
            self.guard(primitives.is_referent, traced, weakref.ref(traced.value))
        elif not traced.constant:
            self.guard(operator.is_, traced, traced.value)
            traced.node = traced.value
        traced.class_known = True

    def _require_no_hooks(self, array: Traced) -> None:
        """Refuse where PyTorch counts operations, since a replay may drop, merge or repeat some."""
        self._has_met_tensor = library_of(array.value) is LIBRARIES["torch"]
        hooks = self._has_met_tensor and saving_hooks()
        if hooks and not self.decide(primitives.has_no_hooks, hooks):
            cause = "a call under checkpointing, or other hooks on saved tensors"
            self.refuse(cause, "make the call outside that block")

    def hand(self, traced: Traced, outside: bool = True) -> Any:
        """Give a value to the traced code: `None` and strings bare, the rest as placeholders.

        A value from `outside` may be anything at replay. The result of a pure call on numbers
        and arrays is again such data, which needs no guard until its class matters.
        """
        value = traced.value
        if value is None:
            self.guard(operator.is_, traced, None)
            return None
        if type(value) is str:
            return self.exactly(traced)
        if not self._has_met_tensor and traced.kind is Kind.ARRAY:
            self._require_no_hooks(traced)
        if self.terms.bare_bools and traced.kind in (Kind.NUMBER, Kind.ARRAY):
            if type(value) is bool:
                self.guard(operator.is_, traced, value)
                return value
            self.know_class(traced)
        if self.terms.singletons and is_singleton(value):
            lasting = type(value) is object or _belongs_to_library(value, self.rules)
            self.pin(traced, weakly=not lasting)
            return self.singletons.setdefault(id(value), Placeholder(traced))
        if not traced.class_known and (outside or traced.kind is Kind.OBJECT):
            if traced.kind is Kind.NUMBER:
                self.guard(primitives.has_class_among, traced, NUMBERS)
            elif _belongs_to_library(value, self.rules):
                self.pin(traced)
            else:
                self.know_class(traced)
        return Placeholder(traced)


def _belongs_to_library(value: Any, rules: RuleSet) -> bool:
    if type(value) is ModuleType:
        return sys.modules.get(vars(value).get("__name__", "")) is value
    if not callable(value):
        return False
    if issubclass(type(value), type) and is_lasting(value):
        return True
    return id(value) in rules.calls or is_ours(value) or role_of(value) is not None
