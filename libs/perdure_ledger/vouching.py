"""Checking a log's signatures at the price of a few.

A signature vouches for its entry and, through `prev`, for all before it in the same chain. So only
the newest in each chain is checked. If that fails, the older ones show where the damage starts.
"""

from collections import defaultdict
from typing import NamedTuple

from perdure_contracts.ledger import Head
from perdure_ledger.entries import is_signed_by
from perdure_ledger.faults import Fault, Found, Kind, entries_named


class _Run(NamedTuple):
    """Entries of one chain, by their indexes in the record, of which only the last is signed."""

    first: int
    last: int
    line: int
    head: Head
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
            self._runs[head.log].append(_Run(first, index, line, head, key))
        else:
            self.unsigned.setdefault(head.log, index)

    def settle(self) -> None:
        """Raises Found. Call it at each change of keys: the new key cannot vouch for the old."""
        chains, self._runs = self._runs, defaultdict(list)
        if failed := [run for runs in chains.values() if (run := _first_failed(runs))]:
            # A source is to blame only where the record's own signature holds.
            own = [run for run in failed if run.head.log == self._origin]
            bound = own[0].first if own else float("inf")
            forged = [run for run in failed if run.last < bound]
            raise Found(_forged(min(forged)) if forged else _changed(own[0]))


def _first_failed(runs: list[_Run]) -> _Run | None:
    failed = None
    for run in reversed(runs):
        if is_signed_by(run.head, run.key):
            break
        failed = run
    return failed


def _changed(run: _Run) -> Fault:
    if run.first == run.last:
        detail = f"Entry {run.first} was changed: it is not what was signed at this place."
    else:
        detail = f"One of {entries_named(run.first, run.last)} was changed: their signature fails."
    return Fault(Kind.CHANGED, run.first, run.last, detail, run.line)


def _forged(run: _Run) -> Fault:
    detail = (
        f"What the record says came from {run.head.log} in {entries_named(run.first, run.last)} "
        "is not signed by that source's key."
    )
    return Fault(Kind.FORGED, run.first, run.last, detail, run.line)
