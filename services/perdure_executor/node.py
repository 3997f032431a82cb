"""What all of one executor's agents share."""

import asyncio
from dataclasses import dataclass, field

from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_executor.deployments import Deployments
from perdure_executor.scratch import Scratch
from perdure_executor.seating import Seating
from perdure_executor.workers.pool import Pool


@dataclass(frozen=True)
class Node:
    id: str
    """Unique to this process: a restarted executor is a new one."""
    storage: Storage
    scratch: Scratch
    pool: Pool
    seating: Seating
    deployments: Deployments
    loading: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(limits.LOADS_AT_ONCE)
    )
