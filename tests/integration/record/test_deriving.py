"""From frames to entries, for frames that no executor would write too."""

import json

import pytest
from nats.js.errors import APIError

from perdure_contracts import limits, policy, record_api
from perdure_contracts.entries import End, Start
from perdure_contracts.machines import StoredMachine
from perdure_contracts.payloads import Blob
from perdure_contracts.streams import MACHINES, RECORD
from tests.support.planted import one


async def test_an_invocation_and_its_call_are_recorded_in_order(office):
    agent = await office.agent()
    await agent.run("k", args='{"target":"parcel"}')
    events = await office.events(agent=agent.id)
    assert [(event.kind, event.action) for event in events] == [
        ("agent", "created"),
        ("invocation", "accepted"),
        ("call", ""),
        ("result", ""),
        ("invocation", "finished"),
    ]
    assert events[1].by == "admin"
    assert events[2].call.args == {"target": "parcel"}
    assert events[2].call_id == events[3].call_id == "4"


async def test_a_damaged_frame_becomes_an_alert_and_the_record_goes_on(office):
    agent, secret = await office.agent(), one("github_token").value
    await agent.append_damaged(Start(tool="lost", args="{}"))
    await agent.append_raw(secret.encode())
    await office.storage.jetstream.publish("oplog.0.nobody", b"{}")
    await agent.append(Start(tool="kept", args="{}"))
    _, damaged, unreadable, call = await office.events(agent=agent.id)
    assert "does not match its own hash" in damaged.text
    assert (unreadable.kind, unreadable.details["sequence"]) == ("alert", agent.sequences[2])
    assert secret not in unreadable.model_dump_json()
    assert call.call.tool.name == "kept"


async def test_an_unsigned_change_to_the_policy_becomes_an_alert(office):
    stored = await office.storage.jetstream.publish(policy.RULES_SUBJECT, b"{}")
    alerts = await office.events(kind="alert", text=f"message {stored.seq} of the stream policy")
    assert [alert.severity for alert in alerts] == ["critical"]


async def test_values_that_json_or_postgresql_cannot_hold_are_recorded(office):
    agent = await office.agent()
    odd = ('{"n":1e999,"big":%s,"nul":"a\\u0000b"}' % ("9" * 30), '{"s":"\\ud800"}', "[1]", "")
    deep = ('{"a":%s}' % ("[" * depth + "]" * depth) for depth in (150, 5000))
    await agent.append(*(Start(tool="odd\0", args=args) for args in (*odd, *deep)))
    calls = [each.event["call"] for each in await office.found(agent=agent.id, tool="odd\0")]
    assert len(calls) == 6
    assert calls[0]["args"] == {
        "n": {"$number": "Infinity"},
        "big": {"$number": "9" * 30},
        "nul": "a\0b",
    }
    await office.verified()


async def test_a_large_value_is_scanned_whole_and_then_cut(office):
    agent, secret = await office.agent(), one("github_token").value
    content = f"{'before ' * 100_000}{secret}{' after' * 100_000}"
    blob = await office.storage.blobs.put(json.dumps({"path": "/a", "content": content}).encode())
    await agent.append(Start(tool="write", args=blob))
    (event,) = await office.events(agent=agent.id, kind="call")
    assert event.call.args["path"] == "/a"
    assert len(event.call.args["content"]) <= limits.RECORD_FIELD_CHARS
    assert event.redaction.changed == {"/call/args/content": ("github_token",)}
    assert event.redaction.cut["/call/args/content"].size > 1_000_000


async def test_a_lost_blob_is_said_to_be_absent(office):
    agent, lost = await office.agent(), Blob.of(b"never stored")
    await agent.append(Start(tool="t", args=lost), End(start=2, outcome="ok", result=lost))
    _, call, result = await office.events(agent=agent.id)
    assert call.redaction.absent == ("/call/args",)
    assert result.redaction.absent == ("/call/result/text",)


async def test_a_frame_that_fills_several_batches_is_recorded_once(office):
    agent, count = await office.agent(), limits.RECORD_BATCH_ENTRIES + 50
    await agent.append(*(Start(tool="t", args="{}") for _ in range(count)))
    calls = await office.found(agent=agent.id, kind="call", limit=limits.PAGE_ITEMS)
    assert [int(each.event["call_id"]) for each in calls] == list(range(2, 2 + count))
    assert (await office.ask(record_api.SHOW, index=calls[7].index)) == calls[7]


async def test_a_machines_token_is_recorded_once_however_often_it_is_written(office):
    name = office.app
    invited = StoredMachine(
        name=name, invitation_sha256="a", invited_by="ada", invited_at=1, expires_at=9
    )
    claimed = invited.model_copy(update={"credential_sha256": "c"})
    ended = claimed.model_copy(update={"ended_at": 2, "ended_by": "bob"})
    again = invited.model_copy(update={"invitation_sha256": "b", "invited_at": 3})
    for machine in (invited, invited, claimed, ended, ended, again):
        body = machine.model_dump_json().encode()
        await office.storage.jetstream.publish(f"$KV.{MACHINES}.machine.{name}", body)
    events = await office.events(machine=name, kind="token")
    assert [(each.action, each.by) for each in events] == [
        ("created", "ada"),
        ("revoked", "bob"),
        ("created", "ada"),
    ]


async def test_the_stream_lets_no_entry_be_deleted_or_purged(office):
    await office.note("n")
    jetstream = office.storage.jetstream
    for removal in (jetstream.delete_msg(RECORD, 1), jetstream.purge_stream(RECORD)):
        with pytest.raises(APIError, match="not permitted"):
            await removal
    await office.verified()
