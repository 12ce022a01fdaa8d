"""The guards on globals, classes and code are made in one native call, and decide as before."""

import gc
import sys
import types
import weakref

import pytest

import tracing
from tracing import _native
from tracing.engine.compile.standing.program import FUNCTION_PARTS, Do
from tracing.engine.run import paths

pytestmark = pytest.mark.skipif(_native.core is None, reason="needs the native core")

SOURCE = """
import functools

class Base:
    scale = 2
    def scaled(self, x, by=1): return x * self.scale * by

class Middle(Base): pass

class Meter(Middle):
    def __init__(self): self.total = 0.0
    def update(self, x): self.total += abs(x)
    @property
    def twice(self): return 2 * self.total
    def __getattr__(self, name): return len(name)

class Computing(type(functools)):
    offset = property(lambda self: 9)

def wrapping(inner):
    @functools.wraps(inner)
    def wrapper(x): return inner(x) + 1
    return wrapper

@wrapping
def helper(x): return x + settings.offset

def make(held):
    def log(given, x):
        for meter in (given, held):
            meter.update(x)
        members = given.twice, held.twice, given.scaled(x), given.absent, Meter.scale == 2
        return members, helper(x)
    return log

held, given = Meter(), Meter()
log = make(held)
"""

CHANGES = {
    "a global": "helper = lambda x: -x",
    "a deleted global": "del helper",
    "a hidden builtin": "abs = lambda x: 100",
    "a module's attribute": "settings.offset = 'text'",
    "a method": "Meter.update = lambda self, x: None",
    "a method's code": "Meter.update.__code__ = (lambda self, x: None).__code__",
    "a method's globals": "Meter.update = type(make)(Meter.update.__code__, {'abs': lambda x: 7})",
    "a method made static": "Base.scaled = staticmethod(Base.scaled)",
    "a default": "Base.scaled.__defaults__ = (5,)",
    "a class in between": "Middle.scaled = lambda self, x: 'middle'",
    "the bases": "Middle.__bases__ = (type('B', (), {'scale': 3, 'scaled': lambda *_: 'b'}),)",
    "a class's constant": "Middle.scale = 10",
    "a class's constant made a property": "Base.scale = property(lambda _: 4)",
    "a property": "Meter.twice = property(lambda self: 'new')",
    "an argument's own method": "given.update = lambda x: None",
    "a closure variable's own method": "held.update = lambda x: None",
    "a method of another object": "given.update = held.update",
    "an object's class": "held.__class__ = type('Other', (Meter,), {'twice': 0})",
    "an attribute that was missing": "given.absent = 'there'",
    "a member that was missing": "Base.absent = 'there'",
    "a closure variable": "log.__closure__[0].cell_contents = given",
    "an empty cell": "del log.__closure__[0].cell_contents",
    "a wrapped function": "helper.__closure__[0].cell_contents = lambda x: 0",
    "its own code": "log.__code__ = (lambda held: lambda given, x: held.total)(0).__code__",
}  # fmt: skip
# Later interpreters miss this one themselves, once they have specialised the plain function.
if sys.version_info < (3, 14):
    CHANGES["a module's class"] = "settings.__class__ = Computing"


def world(monkeypatch):
    module, settings = types.ModuleType("standing_world"), types.ModuleType("standing_settings")
    module.settings, settings.offset = settings, 1
    for each in (module, settings):
        monkeypatch.setitem(sys.modules, each.__name__, each)
    exec(SOURCE, vars(module))
    return module


def run(monkeypatch, decorate, change):
    module, found = world(monkeypatch), []
    log = decorate(module.log)
    for step in range(10):
        if step == 5:
            exec(change, vars(module))
        try:
            found.append(repr(log(module.given, step - 2.5)))
        except Exception as error:
            found.append(type(error))
    return found, getattr(log, "cache_info", tuple)()


@pytest.mark.parametrize("what", CHANGES)
def test_a_change_is_seen_and_counted_as_with_each_guard_in_its_place(monkeypatch, what):
    expected, _ = run(monkeypatch, lambda f: f, CHANGES[what])
    found, counts = run(monkeypatch, tracing.function, CHANGES[what])
    assert found == expected and counts.hits >= 3
    monkeypatch.setattr(paths, "hoist_standing", lambda graph: graph)
    assert run(monkeypatch, tracing.function, CHANGES[what]) == (expected, counts)


