"""Which guards are connected, to any gateway, and how much of the policy each has.

A guard asks for more only when it has stored the last and put it in force. So its request is its
acknowledgement, and a change can wait for that.
"""

import asyncio
import contextlib
from typing import Self

import tenacity

from perdure_bus.buckets import Bucket
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.base import SECOND, now
from perdure_contracts.machines import Following, PolicyNews
from perdure_contracts.streams import REPORTS
from perdure_gateway.relay import Relay

_PREFIX = "following."
_AT_ONCE = 200
_NAMED = 10


class Followers:
    def __init__(self, relay: Relay, following: Bucket[Following]) -> None:
        self._relay = relay
        self._following = following

    @classmethod
    async def open(cls, storage: Storage, relay: Relay) -> Self:
        return cls(relay, await Bucket.open(storage.jetstream, REPORTS, Following))

    async def news(self, machine: str, after: int, wait: float) -> PolicyNews:
        """Cancelling it says that the guard has hung up."""
        if not wait:
            return await self._relay.news(machine, after, wait)

        async def expect(seconds: float) -> None:
            following = Following(after=after, until=now() + int(seconds * SECOND))
            await self._following.put(_PREFIX + machine, following)

        try:
            await expect(wait + limits.FOLLOWER_SECONDS)
            news = await self._relay.news(machine, after, wait)
        except asyncio.CancelledError:
            with contextlib.suppress(Exception):  # Then it is waited for until its time is up.
                await expect(0)
            raise
        if news.changes:
            await expect(limits.FOLLOWER_SECONDS)
        return news

    async def wait(self) -> str | None:
        """Until every connected guard has what is stored now. If not, a warning."""
        behind: dict[str, int] = {}
        try:
            async with asyncio.timeout(limits.FOLLOWER_SECONDS + limits.REQUEST_SECONDS):
                await self._wait(behind)
        except Exception:  # noqa: BLE001 - the change is made, and its author must hear so
            return "Whether machines have it is not known. `perdure machines list` shows them."
        if not behind:
            return None
        names = ", ".join(sorted(behind)[:_NAMED]) + ", ..." * (len(behind) > _NAMED)
        return f"These machines have not confirmed it, and get it when they can: {names}."

    async def _wait(self, behind: dict[str, int]) -> None:
        """Leaves in `behind` those that never came to the sequence that they need."""
        if not (keys := await self._following.keys(f"{_PREFIX}*")):
            return
        await self._relay.catch_up()
        for machine, found in await self._read([key.removeprefix(_PREFIX) for key in keys]):
            if found.until > now() and found.after < (needed := self._relay.newest_for(machine)):
                behind[machine] = needed

        async def is_anyone_coming() -> bool:
            read = await self._read(list(behind))
            for machine, found in read:
                if found.after >= behind[machine]:
                    del behind[machine]
            return any(machine in behind and found.until > now() for machine, found in read)

        await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_result(bool),
            wait=tenacity.wait_exponential(multiplier=0.02, max=0.5),
            stop=tenacity.stop_after_delay(limits.FOLLOWER_SECONDS),
            retry_error_callback=lambda _: None,
        )(is_anyone_coming)

    async def _read(self, machines: list[str]) -> list[tuple[str, Following]]:
        found: list[Following | None] = []
        for start in range(0, len(machines), _AT_ONCE):
            keys = (_PREFIX + machine for machine in machines[start : start + _AT_ONCE])
            found += await asyncio.gather(*map(self._following.get, keys))
        return [(machine, each) for machine, each in zip(machines, found, strict=True) if each]
