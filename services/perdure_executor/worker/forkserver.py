"""Forks workers, so that starting one costs milliseconds instead of an interpreter's start-up.

It has no threads and never imports an app. When its executor is gone it kills every worker.
"""

import contextlib
import gc
import os
import select
import signal
import socket
import traceback
from typing import NoReturn

from perdure_executor.worker import start
from perdure_executor.worker.orders import FORK, ORDER, REPORT, WARM


def serve_forks(control: socket.socket) -> None:
    start.warm_up()
    gc.freeze()  # Or each worker's first collection would copy the pages that they share.
    gc.enable()
    numbers: dict[int, int] = {}
    ended, on_ended = socket.socketpair()
    on_ended.setblocking(False)
    signal.set_wakeup_fd(on_ended.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    try:
        control.sendall(WARM)
        while True:
            readable, _, _ = select.select([control, ended], [], [])
            if ended in readable:
                ended.recv(4096)
                _reap(control, numbers)
            if control in readable:
                _obey(control, numbers)
    except (EOFError, ConnectionError):
        for pid in numbers:
            _kill(pid)


def _obey(control: socket.socket, numbers: dict[int, int]) -> None:
    record, descriptors, _, _ = socket.recv_fds(control, ORDER.size, 2)
    if not record:
        raise EOFError
    order, number = ORDER.unpack(record)
    if order != FORK:
        for pid in (pid for pid, known in numbers.items() if known == number):
            _kill(pid)
        return
    parent = os.getpid()
    if (pid := os.fork()) == 0:
        _become_worker(parent, *descriptors)
    for descriptor in descriptors:
        os.close(descriptor)
    numbers[pid] = number
    control.sendall(REPORT.pack(number, pid, False, 0))


def _become_worker(parent: int, channel: int, output: int) -> NoReturn:
    status = 1
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.closerange(3, channel)
        os.closerange(channel + 1, 1024)
        status = start.work(socket.socket(fileno=channel), parent)
    except BaseException:  # noqa: BLE001 - nothing may unwind into the fork server's own loop
        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        os._exit(status)


def _reap(control: socket.socket, numbers: dict[int, int]) -> None:
    while numbers and (child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
        # Its children go too, while its id cannot yet have passed to another process.
        _kill(child.si_pid)
        status = os.waitstatus_to_exitcode(os.waitpid(child.si_pid, 0)[1])
        control.sendall(REPORT.pack(numbers.pop(child.si_pid), child.si_pid, True, status))


def _kill(pid: int) -> None:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
