"""Reading clients' JSON, in which any field may be absent or of another type."""

import json
import re
from typing import Any

from perdure_contracts import limits
from perdure_contracts.crowding import TOO_MANY, is_crowded

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_TOO_DEEP = f"it is nested more than {limits.HOOK_PAYLOAD_DEPTH} deep"


class TooMuch(Exception):
    """Its text says which limit is passed."""


def loads(source: str) -> Any:
    """Whatever valid JSON an agent makes up is either read or `TooMuch`, never a fault."""
    if is_crowded(source):
        raise TooMuch(f"it holds {TOO_MANY}")
    try:
        value = json.loads(source, strict=False, parse_int=_integer)
        if source.count("[") + source.count("{") > limits.HOOK_PAYLOAD_DEPTH:
            _check_depth(value)
        if _SURROGATE.search(source):
            # A lone one cannot be encoded, and so could be neither searched nor stored.
            whole = json.dumps(value, ensure_ascii=False).encode(errors="replace")
            value = json.loads(whole, strict=False)
    except RecursionError:
        raise TooMuch(_TOO_DEEP) from None
    return value


def dumps(value: Any) -> str:
    """With null for NaN and infinity, since a client ignores an answer that is not strict JSON."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def text(source: object, *keys: str) -> str:
    """The first of these keys that holds any."""
    values = map(source.get, keys) if isinstance(source, dict) else ()
    return next((value for value in values if isinstance(value, str) and value), "")


def first(source: dict[str, Any], *keys: str) -> Any:
    return next((source[key] for key in keys if source.get(key) is not None), None)


def first_text(items: object) -> str:
    return items[0] if isinstance(items, list) and items and isinstance(items[0], str) else ""


def unpacked(value: Any) -> Any:
    """Some clients send an object or a list as its JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return loads(value)
        except ValueError:
            return value
    return value


def arguments(value: Any) -> dict[str, Any]:
    value = unpacked(value)
    if isinstance(value, dict):
        return value
    return {} if value is None else {"input": value}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) < limits.HOOK_INTEGER_DIGITS else float(digits)


def _check_depth(value: object) -> None:
    level: list[Any] = [[value]]
    for _ in range(limits.HOOK_PAYLOAD_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
        if not level:
            return
    raise TooMuch(_TOO_DEEP)
