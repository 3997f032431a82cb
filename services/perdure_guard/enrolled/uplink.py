"""What an enrolled daemon does in the background. Each job is tried for ever, on its own."""

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import tenacity

from perdure_contracts import limits
from perdure_contracts.machines import Fault, PolicyNews, fitted
from perdure_contracts.policy import Containment, Lockdown
from perdure_contracts.problems import Code, Refusal
from perdure_gate.events import Body
from perdure_guard.enrolled.link import Link, Unreachable
from perdure_guard.enrolled.reporting import Reporter
from perdure_guard.enrolled.sending import Sender
from perdure_guard.gate import Gate
from perdure_guard.home import PRIVATE_FILE

if TYPE_CHECKING:
    from perdure_guard.enrolled.workspace import Enrolled

log = logging.getLogger(__name__)

_MEANWHILE = "Until then the last rules apply, entries wait on disk, and held calls are refused."
_AGAIN = "run `perdure guard leave --force`, and enrol again with a new token."


class Uplink:
    def __init__(self, workspace: "Enrolled", gate: Gate, link: Link) -> None:
        self.link = link
        self._workspace = workspace
        self._gate = gate
        self._sender = Sender(workspace.folder, workspace.spool, link)
        self._reporter = Reporter(workspace, gate, link, self.health)
        self._failing: dict[str, Fault] = {}
        """By job."""
        self._after = 0
        self._grown, self._contained = asyncio.Event(), asyncio.Event()
        self._loop = asyncio.get_running_loop()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._gate.inbox.observers.append(self._on_sealed)
        self._contained.set()
        self._mark(is_cut_off=False)
        jobs = {
            "policy": self._follow,
            "lockdowns": self._hand_lockdowns_over,
            "entries": self._upload,
            "report": self._reporter.report,
        }
        tasks = [asyncio.create_task(self._keep(*job)) for job in jobs.items()]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            self._mark(is_cut_off=False)

    def health(self) -> tuple[int, list[Fault]]:
        """How many entries wait, and what is wrong."""
        workspace, unsent = self._workspace, 0
        # An outage fails every job, and is one fault.
        faults = list({fault.kind: fault for fault in self._failing.values()}.values())
        for detail in list(workspace.copy.faults.values()):
            fix = f"The last good rules apply. If the workspace has a new key, {_AGAIN}"
            faults.append(Fault(kind="policy", detail=fitted(detail), fix=fix))
        with contextlib.suppress(Refusal, OSError):  # The upload fails on the same, and says so.
            if rewritten := self._sender.witnessed().rewritten:
                fix = f"Keep {workspace.folder.evidence}, and ask who runs the workspace. "
                fix += f"To trust the record as it is now, {_AGAIN}"
                faults.append(
                    Fault(kind="record-rewritten", detail=fitted(rewritten), fix=fitted(fix))
                )
            if workspace.spool.is_full:
                detail = workspace.spool.explain_full()
                faults.append(Fault(kind="spool-full", detail=detail, fix="Reconnect."))
            unsent = self._sender.unsent()
        return unsent, faults

    def _on_sealed(self, bodies: Sequence[Body]) -> None:
        self._loop.call_soon_threadsafe(self._grown.set)
        if any(body["kind"] == "containment" for body in bodies):
            self._loop.call_soon_threadsafe(self._contained.set)

    async def _keep(self, job: str, step: Callable[[], Awaitable[None]]) -> None:
        def note(state: tenacity.RetryCallState) -> None:
            assert state.outcome
            fault = _fault_of(job, state.outcome.exception())
            if fault not in self._failing.values():
                log.warning("%s", fault.detail)
            self._failing[job] = fault
            if job == "policy":
                self._mark(is_cut_off=fault.kind == "link")

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(Exception),
            wait=tenacity.wait_random_exponential(0.1, limits.UPLINK_RETRY_SECONDS, min=0.1),
            before_sleep=note,
        )
        while True:
            await retrying(step)
            self._failing.pop(job, None)

    async def _follow(self) -> None:
        # After a fault it asks for all, since the policy may have been restored meanwhile.
        is_anew = "policy" in self._failing or not self._workspace.copy.is_whole
        after, wait = (0, 0) if is_anew else (self._after, limits.LONG_POLL_SECONDS)
        self._after = await self._fetch(after, wait)
        self._mark(is_cut_off=False)

    def _mark(self, *, is_cut_off: bool) -> None:
        mark = Path(self._workspace.folder.cut_off_mark)
        with contextlib.suppress(OSError):
            if is_cut_off:
                mark.touch(PRIVATE_FILE)
            else:
                mark.unlink()

    async def _fetch(self, after: int, wait: float) -> int:
        news = await self.link.ask(f"GET /policy?after={after}&wait={wait}", PolicyNews, wait=wait)
        await self._workspace.copy.take(news.changes)
        return news.end

    async def _upload(self) -> None:
        """With nothing to send it still asks now and then, for the newest checkpoint."""
        if not (self._grown.is_set() or "entries" in self._failing or self._sender.is_due):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(limits.REPORT_SECONDS):
                    await self._grown.wait()
        self._grown.clear()
        await self._sender.send()

    async def _hand_lockdowns_over(self) -> None:
        """Once the policy on disk holds a lockdown, it alone does, so an admin can lift it."""
        if "lockdowns" not in self._failing:
            await self._contained.wait()
        self._contained.clear()
        sessions, machine = self._gate.sessions, self._workspace.machine
        for measure in await asyncio.to_thread(lambda: list(sessions.containment())):
            if measure.measure == "lockdown" and measure.name.startswith(f"{machine}:"):
                await self.link.send("POST /lockdowns", _lockdown_of(measure))
                await self._fetch(0, 0)
                if not self._workspace.copy.knows_of(measure):
                    raise Refusal(Code.UNAVAILABLE, "A lockdown has yet to come back.")
                sessions.contain(measure.model_copy(update={"lifted": True}))


def _lockdown_of(measure: Containment) -> Lockdown:
    """The inverse of `Lockdown.containment`."""
    rules, revision = measure.by.removeprefix("rule:"), re.sub(r"\D", "", measure.note)
    named = tuple(rules[: limits.POLICY_NAME_CHARS].split(","))
    return Lockdown(session=measure.name, rules=named, revision=int(revision or 0), at=measure.at)


def _fault_of(job: str, error: BaseException | None) -> Fault:
    detail = fitted(str(error) if isinstance(error, Refusal | OSError) else type(error).__name__)
    code = getattr(error, "code", None)
    if isinstance(error, Unreachable):
        return Fault(kind="link", detail=detail, fix=f"It keeps trying. {_MEANWHILE}")
    if code is Code.UNAUTHENTICATED:
        return Fault(kind="link", detail=detail, fix=f"Then {_AGAIN} {_MEANWHILE}")
    fix = f"If that lasts, {_AGAIN}" if code is Code.CONFLICT else "It keeps trying."
    if job == "policy":
        return Fault(kind="policy", detail=fitted(f"The policy is not followed. {detail}"), fix=fix)
    return Fault(kind="upload", detail=fitted(f"The {job} cannot be sent. {detail}"), fix=fix)
