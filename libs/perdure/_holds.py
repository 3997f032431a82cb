"""The gateway's routes for held calls."""

import json
from collections.abc import AsyncIterator
from urllib.parse import quote

from perdure._api import Api, Document


class Holds:
    def __init__(self, api: Api) -> None:
        self._api = api

    def each(self, state: str) -> AsyncIterator[Document]:
        return self._api.pages("/v1/holds", "holds", {"state": state})

    async def show(self, hold: str) -> Document:
        return await self._api.get(_path(hold))

    async def decide(self, hold: str, verb: str, note: str) -> Document:
        # A second try would meet the first one's ruling, and be refused.
        path, body = f"{_path(hold)}/{verb}", json.dumps({"note": note}).encode()
        response = await self._api.connection.request("POST", path, body=body, repeatable=False)
        return dict(response.json())


def _path(hold: str) -> str:
    escaped = quote(hold, safe="", errors="replace").replace(".", "%2E")
    return f"/v1/holds/{escaped}"
