"""Reading the policy's stream, and believing only what is signed for its place there."""

import logging
from collections.abc import AsyncIterator
from typing import Generic, NamedTuple, TypeVar

from nats.js.errors import NotFoundError
from prometheus_client import Counter
from pydantic import ValidationError

from perdure_bus.messages import Messages, Stored
from perdure_bus.patience import is_passing
from perdure_contracts import policy
from perdure_contracts.base import Contract
from perdure_contracts.frames import NewerFormat, check_version
from perdure_contracts.policy import POLICY, Containment, Keys, Lockdown, Signed, signed_bytes
from perdure_contracts.problems import Code, Refusal
from perdure_ledger.signing import Verifier, verifier_of

log = logging.getLogger(__name__)

Kind = TypeVar("Kind", bound=Contract)

_SUBJECTS: dict[type[Contract], str] = {model: subject for subject, model in policy.MODELS.items()}
_IGNORED = Counter("perdure_policy_changes_ignored", "Changes to the policy that were not used.")


class Unusable(Refusal):
    """This process cannot know the policy until someone acts, so it must let no call through."""

    def __init__(self, detail: str) -> None:
        super().__init__(Code.UNAVAILABLE, detail)


class Placed(NamedTuple, Generic[Kind]):
    sequence: int
    change: Kind


class _Signatory(Contract):
    public_key: str


class PolicyStream:
    def __init__(self, messages: Messages, public_key: str) -> None:
        self._messages = messages
        self._verifier = verifier_of(public_key)
        self._former: tuple[policy.FormerKey, ...] = ()

    async def end(self) -> int:
        """The sequence of the newest message."""
        newest = await self._messages.last(POLICY, policy.SUBJECTS)
        return newest.sequence if newest else 0

    async def goes_past(self, subject: str, sequence: int) -> bool:
        return await self._messages.next(POLICY, subject, sequence) is not None

    async def check_keys(self) -> int:
        """Learn the former keys that ours vouches for. Return how far their subject was read."""
        read_to = 0
        async for sequence, keys in self.backwards(Keys):
            read_to = max(read_to, sequence)
            if keys:
                self._trust(keys)
                break
        return read_to

    async def newest(self, kind: type[Kind], until: int | None = None) -> Placed[Kind] | None:
        async for sequence, change in self.backwards(kind, until=until):
            if change:
                return Placed(sequence, change)
        return None

    async def backwards(
        self, kind: type[Kind], after: int = 0, until: int | None = None
    ) -> AsyncIterator[tuple[int, Kind | None]]:
        """A bad message has no change. The newest takes one read, and each other a bisection."""
        while (stored := await self._last(_SUBJECTS[kind], until)) and stored.sequence > after:
            yield stored.sequence, self._read(stored, kind)
            until = stored.sequence - 1

    async def first(self, kind: type[Kind], after: int) -> Placed[Kind] | None:
        while stored := await self._messages.next(POLICY, _SUBJECTS[kind], after):
            if change := self._read(stored, kind):
                return Placed(stored.sequence, change)
            after = stored.sequence
        return None

    async def containment(
        self, after: int = 0
    ) -> AsyncIterator[tuple[int, Containment | Lockdown | None]]:
        """The oldest first. A bad message has no change."""
        while batch := await self._messages.batch(POLICY, policy.CONTAINMENT_SUBJECTS, after):
            for stored in batch:
                if stored.subject == policy.LOCKDOWN_SUBJECT:
                    yield stored.sequence, self._read(stored, Lockdown)
                else:
                    yield stored.sequence, self._read(stored, Containment)
            after = batch[-1].sequence

    def change_in(self, stored: Stored) -> policy.AnyChange | Keys | None:
        """Any message of the stream, after `check_keys`. A bad one has no change."""
        kind = policy.MODELS.get(stored.subject)
        return self._read(stored, kind) if kind else None

    def _trust(self, keys: Keys) -> None:
        if keys.public_key != self._verifier.public_key:
            raise Unusable(
                f"The policy is signed with the key {keys.public_key}, and this process trusts "
                f"{self._verifier.public_key}. Set PERDURE_POLICY_PUBLIC_KEY to the public half of "
                "the policy service's PERDURE_POLICY_KEY."
            )
        self._former = keys.former

    async def _last(self, subject: str, until: int | None) -> Stored | None:
        return await self._messages.bisect(
            POLICY, subject, lambda stored: until is None or stored.sequence <= until
        )

    def _read(self, stored: Stored, kind: type[Kind]) -> Kind | None:
        try:
            text = stored.body if kind is Lockdown else self._verified(stored)
            if text is None:
                ignore(stored.sequence, "its signature does not verify")
                return None
            check_version(text, policy.VERSION, "The policy has a change of")
            return kind.model_validate_json(text)
        except NewerFormat as newer:
            raise Unusable(str(newer)) from None
        except ValidationError:
            ignore(stored.sequence, "it cannot be read")
            return None

    def _verified(self, stored: Stored) -> str | None:
        signed = Signed.model_validate_json(stored.body)
        try:
            signature, verifier = bytes.fromhex(signed.signature), self._signer_of(stored, signed)
        except ValueError:
            return None
        message = signed_bytes(stored.subject, stored.sequence, signed.change)
        return signed.change if verifier.verifies(message, signature) else None

    def _signer_of(self, stored: Stored, signed: Signed) -> Verifier:
        if stored.subject == policy.KEYS_SUBJECT:
            return verifier_of(_Signatory.model_validate_json(signed.change).public_key)
        for former in self._former:
            if stored.sequence <= former.until:
                return verifier_of(former.public_key)
        return self._verifier


def subject_of(change: Contract) -> str:
    return _SUBJECTS[type(change)]


def ignore(sequence: int, why: str) -> None:
    _IGNORED.inc()
    log.error("Message %d of the stream %s is ignored: %s", sequence, POLICY, why)


def is_away(error: BaseException) -> bool:
    """Whether NATS is away, or the oplog service has yet to create the stream."""
    passing = is_passing(error) or isinstance(error, NotFoundError)
    return passing and not isinstance(error, Unusable)
