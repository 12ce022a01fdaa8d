"""Runs a function once on placeholders. Nothing in the world changes until `commit`."""

import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tracetype import TraceType
from tracetype.interrupts import reraise_interrupt
from tracing.engine.errors import NOWHERE, RAISES, SET_APART, Reason, Refusal, Site
from tracing.engine.graph.frames import call_at
from tracing.engine.graph.nodes import Graph, name_of
from tracing.engine.record.inputs import Inputs
from tracing.engine.record.placeholder import Placeholder
from tracing.engine.record.recorder import Effect, Recorder
from tracing.engine.record.stack import TracedNames, looks_installed, site_of
from tracing.engine.record.tape import Terms
from tracing.engine.ruleset import RuleSet

_P = inspect.Parameter


@dataclass
class Recording:
    """A graph, and what is left to do to make its recording count as the call."""

    graph: Graph
    # It ended in an exception. Whether that was the user's own, only the plain call can tell.
    raised: bool = False
    # The function has a clause for that exception, so the plain call will not tell either.
    caught: bool = False
    result: Any = None
    effects: list[Effect] = field(default_factory=list)

    def commit(self) -> Any:
        """Carry out the effects, and return the call's result."""
        for node, args, kwargs in self.effects:
            call_at(node.site or NOWHERE, node.target, *args, **kwargs)
        return self.result


def record(
    function: Callable[..., Any],
    start: Site,
    rules: RuleSet,
    parameters: Sequence[inspect.Parameter],
    types: Sequence[TraceType],
    values: Sequence[Any],
    exact: bool,
    terms: Terms | None = None,
) -> Recording:
    """Record a call. `types` and `values` go with the declared `parameters`."""
    recorder = Recorder(start, rules)
    recorder.terms = terms or recorder.terms
    recorder.outer_frame = sys._getframe()
    inputs = Inputs(recorder, exact)
    recording = Recording(Graph(name_of(function), [], []))
    try:
        recording.graph.inputs = inputs.declare([each.name for each in parameters])
        args, kwargs = _spread(parameters, inputs.arguments(types, values))
        callee: Any = Placeholder(recorder.constant(function))
        result = recorder.finish(callee(*args, **kwargs))
        if recorder.refusal is None:
            recording.graph.result, recording.result = result.node, result.value
            recording.effects = recorder.effects
    except Refusal:
        pass
    except Exception as error:
        reraise_interrupt(error)
        recorder.refusal = recorder.refusal or _reason_for(error, start)
        recorder.raised = recorder.raised or not _blames_a_placeholder(error)
        recorder.caught = recorder.raised and bool(recorder.in_try)
    finally:
        recorder.close()
    if recorder.new_terms:
        return record(function, start, rules, parameters, types, values, exact, recorder.new_terms)
    graph = recording.graph
    graph.refusal = recorder.refusal
    graph.nodes = [node for node in recorder.nodes if node.op != "effect" or not graph.refusal]
    recording.raised, recording.caught = recorder.raised, recorder.caught
    if graph.refusal and recorder.gave_text:
        # Perhaps a real string was needed. If that is no help, this path has the fewer guards.
        terms = recorder.terms._replace(exact_text=True)
        again = record(function, start, rules, parameters, types, values, exact, terms)
        other = again.graph.refusal
        if other is None or (other.site, again.raised) != (graph.refusal.site, recording.raised):
            return again
    return recording


def _spread(
    parameters: Sequence[inspect.Parameter], arguments: Sequence[Any]
) -> tuple[list[Any], Mapping[str, Any]]:
    args, kwargs = [], {}
    for parameter, argument in zip(parameters, arguments, strict=True):
        if parameter.kind is _P.VAR_POSITIONAL:
            args += list(iter(argument))
        elif parameter.kind is _P.VAR_KEYWORD:
            kwargs.update(iter(argument.items()))
        elif parameter.kind is _P.KEYWORD_ONLY:
            kwargs[parameter.name] = argument
        else:
            args.append(argument)
    return args, kwargs


def _message(error: Exception) -> str:
    # Only what Python itself wrote: other arguments may be placeholders.
    first = error.args[0] if error.args else ""
    return first if type(error) is TypeError and type(first) is str else ""


def _blames_a_placeholder(error: Exception) -> bool:
    message = _message(error)
    return Placeholder.__name__ in message and "not subscriptable" not in message


def _reason_for(error: Exception, site: Site) -> Reason:
    step = error.__traceback__
    while step is not None:
        if isinstance(step.tb_frame.f_globals, TracedNames):
            here = site_of(step.tb_frame, step.tb_lineno)
            if not looks_installed(here) or here.file == site.file:
                site = here
        step = step.tb_next
    if _blames_a_placeholder(error):
        detail = re.sub(rf"\w*{Placeholder.__name__}", "stand-in", _message(error))
        cause = f"code that needs a real value, where a recording has a stand-in ({detail})"
        return Reason(cause, site, SET_APART)
    return Reason(f"an exception ({name_of(type(error))})", site, RAISES)
