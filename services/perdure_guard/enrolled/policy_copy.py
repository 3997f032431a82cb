"""The workspace's policy as this machine has it: only what the pinned key signed, and never less
new than before. The daemon writes the copy, and any process may judge by it."""

import asyncio
import logging
from collections.abc import Sequence
from operator import attrgetter
from typing import Literal

from pydantic import Field, ValidationError

from perdure_contracts import policy
from perdure_contracts.base import Contract
from perdure_contracts.machines import Relayed, slot_of
from perdure_contracts.policy import AnyChange, Containment, Keys, Lockdown, Signed
from perdure_contracts.problems import Code, Refusal
from perdure_gate.policy import Policy
from perdure_gate.redaction import Redactor
from perdure_guard import stored
from perdure_guard.enrolled.folder import Enrolment, Folder

log = logging.getLogger(__name__)

_LOST = "Its copy of the rules is lost, and it fails closed until it reaches its workspace."


class _Kept(Contract):
    version: Literal[1] = 1
    changes: dict[str, Relayed] = Field(default_factory=dict)
    """By slot."""


class PolicyCopy:
    def __init__(self, folder: Folder, enrolment: Enrolment) -> None:
        self.policy = Policy()
        self.redactor = Redactor(enrolment.redaction_key)
        self.faults: dict[str, str] = {}
        """By subject: why the last change that came is not in force."""
        self._folder = folder
        self._enrolment = enrolment
        self._changes: dict[str, Relayed] = {}
        self._seen: stored.Stamp | Literal["never"] = "never"
        self._turn = asyncio.Lock()

    @property
    def is_whole(self) -> bool:
        """Whether the disk has all that is in force here."""
        return self._folder.policy not in self.faults

    def knows_of(self, measure: Containment) -> bool:
        """Whether the workspace has imposed it, or has lifted it since."""
        return slot_of(measure) in self._changes

    async def current(self) -> Policy:
        """A call waits for rules that have arrived and are being compiled."""
        while self._turn.locked() or self._seen != stored.stamp(self._folder.policy):
            async with self._turn:
                if self._seen != stored.stamp(self._folder.policy):
                    await asyncio.to_thread(self._read)
        return self.policy

    async def take(self, changes: Sequence[Relayed]) -> None:
        """An `OSError` means that they are in force here, but not on the disk."""
        await self.current()
        if changes or not self.is_whole:
            async with self._turn:
                await asyncio.to_thread(self._take, changes)

    def _read(self) -> None:
        self._seen = stored.stamp(self._folder.policy)
        try:
            kept = stored.read(_Kept, self._folder.policy)
            for message in (
                sorted(kept.changes.values(), key=attrgetter("sequence")) if kept else ()
            ):
                self._adopt(message)
        except (Refusal, OSError, ValidationError):
            kept = None
        if kept is None:
            self.faults[self._folder.policy] = f"{self._folder.policy} is missing or damaged."
            if not self._changes and self._folder.home.fails_closed():
                self.policy = Policy(lambda _: _LOST)
                self.policy.apply(self._quarantine())

    def _take(self, changes: Sequence[Relayed]) -> None:
        before = dict(self._changes)
        if not before:
            self.policy = Policy()
        # The keys come first, since they say who could sign before.
        for message in sorted(changes, key=lambda each: each.subject != policy.KEYS_SUBJECT):
            try:
                self._verify(message)
                self._adopt(message)
                self.faults.pop(message.subject, None)
            except (Refusal, ValueError) as error:
                why = getattr(error, "detail", "It cannot be read. Upgrade perdure.")
                fault = f"Change {message.sequence} of the policy is ignored. {why}"
                if self.faults.get(message.subject) != fault:
                    log.error("%s", fault)
                self.faults[message.subject] = fault
        if self._changes != before or not self.is_whole:
            self.faults[self._folder.policy] = f"{self._folder.policy} cannot be written."
            self._folder.write(self._folder.policy, _Kept(changes=self._changes))
            self._seen = stored.stamp(self._folder.policy)
            del self.faults[self._folder.policy]

    def _verify(self, message: Relayed) -> None:
        if message.subject == policy.LOCKDOWN_SUBJECT:
            return  # It can only tighten.
        from perdure_ledger.signing import verifier_of

        key, keys = self._enrolment.policy_key, self._changes.get(Keys.__name__)
        if keys and message.subject != policy.KEYS_SUBJECT:
            former = Keys.model_validate_json(Signed.model_validate_json(keys.body).change).former
            key = next((each.public_key for each in former if message.sequence <= each.until), key)
        signed = Signed.model_validate_json(message.body)
        covered = policy.signed_bytes(message.subject, message.sequence, signed.change)
        if not verifier_of(key).verifies(covered, bytes.fromhex(signed.signature)):
            raise Refusal(Code.FORBIDDEN, "The key that this machine pinned has not signed it.")

    def _adopt(self, message: Relayed) -> None:
        change = _change_in(message)
        held = self._changes.get(slot := slot_of(change))
        if held == message:
            return
        if held and message.sequence <= held.sequence and not _is_later(change, _change_in(held)):
            raise Refusal(Code.CONFLICT, "It is older than the one that this machine has.")
        if isinstance(change, policy.SettingsChange):
            self.redactor = Redactor(self._enrolment.redaction_key, change.settings.patterns)
        if not isinstance(change, Keys):
            self.policy.apply(change)
        self._changes[slot] = message

    def _quarantine(self) -> Containment:
        machine = self._enrolment.machine
        return Containment(scope="machine", name=machine, measure="quarantine", by="guard", at=0)


def _change_in(message: Relayed) -> AnyChange | Keys:
    if (kind := policy.MODELS.get(message.subject)) is None:
        raise ValueError("a newer release has this subject")
    is_signed = kind is not Lockdown
    text = Signed.model_validate_json(message.body).change if is_signed else message.body
    return kind.model_validate_json(text)


def _is_later(change: AnyChange | Keys, held: AnyChange | Keys) -> bool:
    """A restored policy uses its sequences again. Its signed times tell the new from the old."""
    return not isinstance(change, Lockdown) and change.at > held.at
