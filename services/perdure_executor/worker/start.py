"""A worker's first moments: read the setup, confine itself, import the app, then serve."""

import asyncio
import ctypes
import faulthandler
import os
import platform
import pwd
import signal
import socket
import sys
from typing import cast

from perdure._hosting import effects, results
from perdure._hosting.files import CardWatcher
from perdure._hosting.loading import load_app
from perdure._hosting.printing import redirect_output
from perdure._signatures import Signature
from perdure_contracts.entries import Finish, Start
from perdure_contracts.payloads import Result
from perdure_contracts.revisions import RetryPolicy, SnapshotPolicy, ToolOptions
from perdure_contracts.secrets import SecretAccess
from perdure_contracts.worker import OUT_OF_MEMORY, Checked, Done, Setup, Turn
from perdure_executor.worker import packages
from perdure_executor.worker.agents import AgentHost
from perdure_executor.worker.channel import Channel
from perdure_executor.worker.tools import ToolHost
from perdure_replay import intercept
from perdure_sandbox import worker as sandbox

_PR_SET_PDEATHSIG = 1
_MADE_BY_EVERY_WORKER = (
    *(Done, Checked, Turn, Result, Start, Finish),
    *(ToolOptions, RetryPolicy, SnapshotPolicy, SecretAccess),
)


def warm_up() -> None:
    """Do once, in the fork server, what every worker would otherwise do for itself."""
    sandbox.warm_up()
    intercept.install()
    effects.install()
    # It runs a program, which an agent may not, and caches the answer. Model SDKs ask for it.
    platform.platform()
    # There is no /etc/passwd in a worker, and without an entry `Path.home()` raises.
    nobody = pwd.struct_passwd(("agent", "x", 65534, 65534, "", "/nonexistent", "/bin/sh"))
    pwd.getpwuid = lambda _, /: nobody
    for model in _MADE_BY_EVERY_WORKER:
        model.model_rebuild()
    Signature(warm_up, "", is_method=False).schemas()
    packages.note_our_own()


def work(connection: socket.socket, parent: int) -> int:
    """Returns the worker's exit status."""
    try:
        _serve(Channel(connection), parent)
    except (EOFError, ConnectionError):
        pass
    except MemoryError:
        return OUT_OF_MEMORY
    return 0


def _serve(channel: Channel, parent: int) -> None:
    while not (messages := channel.receive()):
        pass
    (setup,) = cast(list[Setup], messages)
    os.environ.clear()
    os.environ.update(setup.env)
    watcher = CardWatcher()
    confinement = sandbox.Confinement.model_validate_json(setup.confinement)
    confined = sandbox.confine(confinement, watcher)
    _die_with(parent)
    faulthandler.enable()
    redirect_output()
    try:
        app = load_app(confined.code, setup.modules)
    except BaseException as error:
        if results.is_out_of_memory(error):
            raise
        channel.send(
            Done(id=setup.id, result=Result(outcome="error", error=results.failure(error)))
        )
        while True:  # The executor ends this worker, once it has read why.
            channel.receive()
    channel.send(Done(id=setup.id))
    has_files = confinement.files is not None
    if setup.role == "agents":
        AgentHost(channel, app, setup, confined, has_files).serve()
    else:
        # git gives up if it finds the host's configuration and may not read it.
        os.environ.setdefault("GIT_CONFIG_NOSYSTEM", "1")
        asyncio.run(ToolHost(channel, app, confined.root if has_files else None).serve())


def _die_with(parent: int) -> None:
    """After `confine`, because the kernel forgets this when a process's credentials change."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if os.getppid() != parent:
        raise EOFError
