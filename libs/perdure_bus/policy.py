"""Keeping an enforcement point's policy fresh. It needs the stream, and not the policy service."""

import asyncio
import contextlib
import functools
import logging
import math
import time
from itertools import compress, starmap

from prometheus_client import Gauge

from perdure_bus.messages import ANSWER_SECONDS
from perdure_bus.patience import Patience
from perdure_bus.policy_stream import PolicyStream, Unusable, ignore, is_away
from perdure_bus.storage import Storage
from perdure_contracts import limits, policy
from perdure_contracts.policy import Lockdown, RuleSet, SettingsChange
from perdure_contracts.problems import Refusal
from perdure_gate.policy import Policy
from perdure_ledger.signing import BadKey

__all__ = ["PolicyFollower", "Unusable"]

log = logging.getLogger(__name__)

_REVISION = Gauge("perdure_policy_revision", "The revision of the rules that this process has.")
_retry = Patience(when=is_away)


class PolicyFollower:
    """The `Policy` that it gives is updated in place, so judge with it at once."""

    def __init__(self, storage: Storage, public_key: str | None, *, judges: bool = True) -> None:
        """For one who never `judges` it follows the settings alone, and compiles nothing."""
        self._storage = storage
        self._public_key = public_key
        self._policy = Policy()
        self._takers = {
            policy.KEYS_SUBJECT: self._take_keys,
            policy.SETTINGS_SUBJECT: self._take_settings,
        }
        if judges:
            self._takers[policy.CONTAINMENT_SUBJECTS] = self._take_containment
            self._takers[policy.RULES_SUBJECT] = self._take_rules
        # Each stands on a message that was read. With one position for all subjects, a former
        # leader that answers for one of them could hide a change for good.
        self._read_to = dict.fromkeys(self._takers, 0)
        self._checked = -math.inf
        """The policy has all that was stored before this moment."""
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

    async def latest(self) -> Policy:
        """Like `current`, with every change that is stored now."""
        await self._sync_after(time.monotonic())
        return self._policy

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
        sending = asyncio.create_task(
            _retry(publish, policy.LOCKDOWN_SUBJECT, body, ANSWER_SECONDS)
        )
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
            await _retry(self._follow)
        except Unusable as unusable:
            if self.fault != unusable.detail:
                log.error("No call can be judged. %s", unusable.detail)
            self.fault, self._checked = unusable.detail, -math.inf
        else:
            self.fault = None

    @functools.cached_property
    def _stream(self) -> PolicyStream:
        try:
            return PolicyStream(self._storage.messages, self._public_key or "")
        except BadKey as bad:
            fault = f"is wrong: {bad}" if self._public_key else "is not set"
            raise Unusable(
                f"PERDURE_POLICY_PUBLIC_KEY {fault}. Set it to the public half of the policy "
                "service's PERDURE_POLICY_KEY."
            ) from None

    async def _follow(self) -> None:
        while True:
            asked = time.monotonic()
            moved = await asyncio.gather(*starmap(self._stream.goes_past, self._read_to.items()))
            for subject in compress(self._takers, moved):
                await self._takers[subject](subject)
            # Compiling takes a while, and more may have come meanwhile.
            if not any(moved) or time.monotonic() - asked < limits.POLICY_FRESH_SECONDS:
                self._checked = asked
                return

    async def _take_keys(self, subject: str) -> None:
        self._read_to[subject] = await self._stream.check_keys()

    async def _take_settings(self, subject: str) -> None:
        read_to = self._read_to[subject]
        async for sequence, change in self._stream.backwards(SettingsChange, read_to):
            read_to = max(read_to, sequence)
            if change:
                self._policy.apply(change)
                break
        self._read_to[subject] = read_to

    async def _take_containment(self, subject: str) -> None:
        async for sequence, change in self._stream.containment(self._read_to[subject]):
            self._read_to[subject] = sequence
            if isinstance(change, Lockdown) and change in self._unseen:
                self._unseen.remove(change)
            # Those that we have yet to see come later in the stream than any lift that we meet.
            for each in filter(None, (change, *self._unseen)):
                self._policy.apply(each)

    async def _take_rules(self, subject: str) -> None:
        """The newest set that compiles. Older ones are never read."""
        read_to = self._read_to[subject]
        async for sequence, change in self._stream.backwards(RuleSet, read_to):
            read_to = max(read_to, sequence)
            if change and await self._adopts(sequence, change):
                break
        self._read_to[subject] = read_to

    async def _adopts(self, sequence: int, rules: RuleSet) -> bool:
        try:
            await asyncio.to_thread(self._policy.apply, rules)
        except Refusal as refusal:
            ignore(sequence, f"its rules do not compile. {refusal.detail}")
            return False
        _REVISION.set(rules.revision)
        return True
