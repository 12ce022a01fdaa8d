"""The growing list of a recording's nodes: run a real call, note it, guard what was assumed."""

import dis
import operator
import os
import sys
import sysconfig
import weakref
from collections.abc import Callable, Hashable
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tracetype.arrays import LIBRARIES, library_of
from tracetype.interrupts import reraise_interrupt
from tracing.engine.errors import KEEP_OUTSIDE, RAISES, VOUCH, Reason, Refusal, Site
from tracing.engine.graph import primitives
from tracing.engine.graph.frames import call_at
from tracing.engine.graph.nodes import Node, Op, Seen, argument_key, name_of
from tracing.engine.record.classify import NUMBERS, Kind, is_ours, is_singleton
from tracing.engine.record.placeholder import Placeholder, Traced
from tracing.engine.ruleset import RuleSet
from tracing.frameworks import catalog
from tracing.frameworks.catalog import role_of
from tracing.frameworks.packages import is_lasting, package_of
from tracing.frameworks.torch.spellings import saving_hooks, tracks_gradient

MAX_NODES = 20_000
_STDLIB = (sysconfig.get_path("stdlib") + os.sep, "<frozen ")
_POP_TOP = bytes([dis.opmap["POP_TOP"]])
_OF_ONE_CLASS = frozenset(map(id, (bool, float, hash, int, isinstance, len)))
# A power may be an int, a float or a complex number.
_ARITHMETIC = frozenset(
    id(primitives.operator_named(name))
    for name in (*primitives.ARITHMETIC, *primitives.COMPARISONS, *primitives.UNARY)
    if name != "pow"
)
_NUMERIC = (Kind.ARRAY, Kind.NUMBER)
# Reads that may compute on an array or load a module's name, and so may warn.
_LOUD_READS = (getattr, hasattr, len, operator.getitem, tuple)


class TracedNames(dict[str, Any]):
    """The class of an entered function's globals, by which its frames are recognised."""

    # The `__name__` in the real globals.
    module = ""
    is_ours = False


def site_of(frame: FrameType, line: int | None = None) -> Site:
    """Return where an entered function's frame is."""
    code, module = frame.f_code, getattr(frame.f_globals, "module", "")
    return Site(code.co_filename, line or frame.f_lineno or 0, code.co_name, module)


def looks_installed(site: Site) -> bool:
    """Guess that a line is not the user's to edit. This only chooses the line that we blame."""
    file = site.file
    return package_of(site.module) == "tracing" or file.startswith(_STDLIB) or "-packages" in file


class Terms(NamedTuple):
    """How values are handed over. Each costs guards, so a recording asks for it only at need."""

    # Bools are bare, so that `is True` works.
    bare_bools: bool = False
    # A class, an enum member or a sentinel has one placeholder, so that `is` works on those.
    singletons: bool = False
    # Text made from changing values is a real string, under a guard, and not a placeholder.
    exact_text: bool = False


def _node_of(arg: Any) -> Any:
    return arg.node if type(arg) is Traced else arg


def _value_of(arg: Any) -> Any:
    return arg.value if type(arg) is Traced else arg


def _is_known_number(arg: Any) -> bool:
    return type(_value_of(arg)) in (int, float, bool) and (
        type(arg) is not Traced or arg.class_known
    )


def _settles_class(target: Any, args: tuple[Any, ...]) -> bool:
    """Tell whether a call gives one class whatever the values, so that it needs no guard."""
    if id(target) in _ARITHMETIC:
        return all(map(_is_known_number, args))
    return id(target) in _OF_ONE_CLASS


