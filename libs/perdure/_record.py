"""The gateway's routes for the record."""

import json
from collections.abc import AsyncIterator

from perdure._api import Api, Document
from perdure.errors import RequestError
from perdure_contracts import http, limits
from perdure_contracts.problems import Code

_PATH = "/v1/record"


class Record:
    def __init__(self, api: Api) -> None:
        self.is_current = True
        """Whether the record had caught up, at the last search or checkpoint."""
        self._api = api

    async def search(self, limit: int | None = None, **filters: object) -> AsyncIterator[Document]:
        """Newest first."""
        while limit is None or limit > 0:
            size = min(limit or limits.PAGE_ITEMS, limits.PAGE_ITEMS)
            page = await self._api.get(f"{_PATH}/entries", limit=size, **filters)
            self.is_current &= page["is_current"]
            for entry in page["entries"]:
                yield entry
            if not page["more"]:
                return
            filters["before"] = page["reached"]
            limit = limit and limit - len(page["entries"])

    async def follow(self, recent: int, **filters: object) -> AsyncIterator[Document]:
        """The last few, oldest first, and then each new one, without end."""
        page = await self._api.get(f"{_PATH}/entries", limit=recent, **filters)
        after = page["newest"]
        if page["more"] and (lacking := recent - len(page["entries"])):
            older = self.search(lacking, **filters | {"before": page["reached"]})
            page["entries"] += [entry async for entry in older]
        page["entries"].reverse()
        while True:
            for entry in page["entries"]:
                yield entry
            more = {"after": after, "limit": limits.PAGE_ITEMS, "wait": limits.LONG_POLL_SECONDS}
            page = await self._api.get(f"{_PATH}/entries", **filters | more)
            after = page["reached"]

    async def runs(
        self, start: int, *, follow: bool, **filters: object
    ) -> AsyncIterator[list[Document]]:
        """From an index on, oldest first, a page at a time. None is empty."""
        query = filters | {"limit": limits.PAGE_ITEMS}
        after = start - 1
        while True:
            page = await self._api.get(f"{_PATH}/entries", after=after, **query)
            self.is_current &= page["is_current"]
            if page["entries"]:
                yield page["entries"]
            if not (follow or page["more"]):
                return
            after = page["reached"]
            if follow:
                query["wait"] = limits.LONG_POLL_SECONDS
            elif self.is_current:
                query.setdefault("before", page["newest"] + 1)

    async def show(self, index: int) -> Document:
        return await self._api.get(f"{_PATH}/entries/{index}")

    async def prove(self, index: int) -> Document:
        return await self._api.get(f"{_PATH}/entries/{index}/proof")

    async def correct(self, index: int, text: str) -> Document:
        path, body = f"{_PATH}/entries/{index}/corrections", json.dumps({"text": text}).encode()
        headers = {http.KEY_HEADER: http.new_key()}
        response = await self._api.connection.request("POST", path, headers=headers, body=body)
        return dict(response.json())

    async def checkpoint(self) -> Document:
        standing = await self._api.get(f"{_PATH}/checkpoint")
        self.is_current = standing["is_current"]
        return standing

    async def keys(self) -> Document:
        return await self._api.get(f"{_PATH}/keys")

    async def pages(self, start: int, stop: int) -> AsyncIterator[bytes]:
        """Signed entries, as whole lines."""
        while start < stop:
            span = {"start": start, "stop": stop}
            page = (await self._api.connection.request("GET", f"{_PATH}/lines", span)).content
            if not page:
                detail = f"The record ends at {start} entries, and had {stop}. Was it restored?"
                raise RequestError(Code.CONFLICT, detail)
            yield page
            start += page.count(b"\n")
