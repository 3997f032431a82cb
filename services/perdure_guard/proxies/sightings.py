"""The tools that proxied traffic shows, for whoever compares them with what hooks reported."""

from collections.abc import Callable
from typing import Any, NamedTuple

from perdure_contracts.base import Instant


class ToolUse(NamedTuple):
    """Not redacted: it is for comparing, never for keeping."""

    id: str
    """The provider's. Gemini may give none, and then this is the tool's name."""
    name: str
    args: Any
    asked_at: Instant


class Sighting(NamedTuple):
    """What one exchange with a model showed."""

    client: str
    """The route's."""
    provider: str
    at: Instant
    asked: tuple[ToolUse, ...]
    """What the model asked for in this answer."""
    answered: tuple[ToolUse, ...]
    """What it asked for earlier, and this request brought a result for. Each is given once.

    The client has dealt with these: it ran them, or refused them and said so.
    """


Watcher = Callable[[Sighting], None]
"""It is called on the daemon's event loop."""
