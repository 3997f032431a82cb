"""The policy, passed on to guards as it was signed, so that they need not trust the gateway.

A gateway follows the stream once, however many guards wait on it, and only while some do.
"""

import asyncio
import contextlib
import math
import time
from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

from perdure_bus.messages import ANSWER_SECONDS, Stored
from perdure_bus.policy_stream import PolicyStream
from perdure_bus.storage import Storage
from perdure_contracts import limits, machines, policy
from perdure_contracts.base import Instant
from perdure_contracts.machines import PolicyNews, Relayed
from perdure_contracts.policy import Containment, Lockdown
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.rules import Measure


class _Placed(NamedTuple):
    message: Relayed
    measure: Containment | None = None


class Relay:
    def __init__(self, storage: Storage, public_key: str | None) -> None:
        self._storage = storage
        self._public_key = public_key
        self._stream = PolicyStream(storage.messages, public_key) if public_key else None
        self._for_all: dict[str, _Placed] = {}
        self._for_one: defaultdict[str, dict[str, _Placed]] = defaultdict(dict)
        self._lockdowns: defaultdict[str, set[tuple[str, Instant]]] = defaultdict(set)
        self._end = 0
        self._checked = -math.inf
        self._turn = asyncio.Lock()
        self._moved = asyncio.Event()
        self._waiting = 0
        self._wanted = asyncio.Event()

    @property
    def public_key(self) -> str:
        if not self._public_key:
            raise Refusal(
                Code.UNAVAILABLE,
                "This gateway cannot serve guards. Set its PERDURE_POLICY_PUBLIC_KEY to the public "
                "half of the policy service's PERDURE_POLICY_KEY.",
            )
        return self._public_key

    async def keep(self) -> None:
        while True:
            await self._wanted.wait()
            await asyncio.sleep(limits.RELAY_POLL_SECONDS)
            # A guard hears of the fault at its next request.
            with contextlib.suppress(Exception):
                await self.catch_up()
            if not self._waiting:
                self._wanted.clear()

    async def news(self, machine: str, after: int, wait: float) -> PolicyNews:
        await self.catch_up()
        # A guard is ahead only of a policy that was restored from a backup.
        after = after if after <= self._end else 0
        self._waiting += 1
        self._wanted.set()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    while not self._changes(machine, after):
                        await self._moved.wait()
        finally:
            self._waiting -= 1
        return PolicyNews(changes=self._changes(machine, after), end=self._end)

    def newest_for(self, machine: str) -> int:
        """The sequence of the last change that concerns it, as of the last `catch_up`."""
        return max((change.sequence for change in self._changes(machine, 0)), default=0)

    def measures_on(self, machine: str) -> list[Measure]:
        """As of the last `catch_up`."""
        found = (placed.measure for placed in self._for_one.get(machine, {}).values())
        return sorted(m.measure for m in found if m and m.scope == "machine" and not m.lifted)

    async def lock_down(self, machine: str, lockdown: Lockdown) -> None:
        """One that is sent again does not undo a lift that came in between."""
        await self.catch_up()
        earlier = self._lockdowns[machine]
        if (lockdown.session, lockdown.at) in earlier:
            return
        if len(earlier) >= limits.MACHINE_LOCKDOWNS:
            fault = f"This machine has locked {len(earlier):,} sessions down, which is the limit."
            raise Refusal(Code.TOO_LARGE, f"{fault} Enrol it again under another name.")
        body = lockdown.model_dump_json().encode()
        await self._storage.jetstream.publish(policy.LOCKDOWN_SUBJECT, body, ANSWER_SECONDS)

    async def catch_up(self) -> None:
        """Take all that is stored now. Those who wait for their turn share the next reading."""
        asked, messages = time.monotonic(), self._storage.messages
        async with asyncio.timeout(limits.REQUEST_SECONDS), self._turn:
            if self._checked >= asked or not (self.public_key and self._stream):
                return
            began = time.monotonic()
            while stored := await messages.next(policy.POLICY, policy.SUBJECTS, self._end):
                await self._take(self._stream, stored)
                self._end = stored.sequence
                self._moved.set()
                self._moved = asyncio.Event()
            self._checked = began

    async def _take(self, stream: PolicyStream, stored: Stored) -> None:
        if stored.subject == policy.KEYS_SUBJECT or not self._end:
            await stream.check_keys()
        if (change := stream.change_in(stored)) is None:
            return
        body, slot = stored.body.decode(), machines.slot_of(change)
        message = Relayed(subject=stored.subject, sequence=stored.sequence, body=body)
        measure = change.containment() if isinstance(change, Lockdown) else change
        if not isinstance(measure, Containment):
            self._for_all[slot] = _Placed(message)
        elif machine := machines.machine_of(measure):
            self._for_one[machine][slot] = _Placed(message, measure)
            if isinstance(change, Lockdown):
                self._lockdowns[machine].add((change.session, change.at))

    def _changes(self, machine: str, after: int) -> list[Relayed]:
        placed = (*self._for_all.values(), *self._for_one.get(machine, {}).values())
        newer = (each.message for each in placed if each.message.sequence > after)
        return sorted(newer, key=attrgetter("sequence"))
