"""Inviting, enrolling, recognising and revoking machines. Only their tokens' hashes are kept."""

import asyncio
import hashlib
import hmac
import secrets
from collections.abc import Callable
from typing import Self

from nats.aio.client import Client

from perdure_bus import rpc
from perdure_bus.buckets import Bucket
from perdure_bus.conflicts import publish_after
from perdure_bus.patience import Patience
from perdure_bus.storage import Storage
from perdure_contracts import limits, machines, record_api
from perdure_contracts.base import SECOND, now
from perdure_contracts.machines import (
    Invitation,
    Invite,
    Joining,
    Report,
    StoredMachine,
    StoredReport,
)
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import MACHINES, REPORTS

_ASK_AGAIN = "Ask an admin for another, from `perdure machines invite`."
_OVERTAKEN = "Another request is changing this machine. Try again."


class Machines:
    def __init__(
        self,
        nats: Client,
        storage: Storage,
        known: Bucket[StoredMachine],
        reports: Bucket[StoredReport],
    ) -> None:
        self._nats = nats
        self._storage = storage
        self._known = known
        self._reports = reports

    @classmethod
    async def open(cls, nats: Client, storage: Storage) -> Self:
        known = await Bucket.open(storage.jetstream, MACHINES, StoredMachine)
        return cls(
            nats, storage, known, await Bucket.open(storage.jetstream, REPORTS, StoredReport)
        )

    async def identify(self, token: str) -> StoredMachine | None:
        name = machines.name_in(token, machines.CREDENTIAL)
        machine = await self._known.get(f"machine.{name}") if name else None
        is_in = machine and machine.state(now()) == "enrolled"
        return machine if machine and is_in and _fits(token, machine.credential_sha256) else None

    async def invited_with(self, token: str) -> StoredMachine | None:
        name = machines.name_in(token, machines.INVITATION)
        machine = await self._known.get(f"machine.{name}") if name else None
        return machine if machine and _fits(token, machine.invitation_sha256) else None

    async def invite(self, invite: Invite, by: str) -> Invitation:
        name, at = machines.checked_machine_name(invite.name), now()
        token = f"{machines.INVITATION}.{name}.{secrets.token_urlsafe(32)}"
        invited = StoredMachine(
            name=name,
            invitation_sha256=_hash(token),
            invited_by=by,
            invited_at=at,
            expires_at=at + int(invite.expires_in * SECOND),
        )

        def replace(former: StoredMachine | None) -> StoredMachine:
            if former and former.state(at) == "enrolled":
                raise Refusal(
                    Code.CONFLICT,
                    f'A machine named "{name}" is enrolled. Choose another name, or first run '
                    f"`perdure machines revoke {name}`.",
                )
            return invited

        # Its key would be left in force, if the record was down when the machine was revoked.
        if former := await self._known.get(f"machine.{name}"):
            replace(former)
            await self._revoke_key(former, by)
        await self._change(name, replace)
        return Invitation(name=name, token=token, expires_at=invited.expires_at)

    async def enrol(self, invited: StoredMachine, joining: Joining) -> record_api.Receipt:
        """The invitation is claimed first, so that only one key can reach the record with it."""
        name, log = invited.name, joining.enrol.log
        if not log.startswith(prefix := machines.log_prefix(name)):
            raise Refusal(Code.INVALID, f"The name of this machine's log must begin with {prefix}.")
        claim = {"credential_sha256": joining.credential_sha256, "log": log}

        def claimed(machine: StoredMachine | None) -> StoredMachine:
            if not machine or machine.invitation_sha256 != invited.invitation_sha256:
                fault = "has been replaced"
            elif machine.log and machine != machine.model_copy(update=claim):
                fault = "has been used, and serves only once"
            elif (state := machine.state(now())) not in ("invited", "enrolled"):
                fault = "has expired" if state == "expired" else "is revoked"
            else:
                return machine.model_copy(update=claim)
            raise Refusal(Code.UNAUTHENTICATED, f"This enrolment token {fault}. {_ASK_AGAIN}")

        def enrolled(machine: StoredMachine | None) -> StoredMachine:
            machine = claimed(machine)
            return machine.model_copy(update={"enrolled_at": machine.enrolled_at or now()})

        await self._change(name, claimed)
        enrolment = record_api.Enrolment(machine=name, by=invited.invited_by, enrol=joining.enrol)
        receipt = await rpc.ask(self._nats, record_api.ENROL, enrolment)
        await self._change(name, enrolled)
        return receipt

    async def end(self, name: str, by: str) -> None:
        """The credential ends first, since that needs no other service. It may be repeated."""
        known = await self.named(name)

        def ended(machine: StoredMachine | None) -> StoredMachine:
            machine = machine or known
            ending = {} if machine.ended_at else {"ended_at": now(), "ended_by": by}
            return machine.model_copy(update=ending)

        await self._revoke_key(await self._change(name, ended), by)

    async def named(self, name: str) -> StoredMachine:
        if machine := await self._known.get(f"machine.{machines.checked_machine_name(name)}"):
            return machine
        detail = f'There is no machine named "{name}". `perdure machines list` shows them.'
        raise Refusal(Code.NOT_FOUND, detail)

    async def after(self, name: str, count: int) -> list[StoredMachine]:
        """The next so many, by name."""
        keys = sorted(key for key in await self._known.keys("machine.*") if key > f"machine.{name}")
        return list(filter(None, await asyncio.gather(*map(self._known.get, keys[:count]))))

    async def hear(self, machine: StoredMachine, report: Report) -> None:
        stored = StoredReport(log=machine.log or "", at=now(), report=report)
        await self._reports.put(f"report.{machine.name}", stored)

    async def last_report(self, machine: StoredMachine) -> StoredReport | None:
        stored = await self._reports.get(f"report.{machine.name}")
        return stored if stored and stored.log == machine.log else None

    async def _revoke_key(self, machine: StoredMachine, by: str) -> None:
        if machine.log is None:
            return
        revocation = record_api.Revocation(machine=machine.name, by=by, log=machine.log)
        try:
            await rpc.ask(self._nats, record_api.REVOKE, revocation)
        except Refusal as refusal:
            if refusal.code is not Code.CONFLICT:  # Which says that the key never got there.
                detail = f'The machine "{machine.name}" is shut out, but the record has yet to '
                raise Refusal(refusal.code, f"{detail}revoke its key. {refusal.detail}") from None

    async def _change(
        self, name: str, edit: Callable[[StoredMachine | None], StoredMachine]
    ) -> StoredMachine:
        subject = f"$KV.{MACHINES}.machine.{name}"

        async def attempt() -> StoredMachine:
            # In this order, so that the value is no older than the sequence.
            newest = await self._storage.messages.last(f"KV_{MACHINES}", subject)
            machine = edit(await self._known.get(f"machine.{name}"))
            after, body = newest.sequence if newest else 0, machine.model_dump_json().encode()
            if await publish_after(self._storage.jetstream, subject, after, body) is None:
                raise Refusal(Code.UNAVAILABLE, _OVERTAKEN)
            return machine

        return await Patience(limits.REQUEST_SECONDS)(attempt)


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _fits(token: str, sha256: str | None) -> bool:
    return hmac.compare_digest(_hash(token), sha256 or "")
