"""Gives an app's code a worker's environment and file checks, in a process that is not a worker.

They hold only while that code runs, so the test or the debugger round it feels none of them.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from perdure._context import running
from perdure._hosting import listings
from perdure._hosting.deployment import Deployment
from perdure._hosting.files import AgentFiles, CardWatcher
from perdure._hosting.printing import LogStream
from perdure_gate.cards import Wallet
from perdure_sandbox.confinement import Confinement
from perdure_sandbox.descriptors import Descriptors
from perdure_sandbox.file_checks import FileChecks
from perdure_sandbox.interpreter import Confined
from perdure_sandbox.layers import Layer
from perdure_sandbox.runtime import find_runtime
from perdure_sandbox.view import View

_tool_files: ContextVar[Confined | None] = ContextVar("tool files", default=None)


def confined_to(
    deployment: Deployment,
    agent_type: str,
    wallet: Wallet,
    files: Path,
    role: Literal["agent", "tool"],
) -> Confined:
    """The interpreter layer alone. A tool may be a fake, so the host's files stay open to it."""
    confinement = Confinement(
        layers=frozenset({Layer.INTERPRETER}),
        app=deployment.manifest.app,
        agent_type=agent_type,
        cards=wallet.cards,
        who=f"This {agent_type}" if role == "agent" else f"A tool of {agent_type}",
        role=role,
        code=deployment.folder,
        files=files,
        scratch=deployment.scratch,
        memory_bytes=0,
    )
    writable = "/" if role == "tool" else None
    view = View(str(files), str(deployment.folder), writable, find_runtime(), hidden=())
    checks = FileChecks(confinement, wallet, view, CardWatcher())
    checks.descriptors = _install()
    return Confined(view, checks)


def confine_tool(confined: Confined | None) -> None:
    """In this context, and in the tasks and threads that inherit it."""
    _tool_files.set(confined)


def _current() -> Confined | None:
    files = getattr(running.get(), "files", None)
    return files.confined if isinstance(files, AgentFiles) else _tool_files.get()


@dataclass
class Surroundings:
    """What belongs to the whole process, and so has to be swapped in and out."""

    env: Mapping[str, str]
    files: Path | None

    def __post_init__(self) -> None:
        self._env = {os.fsencode(name): os.fsencode(value) for name, value in self.env.items()}

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        # Swapping the table that `os.environ` reads costs nothing, and is done at every turn.
        environ = vars(os.environ)
        outer = environ["_data"], sys.dont_write_bytecode
        environ["_data"], sys.dont_write_bytecode = self._env, True
        try:
            with contextlib.chdir(self._working_folder()):
                yield
        finally:
            environ["_data"], sys.dont_write_bytecode = outer

    def _working_folder(self) -> Path:
        places = (self.files / "workspace", self.files) if self.files else ()
        return next((place for place in places if place.is_dir()), Path())


@contextlib.contextmanager
def printing_to_logs() -> Iterator[None]:
    with (
        contextlib.redirect_stdout(LogStream("stdout", sys.stdout)),
        contextlib.redirect_stderr(LogStream("stderr", sys.stderr)),
    ):
        yield


@functools.cache
def _install() -> Descriptors:
    def hook(event: str, args: tuple[Any, ...]) -> None:
        if confined := _current():
            confined.hear(event, args)

    sys.addaudithook(hook)
    listings.install(_current)
    descriptors = Descriptors()
    descriptors.follow_os_open()
    return descriptors
