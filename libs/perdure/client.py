"""Calling agents from outside.

    async with perdure.connect() as client:
        await client.agent(ParcelAgent, "p1").run()
        await client.invoke("ParcelAgent/p1", "run", {}, key="order-17")

Every invocation has an idempotency key, so a request that meets a fault is simply sent again.
"""

import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Self, TypeVar, cast

from pydantic_core import PydanticSerializationError, to_json

from perdure._api import Api
from perdure._definitions import agent_definition
from perdure.errors import RequestError
from perdure_contracts.http import new_key
from perdure_contracts.names import suggest
from perdure_contracts.problems import Code

__all__ = ["Client", "connect"]

_Agent = TypeVar("_Agent")


def connect(url: str | None = None, token: str | None = None) -> "Client":
    """For `async with`. By default PERDURE_URL and PERDURE_TOKEN, or else the local stack."""
    return Client(url, token)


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
        key: str | None = None,
    ) -> Any:
        """Run a method, or join the invocation with this key. The result is plain JSON values."""
        return json.loads(await self._api.invoke(agent, method, _encode(args), _given_or_new(key)))

    async def send(
        self,
        agent: str,
        method: str,
        args: Mapping[str, object] | None = None,
        key: str | None = None,
    ) -> str:
        """Like `invoke`, but return the key as soon as the invocation is in the agent's log."""
        key = _given_or_new(key)
        await self._api.send(agent, method, _encode(args), key)
        return key

    async def result(self, agent: str, key: str) -> Any:
        """Wait for the invocation with this key. The result is plain JSON values."""
        return json.loads(await self._api.result(agent, key))

    def agent(
        self, cls: type[_Agent], name: str, key: str | None = None, app: str | None = None
    ) -> _Agent:
        """A stand-in for the agent, whose methods take and return the types that `cls` declares.

        A `key` names one invocation, so it suits a stand-in that makes one call.
        """
        return cast(_Agent, _StandIn(self._api, cls, name, key, app))


class _StandIn:
    def __init__(self, api: Api, cls: type, name: str, key: str | None, app: str | None) -> None:
        self.__api = api
        self.__definition = agent_definition(cls)
        self.__agent = "/".join([*([app] if app else []), self.__definition.name, name])
        self.__key = key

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
            key = _given_or_new(self.__key)
            return signature.decode_result(
                await self.__api.invoke(self.__agent, method, given, key)
            )

        return call

    def __repr__(self) -> str:
        return f"<agent {self.__agent}>"


def _given_or_new(key: str | None) -> str:
    # An empty key is refused later. To make one up in its place would undo the caller's intent.
    return new_key() if key is None else key


def _encode(args: Mapping[str, object] | None) -> bytes:
    try:
        return to_json({} if args is None else dict(args))
    except PydanticSerializationError as error:
        detail = f"The arguments cannot be sent: {error}. Pass JSON values or pydantic models."
        raise RequestError(Code.INVALID, detail) from None
