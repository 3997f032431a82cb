"""Holds in JetStream: a stream of their events, and another of those that still need work.

Events are appended by compare-and-set on their call's subject, so the first ruling wins. A hold is
listed as unsettled before its first event, with a copy of that event. Whoever finds the one without
the other finishes the opening, so that no crash can leave a hold that nobody tends.
"""

from collections.abc import AsyncIterator, Callable

from prometheus_client import Counter

from perdure_bus.conflicts import publish_after
from perdure_bus.messages import Stored
from perdure_bus.storage import Storage
from perdure_contracts.base import Instant, now
from perdure_contracts.holds import Hold, HoldEvent
from perdure_contracts.streams import HOLDS, UNSETTLED
from perdure_reviewer import life
from perdure_reviewer.life import key_of, round_of

_EVENTS = Counter("perdure_hold_events", "Events that this replica appended.", ["kind"])

Step = Callable[[Hold, Instant], HoldEvent | None]


class Store:
    def __init__(self, storage: Storage) -> None:
        self._jetstream = storage.jetstream
        self._messages = storage.messages

    async def newest(self, key: str) -> Hold | None:
        """A call's last hold, as it is stored."""
        last = await self._messages.last(HOLDS, _subject(key))
        return _hold_in(last) if last else None

    async def open(self, hold: Hold) -> None:
        """List a hold, for `advance` to open. It has no effect on one that has that id."""
        event = HoldEvent(kind="opened", at=hold.opened_at, hold=hold)
        await self._jetstream.publish(_listing(hold.id), event.model_dump_json().encode())

    async def advance(self, hold_id: str, step: Step = lambda hold, at: None) -> Hold | None:
        """The hold after `step`, if it exists. No step sees an overdue hold as still pending."""
        subject, wanted = _subject(hold_id), round_of(hold_id)
        while True:
            last = await self._messages.last(HOLDS, subject)
            if last is None or round_of((hold := _hold_in(last)).id) < wanted:
                if listed := await self._messages.last(UNSETTLED, _listing(hold_id)):
                    await self._append(life.opened(_hold_in(listed), now()), last)
                elif last == await self._messages.last(HOLDS, subject):
                    return None
            elif hold.id != hold_id:
                if earlier := await self._earlier(hold_id):
                    step(earlier, now())  # It may refuse, and can change nothing.
                return earlier
            elif overdue := life.timed_out(hold, at := now()):
                await self._append(overdue, last)
            elif (event := step(hold, at)) is None:
                return hold
            elif await self._append(event, last):
                return event.hold

    async def settle(self, hold_id: str) -> None:
        """Note that a hold, which has its ruling, needs no more work."""
        await self._jetstream.purge_stream(UNSETTLED, subject=_listing(hold_id))

    async def pending(self, cursor: int) -> AsyncIterator[tuple[int, Hold]]:
        """Oldest first, each with the cursor that leads on from it."""
        while listed := await self._messages.next(UNSETTLED, ">", cursor):
            cursor = listed.sequence
            if (hold := await self.advance(id_in(listed))) and hold.ruling is None:
                yield cursor, hold

    async def decided(self, before: int) -> AsyncIterator[tuple[int, Hold]]:
        """Newest ruling first, each with the cursor that leads on from it."""
        first = await self._messages.next(HOLDS, ">", 0)
        last = await self._messages.last(HOLDS, ">")
        if first is None or last is None:
            return
        end = min(before or last.sequence + 1, last.sequence + 1)
        for sequence in reversed(range(first.sequence, end)):
            stored = await self._messages.next(HOLDS, ">", sequence - 1)
            if stored and stored.sequence == sequence:
                event = HoldEvent.model_validate_json(stored.body)
                if event.kind == "ruled":
                    yield sequence, event.hold

    async def _earlier(self, hold_id: str) -> Hold | None:
        """A hold whose call has been held again since. Nothing changes it any more."""
        found = await self._messages.bisect(
            HOLDS, _subject(hold_id), lambda each: round_of(_hold_in(each).id) <= round_of(hold_id)
        )
        return hold if found and (hold := _hold_in(found)).id == hold_id else None

    async def _append(self, event: HoldEvent, last: Stored | None) -> bool:
        subject, body = _subject(event.hold.id), event.model_dump_json().encode()
        if await publish_after(self._jetstream, subject, last.sequence if last else 0, body):
            _EVENTS.labels(event.kind).inc()
            return True
        return False


def id_in(stored: Stored) -> str:
    """That of an unsettled hold, or for an event, its call's key."""
    return stored.subject.partition(".")[2]


def _subject(hold_id: str) -> str:
    return f"hold.{key_of(hold_id)}"


def _listing(hold_id: str) -> str:
    return f"unsettled.{hold_id}"


def _hold_in(stored: Stored) -> Hold:
    return HoldEvent.model_validate_json(stored.body).hold
