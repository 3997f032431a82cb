"""What a real server refuses each service. The end-to-end tests show that the rest is enough."""

import contextlib
import json
import logging

import nats as nats_py
import pytest

from perdure_bus import rpc
from perdure_bus.buckets import Bucket
from perdure_bus.service import make_broker
from perdure_bus.settings import NatsSettings
from perdure_contracts import executor_api, streams
from perdure_contracts.endpoints import Nothing
from perdure_contracts.names import NATS_ADMIN
from perdure_contracts.permissions import RIGHTS, USERS, inbox_prefix
from perdure_contracts.tokens import Role, StoredToken
from tests.support.waiting import eventually

GATEWAY, EXECUTOR, OPLOG = "gateway", "executor", "oplog"

# Each subject, and the only services that may use it.
PUBLISHERS = {
    "oplog.7.agent": {EXECUTOR},
    "audit.7.agent": {EXECUTOR},
    "archive.7.agent": {OPLOG},
    "appended.oplog.7.agent": set(),
    "$KV.tokens.ada": {GATEWAY},
    "$KV.machines.machine.ada": {GATEWAY},
    "policy.containment.changes": set(),
    "$KV.secrets.name": {EXECUTOR},
    "$KV.apps.parcel": {EXECUTOR},
    "$KV.checkpoints.7": {EXECUTOR},
    "$KV.cluster.layout": {OPLOG},
    "$O.segments.C.upload": {OPLOG},
    "executors.presence": {EXECUTOR},
    "executors.secrets.set": {GATEWAY},
    "executor.e.invoke": {GATEWAY, EXECUTOR},
    "executor.e.adopt": {EXECUTOR},
    "history.search": {GATEWAY},
    "$JS.API.STREAM.MSG.GET.OPLOG_0": {EXECUTOR, OPLOG},
    "$JS.API.STREAM.MSG.GET.KV_secrets": {EXECUTOR},
    "$JS.API.STREAM.MSG.GET.KV_tokens": {GATEWAY},
    "$JS.API.DIRECT.GET.OPLOG_0": {EXECUTOR, OPLOG},
    "$JS.API.DIRECT.GET.OBJ_blobs": set(),
    "$JS.API.DIRECT.GET.KV_secrets.$KV.secrets.name": set(),
    "$JS.API.CONSUMER.CREATE.OPLOG_0": {EXECUTOR},
    "$JS.API.CONSUMER.CREATE.KV_secrets": set(),
    "$JS.API.CONSUMER.CREATE.KV_tokens.name": set(),
    "$JS.API.CONSUMER.DURABLE.CREATE.KV_tokens.name": set(),
    "$JS.API.STREAM.PURGE.OPLOG_0": {OPLOG},
    "$JS.API.STREAM.PURGE.OBJ_blobs": {OPLOG},
    "$JS.API.STREAM.PURGE.AUDIT": {OPLOG},
    "record.batch": set(),
    "$JS.API.STREAM.PURGE.RECORD": set(),
    "$JS.API.STREAM.PURGE.KV_tokens": set(),
    "$JS.API.STREAM.CREATE.OPLOG_0": {OPLOG},
    "$JS.API.STREAM.UPDATE.OPLOG_0": set(),
    "$JS.API.STREAM.DELETE.OPLOG_0": set(),
    "$JS.API.STREAM.MSG.DELETE.OPLOG_0": set(),
    "$JS.API.STREAM.SNAPSHOT.KV_secrets": set(),
    "$JS.API.STREAM.RESTORE.OPLOG_0": set(),
    "$JS.API.STREAM.LEADER.STEPDOWN.OPLOG_0": set(),
}
SUBSCRIBERS = {
    ">": set(),
    "_INBOX.>": set(),
    "_INBOX.admin.>": set(),
    "_INBOX.gateway.>": {GATEWAY},
    "_INBOX.executor.>": {EXECUTOR},
    "_INBOX.oplog.>": {OPLOG},
    "oplog.>": set(),
    "$KV.secrets.>": set(),
    "$JS.API.>": set(),
    "executors.secrets.set": {EXECUTOR},
    "executor.e.invoke": {EXECUTOR},
    "history.read": {OPLOG},
}


