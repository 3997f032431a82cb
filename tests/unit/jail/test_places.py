import os

import pytest

from perdure_guard.clients import CLIENTS
from perdure_guard.home import GuardHome
from perdure_guard.install.sites import site_of
from perdure_sandbox.jail.baseline import survey
from perdure_sandbox.jail.places import WRITE
from tests.unit.guard.conftest import MOVERS


@pytest.mark.parametrize("is_moved", [False, True])
def test_all_the_settings_that_install_edits_are_protected(is_moved, tmp_path, monkeypatch):
    env = {"HOME": str(tmp_path)} | {name: f"{tmp_path}/{name}" for name in MOVERS.split()}
    for name, value in env.items():
        monkeypatch.setenv(name, value if is_moved or name == "HOME" else "")
    home = GuardHome(tmp_path / ".perdure")
    places = survey(os.environ, f"{tmp_path}/project", home.root)
    settings = [str(path) for client in CLIENTS for path in site_of(client, home).settings]
    assert [path for path in settings if not places.against(WRITE, path)] == []
