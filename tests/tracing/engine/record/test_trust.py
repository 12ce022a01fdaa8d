"""A class is known because it is listed, wherever its file is."""

import enum
import io
import logging
import logging.handlers
import sys
import types

import pytest

import tracing

SOURCE = """
import io, logging

class Tee:
    count = 0
    def write(self, text): self.count += 1

class Raw(io.RawIOBase):
    count = 0
    def writable(self): return True
    def write(self, data):
        self.count += 1
        return len(data)

class Handler(logging.Handler):
    count = 0
    def emit(self, record): self.count += 1

class Settings:
    rate = 1

def __getattr__(name):
    if name != "ticket":
        raise AttributeError(name)
    tickets.append(1)
    return len(tickets)
tickets = []

def report(logger):
    logger.warning("here")
"""


@pytest.fixture(params=["/home/user/project", "/venv/lib/site-packages", "/usr/lib/dist-packages"])
def package(request, monkeypatch):
    module = types.ModuleType("users_own")
    module.__file__ = f"{request.param}/users_own.py"
    monkeypatch.setitem(sys.modules, "users_own", module)
    exec(compile(SOURCE, module.__file__, "exec"), vars(module))
    return module


def test_a_stream(package):
    f = tracing.function(lambda stream: print(end="x", file=stream) or stream.count)
    stream = package.Tee()
    assert [f(stream) for _ in range(4)] == [1, 2, 3, 4]


def test_a_stream_below_a_listed_one(package):
    raw = package.Raw()
    stream = io.TextIOWrapper(io.BufferedWriter(raw))
    f = tracing.function(lambda: print("x", file=stream, flush=True) or raw.count)
    assert [f() for _ in range(4)] == [1, 2, 3, 4]


def test_a_listed_stream_whose_method_is_replaced():
    stream, written = io.StringIO(), []
    f = tracing.function(lambda: print(end="x", file=stream) or len(written))
    assert [f(), f(), f()] == [0, 0, 0]
    assert f.cache_info().hits == 2
    stream.write = written.append
    assert [f(), f()] == [1, 2]


def test_a_handler(package):
    logger, handler = logging.Logger("own"), package.Handler()
    logger.addHandler(handler)
    f = tracing.function(lambda: logger.warning("x") or handler.count)
    assert [f() for _ in range(4)] == [1, 2, 3, 4]


def test_an_unlisted_handler_of_the_standard_library():
    logger, handler = logging.Logger("own"), logging.handlers.BufferingHandler(100)
    logger.addHandler(handler)
    f = tracing.function(lambda: logger.warning("x") or len(handler.buffer))
    assert [f() for _ in range(4)] == [1, 2, 3, 4]


def test_a_bars_stream(package):
    stream = package.Tee()
    with pytest.importorskip("tqdm").tqdm(file=stream) as bar:
        f = tracing.function(lambda: -stream.count + (bar.set_postfix(a=1) or stream.count))
        assert [f() for _ in range(3)] == [f.python_function()] * 3 != [0] * 3


def test_a_class_that_changes(package):
    settings, calls = package.Settings(), []
    f = tracing.function(lambda: settings.rate + settings.rate)
    assert [f(), f(), f()] == [2, 2, 2]
    package.Settings.rate = property(lambda self: calls.append(1) or len(calls))
    assert f() == 3


def test_a_modules_own_getattr(package):
    f = tracing.function(lambda: (package.ticket, package.ticket))
    assert [f(), f(), f()] == [(1, 2), (3, 4), (5, 6)]


def test_a_log_record_names_the_line_that_logged(package):
    stream, logger = io.StringIO(), logging.Logger("own")
    logger.addHandler(handler := logging.StreamHandler(stream))
    handler.setFormatter(logging.Formatter("%(pathname)s %(funcName)s %(lineno)d"))
    f = tracing.function(lambda: package.report(logger), strict=True)
    for call in (f.python_function, f, f, f):
        call()
    assert len(set(stream.getvalue().splitlines())) == 1


@pytest.mark.parametrize("owner", ["logger", "logging"])
@pytest.mark.parametrize("name", ["debug", "warning", "error", "exception", "critical", "fatal"])
def test_each_level_names_its_caller_and_the_exception_being_handled(owner, name, caplog):
    names = {"logging": logging, "logger": logging.getLogger("levels")}
    exec(f"def report(x):\n    y = x + 1\n    {owner}.{name}('at %s', y)", names)
    f = tracing.function(names["report"], strict=True)
    with caplog.at_level("DEBUG"):
        for call in (f.python_function, f, f, f):
            try:
                raise KeyError("lost")
            except KeyError:
                call(1)
    found = [(r.funcName, r.lineno, r.getMessage(), repr(r.exc_info)[:40]) for r in caplog.records]
    assert found == [found[0]] * 4 and found[0][:2] == ("report", 3)


def test_a_subclass_of_a_listed_value_with_code_of_its_own():
    calls = []

    class Mode(enum.Enum):
        TRAIN = 1

        def __str__(self):
            calls.append(1)
            return f"mode {len(calls) > 2}"

    f = tracing.function(lambda mode: (str(mode), len(calls)))
    assert [f(Mode.TRAIN) for _ in range(4)] == [(f"mode {n > 2}", n) for n in (1, 2, 3, 4)]
