import json
import subprocess
import sys
from typing import NamedTuple

import pytest

from colds.cli import main
from colds.jobs.demo import write_demo


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command's own `main`, in a scratch folder and in this process, which is quick."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["colds", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def spawn(tmp_path):
    """The real command in a process of its own."""

    def spawn(*arguments, python=(), **options):
        command = [sys.executable, *python, "-m", "colds", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        done = subprocess.run(command, cwd=tmp_path, encoding="utf-8", **pipes | options)
        return Ran(done.returncode, done.stdout, done.stderr)

    return spawn


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder)
    return folder


@pytest.fixture
def scenes(demo):
    return demo / "scenes.csv", "-s", demo / "scenes.toml"
