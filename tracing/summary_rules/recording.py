"""How the recorder follows summary calls.

The blocks that a traced function opens change only the recording's own `Surroundings`. What they
leave open is read from the caller's state at each replay.
"""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

from tracetype.interrupts import reraise_interrupt
from tracing.engine.graph.nodes import Node
from tracing.engine.graph.primitives import written
from tracing.engine.record.classify import Kind
from tracing.engine.record.placeholder import Block, Placeholder, Traced, real, traced_of
from tracing.engine.record.recorder import Kept, Recorder
from tracing.engine.rules.calls import call
from tracing.engine.ruleset import RuleSet
from tracing.frameworks.jax.probe import Probe, probe, under_jax
from tracing.frameworks.packages import MISSING
from tracing.summary import blocks, context
from tracing.summary.arguments import as_name, as_step
from tracing.summary.calls import general_scalar, scalar
from tracing.summary.emit import destination, emit, emit_scalar, joined_tag
from tracing.summary.kinds.scalar import NUMBER_ENCODERS, as_float
from tracing.summary.lenient import as_real, needs_casting, truncated_step
from tracing.summary.writers import SummaryWriter
from tracing.summary_rules.batching import batch_histograms
from tracing.summary_rules.gathering import gather_reads
from tracing.summary_rules.merging import merge_events

RULES = RuleSet(passes=[batch_histograms, gather_reads, merge_events], readouts=[as_float])


@written("{0} is None or {0}.discards")
def is_absent(writer: SummaryWriter | None) -> bool:
    """Guard on there being nowhere to write."""
    return writer is None or writer.discards


@written("{0} is not None and not ({0}.discards or {0}.closed)")
def is_ready(writer: SummaryWriter | None) -> bool:
    """Guard on a writer that stores what it is given."""
    return writer is not None and not (writer.discards or writer.closed)


@written("{0}.closed")
def is_closed(writer: SummaryWriter) -> bool:
    """Guard on a writer that refuses what it is given."""
    return writer.closed


@written("{1}.source.value is {1}.idle or not {1}.is_tracing()")
def is_outside_jax(caller: context.State, probe: Probe) -> bool:
    """Guard on JAX not tracing the call, which would then write once instead of at each run."""
    return not probe.is_tracing()


def is_inside_jax(caller: context.State, probe: Probe) -> bool:
    """Guard the path on which the plain function stages its summaries."""
    return probe.is_tracing()


def is_healthy(writer: SummaryWriter) -> bool:
    """Guard on a writer whose next record is sure to be accepted."""
    return writer.log is not None and not (writer.log.failed or writer.log.closed)


class Shielded:
    """A writer for a replayed `try`, which has no clause to run if the store fails just now.

    The record stays in the buffer, as after a failure in the background. The next call then fails
    `is_healthy`, runs plain and meets the error.
    """

    def __init__(self, writer: SummaryWriter) -> None:
        self._writer = writer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._writer, name)

    def append(self, record: bytes) -> None:
        """Add a record."""
        try:
            self._writer.append(record)
        except OSError as error:
            reraise_interrupt(error)


class Surroundings:
    """What `context.current()` gives to traced code."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.chosen: dict[str, Any] = {}
        self.step_blocks = 0
        self._steps: dict[Any, Any] = {}
        self._outer: dict[str, Traced] = {}
        self._handed: dict[str, Any] = {}
        # The nodes of the writers that are known to store what they are given.
        self.ready: set[Node] = set()

    def clear(self) -> None:
        """Let go of every real value."""
        self.chosen.clear()
        self._steps.clear()
        self._outer.clear()
        self._handed.clear()

    def outer(self, name: str) -> Traced:
        """Read a part of the caller's state."""
        if name not in self._outer:
            caller = self._recorder.read(context.current)
            self._outer[name] = self._recorder.read(getattr, caller, name)
        return self._outer[name]

    def __getattr__(self, name: str) -> Any:
        if name not in ("writer", "step", "condition", "scope"):
            self._recorder.refuse("a change to the default writer")
        return self.part(name)

    def part(self, name: str) -> Any:
        """Return the writer, step, condition or scope, as the traced code sees it."""
        if name in self.chosen:
            return self.chosen[name]
        if name not in self._handed:
            self._handed[name] = self._recorder.hand(self.outer(name))
        return self._handed[name]

    def is_recording(self) -> bool:
        """Ask the condition, under a guard."""
        if "condition" not in self._handed and "condition" not in self.chosen:
            outer = self.outer("condition")
            if type(outer.value) is bool:
                self._recorder.guard(operator.is_, outer, outer.value)
                self._handed["condition"] = outer.value
        if type(condition := self.part("condition")) is bool:
            return condition
        return bool(condition() if callable(real(condition)) else condition)

    def int_step(self, step: Any, tag: str, convert: Any = as_step) -> Any:
        """Convert a step once for all the summaries that share it, so that they can merge."""
        recorder = self._recorder
        operand = recorder.lower(step)
        if type(operand.value) is int and operand.class_known:
            # At replay, making the event checks the range.
            recorder.run(as_step, operand.value, tag)
            return step
        key = id(operand.node), convert
        if key not in self._steps:
            self._steps[key] = operand, recorder.give(recorder.call(convert, (step, tag)))
        return self._steps[key][1]

    def block(self, result: Any = None, then: Any = None, **parts: Any) -> Block:
        """Make a `with` block that sets these parts, gives `result`, and ends by calling `then`."""
        before: list[dict[str, Any]] = []

        def enter() -> Any:
            if "scope" in parts:
                new = {"scope": context.joined_scope(self.scope, parts["scope"])}
                self._recorder.scope = new["scope"]
            else:
                new = parts
            before.append({name: self.chosen.get(name, MISSING) for name in new})
            self.chosen.update(new)
            self.step_blocks += "step" in parts
            return new.get("scope", result)

        def leave() -> None:
            for name, value in before.pop().items():
                self.chosen[name] = value
                if value is MISSING:
                    del self.chosen[name]
            self.step_blocks -= "step" in parts
            self._recorder.scope = self.chosen.get("scope", "")
            if then and not self._recorder.refusal:
                then()

        return Block(enter, leave)


