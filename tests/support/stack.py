"""A whole local stack, and the `perdure` command pointed at it."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from perdure_cli import servers
from perdure_cli.stack import LocalStack, files
from tests.support.servers import off_loop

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

    def up(self, executors=1, env=None):
        return super().up(executors, {**self.settings, **(env or {})}, owner_pid=os.getpid())

    def pids(self, role):
        status = self.status()
        return [process.pid for process in status.processes if process.role == role]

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
    """Yields `new_stack(executors=1, env=None, start=True, name="home")`, and ends all it made."""
    for server in (servers.NATS, servers.POSTGRES):
        off_loop(servers.require, server)
    with contextlib.ExitStack() as cleanup:

        def new_stack(executors=1, env=None, *, start=True, name="home"):
            folder = Path(tempfile.mkdtemp(prefix="perdure-test-"))
            cleanup.callback(files.remove_tree, folder)
            stack = Stack(folder / name, env)
            cleanup.callback(_end, stack)
            if start:
                stack.up(executors)
            return stack

        yield new_stack


def _end(stack):
    stack.down()
    if stack.home.is_dir():
        print(stack.logs())  # pytest shows this only for a test that failed.
