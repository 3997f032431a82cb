"""Exactly once, when an acknowledgement or the record itself is later than any window."""

import json

import pytest

from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.problems import Refusal
from perdure_contracts.streams import AUDIT, HOLDS
from perdure_oplog import trimming

SUBJECT = "audit.0.app%2FVisitor%2Fa"


@pytest.fixture
def lose(own_office, monkeypatch):
    """The next publish times out, after whatever is given has happened in its place."""
    jetstream = own_office.storage.jetstream
    publish = jetstream.publish

    def lose_once(*, is_stored, is_trimmed=False):
        async def lost(*arguments, **options):
            monkeypatch.setattr(jetstream, "publish", publish)
            await publish(SUBJECT, b"another invocation's")
            if is_stored:
                await publish(*arguments, **options)
            if is_trimmed:
                await jetstream.purge_stream(AUDIT)
            raise TimeoutError

        monkeypatch.setattr(jetstream, "publish", lost)

    # The frames have no id, so JetStream knows a repeat no more than it does after its window.
    monkeypatch.setattr(limits, "AUDIT_GRACE_SECONDS", 0)
    return lose_once


async def copies(storage):
    return [each.body async for each in storage.messages.each(AUDIT)].count(b"ours")


@pytest.mark.parametrize("is_stored", [True, False])
async def test_an_ephemeral_frame_is_stored_once_whichever_was_lost(own_office, lose, is_stored):
    lose(is_stored=is_stored)
    await own_office.storage.audit.append(SUBJECT, b"ours", {})
    assert await copies(own_office.storage) == 1


async def test_one_that_may_have_been_recorded_and_trimmed_is_not_sent_again(own_office, lose):
    lose(is_stored=True, is_trimmed=True)
    with pytest.raises(Refusal, match="cut off from NATS"):
        await own_office.storage.audit.append(SUBJECT, b"ours", {})
    assert await copies(own_office.storage) == 0


async def test_an_old_hold_stays_until_it_is_recorded(own_office, monkeypatch):
    storage, passed = own_office.storage, {}

    async def recorded(_):
        return passed

    monkeypatch.setattr(trimming, "recorded", recorded)
    assert not (await storage.jetstream.stream_info(HOLDS)).config.max_age
    for at in (1, 2, 3, now()):
        await storage.jetstream.publish("hold.a", json.dumps({"at": at}).encode())
    for position, kept in [(0, [1, 2, 3, 4]), (2, [3, 4]), (4, [4])]:
        passed[HOLDS] = position
        await trimming.trim_holds(storage)
        assert [each.sequence async for each in storage.messages.each(HOLDS)] == kept