class Tape:
    """Holds the nodes. Its methods take `Traced` values and constants, never placeholders."""

    def __init__(self, start: Site, rules: RuleSet) -> None:
        self.start, self.rules = start, rules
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
        self.outer_frame: FrameType | None = None
        # By a code's id, the units that a `try` covers; and how many `suppress` blocks are open.
        self.in_try: dict[int, set[int]] = {}
        self.suppressing = 0
        # The calls whose exceptions the function would catch, and whether one ended the recording.
        self.tried: dict[Node, None] = {}
        self.caught = False
        self._reads: dict[Hashable, Traced] = {}
        self._origins: dict[Hashable, tuple[Site, CodeType]] = {}
        self._guards: set[Hashable] = set()
        self._has_met_tensor = False

    def close(self) -> None:
        """Let go of every real value."""
        self._reads.clear()
        self.singletons.clear()
        self.outer_frame = None

    def _place(self) -> tuple[Site, FrameType | None]:
        """Find the user's innermost line, and the library function that it is calling, if any."""
        frame: FrameType | None = sys._getframe(2)
        outer = inner = None
        while frame is not None and frame is not self.outer_frame:
            if type(frame.f_globals) is not dict and isinstance(frame.f_globals, TracedNames):
                outer, inner = frame, outer
                if (
                    not looks_installed(site_of(frame))
                    or frame.f_code.co_filename == self.start.file
                ):
                    break
            frame = frame.f_back
        if outer is None:
            return self.start, None
        return site_of(outer), inner

    def origin(self) -> Site:
        """Return the line from which the plain function would make the call that we are at."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self.outer_frame:
            names = frame.f_globals
            if type(names) is not dict and isinstance(names, TracedNames) and not names.is_ours:
                # A frame works its line out from the start of its code, every time.
                key = id(frame.f_code), frame.f_lasti, names.module
                if key not in self._origins:
                    self._origins[key] = site_of(frame), frame.f_code
                return self._origins[key][0]
            frame = frame.f_back
        return self.start

    def _instructions(self) -> bytes:
        """Return the innermost entered code's bytes, from the instruction that is running."""
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and frame is not self.outer_frame:
            if type(frame.f_globals) is not dict and isinstance(frame.f_globals, TracedNames):
                return frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 40]
            frame = frame.f_back
        return b""

    def is_loading_method(self) -> bool:
        """Tell whether the attribute being read is about to be called, and used for no more."""
        operation, argument = self._instructions()[:2] or (0, 0)
        if sys.version_info < (3, 12):
            return operation == dis.opmap["LOAD_METHOD"]
        return operation == dis.opmap["LOAD_ATTR"] and bool(argument & 1)

    def is_trying(self) -> bool:
        """Tell whether an exception here would meet an `except`, a `finally` or a `suppress`."""
        frame: FrameType | None = sys._getframe(1) if self.in_try else None
        while frame is not None and frame is not self.outer_frame:
            if frame.f_lasti // 2 in self.in_try.get(id(frame.f_code), ()):
                return True
            frame = frame.f_back
        return self.suppressing > 0

    def note_if_discarded(self, traced: Traced) -> None:
        """Keep a call that is a statement of its own, like `int(x)`: it can only be a check."""
        if self._instructions()[2::2].lstrip(b"\0")[:1] == _POP_TOP and not traced.constant:
            traced.node.is_check = True

    def site(self) -> Site:
        """Return the user's line that is running."""
        return self._place()[0]

    def refuse(self, cause: str, remedy: str = KEEP_OUTSIDE) -> NoReturn:
        """End the recording. Calls that pass the guards so far will run plain."""
        site, callee = self._place()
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

    def run(self, target: Callable[..., Any], /, *values: Any, **keywords: Any) -> Any:
        """Make a real call. C code in between might swallow its exception, so that ends it all."""
        return self._run_at(None, target, values, keywords)

    def _run_at(
        self, site: Site | None, target: Callable[..., Any], values: Any, keywords: Any
    ) -> Any:
        try:
            if site is None:
                return target(*values, **keywords)
            return call_at(site, target, *values, **keywords)
        except Exception as error:
            reraise_interrupt(error)
            cause = f"an exception ({name_of(type(error))})"
        self.fail(cause)

    def fail(self, cause: str) -> NoReturn:
        """End the recording where the plain function will probably raise. That is no refusal."""
        self.raised = self.raised or self.refusal is None
        self.caught = self.raised and self.is_trying()
        self.give_up(Reason(cause, self.site(), RAISES))

    def node(self, op: Op, target: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Node:
        """Make a node at the current line."""
        if kwargs:
            kwargs = {key: _node_of(arg) for key, arg in kwargs.items()}
        args = tuple(map(_node_of, args))
        site = self.site() if op == "guard" else self.origin()
        return Node(op, target, args, kwargs, site, self.modes, scope=self.scope)

    def _append(self, node: Node) -> None:
        if len(self.nodes) >= MAX_NODES:
            self.refuse(f"more than {MAX_NODES:,} steps", "replace the loop by an array operation")
        self.nodes.append(node)

    def record(self, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Traced:
        """Run a pure call and add its node."""
        keywords = kwargs and {key: _value_of(arg) for key, arg in kwargs.items()}
        node = self.node("call", target, args, kwargs)
        value = self._run_at(node.site, target, map(_value_of, args), keywords)
        self._append(node)
        if self.is_trying():
            self.tried[node] = None
        traced = Traced(self, node, value)
        traced.class_known = _settles_class(target, args)
        self.describe(traced)
        return traced

    @staticmethod
    def describe(traced: Traced) -> None:
        """Note on a node what its value is, if that is an array, a number or a dtype."""
        node, value, cls = traced.node, traced.value, type(traced.value)
        if cls in (int, float, bool):
            node.seen = Seen(cls, dtype=cls.__name__, is_setting=True, value=value)
        elif traced.kind in _NUMERIC and (library := library_of(value)):
            place = library.name, library.dtype_name(value), library.device(value)
            node.seen, node.dtype = Seen(cls, *place, tracks_gradient(value)), value.dtype
            node.shape = tuple(value.shape) if traced.kind is Kind.ARRAY else None
        elif traced.kind is Kind.ATOM and catalog.library_name(cls) in catalog.DIALECTS:
            is_setting = isinstance(value, np.dtype) or cls.__name__ in ("device", "dtype")
            node.seen = Seen(cls, is_setting=is_setting, value=value if is_setting else None)

    def read(self, target: Callable[..., Any], *args: Any) -> Traced:
        """Record a look at something that exists already, once: nothing changes while we record."""
        key = id(target), argument_key(tuple(map(_node_of, args)))
        if key not in self._reads:
            self._reads[key] = self.record(target, *args)
            self._reads[key].node.is_silent = target not in _LOUD_READS
        elif type(node := self._reads[key].node) is Node and self.is_trying():
            self.tried[node] = None
        return self._reads[key]

    def constant(self, value: Any) -> Traced:
        """Wrap a value that the trace may hold for good."""
        return Traced(self, value, value)

    def guard(self, test: Callable[..., Any], subject: Traced, *args: Any) -> None:
        """Require at replay what is true now."""
        others = tuple(map(_node_of, args))
        if subject.constant and Node not in map(type, others):
            return
        key = id(test), id(subject.node), argument_key(others)
        if key not in self._guards:
            self._guards.add(key)
            self._append(self.node("guard", test, (subject, *args), {}))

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
        if traced.kind is Kind.ARRAY and not self._has_met_tensor:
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
