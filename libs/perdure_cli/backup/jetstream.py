"""JetStream's API in plain JSON. nats-py's classes would drop the settings that they don't know."""

import asyncio
import json
from typing import Any

from nats.aio.client import Client
from nats.js.errors import APIError, ServiceUnavailableError

from perdure_bus.messages import ANSWER_SECONDS
from perdure_bus.patience import Patience, is_passing
from perdure_contracts import limits

Document = dict[str, Any]

_NO_PEERS = 10005  # JetStream's error code, while the servers of a cluster are still joining

patiently = Patience(
    limits.UNAVAILABLE_SECONDS,
    when=lambda error: is_passing(error) or getattr(error, "err_code", None) == _NO_PEERS,
)


async def ask(
    nats: Client,
    operation: str,
    request: Document | None = None,
    seconds: float = limits.REQUEST_SECONDS,
) -> Document:
    body = b"" if request is None else json.dumps(request).encode()
    reply = await nats.request(f"$JS.API.{operation}", body, seconds)
    return checked(reply.data)


def checked(reply: bytes) -> Document:
    answer: Document = json.loads(reply)
    if error := answer.get("error"):
        APIError.from_error(error)
    return answer


async def stream_names(nats: Client) -> list[str]:
    """Of every stream. A bucket or an object store is a stream too."""
    names: list[str] = []
    while True:
        page = await patiently(ask, nats, "STREAM.NAMES", {"offset": len(names)}, ANSWER_SECONDS)
        names += page["streams"] or []
        if len(names) >= page["total"]:
            return names


async def describe(nats: Client, stream: str) -> Document:
    """As its leader sees it."""

    async def from_leader() -> Document:
        info = await ask(nats, f"STREAM.INFO.{stream}", seconds=ANSWER_SECONDS)
        if "cluster" in info and not info["cluster"].get("leader"):
            raise ServiceUnavailableError  # In an election any replica answers, however far behind.
        return info

    return await patiently(from_leader)


async def describe_all(nats: Client) -> dict[str, Document]:
    names = await stream_names(nats)
    infos = await asyncio.gather(*(describe(nats, name) for name in names))
    return dict(zip(names, infos, strict=True))
