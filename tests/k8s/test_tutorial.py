"""Does what docs/tutorials/operator.md says. The node is given the images that it would pull."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.k8s import images
from tests.k8s.installation import SECONDS, Installation
from tests.k8s.overlays import render
from tests.support.manual import ROOT, blocks
from tests.support.tutorials import shows, steps
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(3 * SECONDS)

SHOWN_HOLD = "3f9c1b7e52a04d68c1aa"
MAY_LAG = ("perdure deploy", "perdure holds")
"""A person is slower than a forward that is starting, and than an agent."""


class Reader:
    def __init__(self, installation, folder):
        self.installation, self.folder = installation, folder
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.env = os.environ | {"PATH": path, "COLUMNS": "200", "BROWSER": "true"}
        self.hold, self.terminals = SHOWN_HOLD, []

    def follow(self, block):
        heading = block.text.splitlines()[0].removeprefix("# ")
        if block.language == "yaml":
            (self.folder / heading).parent.mkdir(exist_ok=True)
            (self.folder / heading).write_text(block.text)
        elif heading == "In a second terminal":
            self.terminals.append(subprocess.Popen(block.text, shell=True, process_group=0))
        for command, shown in steps(block):
            self.step(command, shown)

    def step(self, command, shown):
        if command.startswith("export "):
            name = command.removeprefix("export ").partition("=")[0]
            self.env[name] = self.run(f"{command}; printenv {name}").strip()
            return

        def prints_it():
            output = self.run(command.replace(SHOWN_HOLD, self.hold))
            print(f"$ {command}\n{output}")
            if command == "perdure holds list":
                for hold in json.loads(self.run(f"{command} --json")):
                    self.hold = hold["id"]
            return shows(output, shown.replace(SHOWN_HOLD, self.hold))

        assert until(prints_it, shown) if command.startswith(MAY_LAG) else prints_it()
        if command.startswith("kubectl create namespace"):
            self.installation.provide_volumes()

    def run(self, command):
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, f"{command}: {done.stdout}"
        return done.stdout

    def leave(self):
        for terminal in self.terminals:
            os.killpg(terminal.pid, signal.SIGKILL)
            terminal.wait()


@pytest.fixture
def installation(node):
    for tag in (1, 2):
        node.tag(images.PERDURE, f"example.com/perdure:{tag}")
    for document in yaml.safe_load_all(render("dev")):
        if document["kind"] == "StatefulSet":
            image = document["spec"]["template"]["spec"]["containers"][0]["image"]
            if stand_in := node.images.get(image.partition(":")[0]):
                node.tag(stand_in, f"docker.io/library/{image}")
    installation = Installation(node, "trial")
    yield installation
    installation.stop()


def test_the_tutorial_works_as_written(installation, tmp_path):
    for name in ("deploy", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    reader = Reader(installation, tmp_path)
    try:
        for block in blocks(page="docs/tutorials/operator.md"):
            reader.follow(block)
    finally:
        reader.leave()
    running = {pod["spec"]["containers"][0]["image"] for pod in installation.pods("executor")}
    assert running == {"example.com/perdure:2"}
