"""Counting the values in JSON without reading it, since each takes many times its text in memory.

Standard library only: a hook uses it.
"""

from perdure_contracts import limits

TOO_MANY = f"more than {limits.JSON_VALUES:,} values"


def is_crowded(json: str | bytes) -> bool:
    """Each value but the first follows a comma or an opening bracket that is outside any string."""
    if len(json) <= limits.JSON_VALUES:
        return False
    data = json.encode(errors="replace") if isinstance(json, str) else json
    if _marks(data) < limits.JSON_VALUES:
        return False
    data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = quotes = 0
    for start in range(0, len(data), limits.MIB):
        pieces = data[start : start + limits.MIB].split(b'"')
        marks += _marks(b"".join(pieces[quotes % 2 :: 2]))
        quotes += len(pieces) - 1
    return marks >= limits.JSON_VALUES


def _marks(data: bytes) -> int:
    return sum(map(data.count, b",[{"))
