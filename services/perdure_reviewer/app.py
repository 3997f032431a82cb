"""The reviewer service's wiring."""

import contextlib
from collections.abc import AsyncIterator

from perdure_bus import rpc
from perdure_bus.roster import Roster
from perdure_bus.service import Service
from perdure_bus.storage import Storage
from perdure_contracts import holds
from perdure_reviewer.callers import Callers
from perdure_reviewer.people import People
from perdure_reviewer.reviews import Reviews
from perdure_reviewer.settings import Settings
from perdure_reviewer.store import Store
from perdure_reviewer.tail import Tail
from perdure_reviewer.tending import Tender


@contextlib.asynccontextmanager
async def wire(service: Service[Settings]) -> AsyncIterator[None]:
    storage = await Storage.open(service.nats)
    store, roster, tail = Store(storage), Roster(service.nats), Tail(storage.messages)
    await roster.open()
    await tail.open(service.nats)
    await _announce(service, storage)
    reviews = Reviews(service.nats, storage, roster, store, service.settings.policy_public_key)
    callers, people = Callers(store, tail, storage.blobs, reviews), People(store)
    tender = Tender(store, tail, roster, reviews)
    service.spawn(roster.keep())
    service.spawn(tail.keep(lambda hold_id: service.spawn(tender.tend(hold_id))))
    rpc.answer(service.broker, holds.OPEN, callers.open)
    rpc.answer(service.broker, holds.WITHDRAW, callers.withdraw)
    rpc.answer(service.broker, holds.LIST, people.page)
    rpc.answer(service.broker, holds.SHOW, people.show)
    rpc.answer(service.broker, holds.DECIDE, people.decide)
    await service.broker.start()
    yield


async def _announce(service: Service[Settings], storage: Storage) -> None:
    settings = service.settings
    if settings.hold_webhook_url is None:
        return
    # Imported late, so that a stack without a webhook does not wait for an HTTP client.
    from perdure_reviewer.webhook import Webhook

    url = str(settings.hold_webhook_url.get_secret_value())
    webhook = Webhook(url, settings.hold_webhook_format, settings.signing_key, settings.redactor())
    service.spawn(webhook.keep(await webhook.subscribe(storage.jetstream)))
