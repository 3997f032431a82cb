"""An agent that is in this executor's memory: its journal, its driver, and how both end."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator, Coroutine
from typing import Any, Literal

from prometheus_client import Counter

from perdure._hosting.deployment import Deployment
from perdure_bus.logstore import Superseded
from perdure_bus.patience import Patience, is_passing
from perdure_contracts import executor_api as api
from perdure_contracts import limits
from perdure_contracts.base import SECOND, now
from perdure_contracts.entries import Invoke
from perdure_contracts.frames import BrokenChain, NewerFormat
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import Halt, agent_key
from perdure_executor import handover, recalls
from perdure_executor.calls.agents import QUICK_SECONDS
from perdure_executor.driver import Driver, Parked
from perdure_executor.journal import Journal
from perdure_executor.node import Node
from perdure_executor.seat import Diverged

log = logging.getLogger(__name__)

_HALTED = Counter("perdure_agents_halted", "Times that an agent was found diverged or corrupt.")
_MOVING = "is moving to another executor"
_AFTER_DIVERGING = (
    "\nFind the cause with `perdure replay`. Then `perdure agent update` it to code that agrees "
    "with the log, or `perdure agent revert` it to before that entry."
)


class Resident:
    """One copy of an agent. Whatever goes wrong ends it, and the next reads the log anew."""

    def __init__(self, node: Node, journal: Journal) -> None:
        self.node = node
        self.journal = journal
        self.agent = journal.agent
        self.driver: Driver | None = None
        """Nothing until the agent exists."""
        self.admitting = asyncio.Lock()
        """Held by a request from when it looks at the state until it has added its entries."""
        self.halted: Refusal | None = None
        """Set if it has diverged or is corrupt. The copy stays, to say so."""
        self.ended: Refusal | None = None
        self.answered = False
        """For an ephemeral agent: its one result has been handed over."""
        self.visitors = 0
        self.nudges: set[asyncio.Task[None]] = set()
        self.last_used = time.monotonic()
        self._loaded = asyncio.Event()
        self._tasks = asyncio.TaskGroup()
        self._driving: asyncio.Task[None] | None = None
        self._finishes: dict[str, asyncio.Event] = {}
        self._is_whole = False
        self._is_moving = False
        self.task = asyncio.create_task(self._live())

    @property
    def busy(self) -> bool:
        if self.visitors or not self._loaded.is_set():
            return True
        unsent = self.journal.head.length < self.journal.length
        return not self.ended and (unsent or bool(self.driver and self.driver.busy))

    def is_behind(self, sequence: int) -> bool:
        """While it loads, it may yet read that frame. If not, its first append is refused."""
        return self._loaded.is_set() and sequence > self.journal.head.sequence

    async def loaded(self) -> None:
        await self._loaded.wait()
        if not self._is_whole and (reason := self.ended or self.halted):
            raise reason

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` for as long as this copy lasts."""
        if not self.ended:
            with contextlib.suppress(RuntimeError):  # A task has failed, and the rest are ending.
                return self._tasks.create_task(work)
        work.close()
        raise self.ended or Refusal(Code.UNAVAILABLE, f"{self.agent} is being unloaded. Try again.")

    def start(self, deployment: Deployment) -> Driver:
        self.driver = Driver(self.node, self.journal, deployment, self.finished)
        self._driving = self.spawn(self._drive(self.driver))
        return self.driver

    def end(self, why: str) -> None:
        self._close(Refusal(Code.UNAVAILABLE, f"{self.agent} {why}. Try again."))
        self.task.cancel()

    def hand_over(self) -> None:
        """End this copy as soon as no call would be cut short by that."""

        async def give(driver: Driver) -> None:
            await handover.give(driver)
            self.end(_MOVING)

        if self.ended or self.halted or self.driver is None or not self.busy:
            self.end(_MOVING)
        elif not self._is_moving:
            self._is_moving = True
            try:
                self.spawn(give(self.driver))
            except Refusal:
                self.end(_MOVING)

    @contextlib.asynccontextmanager
    async def stopped(self, why: str) -> AsyncIterator[None]:
        """Stop the agent and its calls, let the block add entries, and then end this copy."""
        try:
            if self._driving:
                self._driving.cancel()
                await asyncio.wait([self._driving])
            await self.journal.committed()
            yield
            await self.journal.committed()
        finally:
            self.end(why)

    async def confirm(self, since: float = math.inf) -> None:
        """Before an answer that rests on this copy's being up to date, and that adds nothing."""
        try:
            await self.journal.confirm(since)
        except Superseded:
            self.end("was claimed by another executor")
        if self.ended:
            raise self.ended

    async def existing(self) -> Driver:
        await self.confirm()
        if self.driver is None:
            raise Refusal(Code.NOT_FOUND, f"{self.agent} does not exist. Invoking it creates it.")
        return self.driver

    async def refuse_if_stopped(self) -> None:
        """One that was only interrupted still queues invocations, and its callers wait."""
        if reason := self.ended or self.halted:
            raise reason
        if (parked := self.journal.state.parked) and parked.by is None:
            await self.confirm()
            raise Refusal(
                Code.HALTED,
                f"{self.agent} is parked. {parked.reason} Nothing is lost. When the cause is gone, "
                "run `perdure agent resume`, or undo the invocation with `perdure agent revert`.",
            )

    def finishing(self, key: str) -> asyncio.Event:
        """It is also set when there is no use in waiting further."""
        return self._finishes.setdefault(key, asyncio.Event())

    def finished(self, invoke: Invoke) -> None:
        self.wake(invoke.key)
        if now() - invoke.at > QUICK_SECONDS / 2 * SECOND:
            self.nudge_caller(invoke)

    def nudge_caller(self, invoke: Invoke) -> None:
        if invoke.awaited:
            nudge = self.node.spawn(self._nudge(AgentId.parse(invoke.caller)))
            self.nudges.add(nudge)
            nudge.add_done_callback(self.nudges.discard)

    def wake(self, key: str) -> None:
        if finished := self._finishes.pop(key, None):
            finished.set()

    async def _nudge(self, caller: AgentId) -> None:
        try:
            await self.journal.committed()
            await self.node.roster.ask(caller, api.NUDGE, api.AgentRequest(agent=str(caller)))
        except Refusal as refusal:
            log.info("%s was not nudged, and will ask by itself: %s", caller, refusal)

    async def _live(self) -> None:
        try:
            async with self._tasks:
                await self._load()
                await self.journal.write()
        except Exception as error:  # noqa: BLE001 - one agent's trouble must not stop the others
            await self._on_error(_cause(error))

    async def _load(self) -> None:
        patiently = Patience(limits.REQUEST_SECONDS)
        while True:
            async with self.node.loading:
                await patiently(self.journal.load)
            if not await patiently(handover.was_still_written, self.node, self.journal):
                break
        if self.journal.state.created:
            revision = self.journal.state.revision
            driver = self.start(
                await Patience()(self.node.deployments.get, self.agent.app, revision)
            )
            if self.journal.state.holdings.loans:
                self.spawn(recalls.send(driver))
        self._is_whole = True
        self._loaded.set()

    async def _drive(self, driver: Driver) -> None:
        try:
            await driver.drive()
        except ExceptionGroup as errors:
            if not isinstance(error := _cause(errors), Diverged):
                raise
            # The journal stays open, since an update or a revert can mend this.
            await self._halt("diverged", str(error))

    async def _on_error(self, error: BaseException) -> None:
        parked = self.journal.state.parked
        match error:
            case BrokenChain() | NewerFormat():
                self._is_whole = False
                fix = "" if isinstance(error, NewerFormat) else ". Restore it from a backup."
                await self._halt("corrupt", f"Its log cannot be read: {error}{fix}")
            case Parked() if parked and not self.journal.durable:
                self._close(Refusal(Code.CONFLICT, f"{self.agent} failed. {parked.reason}"))
            case Superseded() | Parked():
                self.end("was parked" if isinstance(error, Parked) else "moved to another executor")
            case _ if is_passing(error) and not self.ended:
                log.warning("%s is unloaded while NATS is away: %r", self.agent, error)
                self.end("cannot be read while NATS is away")
            case _ if not self.ended:
                log.error("%s is unloaded after a fault", self.agent, exc_info=error)
                self.end(f"was unloaded after a fault ({type(error).__name__})")

    async def _halt(self, status: Literal["diverged", "corrupt"], reason: str) -> None:
        log.error("%s is %s. %s", self.agent, status, reason)
        _HALTED.inc()
        if self.journal.durable:
            length = max(self.journal.length, self.journal.head.length)
            halt = Halt(agent=str(self.agent), status=status, reason=reason, length=length)
            await Patience()(self.node.storage.halts.put, agent_key(self.agent), halt)
        fix = _AFTER_DIVERGING if status == "diverged" else ""
        self.halted = Refusal(Code.HALTED, f"{self.agent} has stopped as {status}. {reason}{fix}")
        if not self._is_whole:
            self.journal.close(self.halted)
        self._release(self.halted)

    def _close(self, reason: Refusal) -> None:
        self.ended = self.ended or reason
        self.journal.close(self.ended)
        self._release(self.ended)

    def _release(self, reason: Refusal) -> None:
        if self.driver:
            self.driver.close(reason)
        self._loaded.set()
        for key in list(self._finishes):
            self.wake(key)


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
