"""Calling agents from outside.

    async with perdure.connect() as client:
        await client.agent(ParcelAgent, "p1").run()
        await client.invoke("ParcelAgent/p1", "run", {}, key="order-17")

Every invocation has an idempotency key, so a request that meets a fault is simply sent again.
"""

import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self, TypeVar, cast

from pydantic_core import PydanticSerializationError, to_json

from perdure._api import Api
from perdure._definitions import agent_definition
from perdure.errors import RequestError
from perdure_contracts.http import new_key
from perdure_contracts.names import suggest
from perdure_contracts.problems import Code

__all__ = ["Client", "Report", "connect"]

_Agent = TypeVar("_Agent")


def connect(url: str | None = None, token: str | None = None) -> "Client":
    """For `async with`. By default PERDURE_URL and PERDURE_TOKEN, or else the local stack."""
    return Client(url, token)


@dataclass(frozen=True)
class Report:
    """A value that a method gave to `perdure.progress`."""

    index: int
    """Its place in the agent's log. Pass it as `after` to go on from here."""
    value: Any


class Client:
    """An `agent` is `Type/name`, or `app/Type/name` where two apps have the type.

    A refusal raises `RequestError`, and a method that raised, `InvocationFailed`.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self._api = Api(url, token)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._api.close()

    async def invoke(
        self,
        agent: str,
        method: str,
        args: Mapping[str, object] | None = None,
        *,
        key: str | None = None,
    ) -> Any:
        """Run a method, or join the invocation with this key. The result is plain JSON values."""
        return json.loads(await self._api.invoke(agent, method, _encode(args), _given_or_new(key)))

    async def send(
        self,
        agent: str,
        method: str,
        args: Mapping[str, object] | None = None,
        *,
        key: str | None = None,
        at: datetime | None = None,
    ) -> str:
        """Like `invoke`, but return the key as soon as the invocation is in the agent's log.

        With `at`, which must have a time zone, it does not begin before then.
        """
        key = _given_or_new(key)
        if at is None:
            await self._api.send(agent, method, _encode(args), key)
        else:
            await self._api.schedule(agent, method, _encode(args), key, at)
        return key

    async def schedule(
        self,
        agent: str,
        method: str,
        args: Mapping[str, object] | None = None,
        *,
        key: str | None = None,
        cron: str,
        zone: str | None = None,
    ) -> str:
        """Invoke a method whenever `cron` matches, in `zone` or else UTC. Returns the key."""
        key = _given_or_new(key)
        await self._api.schedule(agent, method, _encode(args), key, cron=cron, zone=zone)
        return key

    async def result(self, agent: str, key: str) -> Any:
        """Wait for the invocation with this key. The result is plain JSON values."""
        return json.loads(await self._api.result(agent, key))

    async def progress(
        self, agent: str, key: str, after: int | None = None
    ) -> AsyncIterator[Report]:
        """Each report of the invocation once, until it ends. It raises as `result` would."""
        async with contextlib.aclosing(self._api.progress(agent, key, after)) as reports:
            async for report in reports:
                yield Report(**report)

    async def cancel(self, agent: str, key: str | None = None) -> None:
        """Cancel the invocation or the schedule with this key, or else the running invocation."""
        await self._api.cancel(agent, key)

    async def complete(self, agent: str, name: str, value: object) -> None:
        """Give a promise its value, whether or not the agent awaits it yet."""
        await self._api.complete(agent, name, _json(value, "The value"))

    def agent(
        self, cls: type[_Agent], name: str, *, key: str | None = None, app: str | None = None
    ) -> _Agent:
        """A stand-in for the agent, whose methods take and return the types that `cls` declares.

        A `key` names one invocation, so it suits a stand-in that makes one call.
        """
        agent = "/".join([*([app] if app else []), agent_definition(cls).name, name])

        def invoke(method: str, args: bytes) -> Awaitable[str]:
            return self._api.invoke(agent, method, args, _given_or_new(key))

        return cast(_Agent, _StandIn(cls, agent, invoke))


class _StandIn:
    def __init__(
        self, cls: type, agent: str, invoke: Callable[[str, bytes], Awaitable[str]]
    ) -> None:
        self.__definition = agent_definition(cls)
        self.__agent = agent
        self.__invoke = invoke

    def __getattr__(self, method: str) -> Callable[..., Awaitable[object]]:
        methods = self.__definition.methods
        if method not in methods:
            type_name = self.__definition.name
            raise AttributeError(
                f"{type_name} has no method {method!r}. {suggest(method, methods)}"
            )
        signature = methods[method].signature

        async def call(*args: object, **kwargs: object) -> object:
            given = signature.encode_given(args, kwargs).encode()
            return signature.decode_result(await self.__invoke(method, given))

        return call

    def __repr__(self) -> str:
        return f"<agent {self.__agent}>"


def _given_or_new(key: str | None) -> str:
    # An empty key is refused later. To make one up in its place would undo the caller's intent.
    return new_key() if key is None else key


def _encode(args: Mapping[str, object] | None) -> bytes:
    # A method reads `bytes` from base64, and would take any other text for that.
    return _json({} if args is None else dict(args), "The arguments", "base64")


def _json(value: object, what: str, bytes_mode: Literal["utf8", "base64"] = "utf8") -> bytes:
    try:
        return to_json(value, bytes_mode=bytes_mode)
    except PydanticSerializationError as error:
        detail = f"{what} cannot be sent: {error}. Pass JSON values or pydantic models."
        raise RequestError(Code.INVALID, detail) from None