async def who_may(server, act, subjects):
    allowed = {subject: set() for subject in subjects}
    for user in (GATEWAY, EXECUTOR, OPLOG, NATS_ADMIN):
        errors = []

        async def note(error, errors=errors):
            errors.append(error)

        login = {"user": user, "password": server.password_of(user), "error_cb": note}
        async with await nats_py.connect(server.url, **login) as client:
            for subject in subjects:
                await getattr(client, act)(subject)
                # The first ping may overtake what is buffered. A refusal comes before the second.
                await client.flush()
                await client.flush()
                if not errors:
                    allowed[subject].add(user)
                assert all("permissions violation" in str(error) for error in errors)
                errors.clear()
    return allowed


@pytest.mark.parametrize(("act", "table"), [("publish", PUBLISHERS), ("subscribe", SUBSCRIBERS)])
async def test_each_subject_is_open_to_its_own_services_and_the_admin(nats_server, act, table):
    expected = {subject: {*services, NATS_ADMIN} for subject, services in table.items()}
    assert await who_may(nats_server, act, table) == expected


def test_each_user_has_a_password_of_its_own(shared_nats):
    assert len({shared_nats.password_of(user) for user in USERS}) == len(RIGHTS) + 1


@contextlib.asynccontextmanager
async def broker_of(server, user):
    login = {"nats_user": user, "nats_password": server.password_of(user)}
    broker = make_broker(user, NatsSettings(nats_url=server.url, **login))
    try:
        yield broker, await broker.connect()
    finally:
        await broker.stop()


async def test_a_service_logs_a_refusal_as_an_error_that_names_the_subject(shared_nats, caplog):
    async with broker_of(shared_nats, GATEWAY) as (_, client):
        await client.publish("oplog.7.agent")
        record, *_ = await eventually(lambda: caplog.records)
    assert record.levelno == logging.ERROR
    assert '"oplog.7.agent"' in record.message


@pytest.mark.parametrize("directly", [False, True])
async def test_a_service_sends_no_reply_to_a_subject_that_is_not_an_inbox(
    shared_nats, nats, directly
):
    async def nudged(_):
        asked.append(True)
        return Nothing()

    asked, seen = [], await nats.subscribe("oplog.>")
    inbox = await nats.subscribe(f"{inbox_prefix(NATS_ADMIN)}.reply")
    async with broker_of(shared_nats, EXECUTOR) as (broker, client):
        if directly:
            await rpc.answer_directly(client, executor_api.NUDGE, nudged, executor="e")
        else:
            rpc.answer(broker, executor_api.NUDGE, nudged, executor="e")
            await broker.start()
        await client.flush()
        await client.flush()
        for count, reply in enumerate(("oplog.7.agent", inbox.subject), 1):
            await nats.publish("executor.e.nudge", b'{"agent": "a/B/c"}', reply=reply)
            await eventually(lambda count=count: len(asked) == count)
        await inbox.next_msg(60)
    assert seen.pending_msgs == 0


async def test_a_token_that_comes_as_the_reply_to_a_direct_get_is_no_token(shared_nats, storage):
    tokens = await Bucket.open(storage.jetstream, streams.TOKENS, StoredToken)
    token = StoredToken(name="eve", role=Role.ADMIN, sha256="0" * 64, created_at=0)
    async with broker_of(shared_nats, EXECUTOR) as (_, client):
        stored = await client.jetstream().publish("oplog.0.eve", token.model_dump_json().encode())
        query = json.dumps({"seq": stored.seq}).encode()
        await client.publish(f"$JS.API.DIRECT.GET.{stored.stream}", query, reply="$KV.tokens.eve")
        await eventually(lambda: storage.messages.last("KV_tokens", "$KV.tokens.eve"))
    assert await tokens.get("eve") is None
    await tokens.put("eve", token)
    assert await tokens.get("eve") == token
