"""Signing a browser in and out, and asking who one is."""

from http import HTTPStatus

from fastapi import Request, Response

from perdure_contracts.people import LINKS_PATH, SIGN_IN_PAGE, Me, Proof, SignInLink
from perdure_contracts.tokens import Caller, Permission
from perdure_gateway.access import bearer_token, caller_of, open_router, router_for
from perdure_gateway.bodies import JSON, documented_body, read_json
from perdure_gateway.cluster import cluster_of
from perdure_gateway.signin.browsers import LIFE_SECONDS

anyone = open_router()
observe = router_for(Permission.OBSERVE)

_PROOF = documented_body(JSON, Proof.model_json_schema(), required=True)


@anyone.post("/auth/sign-in", openapi_extra=_PROOF)
async def sign_in(request: Request, response: Response) -> Me:
    """Trade a token, or a link's code, for the cookie that /v1/ takes in a token's place."""
    cluster = cluster_of(request)
    cluster.site.check_sender(request)
    proof = await read_json(request, Proof)
    if proof.code:
        caller, cookie = await cluster.browsers.admit_by_link(proof.code)
    else:
        address = request.client.host if request.client else ""
        caller, cookie = await cluster.browsers.admit_holder(proof.token, address)
    await replace_cookie(request, response, cookie)
    return me_of(caller)


@anyone.post("/auth/sign-out", status_code=HTTPStatus.NO_CONTENT)
async def sign_out(request: Request, response: Response) -> None:
    """End this browser's sign-in, on every gateway. A copy of its cookie is of no use either."""
    cluster_of(request).site.check_sender(request)
    await replace_cookie(request, response, "")


@observe.get("/v1/me")
async def show_me(request: Request) -> Me:
    """Who the token or the cookie stands for."""
    return me_of(caller_of(request))


@observe.post(LINKS_PATH, status_code=HTTPStatus.CREATED)
async def create_sign_in_link(request: Request) -> SignInLink:
    """A link that signs one browser in, once, as this token's holder. A cookie cannot make one."""
    code, expires_at = await cluster_of(request).browsers.offer_link(bearer_token(request) or b"")
    return SignInLink(path=f"{SIGN_IN_PAGE}#code={code}", expires_at=expires_at)


async def replace_cookie(request: Request, response: Response, cookie: str) -> None:
    cluster = cluster_of(request)
    await cluster.browsers.sign_out(cluster.site.cookie(request))
    cluster.site.set_cookie(request, response, cookie, LIFE_SECONDS if cookie else 0)


def me_of(caller: Caller) -> Me:
    may = [permission.name.lower() for permission in Permission if caller.may(permission)]
    return Me(name=caller.name, role=caller.role, permissions=may)
