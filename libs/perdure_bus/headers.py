"""Following the headers of a stream's frames, without their bodies."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple

from nats.aio.client import Client
from nats.errors import OutboundBufferLimitError
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy
from nats.js.errors import APIError

from perdure_bus.inbox import Raw, Replies, tap
from perdure_bus.messages import ANSWER_SECONDS
from perdure_bus.patience import Patience, is_passing
from perdure_contracts import limits
from perdure_contracts.frames import DUE_HEADER, WRITER_HEADER

_PULL_FRAMES = 2000
_PULL_SECONDS = 2
# With both, a pull ends once it has had all that there is, and waits only while there is nothing.
_PULL = json.dumps({"batch": _PULL_FRAMES, "expires": _PULL_SECONDS * 10**9, "no_wait": True})
_HAD_ALL, _EXPIRED = b"404", b"408"
_DUE, _WRITER = DUE_HEADER.encode(), WRITER_HEADER.encode()


class Seen(NamedTuple):
    subject: str
    sequence: int
    writer: str
    due: int | None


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
    replies, inbox, delivered = Replies(_PULL_FRAMES), nats.new_inbox(), 0
    tapped = await tap(nats, inbox, lambda reply: replies.take(reply))
    try:
        while True:
            replies = Replies(_PULL_FRAMES)
            pull = f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer.name}"
            await nats.publish(pull, _PULL.encode(), reply=inbox)
            pulled, pending = await replies.within(_PULL_SECONDS + 1), 0
            for message in pulled:
                if not message.reply:
                    break
                sequence, number, pending = _place(message)
                if number != (delivered := delivered + 1):
                    return
                yield _seen(message, sequence)
                if not pending:
                    yield None
            # If the last frames were lost, no later one need come to show the gap.
            if not pending and _has_ended(pulled):
                yield None
                await asyncio.sleep(limits.TAIL_PAUSE_SECONDS)  # One wake-up for many frames.
            elif len(pulled) < _PULL_FRAMES or pulled[-1].status:
                return
    except OutboundBufferLimitError:
        return
    finally:
        await tapped.close(nats)


def _has_ended(pulled: list[Raw]) -> bool:
    """The server says that a pull has had all only once it has sent it something."""
    status = pulled[-1].status if pulled else b""
    return status == _EXPIRED or (status == _HAD_ALL and len(pulled) > 1)


def _place(message: Raw) -> tuple[int, int, int]:
    """Its sequence in the stream, its number among those delivered, and how many follow it."""
    tokens = message.reply.split(b".")
    # The longer form of the subject has a domain and an account before them.
    sequence, number, _, pending = tokens[5:] if len(tokens) == 9 else tokens[7:11]
    return int(sequence), int(number), int(pending)


def _seen(message: Raw, sequence: int) -> Seen:
    writer, text = message.header(_WRITER) or b"", message.header(_DUE)
    # A damaged header must not hide an agent. Loading it settles what it needs.
    due = None if text is None else int(text) if text.isdigit() else 0
    return Seen(message.subject.decode(), sequence, writer.decode(errors="replace"), due)
