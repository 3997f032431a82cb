"""RFC 8785 canonical JSON, and what becomes of the values that it cannot hold."""

import contextlib
import json
import re
from typing import Any

import orjson
import rfc8785

from perdure_contracts import limits

_EXACT = 2**53
_NUMBER = "$number"
_MARKED = re.compile(r"NaN|-?Infinity|-?\d{16,4000}|-?0x[0-9a-f]+|-?\d[\d.]*e\+\d+|-?\d{16}\.0")
_DECIMAL_BITS = 10_000  # Python refuses to write much longer integers in decimal.
_EXACTLY = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER
_EXACTLY |= orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_DATACLASS
_SKELETON = bytes.maketrans(b",[e", b"::."), b"-0123456789"
"""Translated so, each float begins with `:.`."""


def canonical(value: object) -> bytes:
    """Raises ValueError for what RFC 8785 cannot write. It can write whatever `storable` gives."""
    try:
        return _if_plain(value) or rfc8785.dumps(value)  # type: ignore[arg-type]
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def canonical_body(body: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    """`storable(body)` and its canonical form. Few bodies need the copy that `storable` makes."""
    if written := _if_plain(body):
        return body, written
    kept = storable(body)
    return kept, canonical(kept)


def _if_plain(value: object) -> bytes | None:
    """Written by orjson, which is many times as fast, if that is sure to give the same."""
    try:
        written = orjson.dumps(value, option=_EXACTLY)
    except TypeError:  # Such as a lone surrogate, or an integer that is too large.
        return None
    is_shallow = written.count(b"{") + written.count(b"[") <= limits.RECORD_DEPTH
    if is_shallow and written.isascii():
        skeleton = b":" + written.translate(*_SKELETON)
        if b":." not in skeleton and b":null" not in skeleton:  # orjson writes NaN as null.
            return written
    return written if _is_plain((value,), limits.RECORD_DEPTH) else None


def _is_plain(values: Any, depth: int) -> bool:
    """Whether orjson writes these as RFC 8785 does.

    They differ in how some floats look, and in the order of names beyond U+FFFF.
    """
    for value in values:
        kind = type(value)
        if kind is str or value is None or kind is bool:
            continue
        if kind is dict:
            plain = depth and _sort_alike(value) and _is_plain(value.values(), depth - 1)
        elif kind is list:
            plain = depth and (not value or _is_plain(value, depth - 1))
        elif kind is int:
            plain = -_EXACT < value < _EXACT
        else:
            plain = kind is float and 1e-4 <= abs(value) < _EXACT and not value.is_integer()
        if not plain:
            return False
    return True


def _sort_alike(names: Any) -> bool:
    try:
        joined = "".join(names)
    except TypeError:
        return False
    return joined.isascii() or max(joined) <= "\uffff"


def storable(value: Any, depth: int = limits.RECORD_DEPTH) -> Any:
    """`value`, with a visible mark in place of each thing that canonical JSON cannot hold.

    Doing this twice changes nothing more.
    """
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float) and -_EXACT < value < _EXACT:
        return value
    if not depth:
        return "[nested too deeply]"
    if isinstance(value, int | float):
        huge = isinstance(value, int) and value.bit_length() > _DECIMAL_BITS
        return {_NUMBER: f"{value:#x}" if huge else json.dumps(value)}
    if isinstance(value, list | tuple):
        return [storable(item, depth - 1) for item in value]
    if not isinstance(value, dict) or not all(isinstance(name, str) for name in value):
        raise TypeError(f"this {type(value).__name__} is not JSON")
    kept: dict[str, Any] = {}
    for name, item in value.items():
        written = storable(name)
        while written != name and (written in value or written in kept):
            written += "_"
        kept[written] = storable(item, depth - 1)
    return kept


def restored(value: Any) -> Any:
    """`value`, with the numbers that `storable` marked as numbers again."""
    if isinstance(value, list):
        return [restored(item) for item in value]
    if not isinstance(value, dict):
        return value
    text = value.get(_NUMBER)
    if len(value) == 1 and isinstance(text, str) and _MARKED.fullmatch(text):
        try:
            return int(text, 16) if "x" in text else json.loads(text)
        except ValueError:
            return value
    return {name: restored(item) for name, item in value.items()}


def parse(text: str) -> Any:
    """Like json.loads, but a name given twice is a ValueError: readers differ on which counts."""
    with contextlib.suppress(ValueError, TypeError):
        # What is written back just as it came, as our own lines are, has no name twice.
        if orjson.dumps(value := orjson.loads(text)) == text.rstrip("\n").encode():
            return value
    try:
        return _decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object in it has the same name twice")
    return members


_decode = json.JSONDecoder(object_pairs_hook=_object).decode
