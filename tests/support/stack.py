"""A whole local stack, and the `perdure` command pointed at it."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil

from perdure_cli import servers
from perdure_cli.stack import LocalStack, files
from perdure_cli.stack.plan import Order, draw_up
from tests.support.servers import copy_new_database, off_loop
from tests.support.waiting import eventually

PERDURE = (sys.executable, "-m", "perdure_cli")


class Stack(LocalStack):
    """Stops by itself if the test process is killed. `settings` are variables for its services."""

    def __init__(self, home, settings=None):
        super().__init__(home)
        self.settings = dict(settings or {})

    @property
    def url(self):
        return self.connection().url

    @property
    def token(self):
        return self.connection().token

    @property
    def env(self):
        """The whole environment for a process that uses this stack."""
        return {**os.environ, **self.settings, "PERDURE_HOME": str(self.home)}

    def up(self, executors=1, env=None, nats_nodes=None):
        env = {**self.settings, **(env or {})}
        return super().up(executors, env, owner_pid=os.getpid(), nats_nodes=nats_nodes)

    def skip_initdb(self):
        self._home.create()
        secrets = self._home.secrets()
        secrets.postgres_password = copy_new_database(self._home.postgres)
        self._home.keep_secrets(secrets)

    def nats(self):
        """`async with stack.nats() as client` connects to the stack's NATS as its admin."""
        return self._home.nats_access().connect()

    def pids(self, role):
        status = self.status()
        return [process.pid for process in status.processes if process.role == role]

    def env_of(self, role):
        """The settings that a service of this role was given, with which to run one more."""
        supervisor = psutil.Process(*self.pids("supervisor"))
        order = Order.model_validate_json(supervisor.cmdline()[-1])
        with mock.patch.dict(os.environ, supervisor.environ(), clear=True):
            plan = draw_up(self._home, order, SimpleNamespace(claim=lambda port: port))
        env = next(one.env for tier in plan.tiers for one in tier if one.role == role)
        return {name: value for name, value in env.items() if name != "PERDURE_HEALTH_PORT"}

    async def restart(self, role):
        """SIGKILL the one process of this role, and wait for the supervisor to start another."""
        (pid,) = self.pids(role)
        os.kill(pid, signal.SIGKILL)
        await eventually(lambda: self.status().ready and self.pids(role) != [pid])

    def cli(self, *args, input=None, check=True, **options):  # noqa: A002 - as subprocess has it
        """Run `perdure`. Input and output are text, unless `input` is bytes or `text=False`."""
        text = options.pop("text", not isinstance(input, bytes))
        result = subprocess.run(
            [*PERDURE, *map(str, args)],
            input=input or ("" if text else b""),
            capture_output=True,
            encoding="utf-8" if text else None,
            **{"env": self.env, **options},
        )
        if check:
            assert result.returncode == 0, f"perdure {args}: {result.stdout}{result.stderr}"
        return result

    def logs(self):
        """The end of every log."""
        return "\n".join(files.tail(log) for log in sorted(self.home.glob("logs/*.log")))


@contextlib.contextmanager
def stack_factory():
    """Yields `new_stack(executors=1, env=None, start=True, nats_nodes=1)`, and ends all it made."""
    for server in (servers.NATS, servers.POSTGRES):
        off_loop(servers.require, server)
    with contextlib.ExitStack() as cleanup:

        def new_stack(executors=1, env=None, *, start=True, name="home", nats_nodes=None):
            folder = Path(tempfile.mkdtemp(prefix="perdure-test-"))
            cleanup.callback(files.remove_tree, folder)
            stack = Stack(folder / name, env)
            cleanup.callback(_end, stack)
            if start:
                stack.skip_initdb()
                stack.up(executors, nats_nodes=nats_nodes)
            return stack

        yield new_stack


def _end(stack):
    stack.down()
    if stack.home.is_dir():
        print(stack.logs())  # pytest shows this only for a test that failed.
    # Background work that NATS refuses is only retried, so no test would notice.
    logs = "".join(log.read_text(errors="replace") for log in stack.home.glob("logs/nats*.log"))
    refused = set(re.findall(r"(?:Publish|Subscription) Violation.*", logs))
    assert not refused, f"A service lacks a right in perdure_contracts.permissions: {refused}"
