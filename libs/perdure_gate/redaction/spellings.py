"""The ways in which programs write a known value when they pass it on."""

import base64
import itertools
import json
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

_SHORTEST_PART = 8
"""Less of a value than this would also match text that has nothing to do with it."""


def spellings(value: str) -> Iterator[str]:
    yield from (value, value.strip(), quote(value), quote(value, safe=""), quote_plus(value))
    yield from (repr(value)[1:-1], repr(value.encode())[2:-1])
    as_header = value.encode().decode("latin-1")  # So most servers read one.
    for text, ascii_only in itertools.product((value, as_header), (True, False)):
        escaped = json.dumps(text, ensure_ascii=ascii_only)[1:-1]
        yield from (text, escaped, escaped.replace("/", "\\/"))
    # What is printed is logged a line at a time.
    parts = (*map(str.strip, value.splitlines()), *_in_base64(value.encode()))
    yield from (part for part in parts if len(part) >= _SHORTEST_PART)


def _in_base64(value: bytes) -> Iterator[str]:
    """The characters that depend on the value alone, for each offset at which it may begin."""
    for offset in range(3):
        first, last = (offset * 8 + 5) // 6, (offset + len(value)) * 8 // 6
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + value)[first:last].decode()
