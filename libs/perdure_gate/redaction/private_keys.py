"""Private keys, in PEM (also cut short, or in base64 once more), OpenPGP's armour and PuTTY's."""

import base64
from collections.abc import Iterator

from perdure_contracts import limits
from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import Find

_KIND = "private_key"
_LABEL = "[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_LINES = r"(?>\s++[0-9A-Za-z+/=]{16,}+)++(?:\s++[0-9A-Za-z+/=]++(?=[\r\n\0\"]|\Z))?"
_HEADERS = r"(?:\s++[A-Za-z-]{1,20}: [ -~]{1,100}+){0,4}"


def finders() -> Iterator[Finder]:
    yield Finder(f"-{{4,5}} ?BEGIN {_LABEL}", _pem, cue="PRIVATE KEY")
    yield Finder(r"Private-Lines: \d{1,3}", _putty)
    yield Finder("LS0tLS1CRUdJTi[0-9A-Za-z+/]{100,}=*", _encoded_pem, cue="LS0tLS1CRUdJTi")


def _pem(data: bytes, start: int, end: int) -> Iterator[Find]:
    marker = near(r"---- ?(?:BEGIN|END) ").search(data, end, end + limits.SECRET_BYTES)
    last = marker and near(f"---- ?END {_LABEL}").match(data, marker.start())
    if last and _is_key(data[end : last.start()]):
        yield Find(start, last.end(), _KIND)
    elif lines := near(_HEADERS + _LINES).match(data, end):
        yield Find(start, lines.end(), _KIND)


def _is_key(body: bytes) -> bool:
    """A program that reads keys has both markers too, with code between them."""
    return bool(
        near(r"[0-9A-Za-z+/]{40}").search(body)
        or near(r"(?>[\s.-]|\\+[nr])*+[0-9A-Za-z+/]{8}[0-9A-Za-z+/=\s\\.-]*+").fullmatch(body)
    )


def _putty(data: bytes, start: int, end: int) -> Iterator[Find]:
    if lines := near(rf"(?=\s++()){_LINES}").match(data, end):
        yield Find(lines.start(1), lines.end(), _KIND)


def _encoded_pem(data: bytes, start: int, end: int) -> Iterator[Find]:
    if b"PRIVATE KEY" in base64.b64decode(data[start : start + 64]):
        yield Find(start, end, _KIND)
