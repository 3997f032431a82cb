"""Proofs that one entry is in a log, and that a log only grew. Checking them needs no log.

To make one, take a plan from `merkle.inclusion` or `merkle.consistency` for the checkpoint's size,
and read the stored hashes of `plan.entries`.
"""

from collections.abc import Sequence

from perdure_contracts.ledger import ConsistencyProof, Head, InclusionProof, Rotate
from perdure_contracts.problems import Code, Refusal
from perdure_ledger import entries, merkle
from perdure_ledger.checkpoints import Checkpoint, read_checkpoint


class Unproven(Refusal):
    def __init__(self, reason: str) -> None:
        super().__init__(Code.INVALID, f"The proof does not hold: {reason}.")


def inclusion_proof(
    line: str | bytes, path: Sequence[bytes], checkpoint: str, rotations: Sequence[Head]
) -> InclusionProof:
    return InclusionProof(
        entry=entries.read_entry(line),
        path=[node.hex() for node in path],
        checkpoint=checkpoint,
        rotations=list(rotations),
    )


def consistency_proof(
    path: Sequence[bytes], checkpoint: str, rotations: Sequence[Head]
) -> ConsistencyProof:
    return ConsistencyProof(
        path=[node.hex() for node in path], checkpoint=checkpoint, rotations=list(rotations)
    )


def check_inclusion(proof: InclusionProof, key: str) -> Checkpoint:
    """The checkpoint that the entry is in, if `key` or a successor signed it. Raises Unproven."""
    checkpoint, _ = signed_checkpoint(proof.checkpoint, key, proof.rotations)
    entry, path = proof.entry, [bytes.fromhex(node) for node in proof.path]
    if not entries.has_its_body(entry):
        raise Unproven(f"the body of entry {entry.index} was changed")
    leaf = entries.hash_of(entry)
    if not merkle.includes(checkpoint.root, checkpoint.size, entry.index, leaf, path):
        raise Unproven(f"this is not entry {entry.index} of {checkpoint.origin}")
    return checkpoint


def check_consistency(proof: ConsistencyProof, key: str, held: str) -> str:
    """Raises Unproven unless the proof's checkpoint extends `held`, one that was checked before.

    Returns the key now in force. Keep it with the new checkpoint, and trust it alone from then on.
    """
    earlier = read_checkpoint(held)
    later, key = signed_checkpoint(proof.checkpoint, key, proof.rotations)
    path = [bytes.fromhex(node) for node in proof.path]
    if later.origin != earlier.origin:
        raise Unproven(f"it is about {later.origin}, not {earlier.origin}")
    if not merkle.extends(later.root, later.size, earlier.root, earlier.size, path):
        raise Unproven(
            f"the {later.size:,} entries of {later.origin} do not start with the "
            f"{earlier.size:,} that it had before"
        )
    return key


def signed_checkpoint(note: str, key: str, rotations: Sequence[Head]) -> tuple[Checkpoint, str]:
    """`note` and the key that signed it: `key`, or the last one that it handed on to."""
    try:
        checkpoint = read_checkpoint(note)
    except ValueError as error:
        raise Unproven(str(error)) from None
    for head in rotations:
        applies = head.log == checkpoint.origin and head.index < checkpoint.size
        if applies and isinstance(head.keys, Rotate) and entries.is_signed_by(head, key):
            key = head.keys.key
    if not checkpoint.is_signed_by(key):
        raise Unproven(f"its checkpoint is not signed by the key {key}")
    return checkpoint, key
