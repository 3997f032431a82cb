"""Checking a log's signatures at the price of a few.

A signature vouches for its entry and, through `prev`, for all before it in the same chain. So only
the newest in each chain is checked. If that fails, the older ones show where the damage starts.
"""

from collections import defaultdict
from typing import NamedTuple

from perdure_contracts.ledger import Head
from perdure_ledger.entries import is_signature, message_of
from perdure_ledger.faults import Fault, Found, Kind, entries_named


class _Run(NamedTuple):
    """Entries of one chain, by their indexes in the record, of which only the last is signed."""

    first: int
    last: int
    line: int
    changes_keys: bool
    sig: str
    message: bytes
    key: str


class Window:
    """The signatures that have been read and not yet checked."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._runs: defaultdict[str, list[_Run]] = defaultdict(list)
        self.unsigned: dict[str, int] = {}
        """For each chain whose newest entries await a signature, the first of them."""

    def add(self, head: Head, key: str, index: int, line: int) -> None:
        if head.sig:
            first = self.unsigned.pop(head.log, index)
            # Not `head` itself: thousands of models would keep the garbage collector busy.
            run = _Run(first, index, line, bool(head.keys), head.sig, message_of(head), key)
            self._runs[head.log].append(run)
        else:
            self.unsigned.setdefault(head.log, index)

    def settle(self) -> None:
        """Raises Found. Call it at each change of keys: the new key cannot vouch for the old."""
        chains, self._runs = self._runs, defaultdict(list)
        if failed := _first_failed(chains.pop(self._origin, [])):
            raise Found(_changed(failed))
        for origin, runs in chains.items():
            if failed := _first_failed(runs):
                if runs[-1].changes_keys:
                    raise Found(_forged(origin, failed.first, runs[-1]))
                # Of an upload, the record checks only the last signature. So a bad one counts as
                # none, or else a single guard could make the whole record fail for ever.
                self.unsigned[origin] = failed.first


def _first_failed(runs: list[_Run]) -> _Run | None:
    failed = None
    for run in reversed(runs):
        if is_signature(run.sig, run.message, run.key):
            break
        failed = run
    return failed


def _changed(run: _Run) -> Fault:
    if run.first == run.last:
        detail = f"Entry {run.first} was changed: it is not what was signed at this place."
    else:
        detail = f"One of {entries_named(run.first, run.last)} was changed: their signature fails."
    return Fault(Kind.CHANGED, run.first, run.last, detail, run.line)


def _forged(origin: str, first: int, run: _Run) -> Fault:
    detail = f"Entry {run.last} changes the keys of {origin} without that source's signature."
    return Fault(Kind.FORGED, first, run.last, detail, run.line)
