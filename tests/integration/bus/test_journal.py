import asyncio

from perdure_contracts.entries import Create, Resume
from perdure_contracts.names import AgentId
from perdure_executor.journal import Journal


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
