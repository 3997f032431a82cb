"""Bringing one stream from its snapshot up to the cut, with each message at its old sequence."""

import uuid
from collections.abc import AsyncIterator
from typing import Self

from nats.aio.client import Client
from nats.js.api import Header
from nats.js.errors import APIError, ServiceUnavailableError

from perdure_bus.conflicts import WRONG_LAST_SEQUENCE
from perdure_bus.patience import Patience
from perdure_cli.backup import snapshots
from perdure_cli.backup.jetstream import Document, ask, describe, patiently
from perdure_contracts import limits
from perdure_contracts.backups import Message, Stream
from perdure_contracts.streams import IDENTITY

# These were conditions on the first write, and it met them.
_SPENT_HEADERS = ("Nats-Expected-", "Nats-Batch-", Header.MSG_ID.value)


class Refill:
    def __init__(self, nats: Client, config: Document, end: int) -> None:
        self._nats = nats
        self._jetstream = nats.jetstream(timeout=limits.REQUEST_SECONDS)
        self._config = config
        self._name: str = config["name"]
        self._end = end
        self._filler = f"restoring.{self._name}"
        self._has_fillers = False

    @classmethod
    async def begin(
        cls, nats: Client, stream: Stream, replicas: int, chunks: AsyncIterator[bytes]
    ) -> Self:
        config = _config_here(stream.config, replicas)
        await snapshots.load(nats, _purgeable(config), stream.state, chunks)
        return cls(nats, config, (await describe(nats, stream.name))["state"]["last_seq"])

    async def add(self, message: Message) -> None:
        # A snapshot may run a little past the sequence at which it began.
        if message.sequence > self._end:
            await self._skip_to(message.sequence - 1)
            headers = {k: v for k, v in message.headers.items() if not k.startswith(_SPENT_HEADERS)}
            await self._append(message.subject, message.body, headers)

    async def finish(self, end: int) -> None:
        await self._skip_to(end)
        if self._has_fillers:
            await patiently(self._jetstream.purge_stream, self._name, subject=self._filler)
        if self._has_fillers or self._config != _purgeable(self._config):
            await self._configure(self._config)
        await Patience(limits.UNPACK_SECONDS)(self._check_replicas)

    async def _skip_to(self, end: int) -> None:
        """JetStream cannot be told to leave a gap, so one is filled now and purged later."""
        if self._end < end and not self._has_fillers:
            subjects = [*self._config["subjects"], self._filler]
            await self._configure(_purgeable(self._config) | {"subjects": subjects})
            self._has_fillers = True
        while self._end < end:
            await self._append(self._filler, b"", {})

    async def _append(self, subject: str, body: bytes, headers: dict[str, str]) -> None:
        headers = headers | {Header.EXPECTED_LAST_SEQUENCE.value: str(self._end)}
        self._end += 1
        try:
            await patiently(self._jetstream.publish, subject, body, headers=headers)
        except APIError as error:
            if error.err_code != WRONG_LAST_SEQUENCE:
                raise
            # It is in if only an acknowledgement was lost.
            if (await describe(self._nats, self._name))["state"]["last_seq"] != self._end:
                raise

    async def _configure(self, config: Document) -> None:
        await patiently(ask, self._nats, f"STREAM.UPDATE.{self._name}", config)

    async def _check_replicas(self) -> None:
        """A snapshot goes to one server, and the others copy it from there."""
        peers = (await describe(self._nats, self._name)).get("cluster", {}).get("replicas", [])
        level = [peer for peer in peers if peer["current"] and not peer.get("lag")]
        if 1 + len(level) < self._config["num_replicas"]:
            raise ServiceUnavailableError(description=f"a replica of {self._name} is behind")


def _config_here(config: Document, replicas: int) -> Document:
    """Under a new identity, so that whatever was derived from a stream of its name is rebuilt."""
    metadata = {k: v for k, v in config.get("metadata", {}).items() if not k.startswith("_nats.")}
    here = {"num_replicas": replicas, "metadata": metadata | {IDENTITY: uuid.uuid4().hex}}
    return {name: value for name, value in config.items() if name != "placement"} | here


def _purgeable(config: Document) -> Document:
    """An update can forbid purges, but never allow them again."""
    return config | {"deny_purge": False}
