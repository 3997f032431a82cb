"""Writing a log, as pure steps: each leaves the state that it was given as it was.

Store a batch whole, and only then go on from its state. If the store refuses it, drop it.
"""

import base64
import itertools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from perdure_contracts import limits
from perdure_contracts.ledger import KeyChange, Rotate, SignedEntry, Start
from perdure_contracts.problems import Code, Refusal
from perdure_ledger import checkpoints, entries
from perdure_ledger.canonical import canonical_body
from perdure_ledger.signing import Signer, verifier_of
from perdure_ledger.state import LogState, Unfit

_SALT_BYTES = 16


class Draft(NamedTuple):
    body: dict[str, Any]
    keys: KeyChange | None = None
    source: SignedEntry | None = None
    """A guard's entry that `accept` passed. `body` is its body, with names taken out or not."""


class Sealed(NamedTuple):
    line: bytes
    """The entry as it is stored and exported."""
    hashes: bytes
    """To be stored with it. Proofs are made of these."""

    @property
    def entry(self) -> SignedEntry:
        return entries.read_entry(self.line)


class Batch(NamedTuple):
    state: LogState
    sealed: list[Sealed]


def begin(signer: Signer, body: dict[str, Any], origin: str | None = None) -> Batch:
    """A new log and its first entry. Its name must be one that no other log has had."""
    key = signer.public_key
    state = LogState(origin or f"perdure/{os.urandom(12).hex()}", key)
    return extend(state, signer, [Draft(body, Start(key=key))])


def extend(state: LogState, signer: Signer, drafts: Sequence[Draft]) -> Batch:
    """Sign `drafts` as the next entries. A `Rotate` ends its batch: the next needs the new key."""
    state, sealed = state.copy(), []
    # A change of keys is a run by itself.
    for _, run in itertools.groupby(drafts, lambda draft: draft.keys and object()):
        _demand_key(state, signer)
        sealed += _seal(state, signer, [*run])
    return Batch(state, sealed)


def checkpoint(state: LogState, signer: Signer) -> str:
    """Sign only a state that is stored: two checkpoints that disagree are proof of a rewrite."""
    _demand_key(state, signer)
    return checkpoints.sign(state.origin, state.size, state.frontier.root(), signer)


def accept(state: LogState, sent: Sequence[SignedEntry]) -> list[SignedEntry]:
    """Check some of one source's entries. Returns those that the log lacks, or raises Unfit.

    They must end where a run does, and all that is returned must go into one batch.
    """
    if not sent:
        return []
    origin, state = sent[0].log, state.copy()
    known = state.source(origin)
    fresh = []
    for entry in sent:
        if entry.log != origin or entry.source:
            raise Unfit(f"it was sent with entries of {origin}, and is not that log's own")
        if entry.index >= known.size:
            fresh.append(entry)
        elif entry.index == known.size - 1 and entries.hash_of(entry).hex() != known.prev:
            raise Unfit(f"it holds another entry {entry.index} of {origin}")
    _admit(state, origin, fresh)
    return fresh


def _admit(state: LogState, origin: str, fresh: list[SignedEntry]) -> None:
    last_signed = next((entry for entry in reversed(fresh) if entry.sig), None)
    for entry in fresh:
        key = state.source(origin).key
        state.admit_source(entry)
        # Every key is remembered for ever, in a state that must fit in a message.
        if state.source(origin).rotations > limits.RECORD_SOURCE_ROTATIONS:
            raise Unfit(f"{origin} has changed its key too often, and must be enrolled again")
        if not entries.has_its_body(entry):
            raise Unfit(f"entry {entry.index} of {origin} does not have the body that was signed")
        if (entry.keys or entry is last_signed) and not entries.is_signed_by(entry, key):
            raise Unfit(f"entry {entry.index} of {origin} is not signed by the key in force")
    if state.source(origin).promised:
        raise Unfit(f"the entries of {origin} end in the middle of a run")


def _seal(state: LogState, signer: Signer, run: Sequence[Draft]) -> list[Sealed]:
    """One signature serves for all: it is on the first, and each entry promises the next.

    Were it on the last, a verifier could tell only that some entry of the run had been changed.
    """
    salts = os.urandom(_SALT_BYTES * len(run))
    ahead, outlined = None, []
    for place in reversed(range(len(run))):
        draft, salt = run[place], salts[place * _SALT_BYTES : (place + 1) * _SALT_BYTES].hex()
        body, salt, digest = _salted(draft, salt)
        at = state.origin, state.size + place
        outline = entries.outline(at, digest, draft.keys, ahead, draft.source)
        outlined.append((outline, salt, body, draft.source))
        ahead = outline.promise()
    prev, lines, leaves = state.own.prev, [], []
    sig: str | None = base64.b64encode(signer.sign(outline.message(prev))).decode()
    if run[0].keys:
        line = outline.line(prev, sig, salt, body)
        return [Sealed(line, state.admit(entries.read_entry(line)))]
    for outline, salt, body, source in reversed(outlined):
        if source:
            state.admit_source(source)
        lines.append(outline.line(prev, sig, salt, body))
        leaves.append(outline.leaf(prev, sig))
        prev, sig = leaves[-1].hex(), None
    return [*map(Sealed, lines, state.admit_run(leaves))]


def _salted(draft: Draft, new_salt: str) -> tuple[bytes, str, str]:
    """Its canonical body, its salt and its digest."""
    _, written = canonical_body(draft.body)
    if len(written) > limits.RECORD_BODY_BYTES:
        raise Refusal(
            Code.TOO_LARGE,
            f"An entry's body may take {limits.RECORD_BODY_BYTES:,} bytes, and this one takes "
            f"{len(written):,}. Shorten it.",
        )
    if isinstance(draft.keys, Rotate):
        verifier_of(draft.keys.key)  # A log that passed to what is no key could never go on.
    if draft.source and entries.digest_of(draft.source.salt, written) == draft.source.digest:
        return written, draft.source.salt, draft.source.digest
    # With the guard's salt, anyone could test guesses at what was taken out of its body.
    return written, new_salt, entries.digest_of(new_salt, written)


def _demand_key(state: LogState, signer: Signer) -> None:
    if signer.public_key != state.key:
        raise Refusal(
            Code.FORBIDDEN,
            f"The key in force for {state.origin} is {state.key}, not {signer.public_key}. "
            "Use the private key that belongs to it.",
        )
