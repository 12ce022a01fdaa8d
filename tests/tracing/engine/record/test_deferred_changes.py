"""A library call that reads for itself never misses a change that the recording has put off."""

import collections
import json
import logging
import math
import os
import statistics
import typing

import numpy as np
import pytest

import tracing
from tracing.adapters import SummaryWriter


def outcomes(function, make, calls=4):
    found, arguments = [], make()
    for _ in range(calls):
        try:
            found.append(repr(function(*arguments)))
        except Exception as error:
            found.append(type(error))
    return found


def agreeing(plain, make):
    """Check a function against its plain self, on shared and on new arguments."""
    decorated = tracing.function(plain)
    for _ in range(3):
        assert outcomes(decorated, make) == outcomes(plain, make)
    return decorated


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def smoothed(model):
    model.register_buffer("smooth", 0.5 * model.smooth + 1)
    return model.smooth


def new_buffer(model):
    model.register_buffer(f"b{len(model._buffers)}", model.smooth)
    return hasattr(model, "b1"), [name for name, _ in model.named_buffers(remove_duplicate=False)]


def in_a_submodule(model):
    model[0].register_buffer("extra", model.smooth + 1)
    return list(model.state_dict())


def lazily_listed(model):
    buffers = model.buffers()
    model[0].register_buffer("extra", model.smooth + len(model[0]._buffers))
    return list(buffers)


def appended(model):
    model.append(model[0])
    return len(model), len([layer for layer in model])  # noqa: C416


def table_replaced(model):
    vars(model)["_buffers"]["smooth"] = model.smooth + 1
    return model.get_submodule("").smooth


@pytest.mark.parametrize(
    "plain", [smoothed, new_buffer, in_a_submodule, lazily_listed, appended, table_replaced]
)
def test_a_modules_readers_see_changes(torch, plain):
    def make():
        model = torch.nn.Sequential(torch.nn.ReLU())
        model.register_buffer("smooth", torch.zeros(()))
        return (model,)

    agreeing(plain, make)


def test_a_change_elsewhere_leaves_the_readers_replayed(torch):
    model = torch.nn.Sequential(torch.nn.Linear(2, 1))
    holder = type("Holder", (), {"calls": 0, "sizes": {}})()

    @tracing.function(strict=True)
    def f(model):
        holder.calls += 1
        for name, weight in model.named_parameters():
            holder.sizes[name] = weight.numel() * holder.calls
        return model[0].weight

    assert all(f(model) is model[0].weight for _ in range(5))
    assert holder.sizes == {"0.weight": 10, "0.bias": 5}
    assert f.cache_info().hits == 4


def test_a_change_that_comes_to_concern_a_reader_is_noticed(torch):
    model = torch.nn.Module()
    model.register_buffer("smooth", torch.zeros(()))
    holder = type("Holder", (), {"table": {}})()

    @tracing.function
    def f(value):
        holder.table["smooth"] = value
        return model.smooth

    one = torch.ones(())
    assert [f(one).item() for _ in range(3)] == [0, 0, 0]
    holder.table = model._buffers
    assert f(one) is one


def test_a_schedulers_and_a_scalers_readers(torch):
    def plain(scheduler, scaler):
        scheduler._last_lr = [scheduler.get_last_lr()[0] / 2]
        scaler._init_scale = scaler.get_scale() * 2
        return scheduler.get_last_lr(), scaler.get_scale()

    def make():
        optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)], lr=1)
        return torch.optim.lr_scheduler.StepLR(optimizer, 1), torch.amp.GradScaler("cpu")

    agreeing(plain, make)


def test_a_loggers_readers():
    class Keeping(logging.Handler):
        count = 0

        def emit(self, record):
            self.count += 1

    def toggled(logger, handler):
        logger.disabled = not logger.disabled
        return logger.isEnabledFor(logging.ERROR)

    def hooked(logger, handler):
        logger.handlers.append(handler)
        logger.error("x")
        logger.handlers.clear()
        return handler.count

    for plain in (toggled, hooked):
        agreeing(plain, lambda: (logging.Logger("own"), Keeping()))


