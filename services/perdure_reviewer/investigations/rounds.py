"""Following the record while investigators are on, and having each finished session read.

Every replica takes the same step on the same docket, and the first to store it wins. They share
one agent for each investigation, so the model is asked once.
"""

import asyncio
import functools

from nats.aio.client import Client

from perdure_bus import rpc
from perdure_bus.messages import Messages
from perdure_contracts import limits, record_api
from perdure_contracts.base import Instant, now
from perdure_contracts.endpoints import Nothing
from perdure_contracts.policy import POLICY, SETTINGS_SUBJECT, Settings, SettingsChange, Signed
from perdure_contracts.record import Event
from perdure_contracts.record_api import Query
from perdure_reviewer.hosting import Hosting
from perdure_reviewer.investigations.docket import Docket
from perdure_reviewer.investigations.inquiry import Inquiry, investigator_of
from perdure_reviewer.tending import persistently
from perdure_reviewer.watch import Place, Watch

_KEY = "docket"
_LOOK_SECONDS = 2


class Rounds:
    def __init__(
        self,
        nats: Client,
        messages: Messages,
        watch: Watch,
        hosting: Hosting,
        inquiry: Inquiry,
        quiet_seconds: float,
    ) -> None:
        self._nats = nats
        self._messages = messages
        self._watch = watch
        self._hosting = hosting
        self._inquiry = inquiry
        self._quiet_seconds = quiet_seconds

    async def keep(self) -> None:
        while True:
            await persistently(self._step)

    async def _step(self) -> None:
        since = await self._wanted_since()
        settings = Settings() if since is None else await self._hosting.settings()
        docket, place = await self._watch.read(_KEY, Docket)
        docket = docket or Docket()
        if since is None or not (settings.investigators and settings.reviewer):
            if since is None and docket.after >= 0:
                await self._clear(docket, place)
            await asyncio.sleep(_LOOK_SECONDS)
        elif not docket.due:
            await self._follow(docket, place, since, settings.investigations_per_day)
        elif (stretch := docket.due[0]).is_read:
            await self._hosting.delete(investigator_of(docket.due.pop(0)))
            await self._watch.write(place, docket)
        else:
            is_due, payloads = functools.partial(self._stands_at, place), settings.read_payloads
            await self._inquiry.conduct(stretch, settings.reviewer, is_due, payloads=payloads)
            stretch.is_read = True
            if not await self._watch.write(place, docket):
                # Another replica is ahead, and may have deleted the agent before we asked it.
                await self._hosting.delete(investigator_of(stretch))

    async def _stands_at(self, place: Place) -> bool:
        return (await self._watch.read(_KEY, Docket))[1].revision <= place.revision

    async def _wanted_since(self) -> Instant | None:
        """Unverified, so that a workspace without investigators need not load the rule engine."""
        if (stored := await self._messages.last(POLICY, SETTINGS_SUBJECT)) is None:
            return None
        change = SettingsChange.model_validate_json(Signed.model_validate_json(stored.body).change)
        return change.at if change.settings.investigators and change.settings.reviewer else None

    async def _follow(self, docket: Docket, place: Place, since: Instant, allowance: int) -> None:
        query = Query(after=docket.after, limit=limits.PAGE_ITEMS, wait=_LOOK_SECONDS)
        query.since = since if docket.after < 0 else None
        timeout = query.wait + limits.REQUEST_SECONDS
        page = await rpc.ask(self._nats, record_api.SEARCH, query, timeout=timeout)
        if page.newest < docket.after:
            standing = await rpc.ask(self._nats, record_api.CHECKPOINT, Nothing())
            if standing.size <= docket.after:  # The record was begun again.
                await self._clear(docket, place)
                return
        before = docket.after, len(docket.open)
        docket.sort(page.entries, now(), allowance)
        if page.entries:
            docket.after = page.entries[-1].index
        if not page.more and page.newest >= docket.after:
            docket.finish_quiet(now(), self._quiet_seconds, allowance)
        if (docket.after, len(docket.open)) == before:
            return
        if docket.finished > allowance and docket.warned != docket.day:
            await self._warn(docket.day, allowance)
            docket.warned = docket.day
        await self._watch.write(place, docket)

    async def _warn(self, day: int, allowance: int) -> None:
        text = (
            f"Today's {allowance} investigations are used up, so further sessions go unread. "
            "Raise that with `perdure settings set --investigations-per-day`."
        )
        event = Event(kind="alert", action="investigations-spent", at=now(), text=text)
        event.severity = "warning"
        await self._inquiry.note(f"spent {day}", event)

    async def _clear(self, docket: Docket, place: Place) -> None:
        """What happens while investigators are off is never read."""
        if docket.due:
            await self._hosting.delete(investigator_of(docket.due[0]))
        counts = docket.model_dump(include={"day", "finished", "warned"})
        await self._watch.write(place, Docket(**counts))
