"""Entries go up to the record, and each checkpoint that comes back must extend the last."""

import asyncio
from typing import Literal

from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.ledger import ConsistencyProof
from perdure_contracts.machines import Upload
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.record_api import Receipt
from perdure_guard import stored
from perdure_guard.enrolled.folder import Folder
from perdure_guard.enrolled.link import Link
from perdure_guard.enrolled.spool import Spool
from perdure_ledger import proofs
from perdure_ledger.checkpoints import read_checkpoint


class Witnessed(Contract):
    version: Literal[1] = 1
    next: int
    """The first of our entries that the record lacks."""
    key: str
    checkpoint: str
    """The newest that was proven to extend all before it."""
    rewritten: str = ""
    """Why the record, as it is now, does not extend it."""


class _Evidence(Contract):
    """Two checkpoints of one log, of which the later does not extend the earlier."""

    version: Literal[1] = 1
    key: str
    checkpoint: str
    offered: ConsistencyProof


def first_witnessed(receipt: Receipt) -> Witnessed:
    """The key is taken on trust this once."""
    _, key = proofs.signed_checkpoint(receipt.proof.checkpoint, receipt.key, ())
    return Witnessed(next=receipt.next, key=key, checkpoint=receipt.proof.checkpoint)


class Sender:
    def __init__(self, folder: Folder, spool: Spool, link: Link) -> None:
        self._folder = folder
        self._spool = spool
        self._link = link
        self.is_due = True
        """Whether entries were left by the last upload, or there has been none."""

    def witnessed(self) -> Witnessed:
        if (witnessed := stored.read(Witnessed, self._folder.receipt)) is None:
            raise Refusal(Code.NOT_FOUND, f"{self._folder.receipt} is missing.")
        return witnessed

    def unsent(self) -> int:
        return max(0, self._spool.log.state.size - self.witnessed().next)

    async def send(self) -> None:
        """One upload, which may be empty."""
        held, lines = await asyncio.to_thread(self._prepare)
        upload = Upload(lines=lines, seen=read_checkpoint(held.checkpoint).size)
        receipt = await self._link.ask("POST /entries", Receipt, upload, limits.LONG_POLL_SECONDS)
        self.is_due = await asyncio.to_thread(self._take, held, receipt)
        if lines and receipt.next == held.next:
            raise Refusal(Code.UNAVAILABLE, "The record has taken none of the entries.")

    def _prepare(self) -> tuple[Witnessed, list[str]]:
        held = self.witnessed()
        return held, self._spool.run_from(held.next) if held.next >= self._spool.first else []

    def _take(self, held: Witnessed, receipt: Receipt) -> bool:
        witnessed = self._checked(held, receipt)
        if witnessed != held:
            self._folder.write(self._folder.receipt, witnessed)
        # What a rewritten record has dropped may be nowhere else.
        self._spool.release(receipt.next, keep_all=bool(witnessed.rewritten))
        first, size = self._spool.first, self._spool.log.state.size
        if not first <= receipt.next <= size:
            raise Refusal(
                Code.CONFLICT,
                f"The record wants this machine's entry {receipt.next:,} next, and the spool goes "
                f"from {first:,} to {size:,}. One of them was restored from a backup.",
            )
        return receipt.next < size

    def _checked(self, held: Witnessed, receipt: Receipt) -> Witnessed:
        proof = receipt.proof
        try:
            key = proofs.check_consistency(proof, held.key, held.checkpoint)
        except proofs.Unproven as unproven:
            fault = f"The workspace's record has been rewritten or rolled back. {unproven.detail}"
            if not held.rewritten:
                evidence = _Evidence(key=held.key, checkpoint=held.checkpoint, offered=proof)
                self._folder.write(self._folder.evidence, evidence)
                both = {"held": held.checkpoint, "offered": proof.checkpoint}
                self._spool.alert("record-rewritten", fault, **both)
            return held.model_copy(update={"next": receipt.next, "rewritten": fault})
        return Witnessed(next=receipt.next, key=key, checkpoint=proof.checkpoint)
