"""httpx's client, made safe to use on uvloop."""

from typing import Any

import httpx


class HttpClient(httpx.AsyncClient):
    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        try:
            return await super().send(request, **options)
        except AttributeError as error:
            # uvloop forgets a connection's socket when it is reset, and anyio then asks None.
            if error.name != "getpeername":
                raise
            raise httpx.ConnectError("The connection was reset", request=request) from error