def test_the_environment(monkeypatch):
    monkeypatch.setenv("TRACING_TEST", "old")
    key, table = os.environ.encodekey("TRACING_TEST"), os.environ._data

    @tracing.function
    def f(value):
        table[key] = value
        return os.environ["TRACING_TEST"], os.environ.get("TRACING_TEST")

    assert f(os.environ.encodevalue("new")) == ("new", "new")


def test_a_protocol_sees_a_new_attribute():
    @typing.runtime_checkable
    class HasLoss(typing.Protocol):
        loss: float

    def plain(holder):
        holder.loss = 1.0
        return isinstance(holder, HasLoss)

    agreeing(plain, lambda: (type("Holder", (), {})(),))


def test_the_runs_of_add_scalars(tmp_path):
    @tracing.function
    def f(writer):
        writer.add_scalars("loss", {"a": 1.0}, 0)
        return len(writer.all_writers)

    with SummaryWriter(tmp_path) as writer:
        assert f(writer) == 2


def view_in_itself(metrics, other, seen):
    metrics["names"] = metrics.keys()
    return repr(metrics)


def view_in_a_dict(metrics, other, seen):
    other["names"] = metrics.items()
    metrics[f"k{len(metrics)}"] = 1.0
    return str(other)


def view_in_a_list(metrics, other, seen):
    seen.append(metrics.values())
    metrics[f"k{len(metrics)}"] = 1.0
    return f"{seen}", [len(view) for view in seen]


def dict_in_a_dict(metrics, other, seen):
    other["inner"] = metrics
    metrics["a"] += 1
    return json.dumps(other)


@pytest.mark.parametrize("plain", [view_in_itself, view_in_a_dict, view_in_a_list, dict_in_a_dict])
def test_a_container_inside_another(plain):
    agreeing(plain, lambda: ({"a": 1}, {}, []))


@pytest.mark.parametrize("view", ["keys", "values", "items"])
def test_a_view_of_a_changed_dict_in_a_result(view):
    holder = collections.namedtuple("Holder", "view")

    @tracing.function
    def f(metrics):
        metrics["loss"] = 1.0
        return holder(getattr(metrics, view)())

    for _ in range(3):
        metrics = {"loss": 0.0}
        result = f(metrics)
        metrics["later"] = 2.0
        assert len(result.view) == 2


def test_an_objects_dict_inside_a_container():
    def make():
        holder = type("Holder", (), {})()
        holder.n = 0
        return holder, [vars(holder)]

    def plain(holder, outer):
        holder.n += 1
        return json.dumps(outer)

    agreeing(plain, make)


def test_nested_containers_that_have_not_changed_are_replayed():
    history = []

    @tracing.function(strict=True)
    def f(rows):
        history.append(1)
        return np.sum(rows)

    assert [f([[1, 2], [3, n]]) for n in range(5)] == [6, 7, 8, 9, 10]
    assert f.cache_info().hits == 3


ITERATORS = {
    "generator": lambda xs: (x * x for x in xs),
    "map": lambda xs: map(abs, xs),
    "filter": lambda xs: filter(None, xs),
    "zip": lambda xs: zip(xs, xs, strict=True),
}


@pytest.mark.parametrize("iterator", ITERATORS.values(), ids=ITERATORS)
@pytest.mark.parametrize(
    "taker", [np.all, np.any, np.size, np.shape, np.mean, np.stack, json.dumps]
)
def test_an_iterator_stays_an_iterator(taker, iterator):
    agreeing(lambda xs: taker(iterator(xs)), lambda: ([0.0, -2.0],))


@pytest.mark.parametrize("taker", [math.fsum, math.prod, statistics.fmean, statistics.pstdev])
def test_a_function_that_reads_an_iterator_through_is_replayed(taker):
    f = agreeing(lambda xs: taker(x * x for x in xs), lambda: ([1.0, -2.0],))
    assert f.cache_info().plain_calls == 0


