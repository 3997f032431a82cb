"""Checking a log's signatures at the price of a few.

A signature vouches for its run and, through `prev`, for all before it in the same chain. So only
the newest in each chain is checked. If that fails, the older ones show where the damage starts.
"""

from collections import defaultdict
from typing import NamedTuple

from perdure_contracts.ledger import Head
from perdure_ledger.entries import is_signature, message_of
from perdure_ledger.faults import Fault, Found, Kind


class _Signature(NamedTuple):
    first: int
    """The index in the record of the first entry of its chain that rests on it."""
    at: int
    line: int
    changes_keys: bool
    sig: str
    message: bytes
    key: str


class Window:
    """The signatures that have been read and not yet checked."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._unchecked: defaultdict[str, list[_Signature]] = defaultdict(list)
        self.unsigned: dict[str, int] = {}
        """For each source whose newest entries await a good signature, the first of them."""

    def add(self, head: Head, key: str, index: int, line: int) -> None:
        if head.sig:
            first = self.unsigned.pop(head.log, index)
            # Not `head` itself: thousands of models would keep the garbage collector busy.
            signed = head.sig, message_of(head), key
            signature = _Signature(first, index, line, bool(head.keys), *signed)
            self._unchecked[head.log].append(signature)

    def settle(self) -> None:
        """Raises Found. Call it at each change of keys: the new key cannot vouch for the old."""
        chains, self._unchecked = self._unchecked, defaultdict(list)
        if failed := _first_failed(chains.pop(self._origin, [])):
            detail = f"Entry {failed.at} was changed: it is not what was signed at this place."
            raise Found(Fault(Kind.CHANGED, failed.at, failed.at, detail, failed.line))
        for origin, signatures in chains.items():
            if failed := _first_failed(signatures):
                if signatures[-1].changes_keys:
                    raise Found(_forged(origin, failed.first, signatures[-1]))
                # Of an upload, the record checks only the last signature. So a later one may make
                # up for a bad one, or else a single guard could make the record fail for ever.
                self.unsigned[origin] = failed.first


def _first_failed(signatures: list[_Signature]) -> _Signature | None:
    failed = None
    for signature in reversed(signatures):
        if is_signature(signature.sig, signature.message, signature.key):
            break
        failed = signature
    return failed


def _forged(origin: str, first: int, change: _Signature) -> Fault:
    detail = f"Entry {change.at} changes the keys of {origin} without that source's signature."
    return Fault(Kind.FORGED, first, change.at, detail, change.line)
