"""An agent that is in this executor's memory, as requests see it."""

import asyncio
import contextlib
import logging
import secrets
import time
from typing import Literal

from perdure_bus.logstore import Superseded
from perdure_bus.patience import Patience
from perdure_contracts import limits
from perdure_contracts.entries import Create, Finish, Invoke, Resume
from perdure_contracts.frames import BrokenChain, NewerFormat
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import Halt, agent_key
from perdure_executor.deployment import Deployment
from perdure_executor.driver import Driver, Parked
from perdure_executor.journal import Journal
from perdure_executor.node import Node
from perdure_executor.seat import Diverged

log = logging.getLogger(__name__)


class Resident:
    """One copy of an agent. Whatever goes wrong ends it, and the next reads the log anew."""

    def __init__(self, node: Node, agent: AgentId) -> None:
        self.agent = agent
        self.journal = Journal(node.storage, agent, node.id)
        self.visitors = 0
        self.last_used = time.monotonic()
        self._node = node
        self._loaded = asyncio.Event()
        self._created = asyncio.Event()
        self._deployment: Deployment | None = None
        self._driver: Driver | None = None
        self._admitting = asyncio.Lock()
        self._finishes: dict[int, asyncio.Event] = {}
        self._over: Refusal | None = None
        self.task = asyncio.create_task(self._live())

    @property
    def busy(self) -> bool:
        if self._over:
            return self.visitors > 0
        unsent = self.journal.head.length < self.journal.state.length
        working = self._driver.busy if self._driver else not self._loaded.is_set()
        return self.visitors > 0 or unsent or working

    @property
    def ended(self) -> bool:
        """A copy that found the agent halted is not ended: it stays, to say so."""
        return self._over is not None and self._over.code is not Code.HALTED

    def is_behind(self, sequence: int) -> bool:
        """While it loads, it may yet read that frame. If not, its first append is refused."""
        return self._loaded.is_set() and not self._over and sequence > self.journal.head.sequence

    def end(self, why: str) -> None:
        self._close(Refusal(Code.UNAVAILABLE, f"{self.agent} {why}. Try again."))
        self.task.cancel()

    async def loaded(self) -> None:
        await self._loaded.wait()

    async def driver(self) -> Driver:
        """That of an agent which exists, and whose log nobody else has added to."""
        await self._confirm()
        if self._driver is None:
            raise Refusal(Code.NOT_FOUND, f"{self.agent} does not exist. Invoking it creates it.")
        return self._driver

    async def admit(self, key: str, method: str, args: str, digest: str, caller: str) -> None:
        """Queue an invocation, unless its key is known."""
        async with self._admitting:
            state = self.journal.state
            if known := state.invocations.get(key):
                if known.digest != digest:
                    detail = (
                        f"The key {key!r} was already used for another method or other arguments"
                    )
                    raise Refusal(Code.KEY_REUSED, f"{detail} on {self.agent}. Use a new key.")
                return
            await self._refuse_if_stopped()
            if len(state.queue) >= limits.QUEUED_INVOCATIONS:
                detail = (
                    f"{self.agent} has {len(state.queue)} invocations waiting. Try again later."
                )
                raise Refusal(Code.OVERLOADED, detail)
            deployments = self._node.deployments
            deployment = self._deployment or await deployments.current(self.agent)
            args = await deployments.check(deployment, self.agent, method, args)
            if self._driver is None:
                self.journal.add(
                    Create(incarnation=secrets.token_hex(16), revision=deployment.revision)
                )
                self._begin(deployment)
            elif not self._driver.replayed:
                # If the agent has diverged, its log must stay as it is.
                await self._driver.between_turns(lambda _: asyncio.sleep(0))
            self.journal.add(
                Invoke(key=key, method=method, args=args, digest=digest, caller=caller)
            )
            assert self._driver
            self._driver.poke()

    async def outcome(self, key: str, wait: float) -> Result | None:
        """How an invocation came out, or nothing if it is in the log and has not finished."""
        invocation = self.journal.state.invocations.get(key)
        if invocation is None:
            await self._confirm()
            raise Refusal(Code.NOT_FOUND, f"{self.agent} has no invocation with the key {key!r}.")
        if invocation.finish is None:
            await self._refuse_if_stopped()
            if wait:
                finished = self._finishes.setdefault(invocation.index, asyncio.Event())
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(wait):
                        await finished.wait()
        if (finish := invocation.finish) is None:
            await self._refuse_if_stopped()
            await self.journal.acknowledged(invocation.index)
            return None
        await self.journal.acknowledged(finish.index)
        return Result(outcome=finish.outcome, result=finish.result, error=finish.error)

    async def resume(self) -> None:
        if self._over and not self.ended:
            await self._node.storage.halts.delete(agent_key(self.agent))
        else:
            await self.driver()
            if not self.journal.state.parked:
                raise Refusal(
                    Code.CONFLICT, f"{self.agent} has not stopped, so it needs no resuming."
                )
            self.journal.add(Resume())
            await self.journal.committed()
        self.end("was resumed")

    async def _refuse_if_stopped(self) -> None:
        if self._over:
            raise self._over
        if parked := self.journal.state.parked:
            await self._confirm()
            raise Refusal(
                Code.HALTED,
                f"{self.agent} is parked. {parked.reason} Its log and its invocations are kept. "
                "When the cause is gone, run `perdure agent resume`.",
            )

    async def _confirm(self) -> None:
        try:
            if not self._over:
                await self.journal.confirm()
        except Superseded:
            self.end("was claimed by another executor")
        if self._over:
            raise self._over

    def _begin(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._driver = Driver(self._node, self.journal, deployment, self._on_finish)
        self._created.set()

    def _on_finish(self, finish: Finish) -> None:
        if finished := self._finishes.pop(finish.invocation, None):
            finished.set()

    async def _live(self) -> None:
        try:
            await self._run()
        except Exception as error:  # noqa: BLE001 - one agent's trouble must not stop the others
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            await self._on_error(error)

    async def _run(self) -> None:
        async with self._node.loading:
            await Patience(limits.REQUEST_SECONDS)(self.journal.load)
        if created := self.journal.state.created:
            self._begin(
                await Patience()(self._node.deployments.get, self.agent.app, created.revision)
            )
        self._loaded.set()
        await self._created.wait()
        assert self._driver
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.journal.write())
            await self._driver.drive()

    async def _on_error(self, error: Exception) -> None:
        match error:
            case Diverged():
                await self._halt("diverged", str(error))
            case BrokenChain():
                await self._halt(
                    "corrupt", f"Its log is damaged: {error}. Restore it from a backup."
                )
            case NewerFormat():
                self._close(Refusal(Code.HALTED, f"{self.agent} cannot run here. {error}"))
            case Superseded() | Parked():
                self.end("was parked" if isinstance(error, Parked) else "moved to another executor")
            case _:
                log.error("%s is unloaded after a fault", self.agent, exc_info=error)
                self.end(f"was unloaded after a fault ({type(error).__name__})")

    async def _halt(self, status: Literal["diverged", "corrupt"], reason: str) -> None:
        log.error("%s is %s. %s", self.agent, status, reason)
        length = self.journal.head.length
        halt = Halt(agent=str(self.agent), status=status, reason=reason, length=length)
        await Patience()(self._node.storage.halts.put, agent_key(self.agent), halt)
        self._close(Refusal(Code.HALTED, f"{self.agent} has stopped as {status}. {reason}"))

    def _close(self, reason: Refusal) -> None:
        self._over = reason
        self.journal.close(reason)
        if self._driver:
            self._driver.close(reason)
        self._loaded.set()
        for finished in self._finishes.values():
            finished.set()
