import asyncio
import time

import pytest

from perdure_bus.logstore import Superseded
from perdure_contracts import limits
from perdure_contracts.entries import Create, Resume
from perdure_contracts.names import AgentId
from perdure_executor.history import JustRead
from perdure_executor.journal import Journal
from tests.integration.bus.writer import Writer


async def test_a_replay_is_whole_even_if_a_former_leader_names_an_earlier_end(storage, monkeypatch):
    journal = Journal(storage, AgentId("app", "Type", "name"), "executor")
    writing = asyncio.create_task(journal.write())
    journal.add(Create(incarnation="one", revision="one"))
    await journal.committed()
    earlier = journal.head.sequence
    journal.add(Resume())
    await journal.committed()
    writing.cancel()

    async def behind(_):
        return earlier

    async def one_frame(agent, head, _, batch=storage.logs._batch):
        return await batch(agent, head, 1)

    monkeypatch.setattr(storage.logs, "last_sequence", behind)
    monkeypatch.setattr(storage.logs, "_batch", one_frame)
    assert [entry.kind async for entry in journal.history()] == ["claim", "create", "resume"]


@pytest.mark.parametrize(("room", "reads"), [(limits.JUST_READ_BYTES, 1), (3 * limits.KIB, 2)])
async def test_a_load_and_its_replay_read_the_log_once_if_it_fits(nats, storage, room, reads):
    writer = await Writer(storage).create()
    await writer.run("k")
    asked = await nats.subscribe("$JS.API.DIRECT.GET.>")
    journal = Journal(storage, writer.agent, "executor", JustRead(room))
    await journal.load()
    assert [entry async for entry in journal.history()] == writer.entries
    await nats.flush()
    assert asked.pending_msgs == reads


async def test_a_replay_has_what_was_appended_since_the_load(storage):
    writer = await Writer(storage).create()
    journal = Journal(storage, writer.agent, "executor")
    await journal.load()
    writing = asyncio.create_task(journal.write())
    journal.add(Resume())
    await journal.committed()
    writing.cancel()
    assert [entry.kind async for entry in journal.history()][-2:] == ["claim", "resume"]


async def test_a_load_confirms_only_the_reads_that_arrived_before_it(storage):
    writer = await Writer(storage).create()
    journal, early = Journal(storage, writer.agent, "executor"), time.monotonic()
    await journal.load()
    await writer.run("k")
    await journal.confirm(early)
    with pytest.raises(Superseded):
        await journal.confirm(time.monotonic())
