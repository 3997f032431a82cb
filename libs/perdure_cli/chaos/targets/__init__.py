"""What faults are injected into. Each target says what it cannot do, and why."""

import signal
from collections.abc import Collection
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from perdure._api import Api

LOG_STREAM = "OPLOG_"
"""How the name of a stream of logs begins."""


class Power(Enum):
    """What a fault needs, beyond ending a process."""

    FREEZE = auto()
    CLUSTER = auto()
    POSTGRES = auto()
    NETWORK = auto()
    DISK = auto()
    DATA = auto()


Lacks = dict[Power, str]
"""Why a target does not have each power that it does not have."""


class Target(Protocol):
    """A role is `nats`, `postgres` or a service's name. A member is one of its processes."""

    lacks: Lacks
    ledger: str
    """The `host:port` at which tools reach the outside ledger."""

    def connect(self) -> Api: ...

    async def members(self, role: str) -> list[str]: ...

    async def leader(self, stream: str | None) -> str:
        """The NATS node that leads a stream, or else the cluster."""

    async def log_streams(self) -> list[str]: ...

    async def send(self, members: list[str], number: signal.Signals) -> None:
        """After SIGKILL or SIGTERM, the target starts a replacement by itself."""

    async def check_whole(self, role: str, excused: Collection[str] = ()) -> None:
        """Raise `NotYet` unless every member that is not `excused` is there and ready."""

    async def read_ledger(self) -> list[bytes]: ...

    async def save_logs(self, folder: Path) -> None: ...
