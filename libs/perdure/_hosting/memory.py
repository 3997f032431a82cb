"""The part of a snapshot that only a worker understands: the agent's own state."""

import base64
import inspect
from collections.abc import Callable
from typing import Any, Literal

from perdure import _state
from perdure._definitions import AgentDefinition
from perdure_contracts.base import Contract, Instant


class Memory(Contract):
    version: Literal[1] = 1
    state: str | None
    """Nothing, if the agent's constructor has never succeeded."""
    own_version: int | None = None
    """Set if `state` is the agent's own format, in base64, and not the default one."""
    root: str | None = None
    """Where the files were, if `state` holds real paths, which differ from worker to worker."""
    random: list[Any] | None = None
    """The generator's state, if the agent has called `random.seed`."""
    modified: dict[str, Instant]


async def save(definition: AgentDefinition, instance: object) -> tuple[str, int | None]:
    """The `state` and `own_version` of a `Memory`."""
    if (own := definition.own_format) is None:
        return _state.capture(instance), None
    data = await _result(own.save(instance))
    if not isinstance(data, bytes):
        raise TypeError(f"The @perdure.save method must return bytes, not {type(data).__name__}.")
    return base64.b64encode(data).decode(), own.version


async def restore(
    definition: AgentDefinition, construct: Callable[[], object], memory: Memory, *, upgrade: bool
) -> object:
    assert memory.state is not None
    if memory.own_version is None:
        instance: object = _state.restore(definition.cls, memory.state)
        if upgrade and hasattr(instance, "__dict__"):
            # What only the new code's constructor sets.
            for attribute, value in vars(construct()).items():
                vars(instance).setdefault(attribute, value)
        return instance
    if definition.own_format is None:
        raise TypeError(f"{definition.name} has no @perdure.load method for its earlier snapshot.")
    instance = construct()
    data = base64.b64decode(memory.state)
    await _result(definition.own_format.load(instance, data, memory.own_version))
    return instance


async def _result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
