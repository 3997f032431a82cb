"""An enrolled guard's hook, and the real jail that it puts a command in."""

import asyncio
import os
import subprocess

import pytest

from tests.support.clients import Claude
from tests.support.waiting import eventually
from tests.unit.guard.conftest import Hooks

COMMAND = "cat notes .env; echo b > new"


@pytest.fixture
def project(admin, tmp_path):
    """Under settings that hide its `.env`, and let a restricted session have a shell."""
    (project := tmp_path / "project").mkdir()
    (project / "notes").write_text("notes")
    (project / ".env").write_text("secret")
    settings = {"jail": {"deny_read": [".env"]}, "safe": ["kind:read", "kind:shell"]}
    admin.patch("/v1/settings", json=settings).raise_for_status()
    yield project
    admin.patch("/v1/settings", json={"jail": {}, "safe": ["kind:read"]}).raise_for_status()


@pytest.mark.parametrize("is_restricted", [False, True])
async def test_a_shell_call_is_jailed_by_the_workspaces_policy(project, machine, is_restricted):
    async def has_the_settings():
        return "kind:shell" in (await machine.gate.workspace.policy()).settings.safe

    await eventually(has_the_settings)
    hooks, client = Hooks(machine.gate), Claude()
    if is_restricted:
        await hooks.said(client, client.prompt("s", "/safely"))
    text = client.rewritten(await hooks.said(client, client.call("s", "shell", COMMAND)))

    options = {"cwd": project, "env": {"HOME": str(project.parent), "PATH": os.defpath}}
    ran = await asyncio.to_thread(
        subprocess.run, ["/bin/sh", "-c", text], capture_output=True, text=True, **options
    )

    assert ran.stdout == "notes", ran.stderr
    assert "the workspace's jail policy lists it" in ran.stderr
    assert (project / "new").exists() is not is_restricted
