"""Redacts a text of any length in windows, so that memory stays bounded."""

import codecs
from collections.abc import Callable, Iterable, Iterator

from perdure_contracts import limits
from perdure_gate.redaction.finders import is_blank, near
from perdure_gate.redaction.finds import Find, merged
from perdure_gate.redaction.framing import Place
from perdure_gate.redaction.search import Found, Search

Tag = Callable[[str, bytes], bytes]
"""The placeholder for a kind and a value."""

_EDGE_BYTES = 256
"""A find that ends this near to the end of a window may go on in the next."""


def replaced(
    data: bytes, finds: Iterable[Find], tag: Tag, kinds: set[str], start: int, end: int
) -> tuple[bytes, int]:
    """From `start` to `end`, or to the end of a find that lies across it, and where that is."""
    parts: list[bytes | memoryview] = []
    view = memoryview(data)
    for find, found in merged(finds):
        if find.start >= end:
            break
        if find.end > start:
            placeholder = tag(find.kind, find.value or data[find.start : find.end])
            parts += [view[start : find.start], find.quote, placeholder, find.quote]
            start = find.end
            kinds |= found
    return b"".join([*parts, view[start:end]]), max(start, end)


def _safe_end(data: bytes, end: int, found: Found) -> int:
    """No later than `end`, and where the next window, which keeps little, misses nothing."""
    behind = limits.REDACTION_BEHIND_BYTES // 2
    while end > 0 and is_blank(data[max(0, end - behind) : end]):
        end -= behind
    # A value's closing quote may be yet to come.
    last_line = data.rfind(b"\n") + 1
    opened = {at + 1 for quote in b"\"'`" if (at := data.rfind(quote, last_line)) >= 0}
    unfinished = (
        (find.start, len(data))
        for find in found.finds
        if find.end > len(data) - _EDGE_BYTES or find.start in opened
    )
    for start, stop in sorted([*unfinished, *(each[:2] for each in found.stretches)], reverse=True):
        if start < end < stop:
            end = start
    return end


class Stream:
    """Feed it chunks, then close it. Each step returns the bytes that are settled."""

    def __init__(self, search: Search, tag: Tag, place: Place | None = None) -> None:
        self.kinds: set[str] = set()
        self._search = search
        self._tag = tag
        self._place = place
        self._held = bytearray()
        self._given = 0
        self._put_off = 0
        """What the next window takes in besides. It doubles, so that the time stays linear."""

    def feed(self, chunk: bytes) -> bytes:
        return b"".join(self._windows(chunk))

    def whole(self, data: bytes) -> bytes:
        """Feed and close at once. With nothing to replace, it is not copied again."""
        settled = [*self._windows(data), self.close()]
        return b"".join(settled) if self.kinds else data

    def _windows(self, chunk: bytes) -> Iterator[bytes]:
        for at in range(0, len(chunk), limits.REDACTION_WINDOW_BYTES):
            self._held += memoryview(chunk)[at : at + limits.REDACTION_WINDOW_BYTES]
            if len(self._held) - self._given >= limits.REDACTION_WINDOW_BYTES + self._put_off:
                yield self._settle(len(self._held) - limits.REDACTION_VALUE_BYTES, may_wait=True)

    def pause(self) -> bytes:
        """The whole lines so far, for when the source is silent. An unfinished key stays behind."""
        end = self._held.rfind(b"\n") + 1
        begun = self._held.rfind(b"-----BEGIN ", self._given)
        if begun >= 0 and self._held.find(b"-----END ", begun, end) < 0:
            end = min(begun, end)
        return self._settle(end) if end > self._given else b""

    def close(self) -> bytes:
        return self._settle(len(self._held))

    def _settle(self, end: int, *, may_wait: bool = False) -> bytes:
        data = bytes(self._held)
        found = self._search(data, self._place)
        room = limits.REDACTION_BYTES - len(data)
        safe = max(self._given, _safe_end(data, end, found)) if may_wait and room >= 0 else end
        self._put_off, end = max(0, min(2 * (end - safe), end - safe + room)), safe
        settled, self._given = replaced(data, found.finds, self._tag, self.kinds, self._given, end)
        # Some of what has been given out is searched again, since it may announce a value.
        if (dropped := self._given - limits.REDACTION_BEHIND_BYTES) > 0:
            if data[dropped - 1] == ord("\\"):  # Half of an escape must not go.
                dropped -= (dropped - len(data[:dropped].rstrip(b"\\"))) % 2
            self._place = (self._place or Place.first(data)).moved(data, 0, dropped)
            del self._held[:dropped]
            self._given -= dropped
        return settled


def wide_encoding(head: bytes) -> str | None:
    """Which UTF-16 a text that begins so is in, by its byte-order mark or its zeros."""
    if near(r"\xff\xfe|(?:[\t-~]\0){4}").match(head):
        return "utf-16-le"
    return "utf-16-be" if near(r"\xfe\xff|(?:\0[\t-~]){4}").match(head) else None


class AnyStream:
    """A `Stream` that also reads UTF-16, as Windows programs write it, and keeps it so."""

    _HEAD_BYTES = 8

    def __init__(self, search: Search, tag: Tag) -> None:
        # All passes the plain stream too, since other bytes can begin as UTF-16 does.
        self._plain, self._wide = Stream(search, tag), Stream(search, tag)
        self._head: bytes | None = b""
        self._encoding = ""
        self._from_wide: codecs.IncrementalDecoder | None = None
        self._from_utf8 = codecs.getincrementaldecoder("utf-8")("surrogatepass")

    @property
    def findings(self) -> tuple[str, ...]:
        return tuple(sorted(self._plain.kinds | self._wide.kinds))

    def feed(self, chunk: bytes) -> bytes:
        if self._head is not None:
            self._head += chunk
            return self._begin() if len(self._head) >= self._HEAD_BYTES else b""
        if self._from_wide:
            text = self._from_wide.decode(chunk)
            chunk = self._widened(self._wide.feed(text.encode(errors="surrogatepass")))
        return self._plain.feed(chunk)

    def pause(self) -> bytes:
        """The whole lines so far, for when the source is silent."""
        settled = self._begin() if self._head and b"\n" in self._head else b""
        return settled if self._from_wide else settled + self._plain.pause()

    def close(self) -> bytes:
        settled = self._begin() if self._head else b""
        if self._from_wide:
            unfinished, _ = self._from_wide.getstate()
            settled += self._plain.feed(self._widened(self._wide.close()) + unfinished)
        return settled + self._plain.close()

    def _begin(self) -> bytes:
        head, self._head = self._head or b"", None
        if encoding := wide_encoding(head):
            self._encoding = encoding
            self._from_wide = codecs.getincrementaldecoder(encoding)("surrogatepass")
        return self.feed(head)

    def _widened(self, data: bytes) -> bytes:
        return self._from_utf8.decode(data).encode(self._encoding, "surrogatepass")
