"""Signing changes and storing them, by compare-and-set on the whole stream."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from nats.js.api import Header
from nats.js.errors import APIError

from perdure_bus.conflicts import EARLIER_WRITE_IN_FLIGHT, WRONG_LAST_SEQUENCE
from perdure_bus.patience import Patience
from perdure_bus.policy import PolicyFollower
from perdure_bus.policy_stream import PolicyStream, Unusable, is_away, subject_of
from perdure_bus.service import CannotStart
from perdure_bus.storage import Storage
from perdure_contracts import limits
from perdure_contracts.base import Contract, now
from perdure_contracts.policy import FormerKey, Keys, Signed, signed_bytes
from perdure_contracts.problems import Code, Refusal
from perdure_gate.policy import Policy
from perdure_ledger.signing import Signer

log = logging.getLogger(__name__)

T = TypeVar("T")

Store = Callable[[Contract], Awaitable[None]]


class _Overtaken(Exception):
    """Another replica, or a rule's lockdown, came to the stream first."""


_retry = Patience(when=lambda error: isinstance(error, _Overtaken) or is_away(error))


class Notary:
    def __init__(self, storage: Storage, signer: Signer) -> None:
        self.follower = PolicyFollower(storage, signer.public_key)
        self._storage = storage
        self._signer = signer
        self._turn = asyncio.Lock()

    async def claim(self, *, take_over: bool = False) -> None:
        """Refuse a policy that is another key's, or take it over and so stop its followers."""
        try:
            await _retry(self._claim, take_over)
        except Unusable as unusable:
            raise CannotStart(unusable.detail) from None

    async def policy(self) -> Policy:
        async with asyncio.timeout(limits.UNAVAILABLE_SECONDS):
            return await self.follower.latest()

    async def stream(self) -> PolicyStream:
        stream = PolicyStream(self._storage.messages, self._signer.public_key)
        await stream.check_keys()
        return stream

    async def amend(self, edit: Callable[[Policy, Store], Awaitable[T]]) -> T:
        """Run `edit` on the latest policy, and again if that changes before it has stored its own.

        It must find nothing to do where its change is already there, as after a lost
        acknowledgement. On return, no enforcement point judges a call without the change.
        """
        # With a limit, so that no change is made long after its author was told that it failed.
        async with asyncio.timeout(limits.UNAVAILABLE_SECONDS), self._turn:
            outcome = await _retry(self._attempt, edit)
        # Also if nothing was stored, since another replica may have only just stored the same.
        await asyncio.sleep(limits.POLICY_FRESH_SECONDS + limits.POLICY_MARGIN_SECONDS)
        return outcome

    async def store(self, change: Contract, after: int) -> None:
        subject, text = subject_of(change), change.model_dump_json()
        signature = self._signer.sign(signed_bytes(subject, after + 1, text))
        body = Signed(change=text, signature=signature.hex()).model_dump_json().encode()
        if len(body) > limits.POLICY_CHANGE_BYTES:
            raise Refusal(
                Code.TOO_LARGE,
                f"This change takes {len(body):,} bytes when stored, and the limit is "
                f"{limits.POLICY_CHANGE_BYTES:,}. Use fewer or shorter rules and examples.",
            )
        headers = {Header.EXPECTED_LAST_SEQUENCE.value: str(after)}
        try:
            stored = await self._storage.jetstream.publish(subject, body, headers=headers)
        except APIError as error:
            if error.err_code in (WRONG_LAST_SEQUENCE, EARLIER_WRITE_IN_FLIGHT):
                raise _Overtaken from None
            raise
        if stored.seq != after + 1:
            raise _Overtaken

    async def _attempt(self, edit: Callable[[Policy, Store], Awaitable[T]]) -> T:
        stream = await self.stream()
        # In this order, so that the policy has all that the position stands for.
        position, policy = await stream.end(), await self.follower.latest()

        async def store(change: Contract) -> None:
            nonlocal position
            # Not at start-up, since a restore needs a new cluster's streams to be empty.
            if await stream.newest(Keys) is None:
                await self.store(Keys(public_key=self._signer.public_key, at=now()), position)
                position += 1
            await self.store(change, position)
            position += 1

        return await edit(policy, store)

    async def _claim(self, take_over: bool) -> None:
        ours = self._signer.public_key
        stream = PolicyStream(self._storage.messages, ours)
        end, newest = await stream.end(), await stream.newest(Keys)
        if newest is None or (keys := newest.change).public_key == ours:
            return
        if not take_over:
            raise CannotStart(
                f"The policy is signed with the key {keys.public_key}, and the public half of "
                f"PERDURE_POLICY_KEY is {ours}. Set the key that this cluster had. To change "
                "keys and keep the policy, start once with PERDURE_POLICY_TAKE_OVER=true."
            )
        former = (*keys.former, FormerKey(public_key=keys.public_key, until=end))
        await self.store(Keys(public_key=ours, former=former, at=now()), end)
        log.warning("The key %s has taken the policy over from %s", ours, keys.public_key)
