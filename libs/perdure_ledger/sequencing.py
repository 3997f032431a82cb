"""Writing a log, as pure steps: each leaves the state that it was given as it was.

Store a batch whole, and only then go on from its state. If the store refuses it, drop it.
"""

import base64
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from perdure_contracts import limits
from perdure_contracts.ledger import Head, KeyChange, Rotate, SignedEntry, Start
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
    entry: SignedEntry
    line: bytes
    """The entry as it is stored and exported."""
    hashes: bytes
    """To be stored with it. Proofs are made of these."""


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
    for count, draft in enumerate(drafts, 1):
        _demand_key(state, signer)
        entry, body = _unsigned(state, draft)
        # A signature on each entry is what lets a verifier name the very one that was changed.
        if not signer.slow or draft.keys or count == len(drafts):
            entry.sig = base64.b64encode(signer.sign(entries.message_of(entry))).decode()
        sealed.append(Sealed(entry, entries.line_of(entry, body), state.admit(entry)))
    return Batch(state, sealed)


def checkpoint(state: LogState, signer: Signer) -> str:
    """Sign only a state that is stored: two checkpoints that disagree are proof of a rewrite."""
    _demand_key(state, signer)
    return checkpoints.sign(state.origin, state.size, state.frontier.root(), signer)


def accept(state: LogState, sent: Sequence[SignedEntry]) -> list[SignedEntry]:
    """Check a run of one source's entries. Returns those that the log lacks, or raises Unfit.

    The run must end with a signed entry, and all that is returned must go into one batch.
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
    for entry in fresh:
        key = state.source(origin).key
        state.admit_source(entry)
        # Every key is remembered for ever, in a state that must fit in a message.
        if state.source(origin).rotations > limits.RECORD_SOURCE_ROTATIONS:
            raise Unfit(f"{origin} has changed its key too often, and must be enrolled again")
        if not entries.has_its_body(entry):
            raise Unfit(f"entry {entry.index} of {origin} does not have the body that was signed")
        if (entry.keys or entry is fresh[-1]) and not entries.is_signed_by(entry, key):
            raise Unfit(f"entry {entry.index} of {origin} is not signed by the key in force")
    return fresh


def _unsigned(state: LogState, draft: Draft) -> tuple[SignedEntry, bytes]:
    body, written = canonical_body(draft.body)
    if len(written) > limits.RECORD_BODY_BYTES:
        raise Refusal(
            Code.TOO_LARGE,
            f"An entry's body may take {limits.RECORD_BODY_BYTES:,} bytes, and this one takes "
            f"{len(written):,}. Shorten it.",
        )
    if isinstance(draft.keys, Rotate):
        verifier_of(draft.keys.key)  # A log that passed to what is no key could never go on.
    source: Head | None = None
    salt = digest = ""
    if draft.source:
        source, salt = entries.head_of(draft.source), draft.source.salt
        digest = entries.digest_of(salt, written)
    if source is None or digest != source.digest:
        # With the guard's salt, anyone could test guesses at what was taken out of its body.
        salt = os.urandom(_SALT_BYTES).hex()
        digest = entries.digest_of(salt, written)
    entry = SignedEntry(
        log=state.origin,
        index=state.size,
        prev=state.own.prev,
        digest=digest,
        keys=draft.keys,
        source=source,
        salt=salt,
        body=body,
    )
    return entry, written


def _demand_key(state: LogState, signer: Signer) -> None:
    if signer.public_key != state.key:
        raise Refusal(
            Code.FORBIDDEN,
            f"The key in force for {state.origin} is {state.key}, not {signer.public_key}. "
            "Use the private key that belongs to it.",
        )
