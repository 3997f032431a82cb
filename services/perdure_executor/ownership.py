"""Takes this executor's place in the roster, and follows the shards that fall to it."""

import asyncio

from nats.aio.client import Client
from nats.aio.msg import Msg
from prometheus_client import Gauge

from perdure_bus import rpc
from perdure_bus.headers import Seen
from perdure_bus.roster import ANNOUNCE_SECONDS
from perdure_contracts.executor_api import LEAVING, PRESENCE, PROBE, ROLL_CALL, Presence
from perdure_contracts.names import AgentId
from perdure_executor.agenda import Agenda
from perdure_executor.node import Node
from perdure_executor.residents import Residents
from perdure_executor.tail import Tail

_SHARDS = Gauge("perdure_shards_owned", "Shards that this executor owns.")


class Ownership:
    def __init__(self, nats: Client, node: Node) -> None:
        self.residents = Residents(node, self._owns)
        self._nats = nats
        self._node = node
        self._agenda = Agenda(self.residents.load)
        self._present = False

    async def open(self) -> None:
        async def answer_probe(probe: Msg) -> None:
            if rpc.is_inbox(probe.reply):
                await probe.respond(b"" if self._present else LEAVING)

        async def answer_roll_call(_: Msg) -> None:
            if self._present:
                await self._announce()

        await self._nats.subscribe(PROBE.format(executor=self._node.id), cb=answer_probe)
        await self._nats.subscribe(ROLL_CALL, cb=answer_roll_call)
        self._node.roster.watch(self.residents.release_unowned)
        await self._node.roster.open()

    async def take_part(self) -> None:
        """Run until cancelled."""
        self._present = True
        try:
            async with asyncio.TaskGroup() as tasks:
                for stream, shards in self._node.storage.layout.shards_by_stream().items():
                    tail = Tail(
                        self._nats, self._node.storage, stream, self._agenda, self._on_frame
                    )
                    tasks.create_task(self._follow(tail, shards))
                    tasks.create_task(tail.keep_checkpoints())
                while True:
                    await self._announce()
                    await asyncio.sleep(ANNOUNCE_SECONDS)
        finally:
            self._agenda.close()

    async def leave(self) -> None:
        self._present = False
        await self._announce()
        await self.residents.drain()

    def unready(self) -> str | None:
        return None if self._node.id in self._node.roster.members else "not in the roster yet"

    def _owns(self, shard: int) -> bool:
        return self._present and self._node.roster.owner(shard) == self._node.id

    async def _announce(self) -> None:
        if self._nats.is_connected:
            presence = Presence(executor=self._node.id, leaving=not self._present)
            await self._nats.publish(PRESENCE, presence.model_dump_json().encode())

    async def _follow(self, tail: Tail, shards: range) -> None:
        changed = asyncio.Event()
        self._node.roster.watch(changed.set)
        async with asyncio.TaskGroup() as tasks:
            while True:
                owned = list(filter(self._owns, shards))
                _SHARDS.inc(len(owned))
                following = tasks.create_task(tail.follow(owned))
                while owned == list(filter(self._owns, shards)):
                    await changed.wait()
                    changed.clear()
                _SHARDS.dec(len(owned))
                following.cancel()
                await asyncio.wait([following])

    def _on_frame(self, seen: Seen) -> None:
        if seen.writer != self._node.id:
            self.residents.written_by_another(AgentId.from_subject(seen.subject), seen.sequence)
