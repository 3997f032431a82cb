"""Seeing each hold through: its review, its deadline, and telling its agent the ruling.

Every replica tends every unsettled hold. All the steps may be repeated, so nobody needs a lease.
"""

import asyncio

from prometheus_client import Gauge

from perdure_bus.bell import hear
from perdure_bus.patience import Patience
from perdure_bus.roster import Roster
from perdure_contracts.base import SECOND, now
from perdure_contracts.executor_api import NUDGE, AgentRequest
from perdure_contracts.holds import Hold
from perdure_contracts.names import AgentId
from perdure_contracts.problems import Code, Refusal
from perdure_reviewer.reviews import Reviews
from perdure_reviewer.store import Store
from perdure_reviewer.tail import Tail

_UNSETTLED = Gauge("perdure_holds_unsettled", "Holds that still need work.")

_LONGEST_SLEEP_SECONDS = 3600
"""Timers stand still while a machine is suspended, and deadlines do not."""

persistently = Patience(when=lambda error: isinstance(error, Exception))
"""Whatever is wrong with one hold, the others still need this process."""


class Tender:
    def __init__(self, store: Store, tail: Tail, roster: Roster, reviews: Reviews) -> None:
        self._store = store
        self._tail = tail
        self._roster = roster
        self._reviews = reviews

    async def tend(self, hold_id: str) -> None:
        with _UNSETTLED.track_inprogress():
            # Side by side, so that a slow model delays nobody's ruling.
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(persistently(self._reviews.see_through, hold_id))
                await self._until_told(hold_id)
            await persistently(self._store.settle, hold_id)

    async def _until_told(self, hold_id: str) -> None:
        with self._tail.bell(hold_id) as bell:
            while True:
                changed = bell.next
                if (seconds := await persistently(self._look_after, hold_id)) is None:
                    return
                await hear(changed, min(seconds, _LONGEST_SLEEP_SECONDS))

    async def _look_after(self, hold_id: str) -> float | None:
        """The seconds until the deadline. Nothing, once the caller has been told the ruling."""
        if (hold := await self._store.advance(hold_id)) is None:
            return None
        if hold.ruling is None:
            return (hold.terms.until - now()) / SECOND
        if hold.call.source == "agent" and hold.ruling.how != "withdrawn":
            await self._nudge(hold)
        return None

    async def _nudge(self, hold: Hold) -> None:
        try:
            agent = AgentId.parse(hold.call.session.id)
            await self._roster.ask(agent, NUDGE, AgentRequest(agent=str(agent)))
        except Refusal as refusal:
            if refusal.code not in (Code.NOT_FOUND, Code.INVALID):
                raise
