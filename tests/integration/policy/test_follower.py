import asyncio

import pytest
from prometheus_client import REGISTRY
from pydantic import SecretStr

from perdure_bus.policy import PolicyFollower, Unusable
from perdure_bus.redaction import RedactorFollower
from perdure_bus.service import CannotStart
from perdure_contracts import limits, policy
from perdure_policy.notary import Notary
from tests.integration.policy.signers import OTHER, SIGNER
from tests.support.policies import call, contain, lockdown, rule_set, settings
from tests.support.waiting import eventually

SUBJECTS_ASKED = 4


@pytest.fixture
async def put(storage):
    """Stores changes unchecked, and does not wait for followers."""

    async def put(*changes, signer=SIGNER):
        for change in changes:
            end = (await storage.jetstream.stream_info(policy.POLICY)).state.last_seq
            await Notary(storage, signer).store(change, end)

    await put(policy.Keys(public_key=SIGNER.public_key, at=0))
    return put


async def on_start(storage, signer=SIGNER):
    return await PolicyFollower(storage, signer.public_key).current()


def ignored():
    return REGISTRY.get_sample_value("perdure_policy_changes_ignored_total")


async def test_a_change_is_in_force_everywhere_once_it_is_acknowledged(notary, follower):
    for revision in (1, 2):

        async def edit(_, store, revision=revision):
            await store(rule_set(revision))
            await follower.current()

        await follower.latest()
        await notary.amend(edit)
        assert (await follower.current()).revision == revision


async def test_a_pattern_is_in_force_as_soon_as_its_policy_is(storage, follower, put, monkeypatch):
    monkeypatch.setattr(limits, "SECRET_FRESH_SECONDS", 600)
    monkeypatch.setattr("perdure_bus.redaction.redact_logs_with", lambda _: None)
    redactors = RedactorFollower(storage, follower, SecretStr("k" * 32), None)
    assert (await redactors.recent()).text("T-1234").value == "T-1234"
    await put(settings(patterns={"ticket": r"T-\d{4}"}))
    await follower.latest()
    assert "T-1234" not in (await redactors.recent()).text("T-1234").value


async def test_waiters_share_a_sync_and_a_fresh_policy_costs_no_wait(nats, follower, monkeypatch):
    monkeypatch.setattr(limits, "POLICY_FRESH_SECONDS", 600)
    sent = nats.stats["out_msgs"]
    assert all(
        each.is_empty for each in await asyncio.gather(*(follower.current() for _ in range(50)))
    )
    assert nats.stats["out_msgs"] == sent + SUBJECTS_ASKED
    with pytest.raises(StopIteration):
        follower.current().send(None)


async def test_starting_takes_no_more_requests_after_many_changes(nats, storage, put):
    async def requests_to_start():
        sent = nats.stats["out_msgs"]
        await on_start(storage)
        return nats.stats["out_msgs"] - sent

    await put(rule_set(1), settings(wait=1), contain("restrict"))
    at_first = await requests_to_start()
    for number in range(2, 30):
        await put(rule_set(number), settings(wait=number), contain("restrict", name=str(number)))
    # On a slow machine it takes a second look at the stream.
    assert await requests_to_start() <= at_first + SUBJECTS_ASKED
    started = await on_start(storage)
    assert (started.revision, started.settings.wait, len(started.containment)) == (29, 29, 29)


async def test_keep_compiles_new_rules_unasked(follower, put):
    held = await follower.current()
    keeping = asyncio.create_task(follower.keep())
    await put(rule_set(1))
    await eventually(lambda: held.revision == 1)
    keeping.cancel()


async def test_old_changes_that_are_sent_again_have_no_effect(storage, follower, put):
    await put(rule_set(1), settings(wait=1), contain("quarantine", lifted=True))
    old = [message async for message in storage.messages.each(policy.POLICY)]
    await put(rule_set(2), settings(wait=2), contain("quarantine"))
    await follower.current()
    for message in old:
        await storage.jetstream.publish(message.subject, message.body)
    for seen in (await follower.latest(), await on_start(storage)):
        assert (seen.revision, seen.settings.wait) == (2, 2)
        assert seen.judge(call()).contained == "quarantine"


