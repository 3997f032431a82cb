"""The agents in this executor's memory: loaded when needed, and unloaded when idle."""

import asyncio
import contextlib
import itertools
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager

from prometheus_client import Gauge

from perdure_contracts import limits
from perdure_contracts.endpoints import Nothing
from perdure_contracts.executor_api import AgentRequest
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_executor.audit import AuditJournal
from perdure_executor.backlog import overloaded
from perdure_executor.history import JustRead
from perdure_executor.journal import Journal
from perdure_executor.node import Node
from perdure_executor.resident import Resident

_LOADED = Gauge("perdure_agents_loaded", "Agents in this executor's memory.")
_FULL = "The executor is full of busy agents. Try again later."
_WRAP_UP_SECONDS = 2


async def _ended(tasks: Iterable[asyncio.Task[None]]) -> None:
    if pending := list(tasks):
        await asyncio.wait(pending)


@contextlib.asynccontextmanager
async def _visiting(resident: Resident) -> AsyncIterator[Resident]:
    resident.visitors += 1
    try:
        await resident.loaded()
        yield resident
    finally:
        resident.visitors -= 1
        resident.last_used = time.monotonic()


class Residents:
    def __init__(self, node: Node, owns: Callable[[int], bool]) -> None:
        self._node = node
        self._owns = owns
        self._residents: OrderedDict[AgentId, Resident] = OrderedDict()
        """The one that was asked for longest ago comes first."""
        self._ephemeral: dict[tuple[AgentId, object], Resident] = {}
        self._just_read = JustRead()
        _LOADED.set_function(lambda: len(self._residents))

    def visit(
        self, agent: AgentId, key: str | None = None
    ) -> AbstractAsyncContextManager[Resident]:
        """The agent's copy, or the ephemeral one that is running the invocation with this key."""
        if (agent, key) in self._ephemeral:
            return self.visit_ephemeral(agent, key)
        self._refuse_unless_owned(agent)
        if (resident := self.load(agent)) is None:
            raise overloaded(_FULL)
        self._residents.move_to_end(agent)
        return self._visit_while_owned(resident)

    @contextlib.asynccontextmanager
    async def _visit_while_owned(self, resident: Resident) -> AsyncIterator[Resident]:
        try:
            async with _visiting(resident):
                yield resident
        except Exception:
            # An executor that stops takes its workers and folders from under its last requests.
            self._refuse_unless_owned(resident.agent)
            raise

    @contextlib.asynccontextmanager
    async def visit_ephemeral(self, agent: AgentId, key: str | None) -> AsyncIterator[Resident]:
        """A copy with no log, which lasts for as long as the invocation with this key runs."""
        name = agent, key or object()
        if (copy := self._ephemeral.get(name)) is None:
            self._refuse_unless_owned(agent)
            if len(self._ephemeral) >= limits.LOADED_AGENTS:
                raise overloaded(_FULL)
            journal = AuditJournal(self._node.storage, agent, self._node.id)
            copy = self._ephemeral[name] = Resident(self._node, journal)
        try:
            async with _visiting(copy):
                yield copy
        finally:
            state = copy.journal.state
            if not copy.visitors and (copy.ended or copy.answered or not state.invocations):
                self._ephemeral.pop(name, None)
                copy.end("has finished")

    def load(self, agent: AgentId) -> Resident | None:
        """The agent's copy, which starts on its unfinished work. Nothing if there is no room."""
        resident = self._residents.get(agent)
        if resident is None or resident.ended:
            if not self._owns(agent.shard):
                return None
            if resident is None and not self._make_room():
                return None
            journal = Journal(self._node.storage, agent, self._node.id, self._just_read)
            resident = self._residents[agent] = Resident(self._node, journal)
        return resident

    def written_by_another(self, agent: AgentId, sequence: int) -> None:
        resident = self._residents.get(agent)
        if resident and resident.is_behind(sequence):
            self._unload(resident, "was claimed by another executor")

    def release_unowned(self) -> None:
        for resident in list(self._residents.values()):
            if not self._owns(resident.agent.shard):
                resident.hand_over()

    async def released(self, request: AgentRequest) -> Nothing:
        if resident := self._residents.get(AgentId.parse(request.agent)):
            await asyncio.wait([resident.task])
        return Nothing()

    async def unload_idle(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._sweep()

    async def drain(self) -> None:
        """Once no shard is owned: wait for the handovers, and for ephemeral agents to finish."""
        self.release_unowned()
        moving = [*self._residents.values()]
        everyone = [*moving, *self._ephemeral.values()]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._node.settings.drain_seconds + _WRAP_UP_SECONDS):
                await _ended(each.task for each in everyone)
                await _ended(nudge for each in moving for nudge in each.nudges)
        for resident in everyone:
            resident.end("is moving, as its executor stops")
        await asyncio.gather(*(resident.task for resident in everyone), return_exceptions=True)

    def _sweep(self) -> None:
        long_ago = time.monotonic() - limits.AGENT_IDLE_SECONDS
        queues = (each.journal.state.queue for each in self._residents.values())
        self._node.backlog.recount(itertools.chain.from_iterable(queues))
        for resident in list(self._residents.values()):
            if resident.busy and not resident.ended:
                resident.last_used = time.monotonic()
            elif resident.ended or resident.last_used < long_ago:
                self._unload(resident, "was unloaded")
        for name, copy in list(self._ephemeral.items()):
            if not copy.visitors and copy.last_used < long_ago:
                self._ephemeral.pop(name).end("has lost its caller")

    def _refuse_unless_owned(self, agent: AgentId) -> None:
        if not self._owns(agent.shard):
            raise Refusal(Code.UNAVAILABLE, f"{agent} belongs to another executor. Try again.")

    def _make_room(self) -> bool:
        if len(self._residents) < limits.LOADED_AGENTS:
            return True
        idle = next((each for each in self._residents.values() if not each.busy), None)
        if idle:
            self._unload(idle, "was unloaded")
        return idle is not None

    def _unload(self, resident: Resident, why: str) -> None:
        del self._residents[resident.agent]
        resident.end(why)
