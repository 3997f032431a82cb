"""Events on their way to the record.

Any process may drop a redacted event here, a file each. Whoever holds the daemon's lock signs them
in batches, so no verdict waits for a signature or a sync.
"""

import asyncio
import contextlib
import json
import logging
import os
import threading
import time
from pathlib import Path

from perdure_contracts import limits
from perdure_contracts.record import Event
from perdure_gate.events import redacted_body
from perdure_guard.home import GuardHome
from perdure_guard.workspace import Workspace

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 0.2


class Inbox:
    def __init__(self, home: GuardHome, workspace: Workspace) -> None:
        self.fault = ""
        """Why the last event could not be stored, if it could not."""
        self._home = home
        self._workspace = workspace
        self._writing: set[asyncio.Future[None]] = set()
        self._sealing = threading.Lock()
        self._is_sure = False
        """That no file in the folder is in the record already."""

    async def put(self, event: Event, *, heavy: bool = False, at_once: bool = False) -> None:
        """Unless `at_once`, it is written just after the caller's answer has left."""
        name = f"{time.time_ns():020}-{os.urandom(4).hex()}.json"
        loop = asyncio.get_running_loop()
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
                bodies.append(dict(json.loads(path.read_bytes())))
            except (ValueError, TypeError):
                log.error("The event %s is damaged, as by a power cut. It is lost.", path.name)
        if not self._is_sure:
            # The last batch may have been kept by a process that then died. No two events are
            # equal, since each has its time to the microsecond and a call's has its id.
            kept = self._workspace.newest(limits.GUARD_BATCH_EVENTS)
            bodies = [body for body in bodies if body not in kept]
        self._is_sure = False
        if bodies:
            self._workspace.keep(bodies)
        for path in paths:
            path.unlink()
        self._is_sure, self.fault = True, ""

    def _waiting(self) -> list[Path]:
        with contextlib.suppress(FileNotFoundError):
            names = sorted(name for name in os.listdir(self._home.inbox) if name[0] != ".")
            return [Path(self._home.inbox, name) for name in names]
        return []

    def _write(self, name: str, event: Event) -> None:
        body = json.dumps(redacted_body(event.body(), self._workspace.redactor())).encode()
        try:
            self._home.write(os.path.join(self._home.inbox, name), body, sync=False)
        except OSError as error:
            self._complain(f"Calls are judged, but not recorded: {error}")

    def _complain(self, fault: str) -> None:
        if not self.fault:
            log.error("%s", fault)
        self.fault = fault
