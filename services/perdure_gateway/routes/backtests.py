"""Backtests. One is read a page at a time, and goes on only as fast as it is read."""

from typing import Annotated

from fastapi import Path, Query, Request
from pydantic import Field

from perdure_bus import rpc
from perdure_contracts import backtests, limits
from perdure_contracts.times import parse_time
from perdure_contracts.tokens import Permission
from perdure_gateway.access import router_for
from perdure_gateway.cluster import cluster_of
from perdure_gateway.routes.policy import RULE_FILE, Named, file_in

govern = router_for(Permission.GOVERN)


class Period(Named):
    since: str | None = Field(default=None, description="RFC 3339.")
    until: str | None = Field(default=None, description="Not included.")


@govern.post("/v1/backtests", openapi_extra=RULE_FILE)
async def begin_backtest(request: Request, query: Annotated[Period, Query()]) -> backtests.Page:
    """Begin to try a rule file on the record. The answer is the first page."""
    since, until = (parse_time(t, None) if t else None for t in (query.since, query.until))
    order = backtests.Order(file=await file_in(request, query), since=since, until=until)
    nats = cluster_of(request).nats
    return await rpc.ask(nats, backtests.BEGIN, order, timeout=limits.SLOW_REQUEST_SECONDS)


@govern.get("/v1/backtests/{cursor}")
async def read_backtest(
    request: Request, cursor: Annotated[str, Path(pattern=backtests.CURSOR)]
) -> backtests.Page:
    """The next page: further calls that would change, the counts so far, and the progress."""
    nats, at = cluster_of(request).nats, backtests.Cursor(cursor=cursor)
    timeout = limits.SLOW_REQUEST_SECONDS
    return await rpc.ask(nats, backtests.NEXT, at, executor=at.replica, timeout=timeout)
