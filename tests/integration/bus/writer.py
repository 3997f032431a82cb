"""Writing logs as an executor does, and damaging them as a disk might."""

import contextlib
import uuid

from perdure_bus.service import make_broker
from perdure_bus.settings import ServiceSettings
from perdure_contracts.base import now
from perdure_contracts.entries import Begin, Claim, Create, End, Finish, Invoke, Start
from perdure_contracts.frames import (
    HASH_HEADER,
    WRITER_HEADER,
    Head,
    encode_entry,
    encode_frame,
    frame_hash,
)
from perdure_contracts.names import AgentId


@contextlib.asynccontextmanager
async def connected(server, url=None):
    """A broker and its client, made as a service makes them."""
    settings = ServiceSettings(
        nats_url=url or server.url, nats_user=server.user, nats_password=server.password
    )
    broker = make_broker("test", settings)
    try:
        yield broker, await broker.connect()
    finally:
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

    def frame(self, *entries):
        """The next frame's entries, numbered, and its body."""
        numbered = [
            entry.model_copy(update={"index": index, "at": entry.at or now()})
            for index, entry in enumerate(entries, self.head.length)
        ]
        return numbered, encode_frame(self.head.hash, [encode_entry(entry) for entry in numbered])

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
