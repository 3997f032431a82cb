"""The gateway's routes for developers' machines."""

import json
from collections.abc import AsyncIterator

from perdure._api import Api, Document
from perdure_contracts.machines import PATH, checked_machine_name


class Machines:
    def __init__(self, api: Api) -> None:
        self._api = api

    def each(self) -> AsyncIterator[Document]:
        return self._api.pages(PATH, "machines", {})

    async def show(self, name: str) -> Document:
        return await self._api.get(f"{PATH}/{checked_machine_name(name)}")

    async def invite(self, name: str, expires_in: float | None = None) -> Document:
        invite = {"name": name} | ({} if expires_in is None else {"expires_in": expires_in})
        body = json.dumps(invite).encode()
        return dict((await self._api.connection.request("POST", PATH, body=body)).json())

    async def revoke(self, name: str) -> None:
        await self._api.connection.request("DELETE", f"{PATH}/{checked_machine_name(name)}")
