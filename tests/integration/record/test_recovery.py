"""Exactly once, whatever is killed, lost or late."""

import asyncio
import contextlib
import json

import pytest

from perdure_bus.record import recorded
from perdure_contracts import limits, record_api
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import AUDIT, RECORD
from perdure_ledger import proofs
from perdure_ledger.key_files import KeyKind, new_key
from perdure_ledger.sequencing import Draft
from perdure_ledger.signing import signer_of
from perdure_oplog.provision import provision
from perdure_oplog.retention import retention_of, within_record
from perdure_oplog.trimming import AuditTrimmer
from perdure_record.log import Addition, Log
from tests.integration.oplog.cluster import execute
from tests.integration.record.office import KEY, PUBLIC_KEY, Guard
from tests.support.services import free_port
from tests.support.tpm import SoftwareTpm
from tests.support.waiting import eventually


def starts(writer):
    return [str(entry.index) for entry in writer.entries if entry.kind == "start"]


async def recorded_calls(office, writer):
    """From the stream itself."""
    bodies = (json.loads(line)["body"] for line in (await office.export())[1:])
    return [b["call_id"] for b in bodies if (b["kind"], b.get("session")) == ("call", writer.id)]


async def work(writer, stop):
    while not stop.is_set():
        await writer.run("k")
        await asyncio.sleep(0.2)


