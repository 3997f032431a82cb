"""Replies that are taken from under nats-py, beside those that it still delivers."""

import asyncio

import pytest
from nats.errors import NoRespondersError

from perdure_bus.inbox import Inbox, Raw
from perdure_contracts import limits
from tests.support.apps import unique


async def test_each_asker_gets_its_own_reply_and_other_subscriptions_get_theirs(nats):
    async def echo(request):
        await request.respond(request.data)

    await nats.subscribe(subject := unique(), cb=echo)
    bodies = [b"%d\r\n" % number for number in range(100)]
    inboxes = Inbox(nats), Inbox(nats)
    asked = (inboxes[len(body) % 2].ask(subject, body, limits.REQUEST_SECONDS) for body in bodies)
    assert [reply.body for reply in await asyncio.gather(*asked)] == bodies
    assert (await nats.request(subject, b"usual", limits.REQUEST_SECONDS)).data == b"usual"


async def test_no_responder_is_told_from_silence(nats):
    inbox, subject = Inbox(nats), unique()
    with pytest.raises(NoRespondersError):
        await inbox.ask(subject, b"", limits.REQUEST_SECONDS)
    await nats.subscribe(subject)
    with pytest.raises(TimeoutError):
        await inbox.ask(subject, b"", 0.01)


async def test_a_reply_that_comes_too_late_is_not_taken_for_the_next(nats):
    inbox, requests = Inbox(nats), await nats.subscribe(subject := unique())
    with pytest.raises(TimeoutError):
        await inbox.ask(subject, b"", 0.01)
    asking = asyncio.create_task(inbox.ask(subject, b"", limits.REQUEST_SECONDS))
    for body in (b"late", b"wanted"):
        await (await requests.next_msg(limits.REQUEST_SECONDS)).respond(body)
    assert (await asking).body == b"wanted"


def test_the_servers_header_counts_over_a_writers_of_the_same_name():
    headers = b"NATS/1.0\r\nNats-Sequence: 1\r\nNats-Sequence: 7\r\nX-Due: 3\r\n\r\n"
    message = Raw(b"", b"", headers, b"")
    assert (message.header(b"Nats-Sequence"), message.header(b"Due")) == (b"7", None)
