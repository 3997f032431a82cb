"""Native messaging: each message is JSON, after its length in four bytes of this CPU's order."""

import asyncio
import json
import logging
import re
import struct
from typing import BinaryIO

from pydantic import ValidationError

from perdure_contracts import limits
from perdure_contracts.base import Contract, now
from perdure_contracts.problems import Refusal
from perdure_contracts.record import Event
from perdure_guard.browser import prompts
from perdure_guard.browser.prompts import Answer, Prompt
from perdure_guard.home import GuardHome
from perdure_guard.own_gate import OwnGate

log = logging.getLogger(__name__)

_LENGTH = struct.Struct("=I")
_PIECE_CHARS = 256 * limits.KIB
"""A browser takes no message over 1 MB, and escaping can double a piece."""
_UNREADABLE = "perdure: The guard cannot read this prompt. Run `perdure guard pair` again."
_FAULT = "perdure: The guard has a fault, and could not check this prompt."
_TOO_LARGE = "perdure: This prompt is too large for the guard to check. Send less."
_TOO_SLOW = "perdure: The guard could not check this prompt in time. Send it again."


class _Message(Contract):
    id: int
    prompt: object = None
    """Without one, the extension only wants the guard ready, and to know its failure mode."""
    is_too_large: bool = False


async def serve(home: GuardHome, source: BinaryIO, sink: BinaryIO) -> None:
    """Until the browser hangs up. A prompt that is held lets the others pass."""

    async def reply(message: _Message) -> None:
        answer = await _answer(gate, message)
        text = json.dumps(answer.model_dump() | {"failsClosed": home.fails_closed()})
        for start in range(0, len(text), _PIECE_CHARS):
            end = start + _PIECE_CHARS
            piece = {"id": message.id, "piece": text[start:end], "more": end < len(text)}
            data = json.dumps(piece).encode()
            sink.write(_LENGTH.pack(len(data)) + data)
        sink.flush()

    async with OwnGate(home) as gate, asyncio.TaskGroup() as replies:
        while data := await asyncio.to_thread(_read, source):
            replies.create_task(reply(_message_in(data)))


def _read(source: BinaryIO) -> bytes:
    """Of a message that is too large, only enough to show that."""
    if len(head := source.read(_LENGTH.size)) < _LENGTH.size:
        return b""
    (size,) = _LENGTH.unpack(head)
    data = source.read(min(size, limits.HOOK_PAYLOAD_BYTES + 1))
    for at in range(len(data), size, limits.MIB):
        source.read(min(limits.MIB, size - at))
    return data


def _message_in(data: bytes) -> _Message:
    if len(data) > limits.HOOK_PAYLOAD_BYTES and (start := re.match(rb'{"id": ?(\d+)', data)):
        return _Message(id=int(start[1]), is_too_large=True)
    return _Message.model_validate(json.loads(data))


async def _answer(gate: OwnGate, message: _Message) -> Answer:
    if message.is_too_large:
        return await _refused_unchecked(gate, _TOO_LARGE)
    if message.prompt is None:
        return Answer(outcome="send")
    # Or the extension would give up, and leave all that it waits for to the failure mode.
    deadline = asyncio.timeout(limits.HOOK_DECISION_SECONDS)
    try:
        async with deadline:
            return await prompts.judge(gate, Prompt.model_validate(message.prompt))
    except ValidationError:
        return Answer(outcome="refuse", reason=_UNREADABLE)
    except (OSError, Refusal) as error:
        if deadline.expired():
            return await _refused_unchecked(gate, _TOO_SLOW)
        return Answer(outcome="unchecked", reason=str(error))
    except Exception as error:  # noqa: BLE001 - a fault that a prompt causes is no way round a rule
        log.error("A prompt met a %s.", type(error).__name__)  # Its text may quote the prompt.
        return Answer(outcome="refuse", reason=_FAULT)


async def _refused_unchecked(gate: OwnGate, reason: str) -> Answer:
    event = Event(kind="session", action="unchecked", at=now(), source="browser", text=reason)
    try:
        await gate.note(event)
    except (OSError, Refusal) as error:
        log.error("A refused prompt was not recorded: %s", error)
    return Answer(outcome="refuse", reason=reason)
