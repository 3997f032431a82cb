"""Sending each event to the workspace's webhook, at least once and in order.

One durable consumer is the queue for all replicas. It hands out one event at a time, and hands it
out again after a refusal's pause or a replica's death. No hold waits for any of this.
"""

import logging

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
from perdure_reviewer.announcements import Format, body_of
from perdure_reviewer.posting import Attempt, Receiver, pause_after
from perdure_reviewer.tending import persistently

log = logging.getLogger(__name__)

_ATTEMPTS = Counter("perdure_hold_announcements", "Attempts to announce an event.", ["outcome"])

_PULL_SECONDS = 5
_QUEUE = ConsumerConfig(
    name=WEBHOOK_CONSUMER,
    durable_name=WEBHOOK_CONSUMER,
    deliver_policy=DeliverPolicy.NEW,
    ack_policy=AckPolicy.EXPLICIT,
    ack_wait=limits.ANNOUNCE_SECONDS + 2,
    max_ack_pending=1,
)


class Webhook:
    def __init__(self, receiver: Receiver, form: Format, redactor: Redactor) -> None:
        self._receiver = receiver
        self._form = form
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
        outcome, why, retry_after = await self._post(event, client)
        _ATTEMPTS.labels(outcome).inc()
        if why:
            log.warning("Announcing hold %s: %s, as %s.", event.hold.id, outcome, why)
        if outcome == "failed":
            await message.nak(pause_after(message.metadata.num_delivered, retry_after))
        else:
            await message.ack()

    async def _post(self, event: HoldEvent, client: httpx.AsyncClient) -> Attempt:
        if now() - event.at > limits.ANNOUNCE_HOURS * 3600 * SECOND:
            return Attempt("dropped", f"it is over {limits.ANNOUNCE_HOURS} hours old")
        body = body_of(event, self._form, self._redactor)
        return await self._receiver.post(client, f"{event.hold.id}_{event.kind}", body)
