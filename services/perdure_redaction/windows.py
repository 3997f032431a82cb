"""Cutting a text of any length into overlapping windows that a model can take."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from perdure_contracts import limits


class Tokenizing(Protocol):
    @property
    def room(self) -> int:
        """How many tokens a window may have."""

    def token_starts(self, text: str) -> Sequence[int]: ...


class Window(NamedTuple):
    start: int
    end: int
    own: range
    """The offsets at which it has more context than its neighbours. Each is in one window's."""
    tokens: int


def windows(text: str, model: Tokenizing) -> Iterator[Window]:
    """Only a window's worth is tokenized at a time, so a caller that stops early pays no more."""
    overlap = min(limits.WINDOW_OVERLAP_TOKENS, model.room // 4)
    start = owned = 0
    while True:
        piece = text[start : start + limits.WINDOW_CHARS]
        starts = [start + at for at in model.token_starts(piece)]
        end = starts[model.room] if len(starts) > model.room else start + len(piece)
        del starts[model.room :]
        if end == len(text):
            yield Window(start, end, range(owned, end), len(starts))
            return
        # A window of blanks has few tokens to step back by, and the next must still move on.
        back = starts[-overlap] if len(starts) > overlap else start
        following = _word_start(text, max(back, start + (end - start) // 4 + 1))
        middle = max(owned, (following + end) // 2)
        yield Window(start, end, range(owned, middle), len(starts))
        start, owned = max(following, start + 1), middle


def _word_start(text: str, at: int) -> int:
    """A little earlier, if that spares a word from being cut."""
    earliest = max(at - 16, 0)
    return next((n for n in range(at, earliest, -1) if not text[n - 1].isalnum()), at)
