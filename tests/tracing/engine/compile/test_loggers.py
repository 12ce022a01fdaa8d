"""A replay's log records are the plain call's, though it does not search the stack for them."""

import logging
import types

import pytest

import tracing

TIMES = ("created", "msecs", "relativeCreated")


class Trainer:
    def report(self, logger, loss):
        logger.debug("not shown")
        logger.info("loss %.2f of %s", loss, "train")
        warn(logger, loss)
        logger.error(
            "%(loss)s",
            {"loss": loss},
        )
        logger.critical(loss, extra={"run": "a"})


def warn(logger, loss):
    logger.warning(f"high: {loss}")


def elsewhere(*args, **kwargs):
    return "other.py", 1, "other", None


def louder(self, level, message, args, **options):
    STOCK_LOG(self, level + 1, message, args, stacklevel=2, **options)


STOCK_LOG = logging.Logger._log
CHANGES = {
    "none": lambda patch, logger: None,
    "level": lambda patch, logger: logger.setLevel("DEBUG"),
    "disabled": lambda patch, logger: patch.setattr(logger, "disabled", True),
    "no search": lambda patch, logger: patch.setattr(logging, "_srcfile", None),
    "no frames": lambda patch, logger: patch.setattr(logging, "currentframe", lambda: None),
    "other source": lambda patch, logger: patch.setattr(logging, "_srcfile", "other.py"),
    "search": lambda patch, logger: patch.setattr(logging.Logger, "findCaller", elsewhere),
    "own search": lambda patch, logger: patch.setattr(logger, "findCaller", elsewhere),
    "_log": lambda patch, logger: patch.setattr(logging.Logger, "_log", louder),
    "own _log": lambda patch, logger: patch.setattr(
        logger, "_log", types.MethodType(louder, logger)
    ),
}


@pytest.fixture
def logger(caplog):
    made = logging.Logger("train", logging.INFO)
    made.addHandler(caplog.handler)
    made.manager = logging.Manager(made)
    return made


def records(caplog, function, *args):
    caplog.clear()
    function(*args)
    return [{k: v for k, v in vars(r).items() if k not in TIMES} for r in caplog.records]


@pytest.mark.parametrize("when", [0, 4])
@pytest.mark.parametrize("change", CHANGES)
def test_every_field_of_every_record(change, when, logger, caplog, monkeypatch):
    f, trainer = tracing.function(Trainer.report, strict=True), Trainer()
    for step in range(7):
        if step == when:
            CHANGES[change](monkeypatch, logger)
        expected = records(caplog, Trainer.report, trainer, logger, step / 3)
        assert records(caplog, f, trainer, logger, step / 3) == expected
        assert len(expected) >= 4 or change == "disabled"
    assert f.cache_info().hits >= 4


def test_the_stack_is_not_searched(logger, caplog, monkeypatch):
    f = tracing.function(warn, strict=True)
    for loss in (1.0, 2.0):
        f(logger, loss)
    monkeypatch.setattr(logging, "_is_internal_frame", lambda _: pytest.fail("it was searched"))
    assert records(caplog, f, logger, 3.0)[0]["funcName"] == "warn"


def test_explain_does_not_count_a_record_as_a_summary(logger, tmp_path):
    @tracing.function
    def log(loss):
        tracing.summary.scalar("loss", loss, 0)
        tracing.summary.scalar("twice", 2 * loss, 0)
        logger.info("%s", loss)

    with tracing.summary.create_file_writer(tmp_path) as writer, writer.as_default():
        for loss in (1.0, 2.0, 3.0, 4.0):
            log(loss)
    assert "merges 2 summaries into 1 write" in str(log.explain())


def test_a_handlers_error_report_ends_at_the_users_line(capsys):
    logger = logging.Logger("own")
    logger.addHandler(logging.StreamHandler())

    def report(x):
        logger.info("%d %d", x)

    f, endings = tracing.function(report, strict=True), set()
    for call in (report, f, f, f):
        call(1)
        endings.add(capsys.readouterr().err.rpartition("  File ")[2])
    assert len(endings) == 1 and "in report" in endings.pop()


@pytest.mark.parametrize(("name", "inner"), [("exception", "error"), ("fatal", "critical")])
def test_a_level_that_another_calls_may_be_the_users(name, inner, logger):
    seen = []

    def report():
        getattr(logger, name)("lost")
        return len(seen)

    f = tracing.function(report)
    assert [f(), f(), f()] == [0, 0, 0]
    setattr(logger, inner, lambda *args, **kwargs: seen.append(args))
    assert [f(), f(), f()] == [1, 2, 3]


def test_a_call_without_a_message_inside_try(logger):
    @tracing.function
    def report():
        try:
            logger.info()
        except TypeError:
            return "caught"

    assert [report(), report(), report()] == ["caught"] * 3
