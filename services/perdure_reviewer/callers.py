"""What enforcement points ask: to hold a call, to hear its ruling, and to give it up."""

import hashlib
import time
from functools import partial

from perdure_bus.bell import hear
from perdure_bus.blobs import Blobs
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.endpoints import Nothing
from perdure_contracts.holds import Hold, HoldId, HoldRequest, HoldState
from perdure_contracts.payloads import exceeds
from perdure_contracts.problems import Code, Refusal
from perdure_reviewer import life
from perdure_reviewer.reviews import Reviews
from perdure_reviewer.store import Store
from perdure_reviewer.tail import Tail


class Callers:
    def __init__(self, store: Store, tail: Tail, blobs: Blobs, reviews: Reviews) -> None:
        self._store = store
        self._tail = tail
        self._blobs = blobs
        self._reviews = reviews

    async def open(self, request: HoldRequest) -> HoldState:
        keyed = request.call.source == "agent"
        if not (keyed or request.waiter):
            raise Refusal(Code.INVALID, "A call without a key needs a `waiter`. Send a random one.")
        key = request.id if keyed else _key_for_waiters(request)
        joined = request.joined if request.joined and life.key_of(request.joined) == key else None
        deadline = time.monotonic() + request.wait
        with self._tail.bell(key) as bell:
            while True:
                changed = bell.next
                hold = await (self._own(request) if keyed else self._shared(request, key, joined))
                if hold.ruling or (seconds := deadline - time.monotonic()) <= 0:
                    return HoldState(id=hold.id, ruling=hold.ruling)
                joined = hold.id
                await hear(changed, seconds)

    async def withdraw(self, request: HoldId) -> Nothing:
        await self._store.advance(request.id, life.withdrawn)
        return Nothing()

    async def _own(self, request: HoldRequest) -> Hold:
        """A call with a key has one hold, whose ruling covers all its attempts."""
        while (hold := await self._store.advance(request.id)) is None:
            await self._store.open(await self._new(request, request.id))
        return hold

    async def _shared(self, request: HoldRequest, key: str, joined: str | None) -> Hold:
        """Like calls without a key share a hold, until its ruling is spent."""
        deliver = partial(life.delivered, request.waiter)
        while True:
            if joined is None:
                newest = await self._store.newest(key)
                if newest and not _is_for_others(newest, request.waiter):
                    joined = newest.id
                else:
                    joined = f"{key}-{life.round_of(newest.id) + 1 if newest else 1}"
                    await self._store.open(await self._new(request, joined))
            hold = await self._store.advance(joined, deliver)
            approved = hold and hold.ruling and hold.ruling.approved
            if hold and (not approved or hold.delivered_to == request.waiter):
                return hold
            joined = None

    async def _new(self, request: HoldRequest, hold_id: str) -> Hold:
        call, args = request.call.model_copy(update={"args": {}}), request.args
        if exceeds(call.model_dump_json(), limits.HOLD_BYTES):
            detail = f"Without its arguments, a held call may take {limits.HOLD_BYTES:,} bytes."
            raise Refusal(Code.TOO_LARGE, f"{detail} Send less of its result.")
        return Hold(
            id=hold_id,
            call=call,
            args=await self._blobs.payload(args) if isinstance(args, str) else args,
            credential=request.credential,
            terms=request.terms,
            opened_at=now(),
            review=await self._reviews.assign(request),
        )


def _is_for_others(hold: Hold, waiter: str) -> bool:
    return hold.delivered_to != waiter and life.is_spent(hold, now())


def _key_for_waiters(request: HoldRequest) -> str:
    """Nobody joins another credential's hold, which they could approve, or one that asked less."""
    asks = sorted(ask.model_dump_json() for ask in request.terms.asks)
    return hashlib.sha256(repr([request.id, request.credential, asks]).encode()).hexdigest()[:20]
