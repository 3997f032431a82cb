"""HTTP requests as calls. Whoever hosts the code makes them, and answers with an `HttpResponse`."""

from typing import TYPE_CHECKING, Protocol

from pydantic import Field

from perdure_contracts.entries import Start
from perdure_contracts.payloads import Result
from perdure_contracts.web import HttpRequest, HttpResponse

if TYPE_CHECKING:
    from perdure._hosting.agents import HostedAgent


class Courier(Protocol):
    """Makes a tool's request that carries a secret's handle."""

    async def fetch(self, request: HttpRequest) -> Result: ...

    def fetch_blocking(self, request: HttpRequest) -> Result: ...


class _HttpStart(Start):
    request: HttpRequest = Field(exclude=True)
    """It stays with the agent for as long as the call is open, and never reaches the log."""


async def call(agent: "HostedAgent", request: HttpRequest) -> HttpResponse:
    # A real path of the agent's files would give another digest on another host.
    request.url = agent.files.portable(request.url)
    request.body = agent.files.portable(request.body.decode("latin-1")).encode("latin-1")
    args = request.digest().model_dump_json()
    start = _HttpStart(via="http", tool="http", args=args, request=request)
    return await agent.call(lambda: start, HttpResponse.model_validate_json)


def request_of(agent: "HostedAgent", start: int) -> HttpRequest | None:
    """The request behind a Start that has been fed back, while the agent still waits for it."""
    return request_behind(agent.machine.awaited.get(start))


def request_behind(issued: object) -> HttpRequest | None:
    return issued.request if isinstance(issued, _HttpStart) else None
