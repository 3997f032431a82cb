"""Writing logs as an executor does, and damaging them as a disk might."""

import contextlib
import uuid

from perdure_bus.service import make_broker
from perdure_bus.settings import ServiceSettings
from perdure_contracts.base import now
from perdure_contracts.entries import (
    Begin,
    Claim,
    Create,
    Delete,
    End,
    Finish,
    Fork,
    Invoke,
    Kept,
    Snapshot,
    Start,
)
from perdure_contracts.frames import (
    HASH_HEADER,
    WRITER_HEADER,
    Head,
    Lineage,
    encode_entry,
    encode_frame,
    frame_hash,
)
from perdure_contracts.holdings import Holdings
from perdure_contracts.names import AgentId
from perdure_contracts.streams import ARCHIVE, archive_subject, decode_segment
from perdure_oplog.archiver import Archiver
from perdure_oplog.retention import retention_of


@contextlib.asynccontextmanager
async def connected(server, url=None):
    """A broker and its client, made as a service makes them."""
    settings = ServiceSettings(
        nats_url=url or server.url, nats_user=server.user, nats_password=server.password
    )
    broker = make_broker("test", settings)
    client = await broker.connect()
    try:
        yield broker, client
    finally:
        # Stopping drains, which waits 30 s for a test's own subscription that has unread messages.
        for subscription in list(client._subs.values()):
            if subscription.pending_msgs and not subscription._cb and client.is_connected:
                await subscription.unsubscribe()
        await broker.stop()


def new_app():
    return f"app{uuid.uuid4().hex[:12]}"


def invoke(key, args="{}", method="run"):
    return Invoke(key=key, method=method, args=args, digest="digest", caller="admin")


class Writer:
    def __init__(self, storage, name="a", *, app=None, agent_type="Parcel"):
        self.storage = storage
        self.agent = AgentId(app or new_app(), agent_type, name).checked()
        self.id = str(self.agent)
        self.stream = storage.layout.stream_of(self.agent.shard)
        self.head = Head()
        self.entries = []
        self.sequences = []
        self.lineage = None
        self.born = None

    def frame(self, *entries):
        """The next frame's entries, numbered, and its body."""
        numbered = [
            entry.model_copy(update={"index": index, "at": entry.at or now()})
            for index, entry in enumerate(entries, self.head.length)
        ]
        for entry in numbered:
            if isinstance(entry, Snapshot | Fork | Delete) or (
                entry.kind == "create" and self.lineage
            ):
                self.lineage = Lineage(base=entry.index, start=self.head)
            if isinstance(entry, Create | Fork):
                self.born = entry.index
        encoded = [encode_entry(entry) for entry in numbered]
        return numbered, encode_frame(self.head.hash, encoded, self.lineage)

    async def append(self, *entries):
        """Write one frame, and return the index of its first entry."""
        numbered, body = self.frame(*entries)
        await self.append_raw(body)
        self.entries += numbered
        self.head = self.head._replace(hash=frame_hash(body), length=len(self.entries))
        return numbered[0].index

    async def append_raw(self, body, stated_hash=None):
        headers = {HASH_HEADER: stated_hash or frame_hash(body), WRITER_HEADER: "first"}
        sequence = await self.storage.logs.append(self.agent, self.head.sequence, body, headers)
        self.head = self.head._replace(sequence=sequence)
        self.sequences.append(sequence)

    async def append_damaged(self, *entries):
        _, body = self.frame(*entries)
        await self.append_raw(body.replace(b'"at":', b'"at":1'), frame_hash(body))

    async def remove_frame(self, number):
        await self.storage.jetstream.delete_msg(self.stream, self.sequences[number])

    async def create(self):
        await self.append(Claim(executor="first"), Create(incarnation="one", revision="r1"))
        return self

    async def run(self, key, tool="knife", args="{}", outcome="ok"):
        """One invocation that makes one call: two frames, five entries."""
        at = self.head.length
        await self.append(invoke(key), Begin(invocation=at), Start(tool=tool, args=args))
        await self.append(
            End(start=at + 2, outcome=outcome), Finish(invocation=at, outcome=outcome)
        )

    async def snapshot(self, memory="{}", kept=None):
        kept = (
            kept
            or Kept(
                create=Create(incarnation="one", revision="r1"),
                agent=self.id,
                born=self.born,
                incarnation="one",
                revision="r1",
                queue=[],
                schedules=[],
                promises={},
                holdings=Holdings(),
                undone=[],
            ).model_dump_json()
        )
        return await self.append(Snapshot(kept=kept, memory=memory))

    async def live(self, invocations, **call):
        """Invocations with a snapshot after each: three frames and six entries apiece."""
        for _ in range(invocations):
            await self.run(uuid.uuid4().hex, **call)
            await self.snapshot()
        return self

    async def delete(self):
        return await self.append(Delete(by="admin"))

    async def in_stream(self):
        """The sequences of the frames that have not been trimmed."""
        frames = self.storage.messages.each(self.stream, self.agent.subject)
        return [frame.sequence async for frame in frames]

    async def tidy(self, least_entries=1):
        """Archive, trim and purge, as the oplog service does on a visit."""
        retention = await retention_of(self.storage, self.agent)
        await Archiver(self.storage, least_entries).apply(self.agent, retention)

    async def segments(self):
        index = self.storage.messages.each(ARCHIVE, archive_subject(self.agent))
        return [decode_segment(message.body) async for message in index]

    async def read(self, head=None, **options):
        frames = self.storage.logs.read(self.agent, head, **options)
        return [entry async for _, entries in frames for entry in entries]
