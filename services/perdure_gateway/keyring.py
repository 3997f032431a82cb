"""Issuing, recognising and revoking tokens. Only their hashes are kept."""

import hashlib
import hmac
import re
import secrets
from typing import Self

from nats.js import JetStreamContext
from nats.js.errors import KeyWrongLastSequenceError

from perdure_bus.buckets import Bucket
from perdure_contracts.base import now
from perdure_contracts.names import suggest
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import TOKENS
from perdure_contracts.tokens import TOKEN_NAME, Caller, Role, StoredToken, checked_token_name
from perdure_contracts.views import IssuedToken

BOOTSTRAP = Caller(name="admin", role=Role.ADMIN)
"""Whoever holds PERDURE_ADMIN_TOKEN."""


class Keyring:
    """A token reads `perdure.<name>.<secret>`, so that one look-up by name finds its hash."""

    def __init__(self, bucket: Bucket[StoredToken], admin_token: str) -> None:
        self._bucket = bucket
        self._admin_hash = _hash(admin_token.strip().encode())

    @classmethod
    async def open(cls, jetstream: JetStreamContext, admin_token: str) -> Self:
        return cls(await Bucket.open(jetstream, TOKENS, StoredToken), admin_token)

    async def identify(self, token: bytes) -> Caller | None:
        found = await self.recognise(token)
        return found[0] if found else None

    async def recognise(self, token: bytes) -> tuple[Caller, str] | None:
        """A token's holder, and its hash."""
        digest = _hash(token)
        if hmac.compare_digest(digest, self._admin_hash):
            return BOOTSTRAP, digest
        found = await self.named(token.decode("latin-1").removeprefix("perdure.").partition(".")[0])
        return found if found and hmac.compare_digest(digest, found[1]) else None

    async def named(self, name: str) -> tuple[Caller, str] | None:
        if name == BOOTSTRAP.name:
            return BOOTSTRAP, self._admin_hash
        # From the stream's leader each time: a cache or a lagging replica would outlast a revoke.
        stored = await self._bucket.get(name) if re.fullmatch(TOKEN_NAME, name) else None
        return (stored, stored.sha256) if stored else None

    async def issue(self, holder: Caller, by: str) -> IssuedToken:
        name = _not_bootstrap(checked_token_name(holder.name))
        token = f"perdure.{name}.{secrets.token_urlsafe(32)}"
        stored = StoredToken(
            name=name,
            role=holder.role,
            sha256=_hash(token.encode()),
            created_at=now(),
            created_by=by,
        )
        try:
            await self._bucket.store.create(name, stored.model_dump_json().encode())
        except KeyWrongLastSequenceError:
            detail = f'There is already a token named "{name}". Revoke it, or choose another name.'
            raise Refusal(Code.CONFLICT, detail) from None
        return IssuedToken(name=name, role=stored.role, created_at=stored.created_at, token=token)

    async def issued(self) -> list[StoredToken]:
        return sorted(await self._bucket.values(), key=lambda token: token.name)

    async def revoke(self, name: str, by: str) -> None:
        if await self._bucket.get(_not_bootstrap(checked_token_name(name))) is None:
            hint = suggest(name, (token.name for token in await self.issued()))
            raise Refusal(Code.NOT_FOUND, f'There is no token named "{name}". {hint}')
        await self._bucket.delete_as(name, by)


def _hash(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()


def _not_bootstrap(name: str) -> str:
    if name == BOOTSTRAP.name:
        raise Refusal(
            Code.CONFLICT,
            f'The name "{name}" belongs to the gateway\'s own PERDURE_ADMIN_TOKEN. '
            "To replace that token, change the setting. For a new one, choose another name.",
        )
    return name
