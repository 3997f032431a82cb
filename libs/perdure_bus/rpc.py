"""Asking and answering on an `Endpoint`. A handler's `Refusal` is raised in the asker."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Generic

from faststream.nats import NatsBroker, NatsMessage, NatsResponse
from nats import errors
from nats.aio.client import Client
from prometheus_client import Histogram
from pydantic import ValidationError

from perdure_bus.inbox import Raw, inbox_of, tap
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
            reply = await inbox_of(nats).ask(subject, body, timeout)
    except Exception as error:
        if not is_passing(error):
            raise
        detail = f"Nothing answered on {subject}. Check the services with `perdure status`."
        raise Refusal(Code.UNAVAILABLE, detail if nats.is_connected else _NO_NATS) from error
    if reply.headers and reply.header(PROBLEM_HEADER.encode()):
        problem = Problem.model_validate_json(reply.body)
        raise Refusal(problem.code, problem.detail)
    return endpoint.reply.model_validate_json(reply.body)


def answer(
    broker: NatsBroker,
    endpoint: Endpoint[Request, Reply],
    handler: Callable[[Request], Awaitable[Reply]],
    *,
    executor: str = "",
) -> None:
    """Handle an endpoint once the broker starts. Replicas of a service share its requests."""
    responder = _Responder(endpoint, handler)

    async def respond(body: bytes) -> NatsResponse:
        reply, headers = await responder.respond(body)
        return NatsResponse(reply, headers=headers)

    broker.subscriber(
        endpoint.subject.format(executor=executor),
        # In a group, an executor would share its requests with its own dead connections.
        queue="" if executor else "replicas",
        # FastStream would queue what exceeds this. The rest of its workers only refuse.
        max_workers=2 * limits.REQUESTS_IN_FLIGHT,
        decoder=_body,
    )(respond)


async def answer_directly(
    nats: Client,
    endpoint: Endpoint[Request, Reply],
    handler: Callable[[Request], Awaitable[Reply]],
    *,
    executor: str,
) -> None:
    """Like `answer`, from now on and without FastStream's layers, for a request on the hot path."""
    responder = _Responder(endpoint, handler)
    tasks: set[asyncio.Task[None]] = set()

    async def respond(request: Raw) -> None:
        reply, headers = await responder.respond(request.body)
        if is_inbox(asker := request.reply.decode(errors="replace")):
            # Without a connection the asker hears nothing, and asks again.
            with contextlib.suppress(errors.Error, RuntimeError):
                await nats.publish(asker, reply, headers=headers)

    def receive(request: Raw) -> None:
        tasks.add(task := asyncio.create_task(respond(request)))
        task.add_done_callback(tasks.discard)

    await tap(nats, endpoint.subject.format(executor=executor), receive)


class _Responder(Generic[Request, Reply]):
    def __init__(
        self, endpoint: Endpoint[Request, Reply], handler: Callable[[Request], Awaitable[Reply]]
    ) -> None:
        self._endpoint = endpoint
        self._handler = handler
        self._timer = _ANSWERS.labels(endpoint.subject)
        self._room = limits.REQUESTS_IN_FLIGHT

    async def respond(self, body: bytes) -> tuple[bytes, dict[str, str] | None]:
        """The reply's body and headers."""
        try:
            return _encode(await self._handle(body), "reply"), None
        except Exception as error:  # noqa: BLE001 - the asker is told, and faults are logged
            problem = as_problem(error)
            return _encode(problem, "reply"), {PROBLEM_HEADER: problem.code}

    async def _handle(self, body: bytes) -> Reply:
        if not self._room:
            raise Refusal(Code.OVERLOADED, _FULL)
        self._room, began = self._room - 1, time.perf_counter()
        try:
            return await self._handler(_parse(self._endpoint, body))
        finally:
            self._room += 1
            self._timer.observe(time.perf_counter() - began)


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
