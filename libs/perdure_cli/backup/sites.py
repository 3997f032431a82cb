"""A backup or a restore from start to end, on a home or on the cluster of PERDURE_NATS_URL."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Iterator
from importlib.metadata import version
from typing import NamedTuple, TypeVar

import nats.errors
from nats.aio.client import Client

from perdure_bus import connection
from perdure_cli import output
from perdure_cli.backup import keys, restoring, taking, target
from perdure_cli.backup.lone_nats import nats_of
from perdure_cli.backup.records import BadFile, Reader, Writer
from perdure_cli.stack import LocalStack, files
from perdure_cli.stack.home import Home, NatsAccess
from perdure_contracts.backups import Cut, Header, fingerprint
from perdure_contracts.local import home_path
from perdure_contracts.problems import Code, Refusal

T = TypeVar("T")

_REPLICAS = ("1", "2", "3", "4", "5")


class Restored(NamedTuple):
    cut: Cut
    warnings: list[str]


def chosen_home() -> Home | None:
    """Nothing, if the settings name a cluster instead."""
    if os.environ.get("PERDURE_NATS_URL"):
        return None
    if os.environ.get("PERDURE_URL"):
        raise Refusal(
            Code.INVALID,
            "PERDURE_URL is set, but backups do not go through the gateway. Set PERDURE_NATS_URL, "
            "PERDURE_NATS_USER and PERDURE_NATS_PASSWORD, or unset it to use the local stack.",
        )
    return Home(home_path())


def back_up(home: Home | None, writer: Writer, *, with_keys: bool) -> tuple[Header, Cut]:
    if home and not home.nats.exists():
        detail = f"No stack has run in {home.path}, so there is nothing to back up."
        raise Refusal(Code.NOT_FOUND, detail)
    known = keys.of_home(home) if home else keys.of_environment()

    async def work(client: Client) -> tuple[Header, Cut]:
        header = Header(
            release=version("perdure"),
            nats_version=target.server_version(client),
            fingerprints={name: fingerprint(key) for name, key in known.items()},
            keys=dict(known) if home and with_keys else {},
        )
        return header, await taking.back_up(client, header, writer)

    with nats_of(home) if home else contextlib.nullcontext() as access:
        return _run(access, work, "No backup was made.")


def restore_cluster(reader: Reader) -> Restored:
    if (replicas := os.environ.get("PERDURE_REPLICAS")) and replicas not in _REPLICAS:
        raise Refusal(Code.INVALID, f"PERDURE_REPLICAS is {replicas!r}. Give a number from 1 to 5.")
    cut = _restore(None, reader, int(replicas) if replicas else None, lambda: None)
    return Restored(cut, list(keys.warnings(reader.header, keys.of_environment(), None)))


def restore_home(home: Home, reader: Reader, nats_nodes: int | None) -> Restored:
    stack, nodes = LocalStack(home.path), home.nats_nodes(nats_nodes)
    if stack.status():
        _run(home.nats_access(), lambda client: target.check(client, reader.header), "Try again.")
        output.complain(f"Stopping the stack in {home.path}, which holds no data.")
        stack.down()
    with _unused_after_a_bad_file(home), nats_of(home, nodes) as access:
        cut = _restore(access, reader, nodes, lambda: keys.give(home, reader.header.keys))
    return Restored(cut, list(keys.warnings(reader.header, keys.of_home(home), home)))


@contextlib.contextmanager
def _unused_after_a_bad_file(home: Home) -> Iterator[None]:
    """Or the attempt would have settled how many nodes a new home has."""
    was_unused = not home.nats.exists()
    try:
        yield
    except BadFile:
        if was_unused:
            files.remove_tree(home.nats)
        raise


def _restore(
    access: NatsAccess | None, reader: Reader, replicas: int | None, last: Callable[[], None]
) -> Cut:
    def work(client: Client) -> Awaitable[Cut]:
        return restoring.restore(client, reader, replicas, last)

    return _run(access, work, "Run the restore again.")


def _run(access: NatsAccess | None, work: Callable[[Client], Awaitable[T]], advice: str) -> T:
    async def connected() -> T:
        async with access.connect() if access else connection.connect() as client:
            return await work(client)

    try:
        return asyncio.run(connected())
    except nats.errors.Error as error:
        cause = getattr(error, "description", None) or str(error).removeprefix("nats: ")
        raise Refusal(Code.UNAVAILABLE, f"NATS failed: {cause}. {advice}") from None
