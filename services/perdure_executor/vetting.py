"""What a worker may put in a log. An honest one never fails these checks."""

import json

import pydantic_core

from perdure_contracts import limits
from perdure_contracts.entries import Abandon, Finish, Note, Output, Remark, Report, Start
from perdure_contracts.executor_api import PromiseRequest
from perdure_contracts.payloads import Payload, Result, exceeds, excess_of
from perdure_contracts.web import RequestDigest
from perdure_replay.state import AgentState

# `payloads.storable` cuts text to its limit, and may then spell out each character in six.
_TEXT_CHARS = 7 * max(limits.NOTE_CHARS, limits.ERROR_CHARS)
_OUTPUTS = 2 * limits.OPEN_CALLS + limits.NOTES_AT_ONCE + limits.REPORTS_AT_ONCE + 1


def is_sound_turn(outputs: list[Output], state: AgentState) -> bool:
    running, open_calls, abandoned = bool(state.running), len(state.calls), set()
    for output in outputs:
        match output:
            case Start():
                open_calls += 1
                sound = running and _is_sound_start(output)
            case Abandon():
                call = state.calls.get(output.start)
                sound = bool(call and not call.abandoned) and output.start not in abandoned
                abandoned.add(output.start)
            case Finish():
                sound, running = running and is_sound_result(output), False
            case Note():
                sound = output.start is None and is_sound_note(output)
        if not sound:
            return False
    # A call that was abandoned is open until its End, beside the one that takes its place.
    return len(outputs) <= _OUTPUTS and open_calls <= 3 * limits.OPEN_CALLS


def _is_sound_start(start: Start) -> bool:
    if not is_value(start.args) or len(start.tool) > _TEXT_CHARS:
        return False
    if start.via in ("agent", "send"):
        return start.target is not None and len(start.target.model_dump_json()) <= _TEXT_CHARS
    if start.via in ("promise", "webhook"):
        try:
            PromiseRequest(agent="", **json.loads(str(start.args)[: 10 * limits.KEY_CHARS]))
        except (ValueError, TypeError):
            return False
    if start.via == "http":
        try:
            RequestDigest.model_validate_json(str(start.args)[: 3 * limits.HTTP_URL_CHARS])
        except ValueError:
            return False
    return start.target is None and start.tool.isidentifier()


def is_sound_result(result: Result) -> bool:
    if result.outcome == "ok":
        return result.error is None and is_value(result.result)
    return result.result is None and result.error is not None and _is_short(dict(result.error))


def is_sound_note(note: Remark) -> bool:
    if isinstance(note, Report):
        return not exceeds(note.value, limits.INLINE_BYTES) and is_value(note.value)
    return _is_short(dict(note))


def is_value(payload: Payload | None) -> bool:
    if not isinstance(payload, str) or excess_of(payload):
        return False
    try:
        pydantic_core.from_json(payload, allow_inf_nan=False, cache_strings=False)
    except ValueError:
        return False
    return True


def _is_short(fields: dict[str, object]) -> bool:
    return all(len(value) <= _TEXT_CHARS for value in fields.values() if isinstance(value, str))
