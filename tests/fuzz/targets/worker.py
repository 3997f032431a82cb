"""What a worker sends: as a stream of bytes, and with each line as the body of a message."""

import json
import struct

from pydantic import TypeAdapter, ValidationError

from perdure_contracts import frames
from perdure_contracts.entries import Invoke, Start
from perdure_contracts.worker import Done, Fetch, FromWorker, Noted, Requested, Turn, take_messages
from perdure_executor import vetting
from perdure_replay.state import AgentState, OpenCall
from perdure_replay.transitions import apply
from tests.fuzz.specimens import specimens

_FROM_WORKER = TypeAdapter(FromWorker)
_DIGEST = {"method": "GET", "url": "https://a.example", "body": {"sha256": "a", "size": 0}}
_OUTPUTS = [
    {"kind": "start", "tool": "saw", "args": "{}"},
    {"kind": "start", "via": "promise", "tool": "promise", "args": '{"name": "a"}'},
    {"kind": "start", "via": "http", "tool": "http", "args": json.dumps(_DIGEST)},
    {"kind": "start", "via": "send", "tool": "A.b", "args": "{}"}
    | {"target": {"agent": "app/A/a", "method": "b", "at": 1, "card": ["a"]}},
    {"kind": "abandon", "start": 2},
    {"kind": "progress", "value": "1"},
    {"kind": "finish", "invocation": 1, "outcome": "ok", "result": "[1]"},
]
_MESSAGES = [*specimens(FromWorker), {"kind": "turn", "outputs": _OUTPUTS}]
_MESSAGES += [{"kind": "turn", "outputs": [output]} for output in _OUTPUTS]
_ENDLESS = {"method": "GET", "url": "https://a.example", "headers": [], "body": ""}
_ENDLESS |= {"timeouts": {"read": float("inf")}}
_MESSAGES += [{"id": 1, "kind": "requested", "request": _ENDLESS}]
WORDS = "webhook agent error " + " ".join(each["kind"] for each in _MESSAGES + _OUTPUTS)
SEEDS = [json.dumps(message).encode() for message in _MESSAGES]


def check(data):
    bodies = data.split(b"\n")
    stream = b"".join(struct.pack("!I", len(body)) + body for body in bodies)
    assert _taken(stream, 1 + len(data) % 50) == bodies
    assert _taken(data, 7) == _taken(data, 1 + len(data))
    for body in bodies:
        try:
            message = _FROM_WORKER.validate_json(body)
        except ValidationError:
            continue
        [again] = take_messages(bytearray(message.encode()))
        # Not as they are sent, which leaves out None: an endless time-out comes back as none.
        assert _FROM_WORKER.validate_json(again).model_dump_json() == message.model_dump_json()
        _vet(message)


def _taken(stream, chunk):
    buffer, bodies = bytearray(), []
    try:
        for start in range(0, len(stream), chunk):
            buffer += stream[start : start + chunk]
            bodies += take_messages(buffer)
    except ValueError:
        return None
    return bodies


def _vet(message):
    """The vetting never raises, and what it passes cannot spoil a log."""
    state = AgentState(calls={2: OpenCall(Start(index=2, tool="saw", args="{}"))})
    apply(state, Invoke(index=1, key="k", method="run", args="{}", digest="", caller=""))
    state.running = state.queue.popleft()
    match message:
        case Turn(outputs=[_, *_] as outputs) if vetting.is_sound_turn(outputs, state):
            for index, output in enumerate(outputs, 3):
                output.index = index
                if output.kind == "finish":
                    output.invocation = 1
                apply(state, output)
            written = frames.encode_frame("", list(map(frames.encode_entry, outputs)))
            assert repr(frames.decode_frame(written).entries) == repr(outputs)
        case Done(result=result) if result and vetting.is_sound_result(result):
            json.loads(result.result or result.error.model_dump_json(), parse_int=float)
        case Noted():
            vetting.is_sound_note(message.note)
        case Fetch() | Requested():
            message.request.secret_names()
            assert message.request.digest().body.size == len(message.request.body)
