import json
import sys
from typing import NamedTuple

import pytest

from perdure_cli.app import main
from tests.e2e.gateway.mirroring import with_desk


class Ran(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(stack, monkeypatch, capsys):
    """Runs a command in this process, which saves starting one, and checks its exit status."""
    monkeypatch.setenv("PERDURE_HOME", str(with_desk(stack).home))

    def run(*args, status=0):
        monkeypatch.setattr(sys, "argv", ["perdure", *map(str, args)])
        with pytest.raises(SystemExit) as exited:
            main()
        ran = Ran(*capsys.readouterr())
        assert exited.value.code == status, ran
        return ran

    return run
