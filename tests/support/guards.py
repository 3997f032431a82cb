"""A developer's machine in a throw-away HOME, with a guard of its own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from perdure_guard import control, local_record, starting
from perdure_guard.home import GuardHome
from tests.support.waiting import until

BIN = Path(sys.executable).parent


class Laptop:
    """Use it in a `with`, which stops the daemon, whoever started it."""

    def __init__(self, folder, rules=None):
        self.folder = Path(folder)
        self.project = self.folder / "project"
        self.project.mkdir(parents=True, exist_ok=True)
        self.home = GuardHome(self.folder / ".perdure")
        self.rules = self.folder / "rules.yaml"
        self.env = {"HOME": str(self.folder), "PATH": "/usr/bin:/bin"}
        self.env["PERDURE_SCAN_PROCESSES"] = "false"  # They would be the real machine's.
        if rules is not None:
            self.rules.write_text(rules)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if os.path.exists(self.home.path):
            control.stop(self.home)

    def verb(self, verb, **arguments):
        """A step of `perdure guard`, at half the cost of the command."""
        command = [sys.executable, "-m", "perdure_guard", verb]
        done = self.run(command, json.dumps(arguments).encode())
        assert done.returncode == 0, done.stderr.decode()
        answer = json.loads(done.stdout)
        assert "result" in answer, answer
        return answer["result"]

    def start(self, **options):
        rules = {"rules": str(self.rules)} if self.rules.exists() else {}
        return self.verb("start", **rules, **options)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        until(lambda: not starting.is_running(self.home), "the daemon's end")

    @property
    def pid(self):
        return int(Path(self.home.pid).read_text())

    def wait_for_daemon(self):
        until(lambda: control.status(self.home)["running"], "the daemon")

    def perdure(self, *args):
        done = self.run([BIN / "perdure", *args])
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    def hook(self, client, payload, *event, **env):
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        return self.run([BIN / "perdure-hook", client, *event], data, **env)

    def run(self, command, data=b"", cwd=None, **env):
        options = {"env": self.env | env, "cwd": cwd or self.project, "timeout": 150}
        shell = isinstance(command, str)
        return subprocess.run(command, input=data, capture_output=True, shell=shell, **options)

    def record(self, session="", kind=None):
        """The entries of the sessions whose own id this is."""
        return [
            entry
            for entry in local_record.log(self.home, 100_000)
            if entry.get("session", "").endswith(f":{session}" if session else "")
            and kind in (None, entry["kind"])
        ]

    def put(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path
