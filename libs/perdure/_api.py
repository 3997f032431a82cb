"""The gateway's routes, one method each. `Client` and the command line stand on this.

An `agent` is `Type/name` or a full id. Documents come as the API sends them (docs/http.md).
"""

import contextlib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from datetime import datetime
from http import HTTPStatus
from typing import Any, Self
from urllib.parse import quote

import httpx

from perdure._connection import Connection
from perdure.errors import RequestError
from perdure_contracts import http, limits
from perdure_contracts.names import AgentId, suggest
from perdure_contracts.payloads import Blob
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.secrets import checked_secret_name
from perdure_contracts.tokens import Caller, Role, checked_token_name

Document = dict[str, Any]

_WAIT = {"Prefer": f"wait={limits.LONG_POLL_SECONDS}"}


class Api:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.connection = Connection(url, token)
        self._apps_by_type: dict[str, list[str]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.connection.close()

    async def resolve(self, agent: str) -> AgentId:
        first, slash, rest = agent.partition("/")
        if not slash:
            detail = f"{agent!r} does not name an agent. Write Type/name, or app/Type/name."
            raise RequestError(Code.INVALID, detail)
        is_full = "/" in rest and not first[:1].isupper()
        with _as_request_error():
            return AgentId.parse(agent if is_full else f"{await self._app_of(first)}/{agent}")

    async def invoke(self, agent: str, method: str, args: bytes, key: str) -> str:
        """The JSON text of the result, however long that takes."""
        path, headers = await self._method_path(agent, "invoke", method), _keyed(key) | _WAIT
        response = await self.connection.request("POST", path, headers=headers, body=args)
        if response.status_code == HTTPStatus.ACCEPTED:
            return await self.result(response.json()["agent"], key)
        return http.unwrap_result(response.text)

    async def invoke_with_progress(
        self, agent: str, method: str, args: bytes, key: str, report: Callable[[str], None]
    ) -> str:
        """Like `invoke`, and meanwhile `report` gets the JSON text of each progress value."""
        path, result = await self._method_path(agent, "invoke", method), ""
        async for event in self.connection.events("POST", path, headers=_keyed(key), body=args):
            if event.name == "progress":
                report(event.data)
            result = event.data
        return result

    async def send(self, agent: str, method: str, args: bytes, key: str) -> Document:
        """Return once the invocation is in the log."""
        path = await self._method_path(agent, "invoke", method)
        headers = _keyed(key) | {"Prefer": "respond-async"}
        return _document(await self.connection.request("POST", path, headers=headers, body=args))

    async def schedule(
        self,
        agent: str,
        method: str,
        args: bytes,
        key: str,
        at: datetime | str | None = None,
        cron: str | None = None,
        zone: str | None = None,
    ) -> Document:
        path = await self._method_path(agent, "schedule", method)
        query = {"at": at, "cron": cron, "zone": zone}
        request = self.connection.request("POST", path, query, headers=_keyed(key), body=args)
        return _document(await request)

    async def progress(
        self, agent: str, key: str, after: int | None = None
    ) -> AsyncGenerator[Document, None]:
        """Each report's `index` and `value`, until the invocation ends. Raises if it failed."""
        path = await self._path(agent, "/progress")
        events = self.connection.events("GET", path, {"key": key, "after": after})
        async with contextlib.aclosing(events):
            async for event in events:
                if event.name == "progress":
                    yield {"index": event.id, "value": json.loads(event.data)}

    async def cancel(self, agent: str, key: str | None = None) -> None:
        # Without a key, a second try might meet the next invocation.
        path = await self._path(agent, "/cancel")
        await self.connection.request("POST", path, {"key": key}, repeatable=key is not None)

    async def complete(self, agent: str, name: str, value: bytes) -> None:
        await self._post(agent, "/complete", value, promise=name)

    async def promise_url(self, agent: str, name: str) -> str:
        return str((await self.get(await self._path(agent, "/webhook"), promise=name))["url"])

    async def result(self, agent: str, key: str) -> str:
        path = await self._path(agent, "/result")
        while True:
            response = await self.connection.request("GET", path, {"key": key}, headers=_WAIT)
            if response.status_code != HTTPStatus.ACCEPTED:
                return http.unwrap_result(response.text)

    async def deploy(self, bundle: bytes, activate: bool = True) -> Document:
        headers = {"Content-Type": "application/zip"}
        response = await self.connection.request(
            "POST", "/v1/apps", {"activate": activate}, headers=headers, body=bundle
        )
        self._apps_by_type = {}
        return _document(response)

    async def apps(self) -> list[Document]:
        return list((await self.get("/v1/apps"))["apps"])

    def agents(self, **filters: str | None) -> AsyncIterator[Document]:
        return self.pages("/v1/agents", "agents", filters)

    async def show_agent(self, agent: str) -> Document:
        return await self.get(await self._path(agent))

    async def resume(self, agent: str) -> None:
        await self._post(agent, "/resume")

    async def interrupt(self, agent: str) -> None:
        await self._post(agent, "/interrupt")

    async def delete_agent(self, agent: str) -> None:
        await self.connection.request("DELETE", await self._path(agent))

    async def revert(
        self, agent: str, to: int | None = None, invocations: int | None = None
    ) -> Document:
        return _document(await self._post(agent, "/revert", to=to, invocations=invocations))

    async def fork(
        self, agent: str, name: str, to: int | None = None, invocations: int | None = None
    ) -> Document:
        return _document(
            await self._post(agent, "/fork", into=name, to=to, invocations=invocations)
        )

    async def update(
        self, agent: str, revision: str | None = None, how: str = "replay", dry_run: bool = False
    ) -> Document:
        request = self._post(agent, "/update", revision=revision, how=how, dry_run=dry_run)
        return _document(await request)

    async def inspect(self, agent: str, patient: bool = True) -> Document:
        """Unless `patient`, it fails at once if no executor is up."""
        path = await self._path(agent, "/inspect")
        return _document(await self.connection.request("GET", path, repeatable=patient))

    async def grant(self, agent: str, card: Document) -> str:
        return str((await self._post(agent, "/cards", json.dumps(card).encode())).json()["id"])

    async def revoke(self, agent: str, card_id: str) -> None:
        # With its dots escaped, no id can climb to the route that deletes the agent.
        segment = quote(card_id, safe="", errors="surrogatepass").replace(".", "%2E")
        await self.connection.request("DELETE", await self._path(agent, f"/cards/{segment}"))

    async def export(self, agent: str) -> Document:
        """An `executor_api.Exported`."""
        return await self.get(await self._path(agent, "/export"))

    async def read_blob(self, blob: Blob | Document) -> bytes:
        path = http.BLOB_PATH.format_map(dict(blob))
        return (await self.connection.request("GET", path)).content

    async def list_files(self, agent: str, path: str = "/") -> list[Document]:
        return list((await self.get(await self._path(agent, "/files"), path=path))["nodes"])

    async def read_file(self, agent: str, path: str) -> bytes:
        route = await self._path(agent, "/file")
        return (await self.connection.request("GET", route, {"path": path})).content

    async def oplog(self, agent: str, follow: bool = False) -> AsyncIterator[Document]:
        path = await self._path(agent, "/oplog")
        page = await self.get(path, limit=limits.PAGE_ITEMS)
        while True:
            for entry in page["entries"]:
                yield entry
            if not (page["more"] or follow):
                return
            wait = limits.LONG_POLL_SECONDS if follow else 0
            page = await self.get(path, limit=limits.PAGE_ITEMS, cursor=page["cursor"], wait=wait)

    async def check_chain(self, agent: str) -> Document:
        return await self.get(await self._path(agent, "/oplog/check"))

    def search(self, **filters: str | None) -> AsyncIterator[Document]:
        """Hits from all logs, newest first. The filter `agent` takes a full id."""
        return self.pages("/v1/search", "hits", filters)

    async def sign_in_link(self) -> Document:
        link = _document(await self.connection.request("POST", "/v1/sign-in-links"))
        return {"url": self.connection.url + link["path"], "expires_at": link["expires_at"]}

    async def create_token(self, name: str, role: Role) -> Document:
        with _as_request_error():
            body = Caller(name=checked_token_name(name), role=role).model_dump_json().encode()
        request = self.connection.request("POST", "/v1/tokens", body=body, repeatable=False)
        return _document(await request)

    async def tokens(self) -> list[Document]:
        return list((await self.get("/v1/tokens"))["tokens"])

    async def revoke_token(self, name: str) -> None:
        with _as_request_error():
            path = f"/v1/tokens/{checked_token_name(name)}"
        await self.connection.request("DELETE", path, repeatable=False)

    async def set_secret(self, name: str, value: str, hosts: Sequence[str] = ()) -> Document:
        body = json.dumps({"value": value, "hosts": list(hosts)}).encode()
        return _document(await self.connection.request("PUT", _secret_path(name), body=body))

    async def secrets(self) -> list[Document]:
        return list((await self.get("/v1/secrets"))["secrets"])

    async def delete_secret(self, name: str) -> None:
        await self.connection.request("DELETE", _secret_path(name), repeatable=False)

    async def _method_path(self, agent: str, verb: str, method: str) -> str:
        if not method.isidentifier():
            detail = f"{method!r} is not a method's name. Check its spelling."
            raise RequestError(Code.INVALID, detail)
        return await self._path(agent, f"/{verb}/{method}")

    async def _post(
        self, agent: str, rest: str, body: bytes | None = None, **query: object
    ) -> httpx.Response:
        """With a key of its own, so that it has one effect however often it is sent."""
        path, headers = await self._path(agent, rest), _keyed(http.new_key())
        return await self.connection.request("POST", path, query, headers=headers, body=body)

    async def _app_of(self, agent_type: str) -> str:
        if len(self._apps_by_type.get(agent_type, ())) != 1:
            apps = await self.apps()
            self._apps_by_type = {
                name: [other["app"] for other in apps if name in other["agents"]]
                for app in apps
                for name in app["agents"]
            }
        match self._apps_by_type.get(agent_type, []):
            case [app_name]:
                return app_name
            case []:
                known = self._apps_by_type
                hint = suggest(agent_type, known) if known else "Run `perdure deploy DIR` first."
                raise Refusal(Code.NOT_FOUND, f"No app has the agent type {agent_type!r}. {hint}")
            case several:
                ids = " or ".join(f"{app_name}/{agent_type}/NAME" for app_name in several)
                detail = f"Several apps have the agent type {agent_type}. Write {ids}."
                raise Refusal(Code.CONFLICT, detail)

    async def _path(self, agent: str, rest: str = "") -> str:
        return http.agent_path(await self.resolve(agent)) + rest

    async def get(self, route: str, /, **query: object) -> Document:
        return _document(await self.connection.request("GET", route, query))

    async def pages(
        self, route: str, field: str, filters: dict[str, str | None]
    ) -> AsyncIterator[Document]:
        cursor: str | None = ""
        while cursor is not None:
            page = await self.get(route, cursor=cursor, limit=limits.PAGE_ITEMS, **filters)
            for item in page[field]:
                yield item
            cursor = page["cursor"]


def _secret_path(name: str) -> str:
    with _as_request_error():
        return f"/v1/secrets/{quote(checked_secret_name(name), safe='')}"


def _keyed(key: str) -> dict[str, str]:
    with _as_request_error():
        header = http.encode_key(http.checked_key(key))
    return {"Content-Type": "application/json", http.KEY_HEADER: header}


def _document(response: httpx.Response) -> Document:
    document: Document = response.json()
    return document


@contextlib.contextmanager
def _as_request_error() -> Iterator[None]:
    """What is refused before it is sent raises the same error as what the gateway refuses."""
    try:
        yield
    except Refusal as refusal:
        raise RequestError(refusal.code, refusal.detail) from None
