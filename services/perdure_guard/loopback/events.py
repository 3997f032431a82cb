"""Server-sent events, cut apart without changing a byte."""

MEDIA_TYPE = "text/event-stream"

# A blank line ends an event. Each of these ends with one, whichever way the lines end.
_PAIRS = (b"\n\n", b"\n\r", b"\r\r")
_BOM = b"\xef\xbb\xbf"


class Splitter:
    def __init__(self) -> None:
        self.rest = bytearray()
        """The event that is not yet whole."""

    def feed(self, chunk: bytes) -> list[bytes]:
        """The events that the chunk completes, each with its blank line."""
        searched = max(0, len(self.rest) - 1)
        self.rest += chunk
        ends = sorted(end for pair in _PAIRS for end in self._ends(pair, searched))
        events, start = [], 0
        for end in ends:
            if end > start:
                events.append(bytes(self.rest[start:end]))
                start = end
        del self.rest[:start]
        return events

    def _ends(self, pair: bytes, start: int) -> list[int]:
        ends = []
        while (found := self.rest.find(pair, start)) >= 0:
            start = found + 2
            ends.append(start + self.rest.startswith(b"\r\n", found + 1))
        return ends


def fields_of(event: bytes) -> list[tuple[bytes, bytes]]:
    lines = (line.partition(b":") for line in event.removeprefix(_BOM).splitlines() if line)
    return [(name, value.removeprefix(b" ")) for name, _, value in lines]


def data_of(fields: list[tuple[bytes, bytes]]) -> bytes:
    return b"\n".join(value for name, value in fields if name == b"data")


def with_data(fields: list[tuple[bytes, bytes]], data: bytes) -> bytes:
    """The event with other data. It keeps its id, from which a client resumes."""
    kept = (b"%s: %s\n" % field for field in fields if field[0] != b"data")
    return b"%sdata: %s\n\n" % (b"".join(kept), data)
