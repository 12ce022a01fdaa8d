"""Runs a Python function as a copy whose globals, cells and defaults hand out placeholders."""

import operator
import sys
from importlib.util import resolve_name
from types import CellType, FunctionType, ModuleType
from typing import Any

from tracing.engine.errors import VOUCH, Reason
from tracing.engine.graph.nodes import name_of
from tracing.engine.record import placeholder
from tracing.engine.record.bytecode import IDENTITY, Findings, scan
from tracing.engine.record.classify import is_ours, is_singleton
from tracing.engine.record.deferred import CONSTANTS
from tracing.engine.record.placeholder import Placeholder, Traced
from tracing.engine.record.recorder import Recorder
from tracing.engine.record.stack import TracedNames, looks_installed
from tracing.frameworks.packages import package_of

MAX_DEPTH = 40
TOO_DEEP = f"calls nested more than {MAX_DEPTH} deep"


class Globals(TracedNames):
    """Empty at first, so that each name that the code uses is read through the recorder."""

    def __init__(self, recorder: Recorder, names: Traced, builtins: Traced, ours: bool) -> None:
        super().__init__()
        self.recorder, self._names, self._builtins, self._ours = recorder, names, builtins, ours
        self.module = str(names.value.get("__name__", "<string>"))
        self.is_ours = package_of(self.module) == "tracing"
        self["__builtins__"] = {"__import__": self._imported}
        if not ours:
            recorder.namespaces.append(names)

    def __missing__(self, name: str) -> Any:
        recorder = self.recorder
        home = self._names if name in self._names.value else self._builtins
        value = home.value.get(name)
        if self._ours and (callable(value) or type(value) is type(sys)):
            # We never rebind our own functions, classes and imports.
            found = recorder.constant(value)
        else:
            if home is self._builtins:
                recorder.decide(operator.contains, self._names, name)
            found = recorder.read(operator.getitem, home, name)
        self[name] = recorder.hand(found)
        return self[name]

    def _imported(self, name: str, _: Any, __: Any, wanted: Any = (), level: int = 0) -> Any:
        """Stand as `__import__`, for a module that is loaded already."""
        recorder = self.recorder
        full = resolve_name("." * level + name, self._names.value.get("__package__"))
        modules: Any = Placeholder(recorder.constant(sys.modules))
        module = modules.get(full)
        if module is None or recorder.decide(is_loading, recorder.lower(module)):
            recorder.refuse(f"an import of {full}, which is not loaded", "import it at the top")
        return module if wanted or level else modules[full.partition(".")[0]]


def is_loading(module: Any) -> bool:
    """Tell whether a module's own code is still running."""
    return bool(getattr(vars(module).get("__spec__"), "_initializing", False))


def fixed_part(recorder: Recorder, owner: Traced, name: str) -> Traced:
    """Read an attribute that Python lets nobody rebind."""
    if owner.constant:
        return recorder.constant(getattr(owner.value, name))
    return recorder.read(getattr, owner, name)


def _globals_of(recorder: Recorder, function: Traced) -> Globals:
    real: FunctionType = function.value
    if type(real.__globals__) is not dict:
        recorder.refuse("a function whose globals are not a plain dict")
    names = fixed_part(recorder, function, "__globals__")
    key = (Globals, id(real.__globals__))
    module = sys.modules.get(real.__globals__.get("__name__", ""))
    if key in recorder.notes or getattr(module, "__dict__", None) is real.__globals__:
        recorder.pin(names)
    if not names.constant:
        key = (Globals, id(names.node))
    if key not in recorder.notes:
        builtins = recorder.constant(function.value.__builtins__)
        recorder.notes[key] = Globals(recorder, names, builtins, is_ours(real))
    found: Globals = recorder.notes[key]
    return found


def _cells(recorder: Recorder, function: Traced) -> tuple[CellType, ...] | None:
    if function.value.__closure__ is None:
        return None
    closure = fixed_part(recorder, function, "__closure__")
    cells = []
    for index, real in enumerate(closure.value):
        cell = real if closure.constant else recorder.read(operator.getitem, closure, index)
        cells.append(CellType(recorder.hand(recorder.read(getattr, cell, "cell_contents"))))
    return tuple(cells)


def _default(recorder: Recorder, function: Traced, table: str, key: int | str) -> Any:
    value = getattr(function.value, table)[key]
    if is_ours(function.value) and type(value) in CONSTANTS:
        return value
    defaults = recorder.read(getattr, function, table)
    return recorder.hand(recorder.read(operator.getitem, defaults, key))


def _prepare_for_is(recorder: Recorder, copy: FunctionType, findings: Findings) -> None:
    """Make sure that `is`, which no placeholder sees, answers as it would for the real values."""
    recorder.require(bare_bools=findings.tests_bools, singletons=bool(findings.singletons))
    if findings.reads_class and recorder.terms.singletons:
        # On a string or a local list this gives the real class, not its placeholder.
        recorder.refuse("__class__ in a call that also uses `is`", "write type(x)")
    cells = dict(zip(copy.__code__.co_freevars, copy.__closure__ or (), strict=True))
    for load, name, *attributes in sorted(findings.singletons):
        value = copy.__globals__[name] if load == "LOAD_GLOBAL" else cells[name].cell_contents
        for attribute in attributes:
            if not issubclass(type(placeholder.real(value)), type | ModuleType):
                recorder.refuse(*IDENTITY)
            value = getattr(value, attribute)
        if value is not None and not is_singleton(placeholder.real(value)):
            recorder.refuse(*IDENTITY)


def enter(
    recorder: Recorder, function: Traced, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call a Python function on placeholders, so that its body becomes part of the trace."""
    real: FunctionType = function.value
    code = real.__code__
    if not (function.constant and is_ours(real)):
        recorder.know_class(function)
        recorder.guard(operator.is_, recorder.read(getattr, function, "__code__"), code)
    findings = scan(code)
    if reason := findings.refusal:
        site = reason.site._replace(module=real.__module__)
        if looks_installed(site) and site.file != recorder.start.file:
            recorder.refuse(f"a call of {name_of(real)}, which involves {reason.cause}", VOUCH)
        recorder.give_up(reason)
    if recorder.depth >= MAX_DEPTH:
        recorder.give_up(Reason(TOO_DEEP, recorder.site(), "use a loop"))

    recorder.in_try.update(findings.in_try)
    names, cells = _globals_of(recorder, function), _cells(recorder, function)
    copy = FunctionType(findings.code or code, names, closure=cells)
    _prepare_for_is(recorder, copy, findings)
    if real.__defaults__:
        count = code.co_argcount
        copy.__defaults__ = tuple(
            _default(recorder, function, "__defaults__", index)
            if count + index >= len(args)
            and (code.co_varnames[count + index] not in kwargs or code.co_posonlyargcount)
            else None
            for index in range(-min(count, len(real.__defaults__)), 0)
        )
    if real.__kwdefaults__:
        copy.__kwdefaults__ = {
            name: _default(recorder, function, "__kwdefaults__", name)
            for name in real.__kwdefaults__
            if name not in kwargs
        }
    recorder.depth += 1
    try:
        return copy(*args, **kwargs)
    finally:
        recorder.depth -= 1
