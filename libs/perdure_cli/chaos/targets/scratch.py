"""A stack that exists for one run, and so may have anything done to it."""

import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

import asyncpg

from perdure_bus.messages import Stored
from perdure_bus.patience import Patience
from perdure_bus.storage import Storage
from perdure_cli.chaos.targets import Lacks, Power
from perdure_cli.chaos.targets.local import Local
from perdure_cli.chaos.targets.machine import HUB, Network, make_disk
from perdure_cli.chaos.waiting import NotYet
from perdure_cli.stack import LocalStack
from perdure_cli.stack.home import Home
from perdure_cli.stack.nats import nats_url
from perdure_cli.stack.ports import LOOPBACK
from perdure_cli.stack.postgres import Postgres
from perdure_contracts.frames import HASH_HEADER
from perdure_contracts.names import AgentId

_NATS_NODES = 3
_EXECUTORS = 3


class Scratch(Local):
    def __init__(self, home: Home, lacks: Lacks, network: Network | None) -> None:
        super().__init__(home, lacks, network.sites[HUB].host if network else LOOPBACK)
        self.network = network
        self.disks = home.nats_folders(_NATS_NODES)

    async def drop_database(self) -> None:
        """It is created again, empty, since it is also the one that clients connect to first."""
        try:
            connection = await asyncpg.connect(
                host=LOOPBACK,
                port=self._home.state().ports["postgres"],
                user=Postgres.user,
                password=self._home.secrets().postgres_password,
                database="template1",
            )
        except (OSError, asyncpg.OperatorInterventionError) as error:
            raise NotYet(f"PostgreSQL does not answer: {error}") from None
        try:
            await connection.execute("DROP DATABASE IF EXISTS postgres WITH (FORCE)")
            await connection.execute("CREATE DATABASE postgres TEMPLATE template0")
        finally:
            connection.terminate()

    async def frames(self, agent: AgentId) -> list[Stored]:
        storage = await Storage.open(self._nats)

        async def read() -> list[Stored]:
            stream = storage.layout.stream_of(agent.shard)
            return [frame async for frame in storage.messages.each(stream, agent.subject)]

        return await Patience()(read)

    async def rewrite(self, agent: AgentId, newest: Stored, lost: list[Stored]) -> None:
        """Store `newest` after an agent's frames, and delete `lost` from them.

        The log's end has then moved, so an executor that has the agent in memory reads it again.
        """
        storage = await Storage.open(self._nats)
        headers = {HASH_HEADER: newest.stated_hash}
        await storage.logs.append(agent, newest.sequence, newest.body, headers)
        stream = storage.layout.stream_of(agent.shard)

        async def delete(frame: Stored) -> None:
            found = await storage.messages.next(stream, agent.subject, frame.sequence - 1)
            if found and found.sequence == frame.sequence:
                await storage.jetstream.delete_msg(stream, frame.sequence)

        for frame in lost:
            await Patience()(delete, frame)


@contextlib.asynccontextmanager
async def scratch_stack(folder: Path, lacks: Lacks) -> AsyncIterator[Scratch]:
    home, stack = Home(folder / "home"), LocalStack(folder / "home")
    home.create()
    disks = home.nats_folders(_NATS_NODES)
    if Power.DISK not in lacks:
        for disk in disks.values():
            make_disk(disk)
    executors = [f"executor-{number}" for number in range(1, _EXECUTORS + 1)]
    network = None if Power.NETWORK in lacks else Network(folder, [*disks, *executors])
    sites = network.sites if network else {}
    try:
        stack.up(_EXECUTORS, owner_pid=os.getpid(), nats_nodes=_NATS_NODES, sites=sites)
        access, ports = home.nats_access(), home.state().ports
        if network:
            access = access._replace(urls=[nats_url(ports[n], sites[n].host) for n in disks])
        target = Scratch(home, lacks, network)
        async with target.attach(access):
            yield target
    finally:
        stack.kill()
