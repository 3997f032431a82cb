"""Who is calling, and whether their role allows the route."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from perdure_contracts.holds import REVIEWER_APP
from perdure_contracts.machines import ENROLMENT_PATH, GUARD_PATH, StoredMachine
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import ROLES_WITH, Caller, Permission
from perdure_gateway.cluster import cluster_of

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


async def authenticate(request: Request) -> None:
    if (token := bearer_token(request)) is None:
        caller: Caller | None = await _signed_in(request)
    else:
        caller = await cluster_of(request).keyring.identify(token)
    if request.scope["path"].startswith(f"{GUARD_PATH}/"):
        if caller:
            detail = f"{_subject(caller)} is not a machine's, and this route is for guards."
            raise Refusal(Code.FORBIDDEN, detail)
        request.state.machine = await _machine_with(request, (token or b"").decode("latin-1"))
        return
    if caller is None:
        detail = "The token is wrong, or was revoked. Get another with `perdure token create`."
        raise Refusal(Code.UNAUTHENTICATED, detail)
    request.state.caller = caller


def bearer_token(request: Request) -> bytes | None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.encode("latin-1").strip() if scheme.lower() == "bearer" else None


async def _signed_in(request: Request) -> Caller:
    cluster = cluster_of(request)
    if not (cookie := cluster.site.cookie(request)):
        detail = "Send the header `Authorization: Bearer TOKEN`. `perdure token` prints a token."
        raise Refusal(Code.UNAUTHENTICATED, detail)
    cluster.site.check_sender(request)
    if (caller := await cluster.browsers.identify(cookie)) is None:
        raise Refusal(Code.UNAUTHENTICATED, "This browser's sign-in has ended. Sign in again.")
    return caller


async def _machine_with(request: Request, token: str) -> StoredMachine:
    machines = cluster_of(request).machines
    if (request.method, request.scope["path"]) == ("POST", ENROLMENT_PATH):
        machine, fault = await machines.invited_with(token), "The enrolment token is wrong"
    else:
        machine, fault = await machines.identify(token), "This machine is revoked, or unknown"
    if machine is None:
        detail = f"{fault}. Ask an admin for a new token, from `perdure machines invite`."
        raise Refusal(Code.UNAUTHENTICATED, detail)
    return machine


def machine_of(request: Request) -> StoredMachine:
    machine: StoredMachine = request.state.machine
    return machine


def caller_of(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


def require(request: Request, permission: Permission) -> None:
    caller = caller_of(request)
    if not caller.may(permission):
        fix = "Ask an admin for" if caller.is_person else "Use a token with"
        raise Refusal(
            Code.FORBIDDEN,
            f"{_subject(caller)} may not {permission}: its role is {caller.role}. "
            f"{fix} the role {' or '.join(ROLES_WITH[permission])}.",
        )


def may_reach(request: Request, app: str) -> bool:
    """The reviewer's agents rule on held calls, so they are for those who make the rules."""
    return app != REVIEWER_APP or caller_of(request).may(Permission.GOVERN)


def _subject(caller: Caller) -> str:
    return f'The {"account" if caller.is_person else "token"} "{caller.name}"'


def open_router() -> APIRouter:
    """A router whose routes ask for no role. Outside /v1/, they need no token either."""
    return APIRouter(generate_unique_id_function=lambda route: route.name)


class GuardedRoute(APIRoute):
    """It checks its permission before it looks at anything in the request."""

    permission: Permission

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        security = {"security": [{"token": list(ROLES_WITH[self.permission])}]}
        self.openapi_extra = security | (self.openapi_extra or {})

    def get_route_handler(self) -> Handler:
        return self.guarding(super().get_route_handler())

    def guarding(self, handle: Handler) -> Handler:
        async def guarded(request: Request) -> Response:
            require(request, self.permission)
            # The route was matched on the raw path, so its parameters are still escaped.
            request.path_params.update({k: unquote(v) for k, v in request.path_params.items()})
            return await handle(request)

        return guarded


def router_for(needed: Permission) -> APIRouter:
    class Route(GuardedRoute):
        permission = needed

    return APIRouter(route_class=Route, generate_unique_id_function=lambda route: route.name)
