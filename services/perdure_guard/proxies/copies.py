"""The copy of a body that is kept as it passes, and reading it afterwards."""

import contextlib
import json
import zlib
from collections.abc import Iterator
from typing import Any

from perdure_contracts import limits
from perdure_contracts.crowding import is_crowded
from perdure_guard.loopback import events

READABLE_ENCODINGS = ("gzip", "deflate", "identity")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Copy:
    def __init__(self, headers: dict[str, str]) -> None:
        self.size = 0
        self._encoding = headers.get("content-encoding", "identity").strip().lower()
        self._is_stream = events.MEDIA_TYPE in headers.get("content-type", "").lower()
        self._chunks: list[bytes] = []

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size <= limits.PROXY_COPY_BYTES:
            self._chunks.append(chunk)

    @property
    def kept(self) -> int:
        return min(self.size, limits.PROXY_COPY_BYTES) if self._chunks else 0

    def drop(self) -> None:
        self._chunks = []

    def values(self, keys: list[bytes]) -> Iterator[Any]:
        """The JSON in it: its events, the items of its array, or itself. `keys` are taken out."""
        if is_crowded(body := self._decoded()):
            return
        for key in keys:
            body = body.replace(key, b"[key]")
        texts = [body]
        if self._is_stream:
            splitter = events.Splitter()
            whole = [*splitter.feed(body), bytes(splitter.rest)]
            data = (events.data_of(events.fields_of(event)) for event in whole)
            # A stray quote in one event hides the values of the next from the count of the whole.
            texts = [each for each in data if not is_crowded(each)]
        for text in texts:
            with contextlib.suppress(ValueError, RecursionError):
                value = json.loads(text)
                yield from value if isinstance(value, list) else (value,)

    def _decoded(self) -> bytes:
        body = b"".join(self._chunks)
        if self._encoding == "identity":
            return body
        if self._encoding in READABLE_ENCODINGS:
            # Some servers send deflate without its header.
            for window in (_GZIP_OR_ZLIB, -zlib.MAX_WBITS):
                with contextlib.suppress(zlib.error):
                    return zlib.decompressobj(window).decompress(body, limits.PROXY_COPY_BYTES)
        return b""
