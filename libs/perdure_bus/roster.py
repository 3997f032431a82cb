"""Which executors are alive, and so who owns each shard. Everyone works this out for themselves.

Two rosters may disagree for a moment. That costs a retry or a refused append, and never a second
history: the compare-and-set on each append sees to that.
"""

import asyncio
import hashlib
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import NoRespondersError

from perdure_bus import rpc
from perdure_bus.patience import Patience, is_passing
from perdure_contracts import limits
from perdure_contracts.endpoints import Endpoint, Reply, Request
from perdure_contracts.executor_api import LEAVING, PRESENCE, PROBE, ROLL_CALL, Presence
from perdure_contracts.names import SHARDS, AgentId
from perdure_contracts.problems import Code, Refusal

log = logging.getLogger(__name__)

PROBE_SECONDS = 0.25
ANNOUNCE_SECONDS = 1.0
SILENCE_SECONDS = 3.0
"""How long an executor may leave probes unanswered before it counts as frozen or cut off."""
GRACE_SECONDS = 2.0
"""After our own connection was down, how long others get to reconnect as well."""
_SECONDS_A_PEER = 0.1


def assign(executors: Iterable[str]) -> list[str]:
    """Each shard's owner, by rendezvous hashing: a newcomer takes only its own share."""
    members = list(executors)
    if not members:
        return []
    return [
        max(members, key=lambda member: hashlib.blake2b(f"{member} {shard}".encode()).digest())
        for shard in range(SHARDS)
    ]


