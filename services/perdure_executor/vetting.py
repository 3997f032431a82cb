"""What a worker may put in a log. An honest one never fails these checks."""

import pydantic_core

from perdure_contracts import limits
from perdure_contracts.entries import Abandon, Denial, Finish, Log, Note, Output, Start
from perdure_contracts.payloads import Payload, Result, exceeds
from perdure_replay.state import AgentState

# `payloads.storable` cuts text to its limit, and may then spell out each character in six.
_TEXT_CHARS = 7 * max(limits.NOTE_CHARS, limits.ERROR_CHARS)


def is_sound_turn(outputs: list[Output], state: AgentState) -> bool:
    running, open_calls = state.running, len(state.calls)
    awaited = (
        {index for index, call in state.calls.items() if not call.abandoned}
        if any(isinstance(output, Abandon) for output in outputs)
        else set()
    )
    notes = 0
    for output in outputs:
        match output:
            case Start():
                open_calls += 1
                sound = bool(running) and output.tool.isidentifier() and is_value(output.args)
                sound = sound and len(output.tool) <= _TEXT_CHARS
            case Abandon():
                sound = output.start in awaited
                awaited.discard(output.start)
            case Finish():
                sound = bool(running and running.index == output.invocation)
                sound, running = sound and is_sound_result(output), None
            case Note():
                notes += 1
                sound = output.start is None and is_sound_note(output)
        if not sound:
            return False
    # Calls that were abandoned in this turn are open until their Ends, beside their successors.
    return notes <= limits.NOTES_AT_ONCE and open_calls <= 3 * limits.OPEN_CALLS


def is_sound_result(result: Result) -> bool:
    if result.outcome == "ok":
        return result.error is None and is_value(result.result)
    return result.result is None and result.error is not None and _is_short(dict(result.error))


def is_sound_note(note: Denial | Log) -> bool:
    return _is_short(dict(note))


def is_value(payload: Payload | None) -> bool:
    if not isinstance(payload, str) or exceeds(payload, limits.VALUE_BYTES):
        return False
    try:
        pydantic_core.from_json(payload, allow_inf_nan=False, cache_strings=False)
    except ValueError:
        return False
    return True


def _is_short(fields: dict[str, object]) -> bool:
    return all(len(value) <= _TEXT_CHARS for value in fields.values() if isinstance(value, str))
