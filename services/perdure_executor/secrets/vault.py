"""Sets, lists, deletes and opens the secrets in their bucket."""

import asyncio
import hashlib
from dataclasses import dataclass, field
from typing import Self

from faststream.nats import NatsBroker
from nats.js import JetStreamContext
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from pydantic import SecretStr

from perdure_bus import rpc
from perdure_bus.buckets import Bucket
from perdure_bus.patience import Patience
from perdure_bus.sealing import Seal
from perdure_contracts import limits, secrets, streams
from perdure_contracts.base import now
from perdure_contracts.endpoints import Nothing
from perdure_contracts.entries import Log
from perdure_contracts.payloads import exceeds
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.secrets import (
    NewSecret,
    SecretChange,
    SecretList,
    SecretView,
    StoredSecret,
    checked_secret_name,
)
from perdure_contracts.times import moment_of
from perdure_gate.cards.hosts import host_pattern


@dataclass(frozen=True)
class OpenSecret:
    name: str
    version: int
    hosts: tuple[str, ...]
    value: str = field(repr=False)

    def use_note(self, how: str) -> Log:
        text = f'[perdure] The secret "{self.name}", version {self.version}, is {how}.'
        return Log(stream="stderr", text=text)


class Vault:
    def __init__(self, bucket: Bucket[StoredSecret], key: SecretStr | None) -> None:
        self._bucket = bucket
        self._key = Seal(key.get_secret_value()) if key else None

    @classmethod
    async def attach(cls, jetstream: JetStreamContext, key: SecretStr | None) -> Self:
        return cls(await Patience()(Bucket.open, jetstream, streams.SECRETS, StoredSecret), key)

    def answer_on(self, broker: NatsBroker) -> None:
        rpc.answer(broker, secrets.SET_SECRET, self.set)
        rpc.answer(broker, secrets.LIST_SECRETS, self.list)
        rpc.answer(broker, secrets.DELETE_SECRET, self.delete)

    async def set(self, new: NewSecret) -> SecretView:
        _check(new)
        after_a_race = Patience(when=lambda error: isinstance(error, KeyWrongLastSequenceError))
        stored = await after_a_race(self._store_next_version, new)
        await asyncio.sleep(limits.SECRET_FRESH_SECONDS + limits.POLICY_MARGIN_SECONDS)
        return _view(stored)  # By now no executor screens a result without it.

    async def list(self, _: Nothing) -> SecretList:
        stored = sorted(await self._bucket.values(), key=lambda secret: secret.name)
        return SecretList(secrets=[_view(secret) for secret in stored if secret.sealed])

    async def delete(self, which: SecretChange) -> Nothing:
        stored, revision = await self._latest(which.name)
        if stored is None or stored.sealed is None:
            detail = f"There is no secret {which.name!r}. See `perdure secret list`."
            raise Refusal(Code.NOT_FOUND, detail)
        deleted = {"sealed": None, "hosts": (), "set_at": now(), "by": which.by}
        try:
            await self._put(stored.model_copy(update=deleted), revision)
        except KeyWrongLastSequenceError:
            detail = f"The secret {which.name!r} changed meanwhile. Look at it, then try again."
            raise Refusal(Code.CONFLICT, detail) from None
        return Nothing()

    async def open(self, name: str) -> OpenSecret:
        """Read anew each time, so that a new value or a deletion holds from the next attempt on."""
        stored = await Patience()(self._bucket.get, _key(name))
        if stored is None or stored.sealed is None or stored.name != name:
            fix = f"Store it with `perdure secret set {name} --host HOST`."
            detail = f'There is no secret "{name}". {fix}'
            raise Refusal(Code.NOT_FOUND, detail)
        return OpenSecret(name, stored.version, stored.hosts, self._seal().open(stored))

    def _seal(self) -> Seal:
        if self._key is None:
            detail = "The executor has no key for secrets. Give all the same PERDURE_SECRETS_KEY."
            raise Refusal(Code.CONFLICT, detail)
        return self._key

    async def _store_next_version(self, new: NewSecret) -> StoredSecret:
        last, revision = await self._latest(new.name)
        version = last.version + 1 if last else 1
        secret = StoredSecret(
            name=new.name, version=version, hosts=new.hosts, set_at=now(), by=new.by
        )
        await self._put(self._seal().close(secret, new.value), revision)
        return secret

    async def _latest(self, name: str) -> tuple[StoredSecret | None, int]:
        try:
            entry = await self._bucket.store.get(_key(checked_secret_name(name)))
        except KeyNotFoundError:
            return None, 0
        return StoredSecret.model_validate_json(entry.value or b""), entry.revision or 0

    async def _put(self, secret: StoredSecret, after: int) -> None:
        await self._bucket.store.update(_key(secret.name), secret.model_dump_json().encode(), after)


def _check(new: NewSecret) -> None:
    if not new.value.strip():
        raise Refusal(Code.INVALID, "The secret's value is empty. Give it one.")
    if exceeds(new.value, limits.SECRET_BYTES):
        detail = f"A secret's value may take {limits.SECRET_BYTES:,} bytes. Store a shorter one."
        raise Refusal(Code.TOO_LARGE, detail)
    if len(new.hosts) > limits.SECRET_HOSTS:
        detail = f"A secret may be bound to {limits.SECRET_HOSTS} hosts. Use *.example.com."
        raise Refusal(Code.TOO_LARGE, detail)
    for host in new.hosts:
        host_pattern(host)


def _key(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()


def _view(secret: StoredSecret) -> SecretView:
    set_at = moment_of(secret.set_at)
    return SecretView(name=secret.name, version=secret.version, hosts=secret.hosts, set_at=set_at)
