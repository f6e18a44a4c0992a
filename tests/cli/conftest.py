import csv
import io
import json
import os
from dataclasses import dataclass

import pytest

from stream_rules.cli import main


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def csv(self):
        return list(csv.DictReader(io.StringIO(self.out)))


class Cli:
    """Runs commands in this process, in an empty folder."""

    def __init__(self, capture):
        self._capture = capture

    def __call__(self, *arguments, code=0):
        self._capture.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        run = Run(ended.value.code, *self._capture.readouterr())
        assert run.code == code, run.err
        return run

    def rows(self, *arguments):
        return list(map(json.loads, self(*arguments, "--format", "jsonl").out.splitlines()))

    def suggested(self, *arguments):
        return [row["item"] for row in self.rows("recommend", *arguments)]

    def status(self, *arguments):
        return self.rows("status", *arguments)[0]

    def refusal(self, *arguments):
        """The one line that bad input ends with."""
        run = self(*arguments, code=2)
        assert not run.out
        assert run.err.count("stream-rules: ") == 1
        assert run.err.splitlines()[-1].startswith("stream-rules: ")
        return run.err.splitlines()[-1]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("STREAM_RULES_")]:
        if not name.startswith("STREAM_RULES_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    return Cli(capsys)


@pytest.fixture
def any_store(cli, monkeypatch, store_location):
    """Makes each kind of store the default one in turn."""
    monkeypatch.setenv("STREAM_RULES_STORE", store_location)
    return store_location
