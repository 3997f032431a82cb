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


class _Versioned(Contract):
    version: int


class PolicyStream:
    def __init__(self, messages: Messages, public_key: str) -> None:
        self._messages = messages
        self._verifier = verifier_of(public_key)
        self._keys: Keys | None = None

    async def end(self) -> int:
        """The sequence of the newest message. Keys that are checked afterwards cover it."""
        newest = await self._messages.last(POLICY, policy.SUBJECTS)
        return newest.sequence if newest else 0

    async def goes_past(self, sequence: int) -> bool:
        return await self._messages.next(POLICY, policy.SUBJECTS, sequence) is not None

    async def keys(self) -> Keys | None:
        """The newest statement of who signs, whoever made it."""
        placed = await self.newest(Keys)
        return placed.change if placed else None

    async def check_keys(self) -> None:
        """Learn the former keys that ours vouches for. Nothing of theirs is believed before."""
        keys = await self.keys()
        if keys and keys.public_key != self._verifier.public_key:
            raise Unusable(
                f"The policy is signed with the key {keys.public_key}, and this process trusts "
                f"{self._verifier.public_key}. Set PERDURE_POLICY_PUBLIC_KEY to the public half of "
                "the policy service's PERDURE_POLICY_KEY."
            )
        self._keys = keys

    async def newest(
        self, kind: type[Kind], after: int = 0, until: int | None = None
    ) -> Placed[Kind] | None:
        """It takes one read, and a bisection for each bad message on the way back."""
        while True:
            stored = await self._last(_SUBJECTS[kind], until)
            if stored is None or stored.sequence <= after:
                return None
            if change := self._read(stored, kind):
                return Placed(stored.sequence, change)
            until = stored.sequence - 1

    async def first(self, kind: type[Kind], after: int) -> Placed[Kind] | None:
        while stored := await self._messages.next(POLICY, _SUBJECTS[kind], after):
            if change := self._read(stored, kind):
                return Placed(stored.sequence, change)
            after = stored.sequence
        return None

    async def containment(
        self, after: int, until: int
    ) -> AsyncIterator[tuple[int, Containment | Lockdown]]:
        while batch := await self._messages.batch(POLICY, policy.CONTAINMENT_SUBJECTS, after):
            for stored in batch:
                if (after := stored.sequence) > until:
                    return
                by_rule = stored.subject == policy.LOCKDOWN_SUBJECT
                change = (
                    self._read(stored, Lockdown) if by_rule else self._read(stored, Containment)
                )
                if change:
                    yield after, change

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
            if (version := _Versioned.model_validate_json(text).version) > policy.VERSION:
                raise Unusable(
                    f"The policy has a change of format {version}, and this release reads up to "
                    f"{policy.VERSION}. Upgrade perdure."
                )
            return kind.model_validate_json(text)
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
        for former in self._keys.former if self._keys else ():
            if stored.sequence <= former.until:
                return verifier_of(former.public_key)
        return self._verifier


class _Signatory(Contract):
    public_key: str


def subject_of(change: Contract) -> str:
    return _SUBJECTS[type(change)]


def ignore(sequence: int, why: str) -> None:
    _IGNORED.inc()
    log.error("Message %d of the stream %s is ignored: %s", sequence, POLICY, why)


def is_away(error: BaseException) -> bool:
    """Whether NATS is away, or the oplog service has yet to create the stream."""
    passing = is_passing(error) or isinstance(error, NotFoundError)
    return passing and not isinstance(error, Unusable)
