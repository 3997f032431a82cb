"""The cluster that a restore is to fill: whether it may, and keeping services out meanwhile."""

import contextlib

from nats.aio.client import Client
from nats.errors import NoRespondersError
from nats.js.errors import APIError, NotFoundError

from perdure_cli.backup.jetstream import ask, describe, describe_all, patiently, stream_names
from perdure_cli.stack.services import SERVICES
from perdure_contracts import streams
from perdure_contracts.backups import RESTORING, STANDSTILL, Header
from perdure_contracts.problems import Code, Refusal

_CLUSTER = f"KV_{streams.CLUSTER}"
_FILLED_AT_INSTALL = (_CLUSTER,)
"""What services write to by themselves. A message in any other stream counts as users' data."""
_ROLL_CALL_SECONDS = 1
_NOT_CLUSTERED = 10074  # JetStream's error code


async def check(nats: Client, header: Header) -> None:
    """Refuse a cluster that cannot take the backup, or that has something to lose."""
    if _release(server_version(nats)) < _release(header.nats_version):
        raise Refusal(
            Code.CONFLICT,
            f"The backup is of nats-server {header.nats_version}, whose snapshots "
            f"{server_version(nats)} may not read. Upgrade nats-server.",
        )
    if not await is_closed(nats):
        await _refuse_data(nats)


async def is_closed(nats: Client) -> bool:
    """If so, no service has run since a restore began, so all that it holds came from that."""
    return RESTORING in await stream_names(nats)


async def close(nats: Client, replicas: int | None) -> int:
    """Keep services out until `reopen`. Return how many replicas each stream is to have."""
    await _refuse_listeners(nats)
    if not await is_closed(nats):
        await _refuse_data(nats)
        await _mark(nats, replicas)
        try:
            # A service may have started just before the mark.
            await _refuse_listeners(nats)
            await _refuse_data(nats)
        except Refusal:
            await reopen(nats)
            raise
    await nats.subscribe(STANDSTILL)  # So that a second restore finds this one.
    return replicas or await _replicas_of(nats, RESTORING)


async def empty(nats: Client) -> None:
    for name in await stream_names(nats):
        if name != RESTORING:
            await _delete(nats, name)


async def reopen(nats: Client) -> None:
    await _delete(nats, RESTORING)


def server_version(nats: Client) -> str:
    version = nats.connected_server_version
    return f"{version.major}.{version.minor}.{version.patch}"


def _release(version: str) -> list[int]:
    return [int(number) for number in version.split(".")[:2]]


async def _refuse_data(nats: Client) -> None:
    used = [
        name
        for name, info in (await describe_all(nats)).items()
        if info["state"]["messages"] and name not in _FILLED_AT_INSTALL
    ]
    if used:
        raise Refusal(
            Code.CONFLICT,
            f"This cluster holds data, in {', '.join(used)}, and a restore overwrites none. "
            "Restore into a new PERDURE_HOME, or onto NATS servers with empty volumes.",
        )


async def _refuse_listeners(nats: Client) -> None:
    try:
        with contextlib.suppress(TimeoutError):  # They listen, and never answer.
            await nats.request(STANDSTILL, b"0", _ROLL_CALL_SECONDS)
    except NoRespondersError:
        return
    raise Refusal(
        Code.CONFLICT,
        "perdure's services, or another restore, are running on this cluster. Stop every replica "
        f"of {', '.join(SERVICES)}, leave NATS and PostgreSQL running, and try again.",
    )


async def _mark(nats: Client, replicas: int | None) -> None:
    """The mark has as many replicas as the streams are to have, which a second attempt reads."""

    async def create(count: int) -> None:
        config = {"name": RESTORING, "storage": "file", "num_replicas": count}
        await patiently(ask, nats, f"STREAM.CREATE.{RESTORING}", config)

    if replicas is None and _CLUSTER in await stream_names(nats):
        replicas = await _replicas_of(nats, _CLUSTER)
    try:
        await create(replicas or 3)
    except APIError as error:
        if replicas or error.err_code != _NOT_CLUSTERED:
            raise Refusal(
                Code.CONFLICT,
                f"NATS cannot keep {replicas or 3} replicas of a stream: {error.description}. "
                "Set PERDURE_REPLICAS to the number that the oplog service has.",
            ) from None
        await create(1)


async def _replicas_of(nats: Client, stream: str) -> int:
    return int((await describe(nats, stream))["config"]["num_replicas"])


async def _delete(nats: Client, stream: str) -> None:
    with contextlib.suppress(NotFoundError):
        await patiently(ask, nats, f"STREAM.DELETE.{stream}")
