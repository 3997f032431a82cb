"""The reviewer service's settings and wiring."""

import contextlib
from collections.abc import AsyncIterator

from perdure_bus import rpc
from perdure_bus.roster import Roster
from perdure_bus.service import Service
from perdure_bus.settings import ServiceSettings
from perdure_bus.storage import Storage
from perdure_contracts import holds
from perdure_reviewer.callers import Callers
from perdure_reviewer.people import People
from perdure_reviewer.store import Store
from perdure_reviewer.tail import Tail
from perdure_reviewer.tending import Tender


class Settings(ServiceSettings):
    pass


@contextlib.asynccontextmanager
async def wire(service: Service[Settings]) -> AsyncIterator[None]:
    storage = await Storage.open(service.nats)
    store, roster, tail = Store(storage), Roster(service.nats), Tail(storage.messages)
    await roster.open()
    await tail.open(service.nats)
    callers, people = Callers(store, tail, storage.blobs), People(store)
    tender = Tender(store, tail, roster)
    service.spawn(roster.keep())
    service.spawn(tail.keep(lambda hold_id: service.spawn(tender.tend(hold_id))))
    rpc.answer(service.broker, holds.OPEN, callers.open)
    rpc.answer(service.broker, holds.WITHDRAW, callers.withdraw)
    rpc.answer(service.broker, holds.LIST, people.page)
    rpc.answer(service.broker, holds.SHOW, people.show)
    rpc.answer(service.broker, holds.DECIDE, people.decide)
    await service.broker.start()
    yield
