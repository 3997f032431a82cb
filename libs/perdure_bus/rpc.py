"""Asking and answering on an `Endpoint`. A handler's `Refusal` is raised in the asker."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from faststream.nats import NatsBroker, NatsMessage, NatsResponse
from nats.aio.client import Client
from prometheus_client import Histogram
from pydantic import ValidationError

from perdure_bus.link import unbroken
from perdure_bus.patience import is_passing
from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.endpoints import PROBLEM_HEADER, Endpoint, Reply, Request
from perdure_contracts.permissions import INBOXES
from perdure_contracts.problems import Code, Problem, Refusal

log = logging.getLogger(__name__)

_NO_NATS = "NATS is not answering. Check it with `perdure status`, then try again."
_FULL = "The service has too many requests in flight. Try again later."
_ANSWERS = Histogram("perdure_request_seconds", "Time to answer a request.", ["subject"])


async def ask(
    nats: Client,
    endpoint: Endpoint[Request, Reply],
    request: Request,
    *,
    executor: str = "",
    timeout: float = limits.REQUEST_SECONDS,
) -> Reply:
    """Send the request once. Whether it is safe to send again is for the caller to know."""
    subject = endpoint.subject.format(executor=executor)
    body = _encode(request, "request")
    try:
        async with unbroken(nats):
            reply = await nats.request(subject, body, timeout)
    except Exception as error:
        if not is_passing(error):
            raise
        detail = f"Nothing answered on {subject}. Check the services with `perdure status`."
        raise Refusal(Code.UNAVAILABLE, detail if nats.is_connected else _NO_NATS) from error
    if reply.headers and PROBLEM_HEADER in reply.headers:
        problem = Problem.model_validate_json(reply.data)
        raise Refusal(problem.code, problem.detail)
    return endpoint.reply.model_validate_json(reply.data)


def answer(
    broker: NatsBroker,
    endpoint: Endpoint[Request, Reply],
    handler: Callable[[Request], Awaitable[Reply]],
    *,
    executor: str = "",
) -> None:
    """Handle an endpoint once the broker starts. Replicas of a service share its requests."""
    timer = _ANSWERS.labels(endpoint.subject)
    room = asyncio.Semaphore(limits.REQUESTS_IN_FLIGHT)

    async def respond(body: bytes) -> NatsResponse:
        try:
            if room.locked():
                raise Refusal(Code.OVERLOADED, _FULL)
            async with room:
                with timer.time():
                    return _reply(await handler(_parse(endpoint, body)))
        except Exception as error:  # noqa: BLE001 - the asker is told, and faults are logged
            problem = as_problem(error)
            return _reply(problem, {PROBLEM_HEADER: problem.code})

    broker.subscriber(
        endpoint.subject.format(executor=executor),
        # In a group, an executor would share its requests with its own dead connections.
        queue="" if executor else "replicas",
        # FastStream would queue what exceeds this. The rest of its workers only refuse.
        max_workers=2 * limits.REQUESTS_IN_FLIGHT,
        decoder=_body,
    )(respond)


def is_inbox(subject: str) -> bool:
    """An asker may name any subject for the reply, and so could write with our rights."""
    return subject.startswith(f"{INBOXES}.")


def as_problem(error: Exception) -> Problem:
    """What to tell whoever asked. A fault of ours is logged, and its text is not passed on."""
    if isinstance(error, Refusal):
        return Problem(code=error.code, detail=error.detail)
    if is_passing(error):
        return Problem(code=Code.UNAVAILABLE, detail=_NO_NATS)
    log.error("A request failed", exc_info=error)
    detail = f"The request met an unexpected {type(error).__name__}. See the service's log."
    return Problem(code=Code.INTERNAL, detail=detail)


def _parse(endpoint: Endpoint[Request, Reply], body: bytes) -> Request:
    try:
        return endpoint.request.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "The request"
        raise Refusal(Code.INVALID, f"{field}: {first['msg']}.") from None


def _reply(body: Contract, headers: dict[str, str] | None = None) -> NatsResponse:
    return NatsResponse(_encode(body, "reply"), headers=headers)


def _encode(message: Contract, what: str) -> bytes:
    body = message.model_dump_json().encode()
    # Headers count too. An oversized reply would be dropped, and look like a service that is away.
    if len(body) > (room := limits.MESSAGE_BYTES - limits.KIB):
        detail = f"The {what} takes {len(body)} bytes, and a message holds {room}. Make it smaller."
        raise Refusal(Code.TOO_LARGE, detail)
    return body


async def _body(message: NatsMessage) -> bytes:
    if not is_inbox(message.reply_to):
        message.reply_to = ""
    return message.body
