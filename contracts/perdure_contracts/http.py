"""The HTTP API's paths, headers and errors, as the gateway and its clients agree on them."""

import contextlib
import json
import uuid
from datetime import datetime, timedelta
from typing import Annotated
from urllib.parse import quote

from pydantic import JsonValue, PlainSerializer, WithJsonSchema

from perdure_contracts import limits
from perdure_contracts.base import Contract, Instant
from perdure_contracts.names import AgentId, is_printable
from perdure_contracts.payloads import Failure, Outcome
from perdure_contracts.problems import Code, Problem, Refusal

AGENT_PATH = "/v1/apps/{app}/agents/{type}/{name}"
BLOB_PATH = "/v1/blobs/{sha256}/{size}"
KEY_HEADER = "Idempotency-Key"
LAST_EVENT_HEADER = "Last-Event-ID"
PROBLEM_MEDIA_TYPE = "application/problem+json"
EVENTS_MEDIA_TYPE = "text/event-stream"

_EPOCH = datetime(1970, 1, 1)
_LAST_INSTANT = (datetime.max - _EPOCH) // timedelta(microseconds=1)


def agent_path(agent: AgentId) -> str:
    return AGENT_PATH.format(app=agent.app, type=quote(agent.type), name=quote(agent.name, safe=""))


def new_key() -> str:
    return str(uuid.uuid4())


def checked_key(key: str) -> str:
    if not (0 < len(key) <= limits.KEY_CHARS and is_printable(key)):
        raise Refusal(
            Code.INVALID,
            f"An idempotency key is 1 to {limits.KEY_CHARS} characters of printable text. "
            "Use another, or leave it out to have one made.",
        )
    return key


def encode_key(key: str) -> str:
    """A key as a header's value: itself if any HTTP library can carry it, or else a JSON string."""
    plain = key.isascii() and key == key.strip() and not key.startswith('"')
    return key if plain else json.dumps(key)


def decode_key(value: bytes) -> str:
    """The key in a header: a JSON string's content, or else the UTF-8 text as it stands."""
    try:
        key = value.decode()
    except UnicodeDecodeError:
        raise Refusal(
            Code.MALFORMED,
            f"The {KEY_HEADER} header is not UTF-8. Send it as UTF-8, or as a JSON string with "
            "\\u escapes.",
        ) from None
    if key.startswith('"'):
        with contextlib.suppress(ValueError):
            key = json.loads(key)
    return checked_key(key)


def wrap_result(result: bytes) -> bytes:
    """The body of a `Returned`. The value is spliced in as text, so nothing can alter it."""
    return b'{"result":%s}' % result


def unwrap_result(body: str) -> str:
    return body[body.index(":") + 1 : body.rindex("}")]


def rfc3339(instant: Instant) -> str:
    # An agent may sleep for longer than the calendar goes on.
    moment = _EPOCH + timedelta(microseconds=min(instant, _LAST_INSTANT))
    return f"{moment.isoformat(timespec='microseconds')}Z"


Timestamp = Annotated[
    Instant, PlainSerializer(rfc3339), WithJsonSchema({"type": "string", "format": "date-time"})
]


class ProblemDocument(Problem):
    """An error, as RFC 9457 describes. `outcome` and `error` come with `invocation-failed`."""

    type: str
    title: str
    status: int
    outcome: Outcome | None = None
    error: Failure | None = None


class Returned(Contract):
    """What the method returned."""

    result: JsonValue


class Accepted(Contract):
    """The invocation is in the log, and will finish whether or not anyone asks again."""

    agent: str
    key: str
