"""Does what docs/tutorials/security-lead.md says, with a home for each person."""

import re
import subprocess

import pytest

from tests.support.guards import BIN, Laptop
from tests.support.manual import blocks
from tests.support.tutorials import shows, steps
from tests.support.waiting import until

pytestmark = [pytest.mark.full, pytest.mark.timeout(600)]

SHOWN_URL, SHOWN_HOLD = "http://127.0.0.1:17718", "3f9c1b7e52a04d68c1aa-1"
MAY_LAG = ("sh try.sh", "perdure record search", "perdure rules backtest")
"""A person is slower than the record, and than a guard that is fetching a change."""


class Reader:
    def __init__(self, folder):
        self.folder, self.words = folder, {}

    def follow(self, env, command, shown):
        def prints_it():
            done = subprocess.run(
                self.localised(command),
                shell=True,
                cwd=self.folder,
                env=env | {"PATH": f"{BIN}:{env['PATH']}", "COLUMNS": "200"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            print(f"$ {command}\n{done.stdout}")
            assert done.returncode == ("verify forged" in command)
            if url := re.search(r"is ready at (\S+)\.", done.stdout):
                self.words[SHOWN_URL] = url[1]
            if hold := re.search(r"holds approve ([\w-]+)", done.stdout):
                self.words[SHOWN_HOLD] = hold[1]
            return shows(done.stdout, self.localised(shown))

        assert until(prints_it, shown) if command.startswith(MAY_LAG) else prints_it()

    def localised(self, text):
        for shown, real in self.words.items():
            text = text.replace(shown, real)
        return text


def test_the_tutorial_works_as_written(new_stack, tmp_path):
    stack, reader = new_stack(start=False), Reader(tmp_path)
    stack.skip_initdb()
    with Laptop(tmp_path / "ada") as ada, Laptop(tmp_path / "auditor") as auditor:
        places = {"# On Ada's machine": ada.env, "# On the auditor's machine": auditor.env}
        for block in blocks(page="docs/tutorials/security-lead.md"):
            heading = block.text.splitlines()[0]
            if block.language == "sh":
                (tmp_path / heading.removeprefix("# ")).write_text(block.text)
            for command, shown in steps(block):
                reader.follow(places[heading] if heading[0] == "#" else stack.env, command, shown)
    found = stack.cli("record", "search", "--kind", "decision").stdout
    assert "decision approved ada-laptop:claude-code:s1 Bash by grace" in found
