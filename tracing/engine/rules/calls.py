"""Rules for calls: which become one node, which are entered, and which are refused."""

import functools
import itertools
import logging
import operator
from collections.abc import Callable, Iterator
from logging import LogRecord
from types import FunctionType, GeneratorType, MethodDescriptorType, MethodType
from typing import Any

import numpy as np

from tracetype.interrupts import reraise_interrupt
from tracing.engine.errors import VOUCH
from tracing.engine.graph import primitives
from tracing.engine.graph.describe import public_name
from tracing.engine.graph.frames import call_at
from tracing.engine.graph.nodes import name_of
from tracing.engine.record.classify import Kind
from tracing.engine.record.deferred import CONSTANTS, EVERYTHING, UNKNOWN
from tracing.engine.record.enter import enter, fixed_part
from tracing.engine.record.placeholder import Block, Placeholder, Traced, real, traced_of
from tracing.engine.record.recorder import Recorder
from tracing.engine.rules.attributes import call_member, class_member
from tracing.engine.rules.classes import construct
from tracing.engine.rules.containers import call_container_method, replace_in_place
from tracing.engine.rules.models import listed
from tracing.engine.ruleset import RuleSet
from tracing.frameworks import catalog
from tracing.frameworks.packages import class_attribute
from tracing.frameworks.python.outputs import ROUTE, is_valid_extra, route_of
from tracing.frameworks.rows import Operation
from tracing.frameworks.torch.modules import is_stock_module
from tracing.marks import is_vouched_for, mark_of

RULES = RuleSet()
Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
_DATA = (Kind.ARRAY, Kind.NUMBER, Kind.ATOM)


@RULES.method("__call__")
def call(recorder: Recorder, traced: Traced, /, *args: Any, **kwargs: Any) -> Any:
    """Follow a call of any callable."""
    if traced.member and traced.owner and traced.kind is Kind.OBJECT:
        return _call_method(recorder, traced.owner, traced.member, *args, **kwargs)
    function = traced.value
    cls = type(function)
    if is_vouched_for(function):
        recorder.pin(traced, weakly=bool(cls.__weakrefoffset__))
        return _vouched(recorder, operator.call, (Placeholder(traced), *args), kwargs)
    if rule := _rule_for(recorder.rules, function):
        recorder.pin(traced)
        return rule(recorder, function, *args, **kwargs)
    recorder.know_class(traced)
    if cls is FunctionType:
        return _call_function(recorder, traced, args, kwargs)
    if cls is MethodType:
        receiver = fixed_part(recorder, traced, "__self__")
        if traced.owner and recorder.same(receiver, traced.owner):
            receiver = traced.owner
        method = recorder.hand(fixed_part(recorder, traced, "__func__"))
        return method(recorder.hand(receiver), *args, **kwargs)
    if cls is functools.partial:
        partial: Any = Placeholder(traced)
        return partial.func(*partial.args, *args, **{**partial.keywords, **kwargs})
    if issubclass(cls, type):
        return construct(recorder, traced, args, kwargs)
    if cls is MethodDescriptorType and args and function.__objclass__ is type(args[0]) is str:
        recorder.pin(traced)
        return function(*args, **kwargs)
    if type(class_attribute(cls, "__call__")) is FunctionType:
        method = recorder.hand(class_member(recorder, traced, "__call__"))
        return method(Placeholder(traced), *args, **kwargs)
    name = public_name(function)
    recorder.refuse(f"a call of {name}, which is not known to be free of effects", VOUCH)


