"""Imports once what all services import, and forks each service of a local stack from that.

`python -m perdure_bus.forkserver DESCRIPTOR` ends when that socket closes. For each service it is
sent a log and a channel, on which it writes two lines: the pid, and later the exit status. Only
the child reads the channel, which names its module and its settings, so that no service's
credentials are ever in this process to be inherited by the next.
"""

import contextlib
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
from pathlib import Path

# None of these may start a thread, read a setting, or define a metric that some service lacks.
_PRELOADED = (
    "perdure_bus.service",
    "perdure_bus.rpc",
    "perdure_bus.storage",
    "perdure_gate.rules",
    "perdure_ledger.signing",
    "httpx",
    "yaml",
)


def _preload() -> None:
    gc.disable()  # Until a service has imported the rest, and runs.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # Its command line, with rich.
    for module in _PRELOADED:
        importlib.import_module(module)
    gc.freeze()  # Or each service's first collection would copy the pages that they share.


def _serve(control: socket.socket) -> tuple[int, int] | None:
    """Returns in each child, with its channel and its log, and at the end in the server."""
    channels: dict[int, int] = {}
    ended, on_ended = socket.socketpair()
    on_ended.setblocking(False)
    signal.set_wakeup_fd(on_ended.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    with control, ended, on_ended, contextlib.ExitStack() as leaving:
        leaving.callback(signal.set_wakeup_fd, -1)
        leaving.callback(signal.signal, signal.SIGCHLD, signal.SIG_DFL)
        while True:
            if ended in select.select([control, ended], [], [])[0]:
                ended.recv(4096)
                _reap(channels)
                continue
            _, descriptors, _, _ = socket.recv_fds(control, 1, 2)
            if not descriptors:
                return None
            channel, log = descriptors
            if (pid := os.fork()) == 0:
                for anothers in channels.values():
                    os.close(anothers)
                return channel, log
            os.close(log)
            channels[pid] = channel
            _tell(channel, pid)


def _reap(channels: dict[int, int]) -> None:
    while channels and (child := os.waitpid(-1, os.WNOHANG))[0]:
        pid, status = child
        _tell(channels[pid], os.waitstatus_to_exitcode(status))
        os.close(channels.pop(pid))


def _tell(channel: int, number: int) -> None:
    with contextlib.suppress(ConnectionError):
        os.write(channel, b"%d\n" % number)


def _become_service(channel: int, log: int) -> None:
    os.setsid()
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)
    with open(channel, "rb") as lines:
        if not (order := lines.readline()):
            return
    module, environment = json.loads(order)
    os.environ.update(environment)
    # Its command line is still the server's, so `ps` and `top` have only this to tell it by.
    with contextlib.suppress(OSError):
        Path("/proc/self/comm").write_text(module.removeprefix("perdure_"))
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _preload()
    if forked := _serve(socket.socket(fileno=int(sys.argv.pop()))):
        _become_service(*forked)
