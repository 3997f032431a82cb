from types import SimpleNamespace

from perdure_bus.messages import Stored
from perdure_contracts.entries import Claim
from perdure_contracts.frames import Head, encode_entry, encode_frame, follow, frame_hash
from perdure_contracts.names import AgentId
from perdure_oplog import intake
from perdure_oplog.batch import Batch

AGENT = AgentId("app", "Type", "name")


async def test_a_slow_archive_is_taken_in_several_batches(monkeypatch):
    monkeypatch.setattr(intake, "_READING_SECONDS", 0)
    frames, previous = [], ""
    for index in range(3):
        body = encode_frame(previous, [encode_entry(Claim(index=index, executor="e"))])
        frames.append(Stored(AGENT.subject, index + 1, body, previous := frame_hash(body)))

    async def read(_, head: Head, batch):
        for frame in frames[head.sequence :]:
            head, entries = follow(head, frame.sequence, frame.body, frame.stated_hash)
            yield head, entries

    agents, reached = {}, []
    for _ in frames:
        batch, names = Batch(agents, None), {AGENT.subject: str(AGENT)}
        reached.append(await intake.take(batch, frames[-1:], names, SimpleNamespace(read=read)))
        assert len(batch.entries) == 1
    assert reached == [2, 2, 3]


async def test_a_batch_ends_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(intake, "_READING_SECONDS", 0)
    body = encode_frame("", [encode_entry(Claim(index=0, executor="e"))])
    subjects = [AgentId("app", "Type", name).subject for name in "ab"]
    frames = [Stored(one, n, body, frame_hash(body)) for n, one in enumerate(subjects, 1)]
    batch = Batch({}, None)
    assert await intake.take(batch, frames, intake.agents_of(frames), None) == 1
    assert list(batch.agents) == ["app/Type/a"]
