"""What a hook was given, and which client it really came from. Standard library only."""

import os
import re
from typing import Any, NamedTuple

from perdure_guard.clients import CLIENTS
from perdure_guard.clients.dialect import Client, Sighting
from perdure_guard.clients.payloads import loads
from perdure_guard.hook import HINTS


class Unreadable(Exception):
    """The payload is no JSON object. An agent cannot cause that, so the failure mode applies."""


class Request(NamedTuple):
    client: str
    event: str
    folder: str
    hints: dict[str, str]
    payload: bytes

    @classmethod
    def of(cls, body: bytes) -> "Request":
        *fields, payload = body.split(b"\0", 3 + len(HINTS))
        client, event, folder, *values = map(os.fsdecode, fields)
        return cls(client, event, folder, dict(zip(HINTS, values, strict=True)), payload)


def read(request: Request) -> tuple[Client, Sighting]:
    payload = _parse(request.payload)
    client = CLIENTS[_sender(request, payload)]
    # An event in the command line is the registered client's word for it.
    event = request.event if client.name == request.client else ""
    seen = client.read(payload, event)
    folder = request.hints[client.project_variable] if client.project_variable else ""
    seen.place(folder or (request.folder if client.runs_hooks_in_project else ""))
    return client, seen


def unread(request: Request) -> tuple[Client, Sighting]:
    """All that can be said without the payload. In doubt it is a call."""
    client = CLIENTS[request.client]
    named = re.search(rb'"hook_event_name": ?"(\w+)"', request.payload[:4096])
    event = request.event or (named[1].decode() if named else "")
    return client, Sighting(client.events.get(event, "call"), event)


def _sender(request: Request, payload: dict[str, Any]) -> str:
    """Three other clients also run the hooks in Claude Code's settings."""
    if request.client != "claude-code":
        return request.client
    if "cursor_version" in payload:
        return "cursor"
    # Claude Code itself may have been started from the shell of either, and have their variables.
    if "transcript_path" not in payload:
        if request.hints["COPILOT_CLI"]:
            return "copilot"
        if request.hints["DEVIN_PROJECT_DIR"]:
            return "devin"
    return request.client


def _parse(data: bytes) -> dict[str, Any]:
    text = data.decode(errors="replace").lstrip("\ufeff")
    try:
        payload = loads(text)
    except ValueError:
        raise Unreadable("its payload is not JSON") from None
    if not isinstance(payload, dict):
        raise Unreadable("its payload is not a JSON object")
    return payload
