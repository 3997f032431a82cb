"""Python agents that survive a killed node, with their policies enforced before and after."""

import importlib
from typing import TYPE_CHECKING, Any

from perdure._agents import Mode, Snapshot, agent, load, read_only, save
from perdure._context import idempotency_key, path
from perdure._saga import Saga
from perdure._secrets import Secret, secret
from perdure._talking import progress, promise, promise_url, ref, send, send_at
from perdure._tools import Retry, Underlying, middleware, tool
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
from perdure_contracts.calls import Call

if TYPE_CHECKING:
    from perdure.client import Client, connect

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

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # The client brings httpx with it, which an agent's worker should not have to import.
        if name in ("Client", "connect"):
            return getattr(importlib.import_module("perdure.client"), name)
        raise AttributeError(f"module 'perdure' has no attribute {name!r}")
