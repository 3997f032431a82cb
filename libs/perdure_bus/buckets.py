"""Key-value buckets that hold contracts."""

import asyncio
from typing import Generic, Self, TypeVar

from nats.js import JetStreamContext
from nats.js.errors import NotFoundError, ServiceUnavailableError
from nats.js.kv import KV_DEL, KV_OP, KeyValue

from perdure_bus.messages import NO_MESSAGE, Messages
from perdure_contracts import limits
from perdure_contracts.base import Contract, now
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.streams import AT_HEADER, BY_HEADER

_FROM_DIRECT_GET = "Nats-Stream"

Value = TypeVar("Value", bound=Contract)


class Bucket(Generic[Value]):
    def __init__(
        self, jetstream: JetStreamContext, name: str, store: KeyValue, value_type: type[Value]
    ) -> None:
        self.store = store
        self._jetstream = jetstream
        self._name = name
        self._type = value_type
        self._getting = asyncio.Semaphore(limits.VALUES_AT_ONCE)

    @classmethod
    async def open(cls, jetstream: JetStreamContext, name: str, value_type: type[Value]) -> Self:
        return cls(jetstream, name, await jetstream.key_value(name), value_type)

    async def get(self, key: str) -> Value | None:
        """From the stream's leader, so it is not stale."""
        subject = f"$KV.{self._name}.{key}"
        try:
            async with self._getting:
                message = await self._jetstream.get_last_msg(f"KV_{self._name}", subject)
        except NotFoundError as error:
            if error.err_code == NO_MESSAGE:
                return None
            # nats-py would take a stream that a node has yet to recover for a key that is absent.
            raise ServiceUnavailableError from error
        # The reply to a direct get can be sent here by someone who has no right to write here.
        if message.subject != subject or _FROM_DIRECT_GET in (message.headers or {}):
            return None
        # A deletion leaves a message with no body.
        return self._type.model_validate_json(message.data) if message.data else None

    async def put(self, key: str, value: Value) -> None:
        body = value.model_dump_json().encode()
        if len(body) > limits.MESSAGE_BYTES:
            raise Refusal(
                Code.TOO_LARGE,
                f"{key} takes {len(body):,} bytes among the {self._name}, and the limit is "
                f"{limits.MESSAGE_BYTES:,}. Make it smaller.",
            )
        await self.store.put(key, body)

    async def delete(self, key: str) -> None:
        await self.store.delete(key)

    async def delete_as(self, key: str, by: str) -> None:
        """Delete, and leave the record word of who did."""
        headers = {KV_OP: KV_DEL, BY_HEADER: by, AT_HEADER: str(now())}
        await self._jetstream.publish(f"$KV.{self._name}.{key}", headers=headers)

    async def values(self) -> list[Value]:
        """Everything in a small bucket. Each value costs a request."""
        return [value for key in await self.keys(">") if (value := await self.get(key))]

    async def keys(self, pattern: str) -> list[str]:
        """Those that match, in order, deleted ones included."""
        # nats-py's `keys()` says that there are none if they are all still on their way to it.
        prefix = f"$KV.{self._name}."
        subjects = await Messages(self._jetstream._nc).subjects(
            f"KV_{self._name}", prefix + pattern
        )
        return sorted(subject.removeprefix(prefix) for subject in subjects)
