"""Whose code is running, and the functions that depend on it."""

import errno
import os
import posixpath
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from perdure.errors import PerdureError
from perdure_contracts.secrets import SecretAccess

if TYPE_CHECKING:
    from perdure._hosting.agents import HostedAgent
    from perdure._hosting.web import Courier
    from perdure_contracts.entries import Remark


@dataclass(frozen=True, eq=False)
class ToolRun:
    """One attempt of a tool or a middleware."""

    idempotency_key: str
    root: Path | None
    note: "Callable[[Remark], None]"
    secrets: SecretAccess = field(default_factory=SecretAccess)
    courier: "Courier | None" = None


running: "ContextVar[HostedAgent | ToolRun | None]" = ContextVar("perdure", default=None)


def current_agent(what: str) -> "HostedAgent":
    place = running.get()
    if isinstance(place, ToolRun):
        raise PerdureError(
            f"{what} is for agents, and was used inside a tool or a middleware. "
            "Use it from the agent, or move the shared work into a plain function."
        )
    if place is None:
        raise PerdureError(f"{what} works only inside an agent's method. Deploy and invoke one.")
    return place


def idempotency_key() -> str:
    """Inside a tool: the same string on every attempt of this call, and on no other call.

    A tool can run more than once. Pass this to the outside system, so that it acts only once.
    """
    place = running.get()
    if not isinstance(place, ToolRun):
        raise PerdureError("perdure.idempotency_key() works only inside a tool or a middleware.")
    return place.idempotency_key


def path(name: str | os.PathLike[str]) -> Path:
    """The real path of one of the agent's files. A relative name starts from /workspace."""
    place = running.get()
    if place is None:
        raise PerdureError("perdure.path() works only inside an agent, a tool or a middleware.")
    root = place.root
    if root is None:
        raise PermissionError(
            errno.EACCES,
            "This tool or middleware has no access to the agent's files. To allow it, set "
            "`filesystemAccess: allowed` on it in perdure.yaml",
            os.fspath(name),
        )
    if Path(name).is_relative_to(root) and root != Path("/"):
        return Path(name)  # It came from here before, as the result of a glob does.
    return root / posixpath.normpath(posixpath.join("/workspace", name)).lstrip("/")
