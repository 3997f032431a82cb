"""Following the headers of a stream's frames, without their bodies."""

import contextlib
import json
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from nats.aio.client import Client
from nats.errors import OutboundBufferLimitError
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy
from nats.js.errors import APIError

from perdure_bus.messages import ANSWER_SECONDS
from perdure_bus.patience import Patience, is_passing

_PULL_FRAMES = 2000
_PULL_SECONDS = 2


class Seen(NamedTuple):
    subject: str
    sequence: int
    headers: dict[str, str]


async def follow_headers(
    nats: Client, stream: str, subjects: Sequence[str], after: int
) -> AsyncGenerator[Seen | None]:
    """Every frame on these subjects after a sequence, once and in order, through any outage.

    Nothing is yielded, once, at the point where the frames that were already stored have come.
    """
    caught_up = False
    while True:
        async with contextlib.aclosing(_consume(nats, stream, subjects, after)) as frames:
            async for seen in frames:
                # A consumer on a replica that is behind may begin before where it was told to.
                if seen and seen.sequence > after:
                    after = seen.sequence
                    yield seen
                elif not (seen or caught_up):
                    caught_up = True
                    yield None


async def _consume(
    nats: Client, stream: str, subjects: Sequence[str], after: int
) -> AsyncGenerator[Seen | None]:
    """What one consumer delivers. It ends at the first sign that something may have been missed."""
    config = ConsumerConfig(
        deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
        opt_start_seq=after + 1,
        filter_subjects=list(subjects),
        ack_policy=AckPolicy.NONE,
        headers_only=True,
        mem_storage=True,
        num_replicas=1,
        inactive_threshold=3 * _PULL_SECONDS,
    )
    # While nodes come and go, a consumer is refused in many ways, or put on one that is dead.
    retry = Patience(when=lambda error: is_passing(error) or isinstance(error, APIError))
    consumer = await retry(nats.jetstream(timeout=ANSWER_SECONDS).add_consumer, stream, config)
    if not consumer.num_pending:
        yield None
    inbox = await nats.subscribe(nats.new_inbox())
    pull = json.dumps({"batch": _PULL_FRAMES, "expires": _PULL_SECONDS * 10**9}).encode()
    delivered = owed = 0
    try:
        while True:
            if not owed:
                owed = _PULL_FRAMES
                next_frames = f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer.name}"
                await nats.publish(next_frames, pull, reply=inbox.subject)
            message = await inbox.next_msg(_PULL_SECONDS + 1)
            if not message.reply:
                if (message.headers or {}).get("Status") != "408":  # The pull merely expired.
                    return
                owed = 0
                yield None
                continue
            owed, delivered, place = owed - 1, delivered + 1, message.metadata
            if place.sequence.consumer != delivered:
                return
            yield Seen(message.subject, place.sequence.stream, message.headers or {})
            if not place.num_pending:
                yield None
    except (TimeoutError, OutboundBufferLimitError):
        return
    finally:
        if not (nats.is_closed or nats.is_draining):
            await inbox.unsubscribe()