@RULES.call(context.current)
def surroundings(recorder: Recorder, function: Any = None) -> Surroundings:
    """Return the recording's surroundings."""
    if Surroundings not in recorder.notes:
        caller = recorder.read(context.current)  # A guard needs a subject that may change.
        if probe.is_tracing():
            recorder.guard(is_inside_jax, caller, probe)
            recorder.refuse("a summary call that JAX is tracing", "leave the decorator off")
        recorder.guard(is_outside_jax, caller, probe)
        recorder.notes[Surroundings] = Surroundings(recorder)
    found: Surroundings = recorder.notes[Surroundings]
    return found


@RULES.call(under_jax)
def _under_jax(recorder: Recorder, function: Any) -> bool:
    surroundings(recorder)
    return False


def _require_open(recorder: Recorder, writer: Traced) -> bool:
    """Tell whether a writer stores what it is given, under a guard."""
    ready = surroundings(recorder).ready
    if type(writer.node) is Node and writer.node in ready:
        return True
    if writer.value is not None and type(writer.value) is not SummaryWriter:
        recorder.know_class(writer)
    for test in (is_ready, is_absent):
        if recorder.run(test, writer.value):
            recorder.guard(test, writer)
            if test is is_ready and type(writer.node) is Node:
                ready.add(writer.node)
            return test is is_ready
    recorder.guard(is_closed, writer)
    recorder.raised = True
    recorder.refuse("a closed writer")


def _place(recorder: Recorder, name: Any, default_name: str, step: Any) -> Any:
    """Return a summary's open writer, its tag and its step, or None if it is not to write."""
    around = surroundings(recorder)
    chosen = around.chosen.get("writer")
    writer = around.outer("writer") if chosen is None else recorder.lower(chosen)
    if not _require_open(recorder, writer) or not around.is_recording():
        return None
    if type(name) is str:
        tag = recorder.run(joined_tag, around.part("scope"), name, default_name)
    else:
        tag = recorder.give(recorder.call(joined_tag, (around.scope, name, default_name)))
    return writer, tag, around.int_step(around.step if step is None else step, tag)


@RULES.call(destination)
def _destination(recorder: Recorder, function: Any, name: Any, default_name: str, step: Any) -> Any:
    place = _place(recorder, name, default_name, step)
    return place and (Placeholder(place[0]), *place[1:])


@RULES.call(as_step)
def _as_step(recorder: Recorder, function: Any, step: Any, tag: str) -> Any:
    return surroundings(recorder).int_step(step, tag)


@RULES.call(truncated_step)
def _truncated_step(recorder: Recorder, function: Any, step: Any, tag: str) -> Any:
    # The passes know `as_step`, and fetch a counter from its device along with the values.
    traced = traced_of(step)
    if traced and type(traced.value) is int:
        recorder.know_class(traced)  # The guard is cheaper than the conversion.
    is_counter = traced and traced.kind is Kind.ARRAY and "int" in str(traced.value.dtype)
    return surroundings(recorder).int_step(step, tag, as_step if is_counter else function)


