"""Picking one invocation's progress out of its agent's log."""

from perdure_contracts.entries import (
    Begin,
    Branch,
    Cancel,
    Entry,
    Finish,
    Invoke,
    Report,
    Unschedule,
)


class Trail:
    """Follows the invocation that has `key`, and was accepted or scheduled at `index`."""

    def __init__(self, key: str, index: int, after: int | None) -> None:
        self._key = key
        self._index = index
        # Whoever resumes has had a report, and only an invocation that has begun makes one.
        self._begun = after is not None
        self.since = index if after is None else max(index, after + 1)
        """The first entry that matters."""
        self.over = False
        """Whether the entry that ends the invocation has been seen."""

    def see(self, entry: Entry) -> Report | None:
        """Take the next entry. Give it back if it is one of the invocation's reports."""
        match entry:
            case Report(invocation=self._index):
                return entry
            case Invoke(key=self._key):
                self._index, self._begun, self.over = entry.index, False, False
            case Branch(key=self._key):
                self._index, self._begun, self.over = entry.index, True, False
            case Begin(invocation=self._index):
                self._begun = True
            case Cancel(invocation=self._index) if not self._begun:
                self.over = True
            case Finish(invocation=self._index) | Unschedule(id=self._key) | Branch():
                self.over = True
        return None
