"""Numbers, text, times and the like. Scalars come here only if JSON would not do them justice."""

import array
import base64
import re
import struct
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import PosixPath, PurePosixPath, PureWindowsPath
from typing import Any
from uuid import UUID, SafeUUID
from zoneinfo import ZoneInfo

from pydantic_core import MultiHostUrl, TzInfo, Url

from perdure._state.errors import Unfit
from perdure._state.kinds.kind import Kind, scalars

_SURROGATE = re.compile("([\ud800-\udfff])")
_DAY = ("year", "month", "day")
_CLOCK = ("hour", "minute", "second", "microsecond", "tzinfo", "fold")


def _of_fields(base: Any, *fields: str) -> Kind:
    """A type whose constructor takes what these attributes give."""
    descriptors = [getattr(base, field) for field in fields]

    def make(cls: type, parts: list[Any]) -> Any:
        named = {"fold": scalars(parts).pop()} if "fold" in fields else {}
        return base.__new__(cls, *scalars(parts), **named)

    return Kind(base.__name__, base, lambda v: [each.__get__(v) for each in descriptors], make)


def _as_text(base: Any, write: Callable[[Any], str], read: Callable[[str], object]) -> Kind:
    def make(cls: type, parts: list[Any]) -> Any:
        return base.__new__(cls, read(*parts))

    return Kind(base.__name__, base, lambda value: [write(value)], make, literal=True)


def _final(base: type, parts: Callable[[Any], Any], make: Callable[..., object]) -> Kind:
    return Kind(base.__name__, base, parts, lambda _, saved: make(*scalars(saved)), final=True)


def _split_text(text: str) -> list[str | int]:
    """Surrogates go as numbers: UTF-8 has none, and JSON would join two into one character."""
    pieces = _SURROGATE.split(str.__str__(text))
    return [ord(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def _join_text(cls: type[str], parts: list[Any]) -> str:
    return str.__new__(cls, "".join(chr(part) if type(part) is int else part for part in parts))


def _base64(data: Any) -> str:
    return base64.b64encode(data).decode()


def _bytes(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def _zone_key(zone: ZoneInfo) -> list[str]:
    if zone.key is None:
        raise Unfit("a time zone that was read from a file, and has no key")
    return [zone.key]


KINDS = (
    Kind("str", str, _split_text, _join_text, literal=True),
    _as_text(int, lambda value: hex(int.__index__(value)), lambda text: int(text, 16)),
    _as_text(
        float,
        lambda value: struct.pack(">d", value).hex(),
        lambda text: struct.unpack(">d", bytes.fromhex(text))[0],
    ),
    _as_text(bytes, _base64, _bytes),
    _as_text(Decimal, Decimal.__str__, str),
    Kind(
        "bytearray",
        bytearray,
        lambda value: [_base64(value)],
        fill=lambda value, parts: bytearray.__init__(value, _bytes(*parts)),
        literal=True,
    ),
    _of_fields(complex, "real", "imag"),
    _of_fields(range, "start", "stop", "step"),
    _of_fields(date, *_DAY),
    _of_fields(time, *_CLOCK),
    _of_fields(datetime, *_DAY, *_CLOCK),
    _of_fields(timedelta, "days", "seconds", "microseconds"),
    _final(timezone, lambda zone: zone.__getinitargs__(), timezone),
    _final(ZoneInfo, _zone_key, ZoneInfo),
    _final(TzInfo, lambda zone: [zone.utcoffset(None).total_seconds()], TzInfo),
    _final(Fraction, Fraction.as_integer_ratio, Fraction),
    _final(
        UUID,
        lambda value: [str(value), value.is_safe.value],
        lambda text, safe: UUID(text, is_safe=SafeUUID(safe)),
    ),
    _final(re.Pattern, lambda value: [value.pattern, value.flags], re.compile),
    _final(array.array, lambda value: [value.typecode, value.tobytes()], array.array),
    *(
        _final(base, lambda path: [str(path)], base)
        for base in (PosixPath, PurePosixPath, PureWindowsPath)
    ),
    *(
        _final(
            base, lambda url: [str(url)], lambda text, cls=base: cls(text, preserve_empty_path=True)
        )
        for base in (Url, MultiHostUrl)
    ),
)
