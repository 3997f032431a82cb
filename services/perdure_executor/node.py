"""What all of one executor's agents share."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from nats.aio.client import Client

from perdure_bus.patience import Patience
from perdure_bus.policy import PolicyFollower, Unusable
from perdure_bus.redaction import RedactorFollower
from perdure_bus.roster import Roster
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_executor.backlog import Backlog
from perdure_executor.deployments import Deployments
from perdure_executor.scratch import Scratch
from perdure_executor.seating import Seating
from perdure_executor.secrets.vault import Vault
from perdure_executor.settings import ExecutorSettings
from perdure_executor.web.egress import Egress
from perdure_executor.workers.pool import Pool
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor
from perdure_sandbox.vm.sandboxes import Sandboxes


@dataclass(frozen=True)
class Node:
    id: str
    """Unique to this process: a restarted executor is a new one."""
    settings: ExecutorSettings
    nats: Client
    storage: Storage
    policy: PolicyFollower
    redactors: RedactorFollower
    roster: Roster
    spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]
    """Runs work that may outlast the copy of the agent that asks for it."""
    scratch: Scratch
    pool: Pool
    seating: Seating
    deployments: Deployments
    vault: Vault
    egress: Egress
    backlog: Backlog
    sandboxes: Sandboxes = field(default_factory=Sandboxes)
    loading: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(limits.LOADS_AT_ONCE)
    )
    private_calls: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(limits.PRIVATE_CALLS)
    )

    async def current_policy(self) -> Policy:
        """If it cannot be trusted, calls wait until someone puts that right."""
        try:
            return await self.policy.current()
        except Unusable:
            return await Patience()(self.policy.current)

    async def current_redactor(self) -> Redactor:
        return await Patience()(self.redactors.recent)
