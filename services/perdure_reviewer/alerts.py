"""Sending the record's alerts, or its flags, to a webhook: at least once, and in order.

The record is the queue, and one bookmark serves all replicas. A replica claims the next entry by
putting the bookmark off for as long as an attempt may take, so its death costs no more than that.
"""

import asyncio
import logging
from typing import Literal

import httpx
from nats.aio.client import Client
from prometheus_client import Counter

from perdure._http import HttpClient
from perdure_bus import rpc
from perdure_contracts import limits, record_api
from perdure_contracts.base import SECOND, Contract, Instant, now
from perdure_contracts.endpoints import Nothing
from perdure_contracts.record import Kind
from perdure_contracts.record_api import Found, Query
from perdure_reviewer.announcements import Format, alert_body, alert_name
from perdure_reviewer.posting import Receiver, pause_after
from perdure_reviewer.tending import persistently
from perdure_reviewer.watch import Place, Watch

log = logging.getLogger(__name__)

_ATTEMPTS = Counter("perdure_alert_announcements", "Attempts to announce an alert.", ["outcome"])

_CLAIM_SECONDS = limits.ANNOUNCE_SECONDS + 2
_LOOK_SECONDS = 1


class Bookmark(Contract):
    version: Literal[1] = 1
    after: int
    """The index up to which all have been sent."""
    not_before: Instant = 0
    failures: int = 0


class Alerts:
    def __init__(
        self, kind: Kind, nats: Client, watch: Watch, receiver: Receiver, form: Format
    ) -> None:
        self._kind = kind
        self._nats = nats
        self._watch = watch
        self._receiver = receiver
        self._form = form

    async def keep(self) -> None:
        async with HttpClient(timeout=None) as client:
            while True:
                await persistently(self._take_one, client)

    async def _take_one(self, client: httpx.AsyncClient) -> None:
        mark, place = await self._watch.read(f"sent.{self._kind}", Bookmark)
        if mark and (seconds := (mark.not_before - now()) / SECOND) > 0:
            await asyncio.sleep(min(seconds, _LOOK_SECONDS))
            return
        query = Query(kind=self._kind, after=-1, limit=1, wait=limits.LONG_POLL_SECONDS)
        if mark:
            query.after = mark.after
        else:
            query.since = now() - limits.ANNOUNCE_HOURS * 3600 * SECOND
        timeout = query.wait + limits.REQUEST_SECONDS
        page = await rpc.ask(self._nats, record_api.SEARCH, query, timeout=timeout)
        if page.entries:
            await self._announce(page.entries[0], mark.failures if mark else 0, place, client)
        elif mark and page.newest < mark.after:
            standing = await rpc.ask(self._nats, record_api.CHECKPOINT, Nothing())
            if standing.size <= mark.after:  # The record was begun again.
                await self._watch.write(place, Bookmark(after=-1))

    async def _announce(
        self, found: Found, failures: int, place: Place, client: httpx.AsyncClient
    ) -> None:
        def put_off(seconds: float, failures: int) -> Bookmark:
            until = now() + int(seconds * SECOND)
            return Bookmark(after=found.index - 1, not_before=until, failures=failures)

        if not (claim := await self._watch.write(place, put_off(_CLAIM_SECONDS, failures))):
            return
        body = alert_body(found, self._form)
        outcome, why, retry_after = await self._receiver.post(client, alert_name(found), body)
        _ATTEMPTS.labels(outcome).inc()
        if why:
            log.warning("Announcing %s %d: %s, as %s.", self._kind, found.index, outcome, why)
        if outcome == "failed":
            pause = pause_after(failures + 1, retry_after)
            await self._watch.write(claim, put_off(pause, failures + 1))
        else:
            await self._watch.write(claim, Bookmark(after=found.index))
