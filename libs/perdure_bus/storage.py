"""The handles on JetStream that services share."""

from dataclasses import dataclass
from typing import Self

from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from perdure_bus.archive import Archive
from perdure_bus.audit import Audit
from perdure_bus.blobs import Blobs
from perdure_bus.buckets import Bucket
from perdure_bus.logstore import LogStore
from perdure_bus.messages import STORE_SECONDS, Messages
from perdure_bus.patience import Patience, is_passing
from perdure_contracts import streams
from perdure_contracts.revisions import Revision
from perdure_contracts.streams import Checkpoint, Halt, Layout, Receipt


@dataclass(frozen=True)
class Storage:
    jetstream: JetStreamContext
    layout: Layout
    messages: Messages
    logs: LogStore
    archive: Archive
    audit: Audit
    blobs: Blobs
    apps: Bucket[Revision]
    revisions: Bucket[Revision]
    checkpoints: Bucket[Checkpoint]
    halts: Bucket[Halt]
    receipts: Bucket[Receipt]

    @classmethod
    async def open(cls, nats: Client) -> Self:
        """Wait until the oplog service has created the streams, then open them."""
        retry = Patience(when=lambda error: is_passing(error) or isinstance(error, NotFoundError))
        return await retry(cls._open, nats)

    @classmethod
    async def _open(cls, nats: Client) -> Self:
        js = nats.jetstream(timeout=STORE_SECONDS)
        stored = await (await js.key_value(streams.CLUSTER)).get(streams.LAYOUT_KEY)
        layout = streams.decode_layout(stored.value or b"")
        messages = Messages(nats)
        archive = Archive(js, messages, Blobs(js, messages, streams.SEGMENTS))
        return cls(
            jetstream=js,
            layout=layout,
            messages=messages,
            logs=LogStore(layout, messages, archive),
            archive=archive,
            audit=Audit(js, messages),
            blobs=Blobs(js, messages, streams.BLOBS),
            apps=await Bucket.open(js, streams.APPS, Revision),
            revisions=await Bucket.open(js, streams.REVISIONS, Revision),
            checkpoints=await Bucket.open(js, streams.CHECKPOINTS, Checkpoint),
            halts=await Bucket.open(js, streams.HALTS, Halt),
            receipts=await Bucket.open(js, streams.RECEIPTS, Receipt),
        )
