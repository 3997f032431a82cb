"""What the runner of one call can reach."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from perdure.testing._resident import Resident
from perdure_contracts.entries import Attempt, Defer, Entry, Judged
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_gate.cards import Request
from perdure_replay.state import AgentState, OpenCall


@dataclass
class CallContext:
    caller: Resident
    call: OpenCall
    in_doubt: bool
    """A copy of the agent that was killed logged the Start, and may have made an attempt."""
    changes: str | None = None

    @property
    def agent(self) -> AgentId:
        return self.caller.agent

    @property
    def state(self) -> AgentState:
        return self.caller.state

    @property
    def durable(self) -> bool:
        return not self.caller.definition.ephemeral

    @property
    def tried(self) -> bool:
        """Whether an attempt was made. A call that the gate stops at once is never in doubt, since
        an executor logs its Start and its verdict together."""
        return self.call.start.index in self.caller.tried

    @property
    def idempotency_key(self) -> str:
        return self.caller.state.idempotency_key(self.call.start)

    def check(self, request: Request) -> None:
        wallet, agent = self.caller.wallet, self.caller.agent
        if not wallet.allows(request):
            reason = wallet.explain(request, f"{agent.type}/{agent.name}", agent.type)
            raise Refusal(Code.FORBIDDEN, reason)

    def add(self, entry: Entry) -> None:
        """A verdict is logged once, so that a crash moves no later entry's index."""
        if self.call.abandoned:
            raise asyncio.CancelledError
        earlier = self.caller.log[self.call.start.index :]
        if not isinstance(entry, Judged) or _said(entry) not in map(_said, earlier):
            self.caller.add(entry)

    def defer(self) -> None:
        if self.call.attempts and not self.tried:
            self.in_doubt = False
            self.caller.add(Defer(start=self.call.start.index))

    def begin_attempt(self) -> None:
        self.caller.tried.add(self.call.start.index)
        if not self.call.attempts:
            self.caller.add(Attempt(start=self.call.start.index, number=1))

    @contextlib.contextmanager
    def attempting(self) -> Iterator[None]:
        """Round code that may wait for the real world."""
        self.caller.world.attempts += 1
        try:
            yield
        finally:
            self.caller.world.attempts -= 1


def _said(entry: Entry) -> object:
    return entry.model_dump(exclude={"index", "at"}) if isinstance(entry, Judged) else None
