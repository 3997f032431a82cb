"""The functions of CEL's strings extension. Offsets count code points, as Python's do."""

from typing import Any

from perdure_gate.cel.scope import Unevaluable, mismatch, steps_for, weight

# Unicode's White_Space. `str.strip` would also take U+001C to U+001F.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def encoded(text: str) -> bytes:
    """JSON can hold half a character, and such a call must still be judged."""
    return text.encode("utf-8", "surrogatepass")


def lower_ascii(text: str) -> str:
    return encoded(text).lower().decode("utf-8", "surrogatepass")


def upper_ascii(text: str) -> str:
    return encoded(text).upper().decode("utf-8", "surrogatepass")


def trim(text: str) -> str:
    return text.strip(_SPACES)


def char_at(text: str, offset: int) -> str:
    return text[_within(text, offset) : offset + 1]


def index_of(text: str, part: str, offset: int = 0) -> int:
    return text.find(part, _within(text, offset))


def last_index_of(text: str, part: str, offset: int | None = None) -> int:
    """It searches forwards in the reverse, because `str.rfind` can take quadratic time."""
    if offset is not None:
        text = text[: _within(text, offset) + len(part)]
    from_end = text[::-1].find(part[::-1])
    return from_end if from_end < 0 else len(text) - from_end - len(part)


def substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else _within(text, end)
    if _within(text, start) > end:
        raise Unevaluable("a substring ends before it begins")
    return text[start:end]


def replace(text: str, old: str, new: str, count: int = -1) -> str:
    return text.replace(old, new, max(-1, min(count, len(text) + 1)))


def replace_cost(text: str, old: str, new: str, count: int = -1) -> int:
    return weight(text) + steps_for(text.count(old) * (1 + len(new)))


def split(text: str, separator: str, count: int = -1) -> list[str]:
    if count == 0:
        return []
    cuts = len(text) if count < 0 else min(count - 1, len(text))
    if separator:
        return text.split(separator, cuts)
    cuts = max(0, min(cuts, len(text) - 1))
    return [*text[:cuts], text[cuts:]]


def split_cost(text: str, separator: str, count: int = -1) -> int:
    return weight(text) + text.count(separator)


def join(items: list[Any], separator: str = "") -> str:
    try:
        return separator.join(items)
    except TypeError:
        raise mismatch("join", next(item for item in items if type(item) is not str)) from None


def join_cost(items: list[Any], separator: str = "") -> int:
    return len(items) + weight(*items) + steps_for(len(items) * len(separator))


def _within(text: str, offset: int) -> int:
    if not 0 <= offset <= len(text):
        raise Unevaluable("an offset lies outside its string")
    return offset
