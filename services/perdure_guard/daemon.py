"""The daemon: one for each home, for as long as it holds the lock."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
import time
from functools import partial

from perdure_contracts.calls import Call, Tool
from perdure_contracts.problems import Refusal
from perdure_gate.facts import facts_of
from perdure_guard import locks, loopback, requests, wire
from perdure_guard.gate import Gate
from perdure_guard.home import GuardHome
from perdure_guard.listening import listen
from perdure_guard.loopback.keeping import Keeping
from perdure_guard.survey.lookout import Lookout

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

log = logging.getLogger(__name__)

_LOCK_ATTEMPTS, _LOCK_PAUSE = 10, 0.1
_SWITCH_SECONDS = 0.0005
"""How long a thread with a large call may keep the interpreter from the others."""


def serve(home: GuardHome) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    sys.setswitchinterval(_SWITCH_SECONDS)
    home.create()
    os.chdir(home.root)
    # Whoever asks whether a daemon runs holds the lock for a moment.
    for _ in range(_LOCK_ATTEMPTS):
        with locks.trying(home.lock) as is_ours:
            if is_ours:
                home.write(home.pid, b"%d" % os.getpid())
                run(_serve(home))
                return
        if os.path.exists(home.socket) or os.path.exists(home.port):
            with contextlib.suppress(OSError):
                wire.ask(home, "status", b"", _LOCK_PAUSE)
                return
        time.sleep(_LOCK_PAUSE)


async def _serve(home: GuardHome) -> None:
    gate, loop = Gate(home), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(gate.stopping.set))
    gate.sessions.forget_old()
    # With no rules to be had it still serves, so that its routes meet the failure mode.
    with contextlib.suppress(Refusal, OSError):
        await _warm(gate)
    async with contextlib.AsyncExitStack() as parts:
        await parts.enter_async_context(gate.workspace.running(gate))
        parts.push_async_callback(_seal_the_rest, gate)
        lookout = Lookout(gate)
        await parts.enter_async_context(lookout.running())
        keeping = Keeping(home) if sys.platform != "win32" else None
        await parts.enter_async_context(loopback.serve(home, gate, lookout.watch, keeping))
        await parts.enter_async_context(listen(home, partial(requests.answer, gate)))
        log.info("The guard is ready, as process %d.", os.getpid())
        async with asyncio.TaskGroup() as tasks:
            sealing = tasks.create_task(gate.inbox.keep_sealing())
            await _until_stopped(gate)
            sealing.cancel()


async def _warm(gate: Gate) -> None:
    """So that the first call waits for no import."""
    policy = await gate.workspace.policy()
    call = Call(tool=Tool(name="", kind="shell"), args={"command": "true"})
    facts_of(call)
    policy.judge(call)
    gate.workspace.redactor().text("")
    gc.freeze()


async def _until_stopped(gate: Gate) -> None:
    """Or until its folder is deleted, after which nobody could reach it to stop it."""
    lock = os.stat(gate.home.lock)
    with contextlib.suppress(FileNotFoundError):
        while not gate.stopping.is_set() and os.path.samestat(lock, os.stat(gate.home.lock)):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(gate.stopping.wait(), 1)


async def _seal_the_rest(gate: Gate) -> None:
    await gate.inbox.flush()
    await asyncio.to_thread(gate.inbox.seal)