@RULES.call(as_real)
def _as_real(recorder: Recorder, function: Any, data: Any, tag: str) -> Any:
    """Add no step for real numbers, which the passes then see as the user gave them."""
    traced = traced_of(data)
    # Looking at any other object might run its code.
    is_data = traced.kind is not Kind.OBJECT if traced else type(data) in (str, bytes, complex)
    if not (is_data and recorder.run(needs_casting, real(data))):
        return data
    return recorder.give(recorder.call(function, (data, tag)))


def _as_float(recorder: Recorder, data: Any, tag: str) -> Traced:
    operand = recorder.lower(data)
    if type(operand.value) is float and operand.class_known:
        return operand
    number = recorder.call(as_float, (data, tag))
    number.class_known = True  # A guard on it would keep it from the passes.
    return number


@RULES.call(*NUMBER_ENCODERS)
def _encode_number(recorder: Recorder, function: Any, tag: str, data: Any, *options: Any) -> Any:
    """Convert the number in a step of its own, which the passes treat as any scalar's."""
    number = recorder.give(_as_float(recorder, data, tag))
    return recorder.give(recorder.call(function, (tag, number, *options)))


@RULES.call(emit, emit_scalar)
def _emit(
    recorder: Recorder,
    function: Any,
    writer: Any,
    tag: str,
    step: Any,
    data: Any,
    wall_time: Any = None,
) -> None:
    if _require_open(recorder, target := recorder.lower(writer)):
        _write(recorder, function, target, tag, step, data, wall_time)


def _write(
    recorder: Recorder,
    function: Any,
    target: Traced,
    tag: str,
    step: Any,
    data: Any,
    wall_time: Any = None,
) -> None:
    if recorder.is_trying():
        if not recorder.decide(is_healthy, target):
            recorder.refuse("a summary inside try, for a writer that may fail", "open it first")
        target = recorder.read(Shielded, target)
    operand = recorder.lower(data)
    # Making the event converts whatever a replay finds in the place of a float.
    if function is emit_scalar and type(operand.value) is not float:
        operand = _as_float(recorder, data, tag)
    times = [] if wall_time is None else [recorder.call(float, (wall_time,))]
    recorder.defer(function, target, tag, recorder.lower(step), operand, *times)


@RULES.call(scalar)
def _scalar(recorder: Recorder, function: Any, *args: Any, **kwargs: Any) -> Any:
    """Do what `general_scalar` does. It is most of many recordings, and to enter it takes time."""
    given = (*args, kwargs["step"]) if len(kwargs) == 1 and "step" in kwargs else args
    if len(args) < 2 or len(given) > 3 or len(given) != len(args) + len(kwargs):
        return call(recorder, recorder.constant(general_scalar), *args, **kwargs)
    place = _place(recorder, given[0], "scalar_summary", given[2] if given[2:] else None)
    if place is not None:
        writer, tag, step = place
        _write(recorder, emit_scalar, writer, tag, step, given[1])
    return place is not None


@RULES.call(blocks.record_if)
def _record_if(recorder: Recorder, function: Any, condition: Any) -> Block:
    if not callable(real(condition)):
        condition = bool(condition)
    return surroundings(recorder).block(condition=condition)


@RULES.call(blocks.name_scope)
def _name_scope(recorder: Recorder, function: Any, name: Any) -> Block:
    if traced_of(name):
        name = recorder.give(recorder.call(as_name, (name,)))
    return surroundings(recorder).block(scope=name)


@RULES.call(SummaryWriter.as_default)
def _as_default(recorder: Recorder, function: Any, writer: Any, step: Any = None) -> Block:
    _require_open(recorder, recorder.lower(writer))
    parts = {"writer": writer} if step is None else {"writer": writer, "step": step}
    return surroundings(recorder).block(writer, lambda: writer.flush(), **parts)


@RULES.call(SummaryWriter.flush)
def _flush(recorder: Recorder, function: Any, writer: Any) -> None:
    recorder.defer(function, recorder.lower(writer))


@RULES.call(blocks.set_step)
def _set_step(recorder: Recorder, function: Any, step: Any) -> None:
    around = surroundings(recorder)
    traced = traced_of(step)
    if around.step_blocks or (traced and traced.kind is Kind.CONTAINER):
        recorder.refuse("set_step inside as_default(step=...)")
    around.chosen["step"] = step
    recorder.defer(function, Kept(step))


@contextlib.contextmanager
def _with_a_writer() -> Iterator[None]:
    """Give a recording that writes nothing a writer, and a step if the caller has none."""
    writer = SummaryWriter(None)
    writer.discards = False
    with writer.as_default(step=0 if blocks.get_step() is None else None):
        yield


RULES.rehearsals.append(_with_a_writer)
