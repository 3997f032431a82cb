"""Creating everything that is kept in JetStream.

Every step may be repeated, by several replicas at once or after a kill. The number of streams is
settled first, by compare-and-set, and the layout that other services wait for is written last.
"""

import contextlib
import logging
import uuid
from collections.abc import Awaitable, Callable
from functools import partial

from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.api import DiscardPolicy, RePublish, StorageType, StreamConfig
from nats.js.errors import APIError, KeyWrongLastSequenceError, NotFoundError
from nats.js.kv import KeyValue

from perdure_bus.messages import STORE_SECONDS
from perdure_bus.patience import Patience, is_passing
from perdure_bus.service import CannotStart
from perdure_contracts import holds, limits, policy, streams
from perdure_contracts.oplog_api import APPENDED
from perdure_contracts.streams import IDENTITY, Layout, decode_layout, shard_subjects

log = logging.getLogger(__name__)

_PLAN_KEY = "plan"
_DAY = 86400

# JetStream's error codes
_NO_PEERS = 10005
_NAME_IN_USE = 10058
_NOT_CLUSTERED = 10074

_PERMANENT = StreamConfig(allow_direct=True, deny_delete=True, deny_purge=True)
_STREAMS = {
    streams.AUDIT: StreamConfig(
        subjects=["audit.>"], allow_direct=True, duplicate_window=limits.AUDIT_GRACE_SECONDS
    ),
    streams.ARCHIVE: StreamConfig(subjects=["archive.>"], allow_rollup_hdrs=True),
    streams.HOLDS: StreamConfig(
        subjects=["hold.>"],
        republish=RePublish(src="hold.>", dest=f"{holds.CHANGED}>", headers_only=True),
    ),
    streams.UNSETTLED: StreamConfig(subjects=["unsettled.>"], max_msgs_per_subject=1),
    policy.POLICY: _PERMANENT.evolve(subjects=[policy.SUBJECTS]),
    streams.RECORD: _PERMANENT.evolve(subjects=["record.>"]),
}


async def provision(nats: Client, stream_count: int, replicas: int) -> None:
    js = nats.jetstream(timeout=STORE_SECONDS)
    await Patience(when=_is_forming)(_provision, js, Layout(streams=stream_count), replicas)


async def _provision(js: JetStreamContext, wanted: Layout, replicas: int) -> None:
    await _ensure_bucket(js, streams.CLUSTER, replicas)
    cluster = await js.key_value(streams.CLUSTER)
    layout = await _settle(cluster, wanted)
    for name in streams.BUCKETS:
        await _ensure_bucket(js, name, replicas)
    for name in (streams.BLOBS, streams.SEGMENTS):
        create = partial(js.create_object_store, name, storage=StorageType.FILE, replicas=replicas)
        await _ensure(js, f"OBJ_{name}", create, replicas)
    logs = {name: _log_stream(shards) for name, shards in layout.shards_by_stream().items()}
    for name, shape in (logs | _STREAMS).items():
        await _ensure_stream(js, name, shape, replicas)
    await _write_once(cluster, streams.LAYOUT_KEY, layout)


async def _ensure_bucket(js: JetStreamContext, name: str, replicas: int) -> None:
    if name in streams.WITH_HISTORY:
        await _ensure_stream(js, f"KV_{name}", _bucket_with_history(name), replicas)
        return
    create = partial(
        js.create_key_value,
        bucket=name,
        direct=False,  # A direct get may be answered by a replica that is behind.
        ttl=limits.KEY_DAYS * _DAY if name == streams.RECEIPTS else None,
        storage=StorageType.FILE,
        replicas=replicas,
        metadata=_new_identity(),
    )
    await _ensure(js, f"KV_{name}", create, replicas)


async def _ensure_stream(
    js: JetStreamContext, name: str, shape: StreamConfig, replicas: int
) -> None:
    config = shape.evolve(
        name=name, storage=StorageType.FILE, num_replicas=replicas, metadata=_new_identity()
    )
    await _ensure(js, name, partial(js.add_stream, config), replicas)


async def _ensure(
    js: JetStreamContext, stream: str, create: Callable[[], Awaitable[object]], replicas: int
) -> None:
    try:
        stored = (await js.stream_info(stream)).config.num_replicas
    except NotFoundError:
        await _create(create, replicas)
    else:
        if stored != replicas:
            log.warning("PERDURE_REPLICAS is %d, but %s keeps its %s", replicas, stream, stored)


async def _settle(cluster: KeyValue, wanted: Layout) -> Layout:
    """The layout that is in use, or else the one that the first replica to come here planned."""
    try:
        stored = await cluster.get(streams.LAYOUT_KEY)
    except NotFoundError:
        await _write_once(cluster, _PLAN_KEY, wanted)
        stored = await cluster.get(_PLAN_KEY)
    layout = decode_layout(stored.value or b"")
    if layout != wanted:
        log.warning(
            "PERDURE_STREAMS is %d, but this cluster was created with %d streams and keeps them",
            wanted.streams,
            layout.streams,
        )
    return layout


async def _write_once(cluster: KeyValue, key: str, layout: Layout) -> None:
    with contextlib.suppress(KeyWrongLastSequenceError):
        await cluster.create(key, layout.model_dump_json().encode())


async def _create(create: Callable[[], Awaitable[object]], replicas: int) -> None:
    try:
        await create()
    except APIError as error:
        if error.err_code == _NOT_CLUSTERED:
            raise CannotStart(
                f"PERDURE_REPLICAS is {replicas}, but NATS is a single server. "
                "Set it to 1, or run a NATS cluster."
            ) from None
        if error.err_code != _NAME_IN_USE:
            raise


def _log_stream(shards: range) -> StreamConfig:
    return StreamConfig(
        subjects=[shard_subjects(shard) for shard in shards],
        allow_direct=True,
        republish=RePublish(src=">", dest=f"{APPENDED}>", headers_only=True),
    )


def _bucket_with_history(name: str) -> StreamConfig:
    """What nats-py would create, if it allowed a history of more than 64 values."""
    return StreamConfig(
        subjects=[f"$KV.{name}.>"],
        max_msgs_per_subject=limits.BUCKET_HISTORY,
        discard=DiscardPolicy.NEW,
        allow_direct=False,
        allow_rollup_hdrs=True,
        deny_delete=True,
    )


def _new_identity() -> dict[str, str]:
    return {IDENTITY: uuid.uuid4().hex}


def _is_forming(error: BaseException) -> bool:
    """Whether servers are still joining, or another replica is half-way through a step."""
    no_peers = getattr(error, "err_code", None) == _NO_PEERS
    return is_passing(error) or no_peers or isinstance(error, NotFoundError)
