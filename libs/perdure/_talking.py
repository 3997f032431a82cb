"""What an agent uses to talk to other agents, to people outside, and to whoever is watching."""

import json
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ParamSpec, TypeVar, cast, overload

from pydantic import TypeAdapter, ValidationError

from perdure._context import current_agent, running
from perdure._definitions import agent_definition
from perdure._signatures import BadValue, encode_value
from perdure.errors import PerdureError
from perdure_contracts import limits
from perdure_contracts.entries import Report, Start, Target
from perdure_contracts.names import AgentId, is_printable, suggest
from perdure_contracts.payloads import exceeds
from perdure_contracts.problems import Refusal
from perdure_contracts.times import instant_of

P = ParamSpec("P")
T = TypeVar("T")


def ref(cls: type[T], name: str, *, app: str | None = None, card: Sequence[str] | None = None) -> T:
    """Another agent. Awaiting one of its methods runs that exactly once, and gives its result.

    `card` lists grants that the other agent gets with the call, and keeps until they are revoked.
    This agent must hold each of them itself.
    """
    own = current_agent("perdure.ref()").agent
    try:
        agent = AgentId(app or own.app, agent_definition(cls).name, name).checked()
    except Refusal as refusal:
        raise ValueError(refusal.detail) from None
    if isinstance(card, str):
        raise TypeError("A card is a list of grants. Write card=[...].")
    return cast(T, _Ref(cls, str(agent), None if card is None else tuple(card)))


class _Ref:
    """Its own attributes are mangled, so that they hide none of the agent's methods."""

    def __init__(self, cls: type, agent: str, card: tuple[str, ...] | None) -> None:
        self.__cls, self.__agent, self.__card = cls, agent, card

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        if method.startswith("_"):
            raise AttributeError(method)
        methods = agent_definition(self.__cls).methods
        if method not in methods:
            hint = suggest(method, methods)
            raise AttributeError(f"{self.__cls.__name__} has no method {method!r}. {hint}")
        return _Method(self.__cls, Target(agent=self.__agent, method=method, card=self.__card)).call

    def __repr__(self) -> str:
        return f"<agent {self.__agent}>"


class _Method:
    def __init__(self, cls: type, target: Target) -> None:
        self._name = f"{cls.__name__}.{target.method}"
        self._signature = agent_definition(cls).methods[target.method].signature
        self._target = target

    async def call(self, /, *args: Any, **kwargs: Any) -> Any:
        return await current_agent(self._name).call(
            lambda: self._start("agent", self._target, args, kwargs), self._signature.decode_result
        )

    async def send(self, at: int | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        target = self._target.model_copy(update={"at": at})
        key: str = await current_agent(self._name).call(
            lambda: self._start("send", target, args, kwargs), json.loads
        )
        return key

    def _start(self, via: Any, target: Target, args: Any, kwargs: Any) -> Start:
        given = self._signature.encode_given(args, kwargs)
        return Start(via=via, tool=self._name, args=given, target=target)


async def send(
    method: Callable[P, Coroutine[Any, Any, object]], /, *args: P.args, **kwargs: P.kwargs
) -> str:
    """Invoke a method of a `ref`, exactly once, and wait only until that is in its agent's log.

    Returns the invocation's key. An agent may send to itself.
    """
    return await _method(method).send(None, args, kwargs)


async def send_at(
    when: datetime | timedelta,
    method: Callable[P, Coroutine[Any, Any, object]],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> str:
    """Like `send`, for an invocation that is not to begin before `when`."""
    moment = datetime.now(UTC) + when if isinstance(when, timedelta) else when
    if moment.utcoffset() is None:
        raise ValueError("send_at needs a time with a zone. Give it tzinfo=, or pass a timedelta.")
    at = min(max(0, instant_of(moment)), limits.LAST_INSTANT - 1)
    return await _method(method).send(at, args, kwargs)


def _method(bound: object) -> _Method:
    method = getattr(bound, "__self__", None)
    if not isinstance(method, _Method):
        raise TypeError(
            "Pass the method itself, as in perdure.send(perdure.ref(T, name).run, ...)."
        )
    return method


@overload
async def promise(name: str) -> Any: ...
@overload
async def promise(name: str, value_type: type[T]) -> T: ...
async def promise(name: str, value_type: Any = Any) -> Any:
    """Wait, in no memory, for the value that someone outside gives this name.

    A promise is completed once, before or after it is awaited, and then keeps its value.
    """

    def decode(text: str) -> Any:
        try:
            return TypeAdapter(value_type).validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]["msg"]
            raise BadValue(f"The value of the promise {name!r} does not fit: {fault}.") from None

    return await _about_promise("promise", name, decode)


async def promise_url(name: str) -> str:
    """A signed URL. Whoever has it can complete this one promise, by POST, with no token."""
    url: str = await _about_promise("webhook", name, json.loads)
    return url


async def _about_promise(via: Any, name: str, decode: Callable[[str], T]) -> T:
    agent = current_agent("A promise")
    if agent.definition.ephemeral:
        raise PerdureError("An ephemeral agent has no log to keep a promise in. Make it durable.")
    if not (isinstance(name, str) and 0 < len(name) <= limits.KEY_CHARS and is_printable(name)):
        raise ValueError(f"A promise's name is 1 to {limits.KEY_CHARS} printable characters.")
    args = encode_value({"name": name}, "The name")
    return await agent.call(lambda: Start(via=via, tool=via, args=args), decode)


def progress(value: object) -> None:
    """Tell whoever follows this invocation how it is going. From an agent, it is logged once."""
    place = running.get()
    if place is None:
        raise PerdureError("perdure.progress() works only inside an agent, a tool or a middleware.")
    text = encode_value(value, "The progress")
    if exceeds(text, limits.INLINE_BYTES):
        raise BadValue(f"Progress may take {limits.INLINE_BYTES} bytes as JSON. Send it in parts.")
    place.note(Report(value=text))
