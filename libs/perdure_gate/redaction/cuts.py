"""Texts that lost their middle before they were searched, as a long error does in its worker.

A secret that lay across the cut has left a piece which no pattern knows, or a value without the
name that gave it away. So, after the search, what touches the cut goes too.
"""

import re

from perdure_contracts import limits

_SIGN = " characters left out]"
_CUT = re.compile(rf" \[(\d{{1,15}}){re.escape(_SIGN)} ")
"""As `payloads.storable` leaves it."""
_IN_WORD = r"[!#-&(-+\--~]"
"""A token may be of any length, but it has no space, quote or comma."""
_WORD = re.compile(f"{_IN_WORD}*+")
_BASE64 = "[0-9A-Za-z+/=]"
_BREAK = r"(?>\s|\\++[nr])++"
_REST = re.compile(
    rf"{_IN_WORD}*+(?>{_BREAK}{_BASE64}{{16,}}+)*+(?:{_BREAK}{_BASE64}++(?={_BREAK}-{{4}}))?"
)
"""The word, and then the lines of a private key whose first line is lost."""


def was_cut(text: str) -> bool:
    return _SIGN in text


def widened(text: str) -> str:
    """For a text that has been redacted. No placeholder is split, since each is one word."""
    if not was_cut(text):
        return text
    before, *rest = _CUT.split(text)
    parts, lost = list[str](), 0
    for count, after in zip(rest[::2], rest[1::2], strict=True):
        if kept := _without_end(before):
            parts += (_mark(lost), kept) if lost else (kept,)
            lost = 0
        tail = _without_start(after)
        lost += len(before) - len(kept) + int(count) + len(after) - len(tail)
        before = tail
    return "".join([*parts, _mark(lost), before]) if rest else text


def _mark(lost: int) -> str:
    """In other words than a cut that is still to be widened."""
    return f" [{lost} characters dropped] "


def _without_start(text: str) -> str:
    return _REST.sub("", text[limits.CUT_MARGIN_CHARS :], count=1)


def _without_end(text: str) -> str:
    return _WORD.sub("", text[: -limits.CUT_MARGIN_CHARS][::-1], count=1)[::-1]
