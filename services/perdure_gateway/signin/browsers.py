"""Signed-in browsers, and the links that sign one in.

A cookie and a link's code both read `<id>.<secret>`. Neither carries a role: each request looks up
the token or the person behind it, so a change to those holds on every gateway at once.
"""

import hashlib
import hmac
import re
import secrets
from collections.abc import Collection

from nats.js.errors import KeyWrongLastSequenceError

from perdure_bus.buckets import Bucket
from perdure_contracts import limits
from perdure_contracts.base import SECOND, Instant, now
from perdure_contracts.people import StoredSignIn, Way
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Caller
from perdure_gateway.keyring import Keyring
from perdure_gateway.signin.attempts import Attempts
from perdure_gateway.signin.people import People

LIFE_SECONDS = limits.SIGN_IN_HOURS * 3600

_TICKET = re.compile(r"([0-9a-f]{32})\.([0-9a-f]{64})")
_SPENT = "This link has been used, or has expired. Run `perdure console` for another."


class Browsers:
    def __init__(
        self, bucket: Bucket[StoredSignIn], keyring: Keyring, people: People, issuer: str | None
    ) -> None:
        self._bucket = bucket
        self._keyring = keyring
        self._people = people
        self._issuer = issuer
        self._attempts = Attempts()

    async def identify(self, cookie: str) -> Caller | None:
        found = await self._find("browser", cookie)
        return found[1] if found else None

    async def admit_holder(self, token: str, address: str) -> tuple[Caller, str]:
        """Sign in with a token. Like the other ways, it gives who that is, and their cookie."""
        with self._attempts.counted(address):
            found = await self._keyring.recognise(token.strip().encode())
            if found is None:
                detail = "That token is wrong, or was revoked. Ask an admin for another."
                raise Refusal(Code.UNAUTHENTICATED, detail)
        caller, voucher = found
        return caller, await self._store("browser", _new_id(), caller, "token", voucher)

    async def admit_person(self, name: str, groups: Collection[str]) -> tuple[Caller, str]:
        role = await self._people.role_of(name, groups)
        if role is None:
            detail = f"{name} has no role here. Ask an admin to add you, in Settings, under People."
            raise Refusal(Code.FORBIDDEN, detail)
        assert self._issuer
        caller = Caller(name=name, role=role)
        kept = tuple(group for group in self._people.groups if group in groups)
        return caller, await self._store("browser", _new_id(), caller, "oidc", self._issuer, kept)

    async def offer_link(self, token: bytes) -> tuple[str, Instant]:
        """A code that signs one browser in as the token's holder, and when it expires."""
        found = await self._keyring.recognise(token)
        if found is None:
            detail = "Only a token can make a link, or a sign-in could renew itself for ever."
            raise Refusal(Code.FORBIDDEN, f"{detail} Run `perdure console`.")
        expires_at = now() + limits.SIGN_IN_LINK_SECONDS * SECOND
        return await self._store("link", _new_id(), found[0], "link", found[1]), expires_at

    async def admit_by_link(self, code: str) -> tuple[Caller, str]:
        found = await self._find("link", code)
        if found is None:
            raise Refusal(Code.UNAUTHENTICATED, _SPENT)
        _, caller, voucher = found
        try:
            # Under the link's own id, which can be taken only once.
            cookie = await self._store("browser", code.partition(".")[0], caller, "link", voucher)
        except KeyWrongLastSequenceError:
            raise Refusal(Code.UNAUTHENTICATED, _SPENT) from None
        return caller, cookie

    async def sign_out(self, cookie: str) -> None:
        if found := await self._find("browser", cookie):
            ended = found[0].model_copy(update={"ended_at": now()})
            await self._bucket.put(f"browser.{cookie.partition('.')[0]}", ended)

    async def _find(self, kind: str, ticket: str) -> tuple[StoredSignIn, Caller, str] | None:
        parts = _TICKET.fullmatch(ticket)
        stored = await self._bucket.get(f"{kind}.{parts[1]}") if parts else None
        if not parts or not stored or stored.ended_at or stored.expires_at <= now():
            return None
        backing = await self._backing(stored)
        if backing and hmac.compare_digest(stored.seal, _seal(parts[2], backing[1])):
            return stored, *backing
        return None

    async def _backing(self, stored: StoredSignIn) -> tuple[Caller, str] | None:
        """Who they are today, and what vouches for it: their token's hash, or the provider."""
        if stored.way != "oidc":
            return await self._keyring.named(stored.name)
        role = await self._people.role_of(stored.name, stored.groups)
        return (Caller(name=stored.name, role=role), self._issuer or "") if role else None

    async def _store(
        self,
        kind: str,
        ticket_id: str,
        caller: Caller,
        way: Way,
        voucher: str,
        groups: tuple[str, ...] = (),
    ) -> str:
        secret, at = secrets.token_hex(32), now()
        seconds = limits.SIGN_IN_LINK_SECONDS if kind == "link" else LIFE_SECONDS
        stored = StoredSignIn(
            name=caller.name,
            role=caller.role,
            way=way,
            groups=groups,
            seal=_seal(secret, voucher),
            at=at,
            expires_at=at + seconds * SECOND,
        )
        await self._bucket.store.create(f"{kind}.{ticket_id}", stored.model_dump_json().encode())
        return f"{ticket_id}.{secret}"


def _new_id() -> str:
    return secrets.token_hex(16)


def _seal(secret: str, voucher: str) -> str:
    return hashlib.sha256(f"{secret} {voucher}".encode()).hexdigest()