class Roster:
    def __init__(self, nats: Client, own: str | None = None) -> None:
        """`own` is this process's name, if it is an executor."""
        self._nats = nats
        self._own = own
        self._asked: set[str] = set()
        """Those that were sent a request since the last round of probes."""
        self._heard: dict[str, float] = {}
        """All that are alive, and when each last answered."""
        self._members: set[str] = set()
        """Those of them that take shards."""
        self._gone: deque[str] = deque(maxlen=limits.REMEMBERED_DEPARTURES)
        self._owners: list[str] = []
        self._waiting: defaultdict[str, set[asyncio.Timeout]] = defaultdict(set)
        self._trust_from = 0.0
        self._watchers: set[Callable[[], None]] = set()

    @property
    def members(self) -> list[str]:
        return sorted(self._members)

    @property
    def gone(self) -> set[str]:
        """Those that were dropped, and have not come back."""
        return set(self._gone) - self._heard.keys()

    def owner(self, shard: int) -> str | None:
        return self._owners[shard] if self._owners else None

    def watch(self, on_change: Callable[[], None]) -> None:
        self._watchers.add(on_change)

    async def open(self) -> None:
        await self._nats.subscribe(PRESENCE, cb=self._on_presence)
        await self._nats.publish(ROLL_CALL)

    async def keep(self) -> None:
        """Probe the members without end, and drop those that are gone."""
        reconnects = self._nats.stats["reconnects"]
        async with asyncio.TaskGroup() as probes:
            while True:
                before = time.monotonic()
                await asyncio.sleep(self._pause())
                # If we were the ones away, frozen or cut off, the silence says nothing of others.
                stalled = time.monotonic() - before > SILENCE_SECONDS / 2
                reconnected = reconnects != (reconnects := self._nats.stats["reconnects"])
                if stalled or reconnected or not self._nats.is_connected:
                    self._trust_from = time.monotonic() + GRACE_SECONDS
                if self._nats.is_connected:
                    for member in self._to_probe(time.monotonic()):
                        probes.create_task(self._probe(member))
                    self._asked.clear()

    def _pause(self) -> float:
        """An executor with few peers can afford to look more often, and takes over the sooner."""
        peers = len(self._heard.keys() - {self._own}) if self._own else 0
        return min(peers * _SECONDS_A_PEER, PROBE_SECONDS) or PROBE_SECONDS

    def _to_probe(self, moment: float) -> list[str]:
        """Those whose death would matter at once. For the rest, their announcements will do."""
        return [
            member
            for member, heard in self._heard.items()
            if self._own not in (None, member)
            or member in self._asked
            or self._waiting.get(member)
            or moment - heard > ANNOUNCE_SECONDS + PROBE_SECONDS
        ]

    async def ask(
        self, agent: AgentId, endpoint: Endpoint[Request, Reply], request: Request, wait: float = 0
    ) -> Reply:
        """Ask the agent's owner, and its next owner if that one dies. It must be safe to repeat.

        `wait` is how long the owner may hold the request on purpose.
        """
        timeout = wait + limits.WORKER_START_SECONDS
        try:
            return await self._ask_owner(agent, endpoint, request, timeout)
        except Refusal as refusal:
            if not is_passing(refusal):
                raise
        retry = Patience(limits.UNAVAILABLE_SECONDS)
        return await retry(self._ask_owner, agent, endpoint, request, timeout)

    async def ask_one(
        self, executor: str, endpoint: Endpoint[Request, Reply], request: Request, timeout: float
    ) -> Reply:
        """Ask once, and stop waiting at any sign that the request or its reply may be lost."""
        gone = Refusal(Code.UNAVAILABLE, f"{executor} is out of reach. Try again.")
        if executor not in self._heard:
            if executor in self._gone:
                raise gone
            self._heard[executor] = time.monotonic()
        self._asked.add(executor)
        deadline = asyncio.timeout(None)
        try:
            async with deadline:
                self._waiting[executor].add(deadline)
                return await rpc.ask(
                    self._nats, endpoint, request, executor=executor, timeout=timeout
                )
        except TimeoutError:
            raise gone from None
        finally:
            self._waiting.get(executor, set()).discard(deadline)

    async def _ask_owner(
        self, agent: AgentId, endpoint: Endpoint[Request, Reply], request: Request, timeout: float
    ) -> Reply:
        if (owner := self.owner(agent.shard)) is None:
            raise Refusal(Code.UNAVAILABLE, "No executor is running. Check `perdure status`.")
        return await self.ask_one(owner, endpoint, request, timeout)

    async def _on_presence(self, message: Msg) -> None:
        self._hear(Presence.model_validate_json(message.data))

    def _hear(self, presence: Presence) -> None:
        self._heard[presence.executor] = time.monotonic()
        if presence.leaving == (presence.executor in self._members):
            log.info("%s %s", presence.executor, "is leaving" if presence.leaving else "has joined")
            self._members ^= {presence.executor}
            self._reassign()

    async def _probe(self, member: str) -> None:
        try:
            reply = await self._nats.request(PROBE.format(executor=member), timeout=SILENCE_SECONDS)
        except Exception as error:
            if not is_passing(error):
                raise
            self._stop_waiting_for(member)
            silent = time.monotonic() - self._heard.get(member, 0) >= SILENCE_SECONDS
            if time.monotonic() > self._trust_from and self._nats.is_connected:
                if isinstance(error, NoRespondersError):
                    self._drop(member, "is gone")
                elif silent:
                    self._drop(member, "does not answer")
        else:
            if member in self._heard:
                self._heard[member] = time.monotonic()
                if reply.data == LEAVING:  # Its own word of that may have been lost.
                    self._hear(Presence(executor=member, leaving=True))

    def _stop_waiting_for(self, member: str) -> None:
        """Requests take the path that probes do, and NATS tells nobody of what it drops."""
        for deadline in self._waiting.pop(member, ()):
            deadline.reschedule(0)

    def _drop(self, member: str, why: str) -> None:
        if self._heard.pop(member, None) is not None:
            log.info("%s %s", member, why)
            self._members.discard(member)
            self._gone.append(member)
            self._reassign()

    def _reassign(self) -> None:
        self._owners = assign(self._members)
        for on_change in list(self._watchers):
            on_change()
