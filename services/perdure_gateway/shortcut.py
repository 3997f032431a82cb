"""Serving the busiest route ahead of FastAPI's layers, which cost as much as the route does."""

from starlette.requests import Request
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from perdure_gateway.access import GuardedRoute


class Shortcut:
    """The route's function must take the request alone, and return a response."""

    def __init__(self, app: ASGIApp, route: BaseRoute) -> None:
        assert isinstance(route, GuardedRoute)
        assert not route.dependant.dependencies, "They would be skipped."
        self._app = app
        self._route = route
        self._methods = route.methods or set()
        self._handle = route.guarding(route.endpoint)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._route
        if scope["method"] in self._methods and (match := route.path_regex.match(scope["path"])):
            scope.update(route=route, path_params=match.groupdict())
            response = await self._handle(Request(scope, receive, send))
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)
