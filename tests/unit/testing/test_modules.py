import importlib
import inspect
import os
import shutil
import subprocess
import sys
import tomllib
from datetime import UTC, datetime

import pytest

import perdure
from perdure.testing import App

KEEPER = """
    import dataclasses
    from time import time

    WORD = "{}"

    @dataclasses.dataclass
    class Kept:
        word: str

    @perdure.agent(snapshot=perdure.Snapshot.every(1))
    class Keeper:
        kept = None

        async def word(self) -> str:
            import main

            self.kept = self.kept or Kept(main.WORD)
            assert isinstance(self.kept, Kept)
            return self.kept.word

        async def time(self) -> float:
            return time()
"""


async def test_two_apps_with_the_same_module_name_run_side_by_side(write_app):
    path = list(sys.path)
    first, second = (write_app(KEEPER.format(name), name=name) for name in ("one", "two"))
    with App(first) as one, App(second) as two:
        for _ in range(2):
            assert [await app.invoke("Keeper/k", "word") for app in (one, two)] == ["one", "two"]
            await one.crash("Keeper/k")
    assert "main" not in sys.modules
    assert sys.path == path


async def test_a_module_that_the_test_imported_is_the_one_that_runs(write_app, monkeypatch):
    folder, other = write_app(KEEPER.format("old")), write_app(KEEPER.format("x"), name="other")
    monkeypatch.syspath_prepend(folder)
    main = importlib.import_module("main")
    try:
        main.WORD = "patched"
        main.time = inspect.unwrap(main.time)  # As before any interception.
        with App(other) as app:
            assert await app.invoke("Keeper/k", "word") == "x"
        with App(folder, now=datetime.fromtimestamp(1000, UTC)) as app:
            assert await app.agent(main.Keeper, "k").word() == "patched"
            assert await app.agent(main.Keeper, "k").time() == 1000
    finally:
        assert sys.modules.pop("main") is main


def test_what_deploying_would_refuse_is_refused(app_of, perdure_app):
    with pytest.raises(perdure.DefinitionError, match=r"There is no .*perdure\.yaml"):
        perdure_app("nowhere")
    with pytest.raises(perdure.DefinitionError, match=r"perdure\.yaml:3.*Keepr"):
        app_of(KEEPER.format(""), "agents: {Keepr: {}}")
    assert "main" not in sys.modules


async def test_the_test_can_still_copy_a_link_afterwards(app_of, tmp_path):
    await app_of(KEEPER.format("")).invoke("Keeper/k", "word")
    os.symlink("nowhere", tmp_path / "link")
    shutil.copy2(tmp_path / "link", tmp_path / "copy", follow_symlinks=False)
    assert os.readlink(tmp_path / "copy") == "nowhere"


USERS_TESTS = """
import asyncio, sys, time

def test_nothing_is_loaded_or_patched():
    assert "perdure" not in sys.modules
    assert type(time.time).__name__ == "builtin_function_or_method"

def test_the_fixture_and_a_breakpoint_work(perdure_app):
    assert asyncio.run(perdure_app(".").invoke("Adder/a", "add", {"n": 1})) == 2
"""


def test_the_plugin_is_light_and_works_in_a_users_project(write_app, pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    (plugin,) = project["entry-points"]["pytest11"].values()
    code = """
        @perdure.agent
        class Adder:
            async def add(self, n: int) -> int:
                breakpoint()
                return n + 1
    """
    folder = write_app(code)
    (folder / "test_it.py").write_text(USERS_TESTS)
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", plugin],
        cwd=folder,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        input="p n * 4321\nc\n",
        capture_output=True,
        text=True,
    )
    assert "2 passed" in run.stdout, run.stdout + run.stderr
    assert "(Pdb) 4321" in run.stdout


async def test_a_module_is_imported_with_the_manifests_variables(app_of):
    code = """
        import os
        REGION = os.environ["SHOP_REGION"]

        @perdure.agent
        class Local:
            async def region(self) -> str:
                return REGION
    """
    app = app_of(code, "agents: {Local: {env: {SHOP_REGION: north}}}")
    assert await app.invoke("Local/a", "region") == "north"
