"""The dispatcher behind a decorated function: its entries, counters and limits."""

import contextlib
import functools
import sys
import warnings
import weakref
from collections.abc import Callable, Sequence
from types import GeneratorType, SimpleNamespace
from typing import Any

from typing_extensions import override

from function_cache.dispatch.dispatcher import Dispatcher
from function_cache.dispatch.entry import Entry
from function_cache.inspection import CacheInfo, Explanation, Row
from tracetype import Literal, TraceType, TracingContext, UntypeableError
from tracetype.interrupts import code_of
from tracetype.widening import skeleton
from tracing.engine.errors import Reason, Site, TraceError
from tracing.engine.graph.nodes import Graph, ancestors, name_of
from tracing.engine.record.bytecode import scan_decorated, start_of
from tracing.engine.record.enter import TOO_DEEP
from tracing.engine.record.session import Recording, record
from tracing.engine.ruleset import RuleSet
from tracing.engine.run.any_type import Anything
from tracing.engine.run.entry import Traces
from tracing.engine.run.policy import Policy
from tracing.engine.run.verdict import with_verdict
from tracing.frameworks.torch.compiling import skipped

MAX_LEAVES = 4_096
MAX_ROWS = 32

Values = tuple[Any, ...]

_runners: "weakref.WeakSet[Runner]" = weakref.WeakSet()
_eager = False
_listener: Callable[[Graph], None] | None = None


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Make every decorated function run plain, as for a debugger, or undo that."""
    global _eager
    _eager = bool(run_eagerly)
    for runner in list(_runners):
        runner.choose_route()


def observe_graphs(listener: Callable[[Graph], None] | None) -> None:
    """Show `listener` the graph of each decorated call from now on, or stop doing so."""
    global _listener
    _listener = listener
    for runner in list(_runners):
        runner.choose_route()


class Runner(Dispatcher):
    """Gives each entry its `Traces`, and keeps the books for all of them."""

    keeps_stand_ins_apart = True
    new_body = staticmethod(skipped)

    def __init__(
        self,
        fn: Callable[..., Any],
        rules: RuleSet,
        input_signature: Sequence[Any] | None,
        reduce_retracing: bool,
        strict: bool,
        max_traces: int | None,
    ) -> None:
        super().__init__(
            fn,
            input_signature=input_signature,
            reduce_retracing=reduce_retracing,
            maxsize=max_traces,
            max_leaves=MAX_LEAVES,
        )
        self.rules, self.strict = rules, strict
        self.casts = input_signature is not None
        self._code = code_of(fn)
        self.start = start_of(self._code) if self._code else Site("<unknown>", 0, name_of(fn))
        self._reset()
        _runners.add(self)

    def _reset(self) -> None:
        self.policy = Policy(self.start, self.hits)
        self.traces = self.plain_calls = self._to_skip = 0
        self._rows: dict[Reason, Row] = {}
        # The reason behind each plain row of the history, by the row's cause and place.
        self._reasons: dict[tuple[str, str], Reason] = {}
        if _eager or _listener:
            self.choose_route()

    @override
    def clear(self) -> None:
        super().clear()
        self._reset()
        self.choose_route()

    def choose_route(self) -> None:
        """Dispatch on types, unless every function is to run plain."""
        if _eager:
            remedy = "call tracing.run_functions_eagerly(False)"
            reason = Reason("run_functions_eagerly(True)", self.start, remedy)
            self.bypass(functools.partial(self._run_plain, reason))
        else:
            self.bypass(self._watched if _listener else None)

    def _watched(self, *values: Any) -> Any:
        reason = self.unscannable()
        entry = None
        with contextlib.suppress(UntypeableError):
            entry = None if reason else self.entry_for(values)
        if entry is None:
            return self._turn_away(reason or Reason("an untypeable argument", self.start), *values)
        graph = entry.state.rehearse(values).graph
        if listener := _listener:
            listener(graph)
        entry.calls += 1
        return entry.target(*values)

    def unscannable(self) -> Reason | None:
        """Return what keeps every call of the function from being traced, if anything does."""
        return self._code and scan_decorated(self._code)

    @override
    def type_of(self, index: int, value: Any, context: TracingContext) -> TraceType:
        # A generator is new at every call, so its identity would make an entry for each.
        is_new = type(value) is GeneratorType and self._may_be_untyped(index)
        if (is_new or index in self.policy.untyped) and not context.is_legacy_signature:
            return Anything()
        try:
            return super().type_of(index, value, context)
        except UntypeableError as error:
            # A usual home for settings. It has no type, but the recorder can guard what it reads.
            if error._leaf_class is SimpleNamespace and self._may_be_untyped(index):
                return Anything()
            raise

    @override
    def build(self, entry: Entry) -> Callable[..., Any]:
        if entry.made_by_call and not self.casts:
            self.policy.note_entry(entry, self._may_be_untyped)
        entry.state = traces = Traces(self, entry)
        return traces.start

    @override
    def hits(self, entry: Entry) -> int:
        return int(entry.state.hits)

    @override
    def cache_info(self) -> CacheInfo:
        return super().cache_info()._replace(traces=self.traces, plain_calls=self.plain_calls)

    @override
    def explain(self) -> Explanation:
        graphs = [path.graph for entry in self.entries() for path in entry.state.paths]
        return with_verdict(super().explain(), graphs, dict(self._reasons), self.rules)

    @override
    def admit(self, values: Values, cause: str) -> Callable[..., Any] | None:
        reason = self.unscannable()
        if reason and not self.strict:
            self.bypass(functools.partial(self._run_plain, reason))
        reason = reason or self.policy.stopped
        return functools.partial(self._turn_away, reason) if reason else None

    @override
    def untypeable(self, error: UntypeableError, values: Values) -> Any:
        remedy = "pass arrays, numbers, text, containers of those, or ordinary objects"
        reason = Reason(str(error).rstrip("."), self.start, remedy)
        del error
        return self._turn_away(reason, *values)

    def _may_be_untyped(self, index: int) -> bool:
        """The type of `*args` or `**kwargs` gives an entry its signature, so it has to stay."""
        parameter = self.parameters[index]
        return parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)

    def record(self, entry: Entry, values: Values) -> Recording:
        """Run the function on placeholders."""
        exact = not (self.casts or entry.has_stand_ins)
        return record(self.fn, self.start, self.rules, self.parameters, entry.types, values, exact)

    def inheritance(self, entry: Entry) -> Graph | None:
        """Return the graph of the entry that this one has widened, if it is likely to fit.

        A graph takes from its types only classes, structure and text, none of which widens.
        """
        for other in reversed(self.entries()):
            if other is entry or other.family != entry.family or not other.key.is_below(entry.key):
                continue
            graphs = [path.graph for path in other.state.paths]
            is_alike = [*map(skeleton, other.types)] == [*map(skeleton, entry.types)]
            if len(graphs) != 1 or graphs[0].refusal or not (is_alike and other.made_by_call):
                return None
            # The first step often takes a branch of its own.
            pairs = zip(graphs[0].inputs, other.types, entry.types, strict=True)
            changed = {node for node, old, new in pairs if old != new and type(old) is Literal}
            return graphs[0] if changed.isdisjoint(ancestors(graphs[0].of("guard"))) else None
        return None

    def permit(self, reason: Reason) -> None:
        """Raise if `strict` forbids running plain."""
        if self.strict:
            raise TraceError(reason)

    def plain(self, reason: Reason, entry: Entry | None, own: bool) -> Callable[..., Any]:
        """Count a call that found no path, and return the plain function for it.

        Only a reason of the function's `own`, unlike an exception or another thread, counts
        against it.
        """
        if own:
            self.permit(reason)
        row = self.note_plain(reason, entry)
        if own:
            skipped = self.policy.calls_to_skip(lambda: self.cache_info().hits)
            if reason.cause == TOO_DEEP:  # Or each inner call would add our frames to the stack.
                skipped = sys.getrecursionlimit()
            if skipped and not (_eager or _listener):
                self._to_skip = skipped
                self.bypass(functools.partial(self._skipping, row))
        return self.call_plain

    def _turn_away(self, reason: Reason, *values: Any) -> Any:
        return self.plain(reason, None, True)(*values)

    def _skipping(self, row: Row, *values: Any) -> Any:
        self._to_skip -= 1
        if self._to_skip <= 0:
            self.choose_route()
        self.plain_calls += 1
        row.count += 1
        return self.call_plain(*values)

    def _run_plain(self, reason: Reason, *values: Any) -> Any:
        self.note_plain(reason)
        return self.call_plain(*values)

    def note_plain(self, reason: Reason, entry: Entry | None = None) -> Row:
        """Count a call that runs the plain function, and return its row of the history."""
        self.plain_calls += 1
        if row := self._rows.get(reason):
            row.count += 1
            return row
        if len(self._rows) >= MAX_ROWS:
            self._rows.clear()
            kept = {(row.cause, row.where) for row in self.history}
            self._reasons = {key: old for key, old in list(self._reasons.items()) if key in kept}
        row = self._rows[reason] = self.history.add("plain", reason.cause, entry, str(reason.site))
        self._reasons[row.cause, row.where] = reason
        return row

    def note_trace(self, entry: Entry, cause: str, where: str) -> None:
        """Count a recording that has become a path."""
        self.traces += 1
        self.history.add("trace", cause, entry, where)

    def note_cost(self, entry: Entry, steps: int, paths: int, cause: str) -> None:
        """Book a recording, and warn once if it was the last."""
        widened = sum(other.family == entry.family for other in self.entries()) > 1
        was_last = self.policy.charge(entry, widened, steps, paths, cause)
        if was_last and not self.strict and (reason := self.policy.stopped):
            # Under `-W error` the call must still do what the plain call does.
            with contextlib.suppress(RuntimeWarning):
                warnings.warn_explicit(
                    f"{self.start.function} is no longer traced: {reason.cause}. "
                    f"Remedy: {reason.remedy}.",
                    RuntimeWarning,
                    self.start.file,
                    self.start.line,
                )
