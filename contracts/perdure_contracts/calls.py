"""The one shape in which the gate, and middleware, see whatever an agent does to the world."""

from typing import Any, Literal, Self

from pydantic import Field

from perdure_contracts.base import Contract

Source = Literal["agent", "hook", "mcp", "proxy", "browser"]
ToolKind = Literal["shell", "read", "write", "fetch", "mcp", "other"]


class Tool(Contract):
    name: str
    kind: ToolKind = "other"
    server: str = ""


class Session(Contract):
    id: str = ""
    labels: tuple[str, ...] = ()
    """Added by the rules that the session's earlier calls matched."""


class Machine(Contract):
    name: str = ""


class User(Contract):
    name: str = ""
    home: str = ""
    """What `~` and `$HOME` stand for in a shell call."""


class Returned(Contract):
    """What a tool gave back, as rules of the result stage see it."""

    text: str = ""
    injection_score: float = 0.0
    injection_coverage: float = 0.0
    """The share of `text` that the score is of. Both are 0 if no model has read it."""
    findings: tuple[str, ...] = ()


class Call(Contract):
    """A call on its way to a tool.

    For a durable agent, `session.id` is its id and `client` its type. Both come from the executor,
    so middleware can trust them. `args` are JSON values, and hold whatever the caller chose to say.
    """

    source: Source = "agent"
    client: str = ""
    session: Session = Field(default_factory=Session)
    machine: Machine = Field(default_factory=Machine)
    user: User = Field(default_factory=User)
    tool: Tool
    args: dict[str, Any] = Field(default_factory=dict)
    cwd: str = ""
    result: Returned | None = None
    """Only at the result stage."""

    def with_args(self, **changes: Any) -> Self:
        """This call with some arguments replaced."""
        return self.model_copy(update={"args": self.args | changes})
