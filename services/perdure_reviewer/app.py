"""The reviewer service's wiring."""

import contextlib
from collections.abc import AsyncIterator

from perdure_bus import rpc
from perdure_bus.roster import Roster
from perdure_bus.service import Service
from perdure_bus.storage import Storage
from perdure_contracts import holds, proposals
from perdure_reviewer.callers import Callers
from perdure_reviewer.hosting import Hosting
from perdure_reviewer.investigations.inquiry import Inquiry
from perdure_reviewer.investigations.proposing import Proposals
from perdure_reviewer.investigations.rounds import Rounds
from perdure_reviewer.people import People
from perdure_reviewer.reviews import Reviews
from perdure_reviewer.settings import Settings, bytes_of
from perdure_reviewer.store import Store
from perdure_reviewer.tail import Tail
from perdure_reviewer.tending import Tender
from perdure_reviewer.watch import Watch


@contextlib.asynccontextmanager
async def wire(service: Service[Settings]) -> AsyncIterator[None]:
    storage = await Storage.open(service.nats)
    store, roster, tail = Store(storage), Roster(service.nats), Tail(storage.messages)
    await roster.open()
    await tail.open(service.nats)
    await _announce_holds(service, storage)
    _announce_alerts(service, storage)
    hosting = Hosting(service.nats, storage, roster, service.settings.policy_public_key)
    _investigate(service, storage, hosting)
    reviews = Reviews(store, hosting)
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


def _investigate(service: Service[Settings], storage: Storage, hosting: Hosting) -> None:
    nats, watch, quiet = service.nats, Watch(storage), service.settings.session_quiet_seconds
    proposed = Proposals(nats, watch)
    inquiry = Inquiry(nats, hosting, proposed)
    service.spawn(Rounds(nats, storage.messages, watch, hosting, inquiry, quiet).keep())
    rpc.answer(service.broker, proposals.LIST, proposed.page)
    rpc.answer(service.broker, proposals.SHOW, proposed.show)
    rpc.answer(service.broker, proposals.DRAFT, proposed.draft)
    rpc.answer(service.broker, proposals.SETTLE, proposed.settle)


async def _announce_holds(service: Service[Settings], storage: Storage) -> None:
    settings = service.settings
    if settings.hold_webhook_url is None:
        return
    # Imported late, so that a stack without a webhook does not wait for an HTTP client.
    from perdure_reviewer.posting import Receiver
    from perdure_reviewer.webhook import Webhook

    url, key = str(settings.hold_webhook_url.get_secret_value()), settings.hold_webhook_key
    receiver = Receiver("PERDURE_HOLD_WEBHOOK_URL", url, bytes_of(key) if key else None)
    webhook = Webhook(receiver, settings.hold_webhook_format, settings.redactor())
    service.spawn(webhook.keep(await webhook.subscribe(storage.jetstream)))


def _announce_alerts(service: Service[Settings], storage: Storage) -> None:
    settings = service.settings
    if settings.alert_webhook_url is None:
        return
    from perdure_reviewer.alerts import Alerts
    from perdure_reviewer.posting import Receiver

    url, key = str(settings.alert_webhook_url.get_secret_value()), settings.alert_webhook_key
    receiver = Receiver("PERDURE_ALERT_WEBHOOK_URL", url, bytes_of(key) if key else None)
    for kind in ("alert", "flag"):
        alerts = Alerts(kind, service.nats, Watch(storage), receiver, settings.alert_webhook_format)
        service.spawn(alerts.keep())
