"""What needs no token."""

from typing import Any

from fastapi import Request
from fastapi.responses import PlainTextResponse

from perdure_contracts.problems import Code, Refusal
from perdure_gateway.access import open_router
from perdure_gateway.cluster import cluster_of

anyone = open_router()


@anyone.get("/healthz", response_class=PlainTextResponse)
async def check_health() -> str:
    """Whether the gateway runs."""
    return "ok"


@anyone.get("/readyz", response_class=PlainTextResponse)
async def check_readiness(request: Request) -> str:
    """Whether the gateway can reach the cluster."""
    if not cluster_of(request).nats.is_connected:
        raise Refusal(Code.UNAVAILABLE, "NATS is not answering. Check it with `perdure status`.")
    return "ok"


@anyone.get("/openapi.json")
async def describe_api(request: Request) -> dict[str, Any]:
    """This description."""
    description: dict[str, Any] = request.app.openapi()
    return description
