"""Asking the reviewer service, and reading what it has stored."""

import asyncio
import contextlib

from perdure_bus import rpc
from perdure_bus.storage import Storage
from perdure_contracts import holds
from perdure_contracts.streams import HOLDS, UNSETTLED
from perdure_oplog.provision import provision
from tests.integration.bus.writer import connected
from tests.support.holds import ask_to_open
from tests.support.servers import off_loop
from tests.support.services import run_service


def provisioned(server):
    async def create():
        async with connected(server) as (_, nats):
            await provision(nats, 1, 1)

    off_loop(asyncio.run, create())
    return server


def run_reviewer(server, **settings):
    variables = {f"PERDURE_{name.upper()}": value for name, value in settings.items()}
    return run_service("reviewer", server.env_of("reviewer") | variables)


class Desk:
    def __init__(self, server, nats, storage):
        self.server, self.nats, self.storage = server, nats, storage

    @classmethod
    async def on(cls, nats, server=None):
        return cls(server, nats, await Storage.open(nats))

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, server):
        async with connected(server) as (_, nats):
            yield await cls.on(nats, server)
        assert "Violation" not in server.log.read_text()

    @contextlib.asynccontextmanager
    async def serving(self, **settings):
        with contextlib.ExitStack() as running:
            service = run_reviewer(self.server, **settings)
            yield await asyncio.to_thread(running.enter_context, service)
            await asyncio.to_thread(running.close)

    async def hold(self, request, **changes):
        return await ask_to_open(self.nats, request, **changes)

    async def decide(self, hold_id, approved=True, by="ada", note=""):
        decision = holds.Decision(id=hold_id, approved=approved, by=by, note=note)
        return await rpc.ask(self.nats, holds.DECIDE, decision)

    async def withdraw(self, hold_id):
        await rpc.ask(self.nats, holds.WITHDRAW, holds.HoldId(id=hold_id))

    async def show(self, hold_id):
        return await rpc.ask(self.nats, holds.SHOW, holds.HoldId(id=hold_id))

    async def listed(self, state="pending", limit=100):
        found, cursor = [], ""
        while cursor is not None:
            query = holds.HoldQuery(state=state, cursor=cursor, limit=limit)
            page = await rpc.ask(self.nats, holds.LIST, query)
            assert len(page.holds) <= limit
            found, cursor = found + [hold.id for hold in page.holds], page.cursor
        return found

    async def events(self, hold_id):
        """The kinds of a hold's events, from the stream itself."""
        stored = self.storage.messages.each(HOLDS, f"hold.{hold_id.partition('-')[0]}")
        events = [holds.HoldEvent.model_validate_json(each.body) async for each in stored]
        return [event.kind for event in events if event.hold.id == hold_id]

    async def is_settled(self, hold_id):
        return await self.storage.messages.last(UNSETTLED, f"unsettled.{hold_id}") is None
