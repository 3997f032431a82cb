"""What each replica of each service says of itself."""

from typing import Literal

from pydantic import Field

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant

PULSE = "services.pulse.{service}"
"""Each replica publishes a `Pulse` here, every `limits.PULSE_SECONDS`. Nothing stores it."""
PULSE_CALL = "services.roll-call"
"""An empty message here makes every replica publish its `Pulse` at once."""


class Load(Contract):
    """A figure is absent where a service has none. Rates are per second, since the last pulse."""

    cpu: float | None = None
    """In cores. Like `memory`, it leaves out an executor's workers."""
    memory: float | None = None
    """Resident bytes."""
    requests: float | None = None
    steps: float | None = None
    agents: float | None = None
    """Those in memory."""
    queued: float | None = None
    """Accepted invocations that have not begun."""
    workers: float | None = None
    lag: float | None = None
    """Messages that the service's index has yet to take."""


class Pulse(Contract):
    replica: str = Field(max_length=limits.REPLICA_NAME_CHARS)
    """The id of one process. An executor's is the one in its claims."""
    host: str
    version: str
    started_at: Instant
    state: Literal["starting", "ready", "unready", "stopping", "stopped"]
    fault: str | None = None
    """Why it is unready."""
    load: Load
