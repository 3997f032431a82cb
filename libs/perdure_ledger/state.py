"""The rules of a log, as a state machine that both its writer and its verifier run. No I/O.

It says which entry may come next and which key must sign it. Its callers check signatures.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

from perdure_contracts.ledger import (
    NO_HASH,
    Enrol,
    Head,
    Revoke,
    Rotate,
    SavedChain,
    SavedLog,
    SignedEntry,
    Start,
)
from perdure_contracts.problems import Code, Refusal
from perdure_ledger.entries import head_of, outline_of
from perdure_ledger.merkle import Frontier


class Unfit(Refusal):
    """An entry cannot come next in this log."""

    def __init__(self, reason: str) -> None:
        super().__init__(Code.CONFLICT, f"The record cannot take this entry: {reason}.")
        self.reason = reason


class Chain(NamedTuple):
    """Where a log stands: the key that must sign its next entry, and that entry's place."""

    key: str
    size: int = 0
    prev: str = NO_HASH
    revoked: bool = False
    rotations: int = 0
    promised: str | None = None
    """What the next entry must be, in the middle of a run."""

    def after(self, head: Head) -> "Chain":
        if head.index != self.size:
            raise Unfit(f"entry {self.size} of {head.log} must come next, not entry {head.index}")
        if head.prev != self.prev:
            raise Unfit(f"entry {head.index} of {head.log} does not follow the one before it")
        outline = outline_of(head)
        if self.promised and (head.sig or outline.promise() != self.promised):
            raise Unfit(f"entry {head.index} of {head.log} is not the one that its run promised")
        if not (self.promised or head.sig):
            raise Unfit(f"entry {head.index} of {head.log} begins a run, and is not signed")
        leaf = outline.leaf(head.prev, head.sig).hex()
        moved = Chain(self.key, self.size + 1, leaf, False, self.rotations, head.next)
        if head.keys is None and head.index:
            return moved
        first_key = head.keys.key if isinstance(head.keys, Start) else None
        if first_key != (None if head.index else self.key):
            raise Unfit(f"the first entry of {head.log}, and no other, must name its first key")
        if self.promised or head.next:
            raise Unfit("a change of keys must be signed by itself")
        if isinstance(head.keys, Rotate):
            return moved._replace(key=head.keys.key, rotations=self.rotations + 1)
        return moved


class LogState:
    def __init__(self, origin: str, key: str) -> None:
        """A log that has no entry yet."""
        self.origin = origin
        self.own = Chain(key)
        self.sources: dict[str, Chain] = {}
        self.rotations: tuple[Head, ...] = ()
        self.frontier = Frontier()
        self._used_keys = frozenset([key])

    @classmethod
    def before(cls, first: SignedEntry) -> Self:
        """The empty log that `first` says it starts. Nothing here vouches for its key."""
        if not isinstance(first.keys, Start):
            raise Unfit("a log's first entry must name its first key")
        return cls(first.log, first.keys.key)

    @property
    def size(self) -> int:
        return self.own.size

    @property
    def key(self) -> str:
        return self.own.key

    def admit(self, entry: SignedEntry) -> bytes:
        """Move past `entry`, or raise Unfit and change nothing. Returns its Merkle hashes."""
        if entry.log != self.origin:
            raise Unfit(f"it belongs to {entry.log}, not to {self.origin}")
        own = self.own.after(entry)
        if entry.source and entry.keys:
            raise Unfit("a source cannot change the record's keys")
        if entry.source:
            self.admit_source(entry.source)
        elif isinstance(entry.keys, Rotate):
            self._use(entry.keys.key)
            self.rotations += (head_of(entry),)
        elif isinstance(entry.keys, Enrol):
            self._enrol(entry.keys)
        elif isinstance(entry.keys, Revoke):
            self.sources[entry.keys.log] = self.source(entry.keys.log)._replace(revoked=True)
        self.own = own
        return self.frontier.append(bytes.fromhex(own.prev))

    def admit_run(self, leaves: Sequence[bytes]) -> list[bytes]:
        """For the writer, which has just sealed these, and has admitted their sources."""
        self.own = self.own._replace(size=self.size + len(leaves), prev=leaves[-1].hex())
        return [*map(self.frontier.append, leaves)]

    def source(self, origin: str) -> Chain:
        """Raises Unfit unless this source's key is in force."""
        chain = self.sources.get(origin)
        if chain is None:
            raise Unfit(f"{origin} is not enrolled")
        if chain.revoked:
            raise Unfit(f"the key of {origin} is revoked")
        return chain

    def admit_source(self, head: Head) -> None:
        chain = self.source(head.log).after(head)
        if isinstance(head.keys, Enrol | Revoke):
            raise Unfit("a source cannot have sources of its own")
        if isinstance(head.keys, Rotate):
            self._use(head.keys.key)
        self.sources[head.log] = chain

    def _enrol(self, enrol: Enrol) -> None:
        known = self.sources.get(enrol.log)
        if enrol.log == self.origin or (known and not known.revoked):
            raise Unfit(f"{enrol.log} has a key in force already")
        if known and enrol.index < known.size:
            raise Unfit(f"the entries of {enrol.log} before {known.size} are in it already")
        self._use(enrol.key)
        self.sources[enrol.log] = Chain(enrol.key, enrol.index, enrol.prev)

    def _use(self, key: str) -> None:
        if key in self._used_keys:
            raise Unfit(f"the key {key} has been used before, and a key serves only once")
        self._used_keys |= {key}

    def enrolment(self) -> Enrol:
        """What makes this log a source of another, from its next entry on."""
        return Enrol(log=self.origin, key=self.key, index=self.size, prev=self.own.prev)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.sources = dict(self.sources)
        twin.frontier = Frontier(self.size, self.frontier.subtrees)
        return twin

    def saved(self) -> SavedLog:
        return SavedLog(
            origin=self.origin,
            own=SavedChain(**self.own._asdict()),
            frontier=[subtree.hex() for subtree in self.frontier.subtrees],
            sources={name: SavedChain(**chain._asdict()) for name, chain in self.sources.items()},
            used_keys=sorted(self._used_keys),
            rotations=list(self.rotations),
        )

    @classmethod
    def resume(cls, saved: SavedLog) -> Self:
        state = cls(saved.origin, saved.own.key)
        state.own = Chain(**dict(saved.own))
        state.sources = {name: Chain(**dict(chain)) for name, chain in saved.sources.items()}
        state.rotations = tuple(saved.rotations)
        state.frontier = Frontier(saved.own.size, map(bytes.fromhex, saved.frontier))
        state._used_keys = frozenset(saved.used_keys)
        return state
