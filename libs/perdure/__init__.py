"""Python agents that survive a killed node, with their policies enforced before and after."""

import importlib
from typing import TYPE_CHECKING, Any

from perdure._context import idempotency_key, path
from perdure._decorators import Retry, Underlying, agent, middleware, tool
from perdure.errors import (
    DefinitionError,
    Denied,
    InvocationFailed,
    OutcomeUnknown,
    PerdureError,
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
    "OutcomeUnknown",
    "PerdureError",
    "RequestError",
    "Retry",
    "ToolError",
    "Underlying",
    "UnrecordedEffect",
    "agent",
    "connect",
    "idempotency_key",
    "middleware",
    "path",
    "tool",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # The client brings httpx with it, which an agent's worker should not have to import.
        if name in ("Client", "connect"):
            return getattr(importlib.import_module("perdure.client"), name)
        raise AttributeError(f"module 'perdure' has no attribute {name!r}")
