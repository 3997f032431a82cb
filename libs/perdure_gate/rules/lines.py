"""A call as a person writes one: a line of JSON that may leave out everything but the tool."""

import json
from typing import Any

from pydantic import BaseModel, ValidationError

from perdure_contracts import limits
from perdure_contracts.calls import Call
from perdure_contracts.names import suggest
from perdure_contracts.problems import Code, Refusal
from perdure_gate.documents.keys import is_model, without_none
from perdure_gate.documents.report import spell
from perdure_gate.quoting import quoted

_SHAPE = 'Write {"tool": {"name": "Bash", "kind": "shell"}, "args": {"command": "ls"}}.'


def read_call(line: str, home: str) -> Call:
    """`home` is the user's, unless the call says. A refusal repeats none of the call's values."""
    if len(line) > limits.HOOK_PAYLOAD_BYTES:
        raise Refusal(Code.TOO_LARGE, f"A call may take {limits.HOOK_PAYLOAD_BYTES:,} characters.")
    try:
        fields = json.loads(line.encode())  # Which bytes that were not UTF-8 do not survive.
    except json.JSONDecodeError as error:
        raise Refusal(Code.MALFORMED, f"Column {error.colno} is not JSON. {_SHAPE}") from None
    except (ValueError, RecursionError):
        fault = "This is not UTF-8, is nested too deep, or holds too long a number."
        raise Refusal(Code.MALFORMED, fault) from None
    if not isinstance(fields, dict):
        raise Refusal(Code.INVALID, f"A call is a JSON object. {_SHAPE}")
    _refuse_unknown_keys(fields, Call)
    try:
        call = Call.model_validate(fields)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        raise Refusal(Code.INVALID, f"{spell(first['loc'])}: {first['msg']}. {_SHAPE}") from None
    call.user.home = call.user.home or home
    return call


def _refuse_unknown_keys(fields: dict[str, Any], model: type[BaseModel]) -> None:
    """A contract ignores them, and a call with "arg" for "args" would be allowed."""
    for key, value in fields.items():
        if key not in model.model_fields:
            fault = f"A call has no key {quoted(key)} here. {suggest(key, model.model_fields)}"
            raise Refusal(Code.INVALID, fault)
        inner = without_none(model.model_fields[key].annotation)
        if is_model(inner) and isinstance(value, dict):
            _refuse_unknown_keys(value, inner)
