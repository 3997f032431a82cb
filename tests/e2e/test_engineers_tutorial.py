"""Does what docs/tutorials/engineer.md says, block by block, with a scripted model for OpenAI's."""

import ast
import asyncio
import json
import os
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

import perdure
from tests.support.manual import ROOT, blocks
from tests.support.tutorials import shows, steps
from tests.support.waiting import until
from tests.support.websites import run_site, scripted_model, tool_results

pytestmark = [pytest.mark.full, pytest.mark.timeout(600)]

SCRIPT = scripted_model("How can I help?", [("refund", {"order": "B-52", "amount": 900})], "Done.")
SHOWN_HOLD = "3f9c1b7e52a04d68c1aa"


class Reader:
    def __init__(self, stack, folder, model):
        self.stack, self.folder = stack, folder
        self.words = {
            "https://api.openai.com": model.url,
            "api.openai.com:443": model.host,
            "api.openai.com": "127.0.0.1",
        }

    def follow(self, block):
        if block.language == "console":
            for command, shown in steps(block):
                self.run(command, shown)
        elif block.language == "diff":
            old, new = (line[1:] for line in block.text.splitlines())
            file = self.folder / "helpdesk/helpdesk.py"
            assert old in file.read_text()
            file.write_text(file.read_text().replace(old, new))
        elif block.language != "sh":  # That one installs what is here already.
            file = self.folder / block.text.splitlines()[0].removeprefix("# ")
            file.parent.mkdir(exist_ok=True)
            file.write_text(self.localised(block.text))

    def run(self, command, shown):
        if command == "perdure holds list":
            (hold,) = until(lambda: json.loads(self.stack.cli("holds", "list", "--json").stdout))
            self.words[SHOWN_HOLD] = hold["id"]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            self.localised(command),
            shell=True,
            cwd=self.folder,
            env=self.stack.env | {"PATH": path, "PYTEST_ADDOPTS": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        diverges = "--check" in command or "--code" in command
        assert done.returncode == diverges, f"{command}: {done.stdout}"
        assert shows(done.stdout, self.localised(shown)), f"{command}: {done.stdout}"

    def localised(self, text):
        for shown, real in self.words.items():
            text = text.replace(shown, real)
        return text


async def test_the_tutorial_works_as_written(new_stack, tmp_path):
    (tmp_path / "key.txt").write_text("scripted-key\n")
    async with run_site(SCRIPT) as model:
        reader = Reader(new_stack(), tmp_path, model)
        for block in blocks(page="docs/tutorials/engineer.md"):
            await asyncio.to_thread(reader.follow, block)
    assert len(model.visits) == 3
    assert model.visits[-1].headers["authorization"] == "Bearer scripted-key"
    assert tool_results(model.visits[-1])[0].startswith("Refunded, under the reference")


async def test_the_clients_sample_runs(new_stack, monkeypatch):
    """In a stack of its own, since the sample chooses the agents' names."""
    stack = new_stack()
    stack.cli("deploy", ROOT / "examples/parcel")
    monkeypatch.setenv("PERDURE_HOME", str(stack.home))
    names = {"__name__": "sample", "perdure": perdure, "datetime": datetime, "UTC": UTC}
    exec((ROOT / "examples/parcel/parcel.py").read_text(), names)
    (block,) = blocks("python", page="docs/http.md")
    await eval(compile(block.text, str(block), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert (names["values"]["cuts"], names["values"]["cable"]) == (1, names["report"].cable)