async def test_two_replicas_record_everything_once_through_kills(own_office):
    office, stop = own_office, asyncio.Event()
    writers, guard = [await office.agent(str(number)) for number in range(4)], Guard(office)
    acknowledged = 0

    async def report():
        nonlocal acknowledged
        while not stop.is_set():
            guard.say(str(len(guard.lines)))
            # A request that a killed replica took is never answered.
            with contextlib.suppress(TimeoutError, Refusal):
                async with asyncio.timeout(1):
                    acknowledged = (await guard.send(acknowledged)).next
            await asyncio.sleep(0.02)

    async def some_progress():
        before = await recorded(office.storage.messages), acknowledged

        async def has_moved():
            return await recorded(office.storage.messages) != before[0] and acknowledged > before[1]

        await eventually(has_moved)

    with office.service() as first, office.service() as second:
        await guard.enrol()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(report())
            for writer in writers:
                tasks.create_task(work(writer, stop))
            for victim in (first, second):
                await some_progress()
                await asyncio.to_thread(victim.kill)
                await some_progress()  # The other takes over.
                await asyncio.to_thread(victim.start)
            stop.set()
        await guard.send(acknowledged)
        for writer in writers:
            assert await recorded_calls(office, writer) == starts(writer)
        reports = await office.events(kind="report")
        assert [int(event.text) for event in reports] == list(range(1, len(guard.lines)))
        size = (await office.verified()).checkpoint.size
        assert [each.index for each in await office.found(limit=1000)] == list(range(size))
        for index in range(0, size, size // 20):
            proofs.check_inclusion(await office.ask(record_api.PROVE, index=index), PUBLIC_KEY)


async def test_a_late_record_reads_the_archive_and_needs_no_database(own_office):
    office = own_office
    writer = await (await office.agent()).live(5)
    await writer.tidy()
    await writer.live(2)
    assert len(await writer.in_stream()) < len(writer.sequences)
    with free_port() as port:
        nowhere = f"postgresql://nobody@127.0.0.1:{port}/none"
        with office.service(PERDURE_DATABASE_URL=nowhere):
            assert await recorded_calls(office, writer) == starts(writer)
            proofs.check_inclusion(await office.ask(record_api.PROVE, index=3), PUBLIC_KEY)
            assert (await office.refusal(record_api.SEARCH)).code is Code.UNAVAILABLE


async def test_a_dropped_index_is_rebuilt(office, served):
    await (await office.agent()).run("k")
    before = await office.found(text=office.app)
    await execute(served[1], "DROP SCHEMA record CASCADE")
    assert await office.found(text=office.app) == before != []


async def test_a_new_key_takes_over_only_from_the_former(own_office):
    office, successor = own_office, new_key()
    with office.service():
        await office.note("first")
    with office.service(PERDURE_RECORD_KEY=successor):
        refusal = await office.refusal(record_api.NOTE, id="n", event={"kind": "flag", "at": 1})
        assert "PERDURE_RECORD_FORMER_KEY" in refusal.detail
        assert (await office.verified()).checkpoint.size == 2
    with office.service(PERDURE_RECORD_KEY=successor, PERDURE_RECORD_FORMER_KEY=KEY):
        await office.note("second")
        assert (await office.verified()).key == signer_of(successor).public_key


@pytest.mark.full
async def test_a_key_in_a_tpm_takes_over_and_signs(own_office, monkeypatch):
    office = own_office
    with SoftwareTpm() as tpm:
        for name, value in tpm.env.items():
            monkeypatch.setenv(name, value)
        key = new_key(KeyKind.TPM)
        with office.service():
            await office.note("first")
        writer = await (await office.agent()).live(3)
        with office.service(PERDURE_RECORD_KEY=key, PERDURE_RECORD_FORMER_KEY=KEY, **tpm.env):
            assert await recorded_calls(office, writer) == starts(writer)
            assert (await office.verified()).key.startswith("p256:")


async def test_only_what_the_record_has_passed_may_be_trimmed(own_office):
    storage = own_office.storage
    writer = await (await own_office.agent()).live(5)

    async def allowed(passed):
        wanted = await retention_of(storage, writer.agent)
        found = await within_record(storage, writer.agent, wanted, {writer.stream: passed})
        return found, wanted

    assert (await allowed(0))[0] is None
    partly, wanted = await allowed(writer.sequences[4])
    assert 0 < partly.trim_to.sequence <= writer.sequences[4] < wanted.trim_to.sequence
    await writer.delete()
    assert (await allowed(writer.sequences[-3]))[0] is None
    wholly, wanted = await allowed(writer.sequences[-1])
    assert wholly == wanted


async def test_the_audit_stream_is_trimmed_a_round_after_it_is_recorded(office):
    storage, trimmer = office.storage, AuditTrimmer(office.storage)
    first = await storage.jetstream.publish("audit.0.app%2FVisitor%2Fa", b"{}")
    await office.current(record_api.CHECKPOINT)
    await trimmer.trim()
    second = await storage.jetstream.publish("audit.0.app%2FVisitor%2Fa", b"{}")
    assert [each.sequence async for each in storage.messages.each(AUDIT)] == [first.seq, second.seq]
    await trimmer.trim()
    assert [each.sequence async for each in storage.messages.each(AUDIT)] == [second.seq]


async def test_a_state_too_large_to_save_does_not_stop_the_record(own_office, monkeypatch):
    log, late = (Log(own_office.storage, name, signer_of(KEY), None) for name in ("one", "late"))

    async def add(*drafts):
        async def missing(_):
            return Addition(drafts)

        return await log.append(missing)

    await add(Draft({}))
    usual = len((await own_office.storage.messages.last(RECORD, record_api.SUBJECTS)).body)
    monkeypatch.setattr(limits, "RECORD_BATCH_BYTES", usual + 300)
    for _ in range(12):
        tip = await add(Draft({}))
    assert (tip.head.saved_at, (await late.refresh()).state.saved()) == (1, tip.state.saved())
    monkeypatch.undo()
    assert (await add(Draft({}))).head.saved


async def test_a_new_record_can_begin_after_its_key_is_lost(own_office):
    office, key, guard = own_office, new_key(), Guard(own_office)
    writer = await (await office.agent()).live(5)
    with office.service():
        await guard.enrol()
        before = await office.verified()
        await office.found()
    await writer.tidy()
    await office.storage.jetstream.delete_stream(RECORD)
    await provision(office.nats, 2, 1)  # As the oplog service does when it starts.
    await writer.live(1)
    with office.service(PERDURE_RECORD_KEY=key):
        after = await office.verified(signer_of(key).public_key)
        assert after.checkpoint.origin != before.checkpoint.origin
        assert await recorded_calls(office, writer) == starts(writer)
        assert [event.action for event in await office.events(kind="key")] == ["started"]
        refusal = await office.refusal(record_api.SUBMIT, **guard.identity, lines=guard.lines)
        assert "is not enrolled" in refusal.detail
