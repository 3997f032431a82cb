"""Python agents that survive a killed node, with their policies enforced before and after."""

import importlib
from typing import TYPE_CHECKING, Any

from perdure.errors import (
    DefinitionError,
    Denied,
    InvocationFailed,
    OutcomeUnknown,
    PerdureError,
    ReadOnlyViolation,
    RequestError,
    ToolError,
    UnrecordedEffect,
)

if TYPE_CHECKING:
    from perdure._agents import Mode, Snapshot, agent, load, read_only, save
    from perdure._context import idempotency_key, path
    from perdure._saga import Saga
    from perdure._secrets import Secret, secret
    from perdure._talking import progress, promise, promise_url, ref, send, send_at
    from perdure._tools import Retry, Underlying, middleware, tool
    from perdure.client import Client, connect
    from perdure_contracts.calls import Call

__all__ = [
    "Call",
    "Client",
    "DefinitionError",
    "Denied",
    "InvocationFailed",
    "Mode",
    "OutcomeUnknown",
    "PerdureError",
    "ReadOnlyViolation",
    "RequestError",
    "Retry",
    "Saga",
    "Secret",
    "Snapshot",
    "ToolError",
    "Underlying",
    "UnrecordedEffect",
    "agent",
    "connect",
    "idempotency_key",
    "load",
    "middleware",
    "path",
    "progress",
    "promise",
    "promise_url",
    "read_only",
    "ref",
    "save",
    "secret",
    "send",
    "send_at",
    "tool",
]

# Each is imported when it is first used. A client needs little of what an agent does, and a worker
# should not have to import the httpx that the client brings.
_NAMES = {
    "perdure._agents": ("Mode", "Snapshot", "agent", "load", "read_only", "save"),
    "perdure._context": ("idempotency_key", "path"),
    "perdure._saga": ("Saga",),
    "perdure._secrets": ("Secret", "secret"),
    "perdure._talking": ("progress", "promise", "promise_url", "ref", "send", "send_at"),
    "perdure._tools": ("Retry", "Underlying", "middleware", "tool"),
    "perdure_contracts.calls": ("Call",),
    "perdure.client": ("Client", "connect"),
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULE_OF:
            return getattr(importlib.import_module(_MODULE_OF[name]), name)
        raise AttributeError(f"module 'perdure' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
