import json
from typing import NamedTuple

import pytest

from tests.tracing.cli.support import scalar, write
from tracing.cli import main


class Result(NamedTuple):
    out: str
    err: str

    def lines(self):
        def refuse(name):
            raise AssertionError(f"{name} is not JSON")

        return [json.loads(line, parse_constant=refuse) for line in self.out.splitlines()]

    def json(self):
        (only,) = self.lines()
        return only


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        actual = main([str(each) for each in arguments])
        result = Result(*capsys.readouterr())
        assert actual == status, result.err
        return result

    return run


@pytest.fixture
def runs(tmp_path):
    write(tmp_path / "runs/a", [scalar("loss", step, 8 - step) for step in range(5)])
    write(tmp_path / "runs/a", [scalar("acc [top 1]", 4, 0.5)])
    write(tmp_path / "runs/b/val", [scalar("loss", step, step, 100.5 + step) for step in range(4)])
    return tmp_path / "runs"
