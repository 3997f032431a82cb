"""The text of an entry that a search looks in, and the same folding for what it looks for."""

import json
import re
from typing import Any

from pydantic import BaseModel

from perdure_contracts.entries import Entry
from perdure_contracts.payloads import Blob

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_BETWEEN_FIELDS = b"\xff"
"""UTF-8 never holds this byte, so no match spans two fields."""


def fold(text: str) -> bytes:
    return text.casefold().encode(errors="surrogatepass")


def words_of(entry: Entry) -> bytes:
    texts: list[str] = []
    _gather(vars(entry), entry.PAYLOADS, texts)
    return _BETWEEN_FIELDS.join(map(fold, texts))


def _gather(fields: dict[Any, object], payloads: tuple[str, ...], texts: list[str]) -> None:
    for field, value in fields.items():
        if isinstance(value, str):
            texts.append(_unescaped(value) if field in payloads and "\\" in value else value)
        elif value is None or isinstance(value, int):
            continue
        elif isinstance(value, tuple | list):
            _gather(dict(enumerate(value)), (), texts)
        elif isinstance(value, BaseModel) and not isinstance(value, Blob):
            _gather(vars(value), (), texts)


def _unescaped(payload: str) -> str:
    """JSON text with its strings as their author wrote them, however they were escaped."""
    return _ESCAPES.sub(lambda escapes: str(json.loads(f'"{escapes[0]}"')), payload)
