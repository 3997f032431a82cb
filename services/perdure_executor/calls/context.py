"""What the runner of one call can reach."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from perdure._hosting.deployment import Deployment
from perdure._hosting.trees import Tree
from perdure_bus.bell import hear
from perdure_contracts import limits
from perdure_contracts.base import SECOND, Instant, now
from perdure_contracts.entries import Attempt, Defer, Entry, Log, Wait
from perdure_contracts.names import AgentId
from perdure_contracts.payloads import Result
from perdure_executor.journal import Journal
from perdure_executor.node import Node
from perdure_executor.seat import Seat
from perdure_gate.cards import Request, Wallet
from perdure_replay import attempts
from perdure_replay.state import AgentState, OpenCall

T = TypeVar("T")


class Caller(Protocol):
    """The agent's driver."""

    node: Node
    journal: Journal
    deployment: Deployment

    def poke(self) -> None: ...

    async def between_turns(self, work: Callable[[Seat], Awaitable[T]]) -> T: ...

    async def with_files(self, work: Callable[[Tree], T]) -> T: ...


class Traffic:
    """What one agent's calls share."""

    def __init__(self) -> None:
        self.lending = asyncio.Lock()
        """Held while a derived card is on its way, so that its recall cannot overtake it."""
        # So that one agent's calls cannot take all of the executor's threads or workers.
        self.shared_room = asyncio.Semaphore(limits.RUNNING_TOOLS)
        self.private_room = asyncio.Semaphore(limits.PRIVATE_CALLS_OF_AGENT)
        self.http_room = asyncio.Semaphore(limits.HTTP_REQUESTS_OF_AGENT)
        self.in_flight = 0
        self.winding_down = False
        self.changed = asyncio.Event()


@dataclass
class CallContext:
    caller: Caller
    call: OpenCall
    tried: bool
    """An attempt may have been made, by this copy of the agent or an earlier one."""
    traffic: Traffic
    changes: str | None = None
    journal: Journal = field(init=False)

    def __post_init__(self) -> None:
        self.journal = self.caller.journal

    @functools.cached_property
    def nudged(self) -> asyncio.Event:
        """Set when what the call waits for may have happened."""
        return asyncio.Event()

    @property
    def wallet(self) -> Wallet:
        """Today's cards."""
        journal = self.journal
        return self.caller.deployment.wallet(journal.agent.type, journal.state.holdings)

    @property
    def idempotency_key(self) -> str:
        return self.journal.state.idempotency_key(self.call.start)

    @property
    def agent(self) -> AgentId:
        return self.journal.agent

    @property
    def state(self) -> AgentState:
        return self.journal.state

    @property
    def durable(self) -> bool:
        return self.journal.durable

    def add(self, entry: Entry) -> None:
        """From behind middleware, where a task hears of its cancelling only after the End."""
        if self.call.abandoned:
            raise asyncio.CancelledError
        self.journal.add(entry)

    @contextlib.asynccontextmanager
    async def attempt(self) -> AsyncIterator[None]:
        """The block may have an effect: the log says so first, and a handover waits for it."""
        call, traffic = self.call, self.traffic
        if traffic.winding_down:
            await asyncio.Future()  # It is for the next owner to make.
        if self.tried or not call.attempts:
            self.journal.add(Attempt(start=call.start.index, number=call.attempts + 1))
        self.tried = True
        traffic.in_flight += 1
        try:
            await self.journal.committed()
            yield
        finally:
            traffic.in_flight -= 1
            traffic.changed.set()

    def defer(self) -> None:
        """If no attempt was made, log so. A later copy of the agent would assume that one was."""
        if self.call.attempts and not self.tried:
            self.journal.add(Defer(start=self.call.start.index))

    async def wait(self, until: Instant, *, accepted: bool) -> None:
        """For a nudge or that time. The agent may leave memory meanwhile."""
        if (self.call.retry_at, self.call.admitted) != (until, accepted):
            self.journal.add(Wait(start=self.call.start.index, until=until, accepted=accepted))
            self.caller.poke()
        await hear(self.nudged, (until - now()) / SECOND + 0.001)

    async def note(self, line: Log) -> None:
        """Log a line of the executor's own about this call, before what it tells of is done."""
        line.start = self.call.start.index
        self.journal.add(line)
        await self.journal.committed()

    def refusal(self, request: Request, *, may_have_run: bool) -> Result | None:
        """The cards, which each attempt passes anew."""
        wallet, agent = self.wallet, self.journal.agent
        if wallet.allows(request):
            return None
        reason = wallet.explain(request, f"{agent.type}/{agent.name}", agent.type)
        # With the same cards as at the Start, every earlier attempt was refused as well.
        cards_differ = self.journal.state.cards_changed > self.call.start.index
        return attempts.refused(reason, may_have_run=may_have_run and cards_differ)
