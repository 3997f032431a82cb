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


def _texts(model: BaseModel, payloads: tuple[str, ...] = ()) -> Iterator[str]:
    for field, value in vars(model).items():
        if isinstance(value, str):
            yield _unescaped(value) if field in payloads else value
        elif isinstance(value, BaseModel) and not isinstance(value, Blob):
            yield from _texts(value)


def _unescaped(payload: str) -> str:
    """JSON text with its strings as their author wrote them, however they were escaped."""
    return _ESCAPES.sub(lambda escapes: str(json.loads(f'"{escapes[0]}"')), payload)
