"""Key-value buckets that hold contracts."""

from typing import Generic, Self, TypeVar

from nats.js import JetStreamContext
from nats.js.errors import KeyNotFoundError
from nats.js.kv import KeyValue

from perdure_contracts.base import Contract

Value = TypeVar("Value", bound=Contract)


class Bucket(Generic[Value]):
    def __init__(
        self, jetstream: JetStreamContext, name: str, store: KeyValue, value_type: type[Value]
    ) -> None:
        self.store = store
        self._jetstream = jetstream
        self._name = name
        self._type = value_type

    @classmethod
    async def open(cls, jetstream: JetStreamContext, name: str, value_type: type[Value]) -> Self:
        return cls(jetstream, name, await jetstream.key_value(name), value_type)

    async def get(self, key: str) -> Value | None:
        try:
            entry = await self.store.get(key)
        except KeyNotFoundError:
            return None
        return self._type.model_validate_json(entry.value or b"")

    async def put(self, key: str, value: Value) -> None:
        await self.store.put(key, value.model_dump_json().encode())

    async def delete(self, key: str) -> None:
        await self.store.delete(key)

    async def values(self) -> list[Value]:
        """Everything in a small bucket. Each value costs a request."""
        # nats-py's `keys()` says that there are none if they are all still on their way to it.
        info = await self._jetstream.stream_info(f"KV_{self._name}", subjects_filter=">")
        keys = [subject.removeprefix(f"$KV.{self._name}.") for subject in info.state.subjects or ()]
        return [value for key in keys if (value := await self.get(key))]
