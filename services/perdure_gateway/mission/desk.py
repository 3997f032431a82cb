"""The one live mission: starting its process, resuming it, and telling watchers of each change."""

import asyncio
import contextlib
import math
import os
import time
from asyncio.subprocess import PIPE, Process

from perdure_bus.bell import hear
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.http import rfc3339
from perdure_contracts.mission import Launcher, MissionView, Run
from perdure_contracts.problems import Code, Refusal
from perdure_gateway.mission.shelf import Shelf

_ELSEWHERE = (
    "A mission kills a stack of its own, so only a local stack runs one. "
    "Run `perdure demo --web` on your own machine."
)
_LOST = "The mission's process ended before the mission did. The server's log may say why."
_KEPT_BACK = "The mission could not finish. Whoever runs this page has the reason."


class Desk:
    def __init__(self, launcher: Launcher | None, *, shared: bool = False) -> None:
        self._launcher = launcher
        self._shared = shared
        self._id: str | None = None
        self._run: Run | None = None
        self._resumed = asyncio.Event()
        self._following: asyncio.Task[None] | None = None
        self._rested_at = 0.0
        self._watchers = 0
        self._revision = 0
        self._changed = asyncio.Event()
        self._view: bytes | None = None

    @property
    def shelf(self) -> Shelf:
        return Shelf(self._need_launcher().folder)

    async def watch(self, seen: int | None, wait: float) -> bytes:
        """A `MissionView`, as soon as it is not the one that was `seen`."""
        if seen == self._revision and wait:
            if self._watchers >= limits.MISSION_WATCHERS:
                raise Refusal(Code.OVERLOADED, "Too many are watching. Try again in a moment.")
            self._watchers += 1
            try:
                await hear(self._changed, wait)
            finally:
                self._watchers -= 1
        return self.view()

    def view(self) -> bytes:
        # Made once for each change, however many watch.
        self._view = self._view or (
            MissionView(
                revision=self._revision,
                can_run=self._launcher is not None,
                shared=self._shared,
                id=self._id,
                run=self._run,
            )
            .model_dump_json()
            .encode()
        )
        return self._view

    def start(self, after: str) -> None:
        launcher = self._need_launcher()
        if self._run and not self._run.is_over:
            raise Refusal(Code.CONFLICT, "A mission is under way. Watch it, or resume it.")
        if after != (self._id or ""):
            raise Refusal(Code.CONFLICT, "Another mission has run since you looked. Look again.")
        if (rest := math.ceil(self._rested_at - time.monotonic())) > 0:
            detail = f"Others are still reading the results. Try again in {rest} s."
            raise Refusal(Code.OVERLOADED, detail)
        folder = self.shelf.make_room()
        self._id, self._resumed = folder.name, asyncio.Event()
        self._tell(Run(began_at=rfc3339(now())))
        self._following = asyncio.create_task(self._follow(launcher, str(folder)))

    def resume(self, run_id: str) -> None:
        if not (self._run and self._run.state == "paused" and run_id == self._id):
            raise Refusal(Code.CONFLICT, "That mission is not waiting. It waits after the kill.")
        self._resumed.set()
        self._tell(self._run.model_copy(update={"state": "running"}))

    async def close(self) -> None:
        """End a mission that is under way. It takes its stack with it."""
        if self._following:
            self._following.cancel()
            await asyncio.wait([self._following])

    async def _follow(self, launcher: Launcher, folder: str) -> None:
        # This service's credentials are all under that prefix.
        env = {name: value for name, value in os.environ.items() if not name.startswith("PERDURE_")}
        last, error = None, _LOST
        try:
            process = await asyncio.create_subprocess_exec(
                *launcher.command,
                folder,
                env=env | launcher.env,
                stdin=PIPE,
                stdout=PIPE,
                limit=limits.MISSION_RUN_BYTES,
                start_new_session=True,
            )
            last = await self._listen(process)
        except (OSError, ValueError) as fault:
            error = f"The mission's process cannot be started, or understood: {fault}"
        assert self._run
        if self._shared:
            self._rested_at = time.monotonic() + limits.MISSION_REST_SECONDS
        self._tell(last or self._run.model_copy(update={"state": "failed", "error": error}))

    async def _listen(self, process: Process) -> Run | None:
        """Return the run as it ended, once the process has gone, so that two never overlap."""
        assert process.stdin
        assert process.stdout
        resuming = asyncio.create_task(self._pass_on_resume(process.stdin))
        last = None
        try:
            async for line in process.stdout:
                if (run := Run.model_validate_json(line)).is_over:
                    last = run
                else:
                    self._tell(run)
        finally:
            resuming.cancel()
            process.stdin.close()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), limits.PROCESS_STOP_SECONDS)
        return last

    async def _pass_on_resume(self, stdin: asyncio.StreamWriter) -> None:
        await self._resumed.wait()
        stdin.write(b"\n")

    def _tell(self, run: Run) -> None:
        self._run = _for_anyone(run) if self._shared else run
        self._revision, self._view = self._revision + 1, None
        self._changed.set()
        self._changed = asyncio.Event()

    def _need_launcher(self) -> Launcher:
        if self._launcher is None:
            raise Refusal(Code.CONFLICT, _ELSEWHERE)
        return self._launcher


def _for_anyone(run: Run) -> Run:
    """An error may quote the host's paths and logs."""
    return run.model_copy(update={"files": [], "error": run.error and _KEPT_BACK})
