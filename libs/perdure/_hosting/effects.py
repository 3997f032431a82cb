"""Stops an agent from doing what its log could not replay, and says what to write instead."""

import functools
import sys
import threading
from typing import Any, NoReturn

from perdure.errors import UnrecordedEffect
from perdure_replay.intercept import replace
from perdure_replay.loop import DeterministicLoop, running_loop

_IN_A_TOOL = "Do it in a function marked @perdure.tool, and await that."
_NETWORK = f"use the network directly, since a replay would do so again. {_IN_A_TOOL}"
_PROCESS = f"start a process, since a replay would do so again. {_IN_A_TOOL}"
_THREAD = (
    "start a thread, since it would not run the same way on a replay. "
    "Use asyncio.create_task or asyncio.to_thread, or a function marked @perdure.tool."
)

_AUDIT_EVENTS = {
    "socket.bind": _NETWORK,
    "socket.connect": _NETWORK,
    "socket.getaddrinfo": _NETWORK,
    "socket.gethostbyaddr": _NETWORK,
    "socket.gethostbyname": _NETWORK,
    "socket.sendmsg": _NETWORK,
    "socket.sendto": _NETWORK,
    "os.exec": _PROCESS,
    "os.fork": _PROCESS,
    "os.forkpty": _PROCESS,
    "os.posix_spawn": _PROCESS,
    "os.system": _PROCESS,
    "subprocess.Popen": _PROCESS,
}

_LOOP_METHODS = {
    "add_reader": _NETWORK,
    "add_writer": _NETWORK,
    "create_connection": _NETWORK,
    "create_datagram_endpoint": _NETWORK,
    "create_server": _NETWORK,
    "create_unix_connection": _NETWORK,
    "getaddrinfo": _NETWORK,
    "sock_connect": _NETWORK,
    "subprocess_exec": _PROCESS,
    "subprocess_shell": _PROCESS,
}


@functools.cache
def install() -> None:
    sys.addaudithook(_audit)
    replace(threading.Thread, "start", functools.partial(_refuse, _THREAD))
    for name, why in _LOOP_METHODS.items():
        setattr(DeterministicLoop, name, functools.partial(_refuse, why))


def _audit(event: str, _: tuple[Any, ...]) -> None:
    if event in _AUDIT_EVENTS and running_loop():
        _refuse(_AUDIT_EVENTS[event])


def _refuse(why: str, *_: object, **__: object) -> NoReturn:
    raise UnrecordedEffect(f"An agent may not {why}")
