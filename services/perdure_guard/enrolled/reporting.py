"""What an enrolled guard says of its machine: when that changes, and else as a sign of life."""

import asyncio
import math
import platform
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.machines import Fault, Report, Scan, fitted
from perdure_contracts.record import Event
from perdure_gate.events import Body
from perdure_guard import stored
from perdure_guard.enrolled.link import Link
from perdure_guard.gate import Gate
from perdure_guard.recent import Recent
from perdure_guard.survey import lookout, scanning

if TYPE_CHECKING:
    from perdure_guard.enrolled.workspace import Enrolled

_TICK_SECONDS = 1


class Reporter:
    def __init__(
        self,
        workspace: "Enrolled",
        gate: Gate,
        link: Link,
        health: Callable[[], tuple[int, list[Fault]]],
    ) -> None:
        self._workspace = workspace
        self._gate = gate
        self._link = link
        self._health = health
        self._about = {
            "release": version("perdure"),
            "platform": platform.system(),
            "user": fitted(gate.user.name),
        }
        self._projects: Recent[str, None] = Recent(limits.SCAN_PROJECTS)
        """The folders in which agents have lately worked, the newest last."""
        self._scan: Scan | None = None
        self._scanned_at = self._sent_at = -math.inf
        self._marks: list[stored.Stamp] = []
        self._sent: Report | None = None
        gate.inbox.observers.append(self._on_sealed)

    async def report(self) -> None:
        if self._sent:
            await asyncio.sleep(_TICK_SECONDS)
        home, scan, (unsent, faults) = self._gate.home, await self._scanned(), self._health()
        report = Report(
            **dict(scan) | self._about,
            failure_mode="closed" if home.fails_closed() else "open",
            revision=(await self._workspace.policy()).revision,
            quiet=lookout.quiet_clients(home),
            faults=[fault for fault in faults if fault.kind != "link"],
        )
        if report != self._sent or time.monotonic() - self._sent_at >= limits.REPORT_SECONDS:
            self._sent = None
            await self._link.send("PUT /report", report.model_copy(update={"unsent": unsent}))
            self._sent, self._sent_at = report, time.monotonic()

    async def _scanned(self) -> Scan:
        workspace, home = self._workspace, self._gate.home
        marks = [stored.stamp(path) for path in (home.installed, workspace.folder.scan_mark)]
        is_fresh = time.monotonic() - self._scanned_at < limits.SCAN_SECONDS
        if self._scan and is_fresh and marks == self._marks:
            return self._scan
        projects = [Path(folder) for folder in list(self._projects)]
        processes = scanning.may_scan_processes(home)
        found = await asyncio.to_thread(scanning.survey, home, projects, processes=processes)
        if found != self._scan:
            event = Event(kind="report", action="scan", at=now(), source="guard")
            await self._gate.note(event.model_copy(update={"details": found.model_dump()}))
        self._scan, self._scanned_at, self._marks = found, time.monotonic(), marks
        return found

    def _on_sealed(self, bodies: Sequence[Body]) -> None:
        for folder in filter(None, (body.get("call", {}).get("cwd") for body in bodies)):
            self._projects[folder] = None
