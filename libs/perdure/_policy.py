"""The gateway's routes for rules, settings and containment."""

import json
from collections.abc import AsyncIterator
from urllib.parse import quote

from perdure._api import Api, Document

_YAML = {"Content-Type": "application/yaml"}


class Policy:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._request = api.connection.request

    async def rules(self, revision: int | None = None) -> Document:
        return await self._api.get("/v1/rules", revision=revision)

    def revisions(self) -> AsyncIterator[Document]:
        return self._api.pages("/v1/rules/history", "revisions", {})

    async def apply(
        self, data: bytes, file: str = "rules.yaml", expect: int | None = None, note: str = ""
    ) -> Document:
        query = {"file": file, "expect": expect, "note": note}
        return dict(
            (await self._request("PUT", "/v1/rules", query, headers=_YAML, body=data)).json()
        )

    async def roll_back(self, to: int, expect: int | None = None, note: str = "") -> Document:
        query = {"to": to, "expect": expect, "note": note}
        return dict((await self._request("POST", "/v1/rules/rollback", query)).json())

    async def diff(self, old: int | None, new: int | None) -> Document:
        return await self._api.get("/v1/rules/diff", old=old, new=new)

    async def diff_file(self, data: bytes, file: str, old: int | None = None) -> Document:
        query = {"file": file, "old": old}
        response = await self._request("POST", "/v1/rules/diff", query, headers=_YAML, body=data)
        return dict(response.json())

    async def backtest(
        self, data: bytes, file: str = "rules.yaml", **period: str | None
    ) -> AsyncIterator[Document]:
        """Each of its pages."""
        query = {"file": file, **period}
        response = await self._request("POST", "/v1/backtests", query, headers=_YAML, body=data)
        yield (page := dict(response.json()))
        while page["cursor"]:
            yield (page := await self._api.get(f"/v1/backtests/{page['cursor']}"))

    def proposals(self, state: str | None = None) -> AsyncIterator[Document]:
        return self._api.pages("/v1/proposals", "proposals", {"state": state})

    async def proposal(self, proposal_id: str) -> Document:
        return await self._api.get(f"/v1/proposals/{quote(proposal_id, safe='')}")

    async def decide(self, proposal_id: str, verb: str, note: str = "") -> Document:
        route = f"/v1/proposals/{quote(proposal_id, safe='')}/{verb}"
        return dict((await self._request("POST", route, {"note": note})).json())

    async def settings(self) -> Document:
        return await self._api.get("/v1/settings")

    async def set_settings(self, **patch: object) -> Document:
        return await self._send("PATCH", "/v1/settings", patch)

    def containment(self, *, history: bool = False) -> AsyncIterator[Document]:
        route = "/v1/containment/history" if history else "/v1/containment"
        return self._api.pages(route, "containment", {})

    async def impose(
        self, measure: str, scope: str, name: str, note: str = "", force: bool = False
    ) -> Document:
        order = await self._target(scope, name) | {"measure": measure, "note": note, "force": force}
        return await self._send("POST", "/v1/containment", order)

    async def lift(
        self, scope: str, name: str, measure: str | None = None, note: str = ""
    ) -> list[Document]:
        order = await self._target(scope, name) | {"measure": measure, "note": note}
        # A second try might lift what has been imposed since the first.
        lifted = await self._send("POST", "/v1/containment/lift", order, repeatable=False)
        return list(lifted["containment"])

    async def _target(self, scope: str, name: str) -> Document:
        full = str(await self._api.resolve(name)) if scope == "agent" else name
        return {"scope": scope, "name": full}

    async def _send(
        self, method: str, route: str, document: Document, *, repeatable: bool = True
    ) -> Document:
        body = json.dumps(document).encode()
        return dict((await self._request(method, route, body=body, repeatable=repeatable)).json())
