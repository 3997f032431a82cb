"""Events on their way to the record.

Any process may drop a file of redacted events here. Whoever holds the daemon's lock signs them
in batches, so no verdict waits for a signature or a sync.
"""

import asyncio
import contextlib
import json
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from perdure_contracts import limits
from perdure_contracts.record import Event
from perdure_gate.events import Body, redacted_body
from perdure_guard.home import GuardHome
from perdure_guard.workspace import Workspace

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 0.2
_GATHER_SECONDS = 0.02


def _new_name() -> str:
    return f"{time.time_ns():020}-{os.urandom(4).hex()}.json"


class Inbox:
    def __init__(self, home: GuardHome, workspace: Workspace) -> None:
        self.fault = ""
        """Why the last event could not be stored, if it could not."""
        self.observers: list[Callable[[Sequence[Body]], None]] = []
        """Each is given every batch that has been sealed, in the thread that sealed it."""
        self._home = home
        self._workspace = workspace
        self._writing: set[asyncio.Future[None]] = set()
        self._gathered: list[Event] = []
        self._sealing = threading.Lock()
        self._is_sure = False
        """That no file in the folder is in the record already."""

    async def put(self, event: Event, *, heavy: bool = False, at_once: bool = False) -> None:
        """Unless `at_once`, it is written just after the caller's answer has left."""
        loop = asyncio.get_running_loop()
        if event.source == "mcp" and not (heavy or at_once):
            # A quick server's result is back before a file is written, and would wait for that.
            if not self._gathered:
                loop.call_later(_GATHER_SECONDS, self._write_gathered)
            self._gathered.append(event)
            return
        self._write_gathered()
        name = _new_name()
        if heavy:
            writing = loop.run_in_executor(None, self._write, name, event)
            self._writing.add(writing)
            writing.add_done_callback(self._writing.discard)
            if at_once or len(self._writing) > limits.GUARD_EVENTS_IN_MEMORY:
                await asyncio.shield(writing)
        elif at_once:
            self._write(name, event)
        else:
            loop.call_soon(self._write, name, event)

    async def flush(self) -> None:
        """Returns when all that was put is in the folder."""
        self._write_gathered()
        await asyncio.sleep(0)
        if self._writing:
            await asyncio.wait(self._writing)

    async def keep_sealing(self) -> None:
        while True:
            if self._waiting():
                try:
                    await asyncio.to_thread(self.seal)
                except Exception as error:  # noqa: BLE001
                    # Whatever is wrong with the record, calls must still be judged.
                    self._complain(f"Events wait in {self._home.inbox}, unsigned: {error}")
            await asyncio.sleep(_SWEEP_SECONDS)

    def seal(self) -> None:
        """Moves what is in the folder to the record. Only under the daemon's lock."""
        with self._sealing:
            paths = self._waiting()
            # Once even for none, which begins the record.
            for start in range(0, len(paths) or 1, limits.GUARD_BATCH_EVENTS):
                self._seal(paths[start : start + limits.GUARD_BATCH_EVENTS])

    def _seal(self, paths: list[Path]) -> None:
        bodies = []
        for path in paths:
            try:
                bodies += [dict(json.loads(line)) for line in path.read_bytes().split(b"\n")]
            except (ValueError, TypeError):
                log.error("The event %s is damaged, as by a power cut. It is lost.", path.name)
        if not self._is_sure:
            # The last batch may have been kept by a process that then died. No two events are
            # equal, since each has its time to the microsecond and a call's has its id.
            kept = self._workspace.newest(len(bodies))
            bodies = [body for body in bodies if body not in kept]
        self._is_sure = False
        if bodies:
            self._workspace.keep(bodies)
            for observer in self.observers:
                observer(bodies)
        for path in paths:
            path.unlink()
        self._is_sure, self.fault = True, ""

    def _waiting(self) -> list[Path]:
        with contextlib.suppress(FileNotFoundError):
            names = sorted(name for name in os.listdir(self._home.inbox) if name[0] != ".")
            return [Path(self._home.inbox, name) for name in names]
        return []

    def _write_gathered(self) -> None:
        events, self._gathered = self._gathered, []
        if events:
            self._write(_new_name(), *events)

    def _write(self, name: str, *events: Event) -> None:
        """It never raises, or a refusal that cannot be recorded would be lost with its entry."""
        redactor, lines = self._workspace.redactor(), []
        for event in events:
            try:
                lines.append(json.dumps(redacted_body(event.body(), redactor)).encode())
            except Exception as error:  # noqa: BLE001 - its text may quote the call
                log.error("A %s event is lost to a %s.", event.kind, type(error).__name__)
        if not lines:
            return
        try:
            self._home.write(os.path.join(self._home.inbox, name), b"\n".join(lines), sync=False)
        except OSError as error:
            self._complain(f"Calls are judged, but not recorded: {error}")

    def _complain(self, fault: str) -> None:
        if not self.fault:
            log.error("%s", fault)
        self.fault = fault
