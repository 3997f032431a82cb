"""From what passed through a proxy to an event of the record, and a sighting of tools."""

import re
import secrets
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from perdure_contracts import limits
from perdure_contracts.base import Instant, now
from perdure_contracts.mcp import Json, part
from perdure_contracts.record import Event, Redaction
from perdure_guard.proxies.copies import Copy
from perdure_guard.proxies.repeats import Repeats
from perdure_guard.proxies.replies import Reply, reply_in, results_in
from perdure_guard.proxies.sightings import Sighting, ToolUse
from perdure_guard.recent import Recent
from perdure_guard.routes import Route

_CARRIES_A_KEY = re.compile("authorization|key|token", re.IGNORECASE)
_SHORTEST_KEY = 12
"""Shorter ones are the stand-ins that local servers take, such as "none", and common words."""


@dataclass
class Exchange:
    method: str
    path: str
    keys: list[bytes] = field(repr=False)
    request: Copy
    response: Copy = field(default_factory=lambda: Copy({}))
    status: int = 0
    is_whole: bool = False
    began: Instant = field(default_factory=now)
    ended: Instant = 0


def keys_in(headers: dict[str, str], query: str) -> list[bytes]:
    """No header or query is recorded. These are kept out of the bodies too, whatever their form."""
    named = (*headers.items(), *parse_qsl(query))
    values = (value.rpartition(" ")[2] for name, value in named if _CARRIES_A_KEY.search(name))
    return [value.encode() for value in values if len(value) >= _SHORTEST_KEY]


class Reader:
    """Reads one route's exchanges, in the order in which they ended."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._repeats = Repeats()
        self._unanswered: Recent[str, list[ToolUse]] = Recent(limits.PROXY_TOOL_USES)

    def read(self, exchange: Exchange) -> tuple[Event, Sighting]:
        request = part(next(exchange.request.values(exchange.keys), None))
        events = list(exchange.response.values(exchange.keys))
        reply = reply_in(self._route.kind, iter(events))
        if not reply.usage.model:
            in_path = re.search("/models/([^/:]+):", exchange.path)
            reply.about(in_path[1] if in_path else request.get("model"))
        unread = {
            "/details/request": exchange.request.size and not request,
            "/details/response": exchange.response.size and not events,
        }
        # A client may leave as soon as it has the last event.
        is_whole = exchange.is_whole or reply.stop
        identifier = secrets.token_hex(8)
        event = Event(
            kind="exchange",
            at=exchange.began,
            source="proxy",
            client=self._route.client,
            name=self._route.kind,
            outcome="ok" if is_whole and exchange.status < 400 and not reply.error else "error",
            usage=reply.usage,
            details={
                "id": identifier,
                "method": exchange.method,
                "path": exchange.path,
                "status": exchange.status,
                "milliseconds": (exchange.ended - exchange.began) // 1000,
                "request": self._repeats.shortened(identifier, request),
                "response": reply.summary(),
            },
            redaction=Redaction(absent=tuple(name for name in unread if unread[name])),
        )
        return event, self._sighting(exchange, request, reply)

    def _sighting(self, exchange: Exchange, request: Json, reply: Reply) -> Sighting:
        waiting = (self._unanswered.get(key) for key in results_in(request) if key)
        answered = tuple(uses.pop(0) for uses in waiting if uses)
        asked = tuple(ToolUse(t.id, t.name, t.args, exchange.ended) for t in reply.tools.values())
        # Without ids, calls of one tool can be told apart only by their order in one answer.
        self._unanswered.update((use.id, []) for use in asked)
        for use in asked:
            self._unanswered.get(use.id, []).append(use)
        return Sighting(self._route.client, self._route.kind, exchange.began, asked, answered)