async def test_the_last_good_change_outlives_bad_ones(storage, follower, put, caplog):
    await put(rule_set(1), settings(wait=1), contain("quarantine"))
    await follower.current()
    before = ignored()
    await put(rule_set(2, when="tol.name"))
    await put(rule_set(3), settings(wait=3), contain("quarantine", lifted=True), signer=OTHER)
    for subject in policy.MODELS:
        await storage.jetstream.publish(subject, b"\xff")
    assert (await follower.latest()).revision == 1
    assert ignored() == before + 4 + len(policy.MODELS)
    assert "its rules do not compile" in caplog.text
    assert "its signature does not verify" in caplog.text
    for seen in (await follower.latest(), await on_start(storage)):
        assert (seen.revision, seen.settings.wait) == (1, 1)
        assert seen.judge(call()).contained == "quarantine"


@pytest.mark.parametrize(
    ("key", "why"),
    [(None, "is not set"), ("abc", "is wrong"), (OTHER.public_key, "is signed with the key")],
)
async def test_a_follower_without_the_right_key_fails_closed(storage, put, key, why):
    await put(rule_set(1))
    follower = PolicyFollower(storage, key)
    for _ in range(2):
        with pytest.raises(Unusable, match=why):
            await follower.current()
    assert "PERDURE_POLICY_PUBLIC_KEY" in follower.fault


@pytest.mark.parametrize("change", [rule_set(2), settings(), contain("restrict")])
async def test_a_newer_format_fails_closed(storage, follower, put, change):
    await put(rule_set(1))
    await follower.current()
    await put(change.model_copy(update={"version": 2}))
    for attempt in (follower.latest, follower.current, lambda: on_start(storage)):
        with pytest.raises(Unusable, match=r"format 2.*Upgrade"):
            await attempt()


async def test_a_new_key_takes_over_only_when_told_to_and_keeps_the_policy(storage, follower, put):
    await put(rule_set(1), contain("restrict"))
    successor = PolicyFollower(storage, OTHER.public_key)
    with pytest.raises(Unusable):
        await successor.current()
    with pytest.raises(CannotStart, match="PERDURE_POLICY_TAKE_OVER"):
        await Notary(storage, OTHER).claim()
    assert (await follower.current()).revision == 1

    await Notary(storage, OTHER).claim(take_over=True)
    await put(rule_set(2))
    seen = await successor.current()
    assert (seen.revision, seen.judge(call()).contained, successor.fault) == (1, "restrict", None)
    with pytest.raises(Unusable):
        await follower.latest()


async def test_a_lockdown_holds_at_once_and_is_stored_on_return(storage, follower, put):
    held = await follower.current()
    locking = asyncio.create_task(follower.lock_down(lockdown()))
    await asyncio.sleep(0)
    assert held.judge(call()).contained == "lockdown"
    await locking
    assert (await on_start(storage)).judge(call()).contained == "lockdown"
    await put(contain("lockdown", "session", lifted=True))
    assert (await follower.latest()).is_empty


async def test_an_outage_is_waited_out_and_loses_no_lockdown(shared_nats, storage, follower, put):
    await put(rule_set(1), contain("lockdown", "session", lifted=True))
    shared_nats.kill()
    try:
        asking = asyncio.create_task(follower.current())
        locking = asyncio.create_task(follower.lock_down(lockdown()))
        await asyncio.sleep(0)
        locking.cancel()
    finally:
        await asyncio.to_thread(shared_nats.start)
    seen = await asking
    assert (seen.revision, seen.judge(call()).contained) == (1, "lockdown")

    async def is_stored():
        return (await on_start(storage)).judge(call()).contained

    await eventually(is_stored)


async def test_a_stale_answer_hides_no_change_for_good(storage, follower, put, monkeypatch):
    await put(rule_set(1))
    stale = await storage.messages.last(policy.POLICY, policy.RULES_SUBJECT)
    await put(rule_set(2), contain("restrict"))
    last = storage.messages.last

    async def as_a_former_leader(stream, subject):
        if subject != policy.RULES_SUBJECT:
            return await last(stream, subject)
        monkeypatch.undo()
        return stale

    monkeypatch.setattr(storage.messages, "last", as_a_former_leader)
    await follower.latest()
    assert storage.messages.last == last
    assert (await follower.latest()).revision == 2


async def test_one_who_never_judges_gets_the_settings_and_compiles_no_rules(storage, put):
    await put(rule_set(1), settings(wait=7))
    seen = await PolicyFollower(storage, SIGNER.public_key, judges=False).latest()
    assert (seen.settings.wait, seen.revision) == (7, 0)
