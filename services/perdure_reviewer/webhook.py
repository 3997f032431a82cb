"""Sending each event to the workspace's webhook, at least once and in order.

One durable consumer is the queue for all replicas. It hands out one event at a time, and hands it
out again after a refusal's pause or a replica's death. No hold waits for any of this.
"""

import asyncio
import logging
from http import HTTPStatus

import httpx
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy
from prometheus_client import Counter

from perdure._http import HttpClient
from perdure_bus.patience import Patience
from perdure_contracts import limits
from perdure_contracts.base import SECOND, now
from perdure_contracts.holds import WEBHOOK_CONSUMER, HoldEvent
from perdure_contracts.streams import HOLDS
from perdure_gate.redaction import Redactor
from perdure_reviewer.announcements import Format, body_of, headers_of
from perdure_reviewer.tending import persistently

log = logging.getLogger(__name__)

_ATTEMPTS = Counter("perdure_hold_announcements", "Attempts to announce an event.", ["outcome"])

_PULL_SECONDS = 5
_FIRST_PAUSE_SECONDS = 0.25
# These refuse the one message. Any other failure would meet the next message too.
_UNACCEPTABLE = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
_QUEUE = ConsumerConfig(
    name=WEBHOOK_CONSUMER,
    durable_name=WEBHOOK_CONSUMER,
    deliver_policy=DeliverPolicy.NEW,
    ack_policy=AckPolicy.EXPLICIT,
    ack_wait=limits.ANNOUNCE_SECONDS + 2,
    max_ack_pending=1,
)


class Webhook:
    def __init__(self, url: str, form: Format, key: bytes | None, redactor: Redactor) -> None:
        # httpx logs each request's URL, and this one is a credential.
        for library in ("httpx", "httpcore"):
            logging.getLogger(library).setLevel(logging.WARNING)
        self._url = url
        self._form = form
        self._key = key
        self._redactor = redactor

    async def subscribe(self, jetstream: JetStreamContext) -> JetStreamContext.PullSubscription:
        await Patience()(jetstream.add_consumer, HOLDS, _QUEUE)
        return await jetstream.pull_subscribe_bind(WEBHOOK_CONSUMER, HOLDS)

    async def keep(self, queue: JetStreamContext.PullSubscription) -> None:
        async with HttpClient(timeout=None) as client:
            while True:
                await persistently(self._take_one, queue, client)

    async def _take_one(
        self, queue: JetStreamContext.PullSubscription, client: httpx.AsyncClient
    ) -> None:
        try:
            messages = await queue.fetch(timeout=_PULL_SECONDS)
        except TimeoutError:
            return
        for message in messages:
            await self._announce(message, client)

    async def _announce(self, message: Msg, client: httpx.AsyncClient) -> None:
        event = HoldEvent.model_validate_json(message.data)
        if event.kind == "delivered":
            await message.ack()
            return
        outcome, why = await self._post(event, client)
        _ATTEMPTS.labels(outcome).inc()
        if why:
            log.warning("Announcing hold %s: %s, as %s.", event.hold.id, outcome, why)
        if outcome == "failed":
            pause = _FIRST_PAUSE_SECONDS * 2 ** min(message.metadata.num_delivered - 1, 20)
            await message.nak(min(pause, limits.ANNOUNCE_PAUSE_SECONDS))
        else:
            await message.ack()

    async def _post(self, event: HoldEvent, client: httpx.AsyncClient) -> tuple[str, str]:
        """How it went, and why, in words that hold nothing of the URL."""
        if now() - event.at > limits.ANNOUNCE_HOURS * 3600 * SECOND:
            return "dropped", f"it is over {limits.ANNOUNCE_HOURS} hours old"
        body = body_of(event, self._form, self._redactor)
        headers = headers_of(event, body, self._key, now())
        try:
            async with (
                asyncio.timeout(limits.ANNOUNCE_SECONDS),
                client.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                status = response.status_code
        except (httpx.HTTPError, TimeoutError) as error:
            return "failed", f"PERDURE_HOLD_WEBHOOK_URL gave no answer ({type(error).__name__})"
        if response.is_success:
            return "sent", ""
        outcome = "dropped" if status in _UNACCEPTABLE else "failed"
        return outcome, f"PERDURE_HOLD_WEBHOOK_URL answered {status}"