def _vouched(recorder: Recorder, target: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Record a call that the user has declared pure. Its result may be of any class."""
    result = recorder.call(target, args, kwargs, objects=True, live=True)
    if type(result.value) is not str:
        return recorder.hand(result)
    recorder.know_class(result)
    return recorder.give_text(result)


def _rule_for(rules: RuleSet, function: Any) -> Callable[..., Any] | None:
    if rule := rules.calls.get(id(function)):
        return rule
    known = mark_of(function) or catalog.row_of(function)
    return rules.roles[known.role] if known else None


def _call_function(recorder: Recorder, traced: Traced, args: Arguments, kwargs: Keywords) -> Any:
    runner = vars(traced.value).get("_runner")
    if runner is None or runner.wrapper is not traced.value:
        return enter(recorder, traced, args, kwargs)
    recorder.pin(traced, weakly=True)
    if runner.casts:
        recorder.refuse(f"a call of {name_of(traced.value)}, which has an input_signature")
    return recorder.hand(recorder.read(getattr, traced, "python_function"))(*args, **kwargs)


@RULES.role("stand-in")
def _stand_in(recorder: Recorder, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    mark = mark_of(function)
    return call(recorder, recorder.constant(mark and mark.stand_in), *args, **kwargs)


@RULES.role("our pure")
def _marked_pure(recorder: Recorder, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return recorder.give(recorder.call(function, args, kwargs))


@RULES.role("inspector")
def _inspect(recorder: Recorder, function: Any, *args: Any) -> Any:
    return recorder.give(recorder.call(function, args, objects=True))


@RULES.role("lookup")
def _look_up(recorder: Recorder, function: Any, *args: Any) -> Any:
    return recorder.hand(recorder.read(function, *map(recorder.lower, args)))


@RULES.method("call method")
def _call_method(recorder: Recorder, owner: Traced, name: str, /, *args: Any, **kwargs: Any) -> Any:
    if owner.kind not in _DATA:
        return call_container_method(recorder, owner, name, args, kwargs)
    if issubclass(type(owner.value), type):  # A built-in class method.
        method = recorder.constant(class_attribute(owner.value, name))
        return call(recorder, method, Placeholder(owner), *args, **kwargs)
    cls = recorder.know_class(owner) if name in catalog.DISPUTED_METHODS else type(owner.value)
    row = catalog.method_row(cls.__module__, name)
    if row is None:
        recorder.know_class(owner)
        if is_vouched_for(class_attribute(cls, name)):
            call_args = (Placeholder(owner), name, *args)
            return _vouched(recorder, primitives.call_method, call_args, kwargs)
        recorder.refuse(f"a call of {name_of(cls)}.{name}, which is not known to be pure", VOUCH)
    if row.role == "changing":
        replace_in_place(recorder, owner, primitives.call_method, name, *args, **kwargs)
        return Placeholder(owner)
    call_args = (owner, name, *args)
    return _library_call(recorder, primitives.call_method, row, call_args, kwargs, len(args) > 1)


def _has_doubtful_keywords(recorder: Recorder, name: str, kwargs: Keywords) -> bool:
    """Tell whether a call's options may make it write to an argument. Refuse those that will."""
    if not catalog.WRITING_KEYWORDS.isdisjoint(kwargs):
        recorder.refuse(f"a call of {name} that writes to its argument", "use its result instead")
    doubtful = catalog.DOUBTFUL_KEYWORDS.intersection(kwargs)
    if any(traced_of(kwargs[key]) for key in doubtful):
        recorder.refuse(f"a call of {name} whose options may make it write to its argument")
    return bool(doubtful)


def _library_call(
    recorder: Recorder, target: Any, row: Operation, args: Arguments, kwargs: Keywords, probe: bool
) -> Any:
    doubtful = bool(kwargs) and _has_doubtful_keywords(recorder, row.name, kwargs)
    check = functools.partial(_probe, recorder, target) if probe or doubtful else None
    fresh = row.fresh and not doubtful
    result = recorder.call(target, args, kwargs, fresh=fresh, check=check)
    return recorder.give_text(result) if row.formats else recorder.give(result)


def _probe(recorder: Recorder, target: Any, args: list[Traced], kwargs: dict[str, Traced]) -> None:
    """Try a call on read-only arrays, as NumPy takes `out` and the like by position too."""

    def protected(traced: Traced) -> Any:
        value = traced.value
        if type(value) is np.ndarray:
            value = value.view()
            value.flags.writeable = False
        return value

    if any(type(arg.value) is np.ndarray for arg in (*args, *kwargs.values())):
        keywords = {key: protected(arg) for key, arg in kwargs.items()}
        try:
            with np.errstate(all="ignore"):
                call_at(recorder.origin().site, target, *map(protected, args), **keywords)
        except Exception as error:
            reraise_interrupt(error)
            if "read-only" in str(error):
                recorder.refuse("a call that writes to its argument", "use its result instead")
            recorder.fail(f"{name_of(type(error))} on read-only arrays")


def _row(function: Any) -> Operation:
    row = catalog.row_of(function)
    assert row is not None
    return row


@RULES.role("pure")
def _pure(recorder: Recorder, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    row = _row(function)
    if len(args) == 1 and (traced := traced_of(args[0])) and function is abs:
        member = class_attribute(type(traced.value), "__abs__")
        if traced.kind is Kind.OBJECT and type(member) is FunctionType:
            return call_member(recorder, traced, "__abs__")
    if len(args) > row.options_after:
        recorder.refuse(f"options given to {row.name} by position", "give them as keywords")
    probe = len(args) > getattr(function, "nin", 1)
    if args and type(real(args[0])) in ITERATORS and row.consumes:
        args = (list(iter(args[0])), *args[1:])
    return _library_call(recorder, function, row, args, kwargs, probe)


# Made by the traced code. Only their items can become operands.
ITERATORS = (GeneratorType, map, filter, zip)


@RULES.role("clock")
def _clock(recorder: Recorder, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    operands = [recorder.lower(arg) for arg in args]
    result = recorder.record(
        function, *operands, **{k: recorder.lower(v) for k, v in kwargs.items()}
    )
    result.node.unique = True
    return recorder.give_text(result)


@RULES.role("reader")
def _reader(recorder: Recorder, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    operands = [recorder.lower(arg) for arg in args]
    keywords = {key: recorder.lower(arg) for key, arg in kwargs.items()}
    path = _row(function).path
    # `getLogger` has no object of its own, and looks into the manager of all loggers.
    root = recorder.constant(logging.root) if path == "getLogger" else operands[0]
    is_stale = functools.partial(recorder.pending.touches, root, _row(function).footprint)
    if is_stale():
        # It is only a short cut: read step by step, the changes show.
        return enter(recorder, recorder.constant(function), args, kwargs)
    if path.startswith("Module.") and function.__name__ != "__getattr__":
        # A hook can come at any time. The classes of a model's parts are looked at only now.
        if function.__name__ == "state_dict":
            stock = recorder.decide(is_stock_module, operands[0], True)
        else:
            stock = is_stock_module(operands[0].value, False)
        if not stock:
            recorder.refuse(f"{function.__name__} of a module with hooks or overrides of its own")
    result = recorder.record(function, *operands, **keywords)
    if not hasattr(type(result.value), "__next__"):
        return recorder.hand(result)
    node = result.node
    node.target, node.args = primitives.collected, (function, *node.args)
    items = Traced(recorder, node, recorder.run(tuple, result.value))
    items.class_known = True
    handed = listed(recorder, items, path.startswith("Module.named_"))
    return _unless_stale(recorder, handed, is_stale, path)


def _unless_stale(
    recorder: Recorder, items: Iterator[Any], is_stale: Callable[[], bool], reader: str
) -> Iterator[Any]:
    """Hand out what a reader's iterator gave. The real one would look again for each item."""
    checked = 0
    for item in itertools.chain(items, [UNKNOWN]):
        if checked != len(recorder.effects) and is_stale():
            recorder.refuse(f"a change to what {reader} is going through", "loop over a list of it")
        checked = len(recorder.effects)
        if item is not UNKNOWN:
            yield item


@RULES.role("transparent")
def transparent(recorder: Recorder, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run the real function on the placeholders, which record what it does with them."""
    return function(*args, **kwargs)


def _is_flag(recorder: Recorder, value: Any) -> bool:
    traced = traced_of(value)
    return traced is not None and recorder.know_class(traced) is bool


@RULES.role("mode")
def _mode(recorder: Recorder, function: Any, /, *args: Any, **kwargs: Any) -> Block:
    args = tuple(bool(arg) if _is_flag(recorder, arg) else arg for arg in args)
    if not all(type(arg) in CONSTANTS for arg in (*args, *kwargs.values())):
        recorder.refuse(f"{name_of(function)} with arguments that may change")
    make = functools.partial(function, *args, **kwargs) if args or kwargs else function
    manager = make()

    def enter_block() -> Any:
        recorder.modes += (make,)
        return manager.__enter__()

    def leave_block() -> None:
        recorder.modes = recorder.modes[:-1]
        manager.__exit__(None, None, None)

    return Block(enter_block, leave_block)


def shown(recorder: Recorder, value: Any, use: Any) -> Traced:
    """Lower an argument that an effect will only look at."""
    operand = recorder.lower(value)
    recorder.require_data(operand, use)
    return operand


def _has_route(recorder: Recorder, output: Traced) -> bool:
    return recorder.truth(recorder.read(route_of, output))


def is_stock(recorder: Recorder, output: Traced) -> bool:
    """Tell whether an output will run none of the user's code, once the changes so far are made."""
    return _has_route(recorder, output) and not recorder.pending.touches(output, ROUTE)


@RULES.role("output")
def _output(recorder: Recorder, function: Any, /, *args: Any, **kwargs: Any) -> None:
    if not {"stack_info", "stacklevel"}.isdisjoint(kwargs):
        recorder.refuse(f"a call of {name_of(function)} that looks at the stack")
    is_method = "." in function.__qualname__ and bool(args)
    receiver = [recorder.lower(args[0])] if is_method else []
    operands = [shown(recorder, arg, function) for arg in args[is_method:]]
    keywords = {key: shown(recorder, arg, function) for key, arg in kwargs.items()}
    if function.__module__ == "logging":
        logger = receiver[0] if receiver else recorder.constant(logging.root)
        factory, usual = recorder.read(logging.getLogRecordFactory), recorder.constant(LogRecord)
        if not (is_stock(recorder, logger) and recorder.same(factory, usual)):
            recorder.refuse("a logger with a handler, filter or formatter that is not listed")
        # Logging reports its handlers' errors itself. Only a badly formed call can make it raise.
        if recorder.is_trying() and (
            not operands
            or keywords.keys() - {"exc_info", "extra"}
            or ("extra" in keywords and not recorder.decide(is_valid_extra, keywords["extra"]))
        ):
            recorder.refuse(
                "a keyword that logging may reject, or no message, inside try", "mend it"
            )
    elif mark := mark_of(function):
        recorder.pending.stores += [(receiver[0], name, UNKNOWN) for name in mark.changes]
    elif receiver:
        if not _has_route(recorder, receiver[0]):
            recorder.refuse("a progress bar whose class or stream is not listed")
        recorder.pending.stores.append((receiver[0], EVERYTHING, UNKNOWN))
    recorder.defer(function, *receiver, *operands, **keywords)
