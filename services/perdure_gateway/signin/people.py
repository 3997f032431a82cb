"""Which role a person has, once the provider has said who they are."""

import asyncio
import hashlib
from collections.abc import Collection, Mapping

from perdure_bus.buckets import Bucket
from perdure_contracts import limits
from perdure_contracts.base import now
from perdure_contracts.people import StoredPerson, checked_person_name
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Role


class People:
    def __init__(self, bucket: Bucket[StoredPerson], groups: Mapping[str, Role]) -> None:
        self._bucket = bucket
        self.groups = groups

    async def role_of(self, name: str, groups: Collection[str]) -> Role | None:
        """Theirs on the list, or else that of the first group with a role that they are in."""
        person = await self._bucket.get(_key(name))
        if person and person.role:
            return person.role
        return next((role for group, role in self.groups.items() if group in groups), None)

    async def listed(self) -> list[StoredPerson]:
        found = await asyncio.gather(*map(self._bucket.get, await self._bucket.keys("person.*")))
        return sorted((one for one in found if one and one.role), key=lambda one: one.name)

    async def appoint(self, name: str, role: Role, by: str) -> StoredPerson:
        name = checked_person_name(name)
        former = await self._bucket.get(_key(name))
        if former and former.role == role:
            return former
        if not (former and former.role) and len(await self.listed()) >= limits.PEOPLE:
            detail = f"The list holds {limits.PEOPLE:,} people. Give roles to groups instead."
            raise Refusal(Code.TOO_LARGE, detail)
        return await self._store(name, role, by)

    async def remove(self, name: str, by: str) -> None:
        name = checked_person_name(name)
        if await self.role_of(name, ()) is None:
            raise Refusal(Code.NOT_FOUND, f"{name} is not on the list of people.")
        await self._store(name, None, by)

    async def _store(self, name: str, role: Role | None, by: str) -> StoredPerson:
        person = StoredPerson(name=name, role=role, changed_at=now(), changed_by=by)
        await self._bucket.put(_key(name), person)
        return person


def _key(name: str) -> str:
    return f"person.{hashlib.sha256(name.encode()).hexdigest()}"
