"""The text of an entry that a search looks in, and the same folding for what it looks for."""

import json
import re
from collections.abc import Iterator

from pydantic import BaseModel

from perdure_contracts.entries import Entry
from perdure_contracts.payloads import Blob

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_BETWEEN_FIELDS = b"\xff"
"""UTF-8 never holds this byte, so no match spans two fields."""


def fold(text: str) -> bytes:
    return text.casefold().encode(errors="surrogatepass")


def words_of(entry: Entry) -> bytes:
    return _BETWEEN_FIELDS.join(map(fold, _texts(entry, entry.PAYLOADS)))


def _texts(value: object, payloads: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, BaseModel) and not isinstance(value, Blob):
        for field, part in vars(value).items():
            if isinstance(part, str):
                yield _unescaped(part) if field in payloads else part
            elif part is not None and not isinstance(part, int):
                yield from _texts(part)


def _unescaped(payload: str) -> str:
    """JSON text with its strings as their author wrote them, however they were escaped."""
    return _ESCAPES.sub(lambda escapes: str(json.loads(f'"{escapes[0]}"')), payload)
