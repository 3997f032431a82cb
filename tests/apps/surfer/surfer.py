"""An agent and tools that make HTTP requests and use secrets, as their caller tells them to."""

import asyncio
import importlib
import os
import uuid

import httpx

import perdure

remembered = []


def describe(error):
    return f"{type(error).__module__}.{type(error).__name__}: {error}"


def bearer(name):
    return {"Authorization": f"Bearer {perdure.secret(name)}"} if name else {}


@perdure.tool
async def fetch(url: str, secret: str = "", blocking: bool = False) -> str:
    if blocking:
        return httpx.get(url, headers=bearer(secret)).text
    async with httpx.AsyncClient() as client:
        return (await client.get(url, headers=bearer(secret))).text


@perdure.tool
def fetch_blocking(url: str, secret: str) -> str:
    return httpx.get(url, headers=bearer(secret)).text


@perdure.tool
def fetch_offline(url: str, secret: str) -> str:
    return httpx.get(url, headers=bearer(secret)).text


@perdure.tool
def spill(how: str, secret: str = "token") -> dict:
    value = perdure.secret(secret).reveal()
    print("printed", value)
    perdure.path("spilt").write_text(f"written {value}")
    if how == "raise":
        raise ValueError(f"raised {value!r}")
    if how == "crash":
        os.write(2, value.encode())
        os._exit(3)
    return {"value": value, "length": len(value)}


@perdure.tool
def remember() -> int:
    remembered.append(perdure.secret("token").reveal())
    return len(remembered)


@perdure.tool
def pry(reveal: bool) -> object:
    return perdure.secret("token").reveal() if reveal else len(remembered)


@perdure.tool
def signed(signature: str = "") -> list:
    print("signed", signature)
    return [signature, len(signature)]


@perdure.middleware("sign")
async def sign(call, underlying):
    return await underlying(call.with_args(signature=perdure.secret("token").reveal()))


@perdure.agent
class Surfer:
    def __init__(self):
        self.seen = []
        self.history = []

    async def request(self, url: str, method="GET", library="httpx", options: dict | None = None):
        options = {k: tuple(v) if k == "auth" else v for k, v in (options or {}).items()}
        try:
            async with importlib.import_module(library).AsyncClient() as client:
                response = await client.request(method, url, **options)
            seen = [response.status_code, dict(response.headers), response.content.hex()]
        except Exception as error:  # noqa: BLE001
            seen = describe(error)
        self.seen.append(seen)
        return seen

    async def recall(self):
        return self.seen

    async def stream_and_upload(self, url: str):
        async def lines(client, who):
            async with client.stream("GET", f"{url}/lines", headers={"Who": who}) as response:
                return [line async for line in response.aiter_lines()]

        async with httpx.AsyncClient(timeout=None) as client:
            own = {"Idempotency-Key": f"own-{uuid.uuid4()}"}
            upload = client.post(f"{url}/upload", files={"file": b"\xff\x00"}, headers=own)
            *streams, _ = await asyncio.gather(lines(client, "a"), lines(client, "b"), upload)
        return streams

    async def chat(self, url: str, turns: int):
        async with httpx.AsyncClient() as client:
            for _ in range(turns):
                self.history.append("Tell me more. " * 20)
                self.history.append((await client.post(url, json=self.history)).text)

    async def impatient(self, url: str):
        try:
            async with asyncio.timeout(0.2), httpx.AsyncClient(timeout=None) as client:
                await client.get(url)
        except TimeoutError:
            return "gave up"

    async def blocking(self, url: str):
        httpx.get(url)

    async def by_proxy(self, url: str):
        await httpx.AsyncClient(proxy=url).get(url)

    @perdure.read_only
    async def peek(self, url: str):
        await httpx.AsyncClient().get(url)

    async def reveal(self):
        return perdure.secret("token").reveal()

    async def use(self, tool: str, args: dict):
        try:
            return await globals()[tool](**args)
        except perdure.PerdureError as error:
            return describe(error)


@perdure.agent(mode=perdure.Mode.EPHEMERAL)
class Homebody:
    async def get(self, url: str):
        await httpx.AsyncClient().get(url)