def test_a_replay_reads_no_code_and_binds_no_method_itself(monkeypatch):
    module = world(monkeypatch)
    log = tracing.function(module.log, strict=True)
    for step in range(4):
        log(module.given, step + 0.5)
    (path,) = log._runner.entries()[-1].state.paths
    names = {"__code__", "__globals__", "__func__", "cell_contents", "update", "fget"}
    assert path._in_order is None and log.cache_info().hits == 2
    assert names.isdisjoint(path.compiled().__code__.co_names)
    assert names <= {*path.in_order().__code__.co_names}


def test_a_method_that_an_object_holds_itself_is_replayed():
    class Meter:
        def __init__(self):
            self.update = self.other

        def update(self, x):
            return x

        def other(self, x):
            return -x

    meter = Meter()
    f = tracing.function(lambda x: meter.update(x), strict=True)
    assert [f(x) for x in range(5)] == [0, -1, -2, -3, -4] and f.cache_info().hits == 3


def test_it_keeps_no_class_alive():
    class Meter:
        def update(self, x):
            return x + 1

    # The method leads back to its class, as one that uses `super()` does.
    Meter.update.owner = Meter
    holder = types.SimpleNamespace(meter=Meter())
    f = tracing.function(lambda x: holder.meter.update(x), strict=True)
    assert [f(x) for x in range(4)] == [1, 2, 3, 4] and f.cache_info().hits == 2
    gone, holder.meter = weakref.ref(Meter), types.SimpleNamespace(update=abs)
    del Meter
    gc.collect()
    assert gone() is None and f(-9) == 9


def test_more_guards_than_the_native_call_has_room_for(monkeypatch):
    module, names = world(monkeypatch), [f"f{index}" for index in range(400)]
    lines = [f"def {name}(x): return x + 1" for name in names]
    lines += ["def log(x):", *(f"    x = {name}(x)" for name in names), "    return x"]
    exec("\n".join(lines), vars(module))
    log = tracing.function(module.log, strict=True)
    assert [log(x) for x in range(4)] == [400, 401, 402, 403]
    for name in (names[0], names[-1]):
        setattr(module, name, lambda x: x)
        assert log(0) == log(0) == module.log(0)


@pytest.mark.parametrize(
    ("references", "step", "outputs"),
    [
        ((), (len(Do), 0, 0, -1, -1), ()),
        ((), (Do.KEEP, 3, 0, -1, -1), ()),
        ((), (Do.KEEP, -1, 0, -1, -1), ()),
        ((), (Do.KEEP, 0, 0, 3, -1), ()),
        ((), (Do.KEEP, 0, 0, -1, -2), ()),
        ((), (Do.KEEP, 0, 0, -1, -1), (4,)),
        ((), (Do.LACKS, 0, 1, -1, -1), (3,)),
        ((), (Do.MEMBER, 0, 1, -1, -1), ()),
        ((), (Do.HOLDS, 0, 1, 0, -1), ()),
        ((), (Do.HOLDS, 0, 2, -1, -1), ()),
        ((print,), (Do.KEEP, 0, 0, -1, -1), ()),
        ((), [Do.KEEP, 0, 0, -1, -1], ()),
    ],
)
def test_steps_that_are_not_well_formed_are_refused(references, step, outputs):
    with pytest.raises(TypeError):
        _native.core.standing(({}, "a", FUNCTION_PARTS["__code__"]), references, (step,), outputs)


@pytest.mark.parametrize("do", [Do.NAMES, Do.ITEM, Do.LOOKUP, Do.UNDEFINED, Do.LACKS, Do.HOLDS])
@pytest.mark.parametrize("value", [1, int, [], (1,)])
def test_a_step_on_a_value_of_another_class_fails(do, value):
    step = do, 0, 1, 0 if do is Do.HOLDS else -1, -1
    made = _native.core.standing((value, FUNCTION_PARTS["__code__"]), (), (step,), (0,))
    assert made() == (False, None)


def test_the_classes_of_more_objects_than_that():
    class Layer:
        scale = 2

    f = tracing.function(lambda layers: sum(type(each).scale for each in layers), strict=True)
    layers = [Layer() for _ in range(1100)]
    assert [f(layers) for _ in range(3)] == [2200] * 3 and f.cache_info().hits == 2
