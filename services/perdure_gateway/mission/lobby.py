"""The Mission page alone. With no cluster behind it, it outlives the stack that is killed."""

import contextlib
import hmac
from collections.abc import AsyncIterator

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from perdure_contracts import limits
from perdure_contracts.mission import Lobby
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Caller, Role
from perdure_gateway import problems
from perdure_gateway.mission import page
from perdure_gateway.mission.desk import Desk
from perdure_gateway.routes import mission
from perdure_gateway.signin.headers import with_protections
from perdure_gateway.signin.site import Site

# What a visitor may do is settled by which routes there are.
_VISITOR = Caller(name="visitor", role=Role.OPERATOR)
_FOR_ANYONE = (mission.watch, mission.operate)
_FOR_THE_OWNER = (*_FOR_ANYONE, mission.look_back, mission.inspect)
_COOKIE = "perdure-mission"
_NO_KEY = "This page needs its key. Open the whole address that `perdure demo --web` printed."


def build_lobby(order: Lobby, site: Site) -> ASGIApp:
    desk = Desk(order.launcher, shared=order.key is None)
    files = page.files()

    @contextlib.asynccontextmanager
    async def open_desk(_: FastAPI) -> AsyncIterator[None]:
        yield
        await desk.close()

    async def show_page(request: Request) -> Response:
        if order.key and _is(order.key, request.query_params.get("key", "")):
            response = RedirectResponse("/", 303)
            # A strict cookie would not follow the redirect, where another site showed the link.
            seconds = limits.MISSION_KEY_SECONDS
            site.set_cookie(request, response, order.key, seconds, _COOKIE, same_site="lax")
            return response
        _check_key(request, order, site)
        return HTMLResponse(page.served())

    async def show_file(request: Request) -> Response:
        if (name := request.path_params["name"]) not in files:
            raise HTTPException(404)
        return Response(files[name], media_type=page.media_type(name))

    api = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        lifespan=open_desk,
        exception_handlers={
            HTTPException: _on_no_route,
            RequestValidationError: problems.on_invalid_parameters,
        },
    )
    api.state.desk = desk
    api.add_route("/", show_page)
    api.add_route(f"{page.STATIC_PATH}/{{name:path}}", show_file)
    routers = _FOR_THE_OWNER if order.key else _FOR_ANYONE
    api.router.routes.extend(route for router in routers for route in router.routes)
    api.add_middleware(_Porch, order=order, site=site)
    return api


class _Porch:
    """What `Door` is to the gateway."""

    def __init__(self, app: ASGIApp, order: Lobby, site: Site) -> None:
        self._app = app
        self._order = order
        self._site = site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)

        async def answer(message: Message) -> None:
            if "status" in message:
                is_secure = self._site.is_secure(request)
                message["headers"] = with_protections(message["headers"], is_secure=is_secure)
            await send(message)

        try:
            scope["path"] = scope["raw_path"].decode("latin-1")
            self._site.check_host(request)
            if scope["path"].startswith("/v1/"):
                self._site.check_sender(request)
                _check_key(request, self._order, self._site)
                request.state.caller = _VISITOR
            await self._app(scope, receive, answer)
        except Refusal as refusal:
            await problems.response_for(request, refusal)(scope, receive, answer)


def _check_key(request: Request, order: Lobby, site: Site) -> None:
    if order.key and not _is(order.key, site.cookie(request, _COOKIE)):
        raise Refusal(Code.UNAUTHENTICATED, _NO_KEY)


def _is(key: str, given: str) -> bool:
    return hmac.compare_digest(key.encode(), given.encode())


async def _on_no_route(request: Request, _: HTTPException) -> Response:
    detail = "Only the parcel mission is here, at /. `perdure up` starts the rest."
    return problems.response_for(request, Refusal(Code.NOT_FOUND, detail))
