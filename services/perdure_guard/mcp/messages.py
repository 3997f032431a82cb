"""Reading JSON-RPC so that the other side cannot read it differently.

A message is passed on as the bytes that came. That is sound only if every parser finds the same in
them, and parsers differ: some keep the first of two equal keys, and Go's ignores their case.
"""

import json
import math
import re
from typing import Any, NoReturn

from perdure_contracts import limits, mcp
from perdure_contracts.crowding import TOO_MANY, is_crowded
from perdure_contracts.mcp import ErrorCode, Fault, Json

Key = str | int | float
"""A request's id, in the form in which answers are matched to it."""

TOO_LARGE = (
    f"is larger than the guard can check: over {limits.MCP_MESSAGE_BYTES:,} bytes, or {TOO_MANY}"
)

_ENVELOPE = frozenset({"jsonrpc", "id", "method", "params", "result", "error"})
_OF_A_CALL = frozenset({"name", "arguments", "task", "_meta"})
_INTEGER = re.compile(r"-?[0-9]{1,30}")


def from_client(raw: bytes) -> Json | list[Json]:
    """A message or a batch. Anything that is open to two readings is a `Fault`."""
    if is_crowded(raw):
        raise invalid(f"The message holds {TOO_MANY}. Send less.")
    try:
        body: Json | list[Json] = _STRICT.decode(raw.decode())
    except (ValueError, RecursionError) as error:
        text = f"The message is not JSON in UTF-8: {error}. Correct it, and send it again."
        raise Fault(ErrorCode.PARSE, text) from None
    if isinstance(body, list) and len(body) > limits.MCP_BATCH_MESSAGES:
        raise invalid(f"A batch may hold {limits.MCP_BATCH_MESSAGES} messages. Send fewer.")
    for message in each(body):
        _check_envelope(message)
        if message.get("method") == mcp.CALL:
            _check_call(message)
    return body


def from_server(raw: bytes) -> tuple[Json | list[Json], bytes] | None:
    """A message or a batch, and bytes that say only that. Nothing, if it is neither."""
    try:
        body = _STRICT.decode(raw.decode())
    except (Fault, ValueError, RecursionError):
        # A careless server must go on working, so the client is given our reading of it.
        if (body := loosely(raw)) is None:
            return None
        raw = mcp.encode(body)
    try:
        for message in each(body):
            _check_envelope(message)
    except Fault:
        return None
    return body, raw


def loosely(raw: bytes) -> Any:
    if is_crowded(raw):
        return None
    try:
        return json.loads(raw.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        return None


def each(body: Json | list[Json]) -> list[Json]:
    return body if isinstance(body, list) else [body]


def is_request(message: Json) -> bool:
    return "method" in message and key_of(message.get("id")) is not None


def key_of(identifier: object) -> Key | None:
    """Some clients take an answer with the id "7" for the answer to request 7."""
    if isinstance(identifier, str):
        return int(identifier) if _INTEGER.fullmatch(identifier) else identifier
    if isinstance(identifier, int | float) and not isinstance(identifier, bool):
        return identifier
    return None


def fold(name: str) -> str:
    """The same for any two names that some parser would take for one."""
    return name.partition("\0")[0].upper().casefold()


def invalid(text: str) -> Fault:
    return Fault(ErrorCode.INVALID_REQUEST, text)


def _check_envelope(message: object) -> None:
    if not isinstance(message, dict):
        raise invalid("A JSON-RPC message is an object. Send one, or an array of them.")
    _check_spelling(message, _ENVELOPE)
    method = message.get("method", "")
    if not isinstance(method, str) or (method != mcp.CALL and fold(method).strip() == mcp.CALL):
        raise invalid(f'The method is not spelt as the protocol has it. Write "{mcp.CALL}".')


def _check_call(message: Json) -> None:
    if not mcp.is_id(message.get("id")):
        raise invalid("A tool call needs an id, so that it can be answered. Give it one.")
    params = mcp.part(message, "params")
    _check_spelling(params, _OF_A_CALL)
    name, arguments = params.get("name"), params.get("arguments")
    if not isinstance(name, str) or "\0" in name or not isinstance(arguments, dict | None):
        text = 'The params of a tool call are {"name": text, "arguments": an object}. Send that.'
        raise Fault(ErrorCode.INVALID_PARAMS, text)


def _check_spelling(fields: Json, known: frozenset[str]) -> None:
    for name in fields.keys() - known:
        if (folded := fold(name)) in known:
            raise invalid(f'A key is not spelt as the protocol has it. Write "{folded}".')


def _distinct(pairs: list[tuple[str, Any]]) -> Json:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise invalid("An object in the message has one key twice. Send each key once.")
    return fields


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        _no_number(text[:20])
    return number


def _no_number(text: str) -> NoReturn:
    raise ValueError(f"{text} is no number that JSON can carry")


_STRICT = json.JSONDecoder(
    object_pairs_hook=_distinct, parse_float=_finite, parse_constant=_no_number
)