@pytest.mark.parametrize("name", ["idx", "step", "max", "norm", "unlisted"])
@pytest.mark.parametrize(
    "values", [(3, 3, 3, None, [1]), (None, None, 3), ("unset", "unset", None)]
)
def test_a_users_attribute_on_a_tensor(torch, name, values):
    weight = torch.nn.Parameter(torch.ones(2))

    def plain():
        return getattr(weight, name) is None

    decorated = tracing.function(plain)
    for value in values:
        if value != "unset":
            setattr(weight, name, value)
        assert outcomes(decorated, tuple) == outcomes(plain, tuple)


def test_a_keyword_that_logging_rejects_is_caught_by_the_functions_own_clause():
    logger = logging.Logger("rejecting")
    logger.addHandler(logging.NullHandler())
    holder = type("Holder", (), {})()

    def with_extra():
        try:
            logger.info("step", extra=holder.metrics)
        except KeyError:
            return "rejected"

    def with_field():
        try:
            logger.info("step", loss=1.0)
        except TypeError:
            return "rejected"

    f = tracing.function(with_extra)
    for key in ("loss", "loss", "loss", "name", "message", "loss"):
        holder.metrics = {key: 1.0}
        assert f() == with_extra() == (None if key == "loss" else "rejected")
    assert f.cache_info().hits == 3
    assert outcomes(tracing.function(with_field), tuple) == ["'rejected'"] * 4


class AverageMeter:
    def __init__(self):
        self.name, self.sum, self.count = "loss", 0.0, 0

    def update(self, value):
        self.sum += value
        self.count += 1
        self.avg = self.sum / self.count


class Slotted(AverageMeter):
    __slots__ = ("count",)


def formatted(meter, x):
    meter.update(x)
    return "{name} {avg}".format(**meter.__dict__)


def listed(meter, x):
    fields = vars(meter)
    before = len(fields)
    meter.update(x)
    return before, list(fields), fields.get("count"), "avg" in fields, dict(fields)


def changed_afterwards(meter, x):
    meter.last = made = np.ones(2) * x
    kept = dict(vars(meter))
    made += 1
    return kept["last"] is meter.last, kept["last"].sum()


def doubled(meter, x):
    for name, value in vars(meter).items():
        setattr(meter, name, value * 2 if name != "name" else value)
    return repr(vars(meter))


@pytest.mark.parametrize("cls", [AverageMeter, Slotted])
@pytest.mark.parametrize("plain", [formatted, listed, doubled])
def test_an_objects_dict_shows_the_stores_before_it(plain, cls):
    f, ours, theirs = tracing.function(plain, strict=True), cls(), cls()
    for x in range(6):
        assert f(ours, x + 0.5) == plain(theirs, x + 0.5) and vars(ours) == vars(theirs)
    assert f.cache_info().hits >= 3


def ahead_of_the_loop(meter, x):
    seen = []
    for value in vars(meter).values():
        meter.count = x
        seen.append(value)
    return seen


def growing_in_the_loop(meter, x):
    for _ in vars(meter):
        meter.new = x


def changed_both_ways(meter, x, fields):
    meter.sum = x
    fields["sum"] = -x
    return list(fields.values())


def read_after_both(meter, x, fields):
    meter.sum = x
    fields["sum"] = 2 * x
    return meter.sum


def test_a_store_that_a_loop_over_the_dict_or_a_change_to_it_would_meet():
    def make():
        return (meter := AverageMeter()), 1.5, vars(meter)

    for plain in (ahead_of_the_loop, growing_in_the_loop, changed_afterwards):
        agreeing(plain, lambda: make()[:2])
    agreeing(changed_both_ways, make)
    agreeing(read_after_both, make)


def test_an_array_that_the_call_made_is_updated_through_its_view():
    def plain(x):
        made = x * 2
        view, other = made[:1], x + 1
        view += 1
        return made.sum(), other.sum()

    agreeing(plain, lambda: (np.ones(2),))
