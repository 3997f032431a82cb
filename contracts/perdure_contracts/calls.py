"""The one shape in which the gate, and middleware, see whatever an agent does to the world."""

from typing import Any, Literal, Self

from perdure_contracts.base import Contract


class Tool(Contract):
    name: str


class Session(Contract):
    id: str


class Call(Contract):
    """A call on its way to a tool.

    `session.id` is the calling agent's id and `client` its type. Both come from the executor, so
    middleware can trust them. `args` are JSON values, and hold whatever the caller chose to say.
    """

    source: Literal["agent"] = "agent"
    client: str
    session: Session
    tool: Tool
    args: dict[str, Any]

    def with_args(self, **changes: Any) -> Self:
        """This call with some arguments replaced."""
        return self.model_copy(update={"args": self.args | changes})
