"""Keeping an enforcement point's policy fresh. It needs the stream, and not the policy service."""

import asyncio
import contextlib
import logging
import math
import time

from prometheus_client import Gauge

from perdure_bus.messages import ANSWER_SECONDS
from perdure_bus.patience import Patience
from perdure_bus.policy_stream import PolicyStream, Unusable, ignore, is_away
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.policy import LOCKDOWN_SUBJECT, Lockdown, RuleSet, SettingsChange
from perdure_contracts.problems import Refusal
from perdure_gate.policy import Policy
from perdure_ledger.signing import BadKey

__all__ = ["PolicyFollower", "Unusable"]

log = logging.getLogger(__name__)

_REVISION = Gauge("perdure_policy_revision", "The revision of the rules that this process has.")
_retry = Patience(when=is_away)


class PolicyFollower:
    """The `Policy` that it gives is updated in place, so judge with it at once."""

    def __init__(self, storage: Storage, public_key: str | None) -> None:
        self._storage = storage
        self._public_key = public_key
        self._policy = Policy()
        self._position = 0
        """The stream sequence up to which the policy is whole."""
        self._contained_to = 0
        """Ahead of `_position` where catching up was broken off."""
        self._checked = -math.inf
        """When the leader was last asked, of the times that it had nothing more."""
        self._syncing: asyncio.Task[None] | None = None
        self._unseen: list[Lockdown] = []
        """Our own lockdowns, until they come back in the stream."""
        self._sending: set[asyncio.Task[object]] = set()
        self.fault: str | None = None
        """Why the last sync found the policy unusable. For /readyz."""

    async def current(self) -> Policy:
        """It has every change that was stored `POLICY_FRESH_SECONDS` ago, or earlier.

        It waits for as long as NATS is away. With a wrong or missing key, or on a newer format, it
        raises `Unusable`, which `Patience` takes for a fault that passes.
        """
        since = time.monotonic() - limits.POLICY_FRESH_SECONDS
        if self._checked <= since:
            await self._sync_after(since)
        return self._policy

    async def latest(self) -> tuple[int, Policy]:
        """With every change that is stored now, and the sequence that a writer should expect."""
        await self._sync_after(time.monotonic())
        return self._position, self._policy

    async def keep(self) -> None:
        """Poll, so that new rules are compiled before a call needs them. It never returns."""
        while True:
            with contextlib.suppress(Unusable):  # It is logged, and may be put right.
                await self.current()
            await asyncio.sleep(limits.POLICY_POLL_SECONDS)

    async def lock_down(self, lockdown: Lockdown) -> None:
        """It holds here at once, and is stored on return. Cancelling does not stop it."""
        self._unseen.append(lockdown)
        self._policy.apply(lockdown)
        body = lockdown.model_dump_json().encode()
        publish = self._storage.jetstream.publish
        sending = asyncio.create_task(_retry(publish, LOCKDOWN_SUBJECT, body, ANSWER_SECONDS))
        self._sending.add(sending)
        sending.add_done_callback(self._sending.discard)
        await asyncio.shield(sending)

    async def _sync_after(self, moment: float) -> None:
        while self._checked <= moment:
            if self._syncing is None or self._syncing.done():
                self._syncing = asyncio.create_task(self._sync())
            await asyncio.shield(self._syncing)
            if self.fault:
                raise Unusable(self.fault)

    async def _sync(self) -> None:
        try:
            await _retry(self._follow, self._open())
        except Unusable as unusable:
            if self.fault != unusable.detail:
                log.error("No call can be judged. %s", unusable.detail)
            self.fault, self._checked = unusable.detail, -math.inf
        else:
            self.fault = None

    def _open(self) -> PolicyStream:
        try:
            return PolicyStream(self._storage.messages, self._public_key or "")
        except BadKey as bad:
            fault = f"is wrong: {bad}" if self._public_key else "is not set"
            raise Unusable(
                f"PERDURE_POLICY_PUBLIC_KEY {fault}. Set it to the public half of the policy "
                "service's PERDURE_POLICY_KEY."
            ) from None

    async def _follow(self, stream: PolicyStream) -> None:
        while True:
            asked = time.monotonic()
            if not await stream.goes_past(self._position):
                break
            await self._catch_up(stream)
            # Compiling takes a while, and more may have come meanwhile.
            if time.monotonic() - asked < limits.POLICY_FRESH_SECONDS:
                break
        self._checked = asked

    async def _catch_up(self, stream: PolicyStream) -> None:
        end = await stream.end()
        await stream.check_keys()
        if settings := await stream.newest(SettingsChange, self._position, end):
            self._policy.apply(settings.change)
        await self._take_containment(stream, end)
        await self._take_rules(stream, end)
        self._position = end

    async def _take_containment(self, stream: PolicyStream, end: int) -> None:
        async for sequence, change in stream.containment(self._contained_to, end):
            self._policy.apply(change)
            self._contained_to = sequence
            if isinstance(change, Lockdown) and change in self._unseen:
                self._unseen.remove(change)
            # Those that we have yet to see come later in the stream than any lift that we meet.
            for lockdown in self._unseen:
                self._policy.apply(lockdown)
        self._contained_to = end

    async def _take_rules(self, stream: PolicyStream, until: int) -> None:
        """The newest set that compiles. Older ones are never read."""
        while rules := await stream.newest(RuleSet, self._position, until):
            try:
                await asyncio.to_thread(self._policy.apply, rules.change)
            except Refusal as refusal:
                ignore(rules.sequence, f"its rules do not compile. {refusal.detail}")
                until = rules.sequence - 1
            else:
                _REVISION.set(self._policy.revision)
                return
