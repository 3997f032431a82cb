"""Signing in at the OIDC provider. It sends the browser back to the console, which finishes."""

import secrets
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from fastapi import Request, Response

from perdure_contracts import limits
from perdure_contracts.people import Callback, Departure, Me, SignInWays
from perdure_contracts.problems import Code, Refusal
from perdure_gateway.access import open_router
from perdure_gateway.bodies import documented_json, read_json
from perdure_gateway.cluster import cluster_of
from perdure_gateway.routes.signin import me_of, replace_cookie

if TYPE_CHECKING:
    from perdure_gateway.signin.oidc import Provider

anyone = open_router()

_VERIFIER = "perdure-oidc"


@anyone.get("/auth/ways")
async def list_sign_in_ways(request: Request) -> SignInWays:
    """Whether there is a provider to sign in at."""
    provider = cluster_of(request).provider
    return SignInWays(provider=urlsplit(provider.issuer).hostname if provider else None)


@anyone.post("/auth/oidc/begin")
async def begin_oidc_sign_in(request: Request, response: Response) -> Departure:
    """The provider's page, for this browser to go to."""
    site, provider = cluster_of(request).site, _provider_for(request)
    if not site.is_public(request):
        detail = f"The provider sends you back to {provider.return_url}, so begin there."
        raise Refusal(Code.CONFLICT, detail)
    verifier = secrets.token_urlsafe(48)
    site.set_cookie(request, response, verifier, limits.OIDC_SIGN_IN_SECONDS, _VERIFIER)
    return Departure(url=await provider.url_for(verifier))


@anyone.post("/auth/oidc/finish", openapi_extra=documented_json(Callback))
async def finish_oidc_sign_in(request: Request, response: Response) -> Me:
    """Trade the query with which the provider sent the browser back for the cookie."""
    cluster, provider = cluster_of(request), _provider_for(request)
    callback = await read_json(request, Callback)
    name, groups = await provider.identify(callback, cluster.site.cookie(request, _VERIFIER))
    caller, cookie = await cluster.browsers.admit_person(name, groups)
    await replace_cookie(request, response, cookie)
    cluster.site.set_cookie(request, response, "", 0, _VERIFIER)
    return me_of(caller)


def _provider_for(request: Request) -> "Provider":
    cluster = cluster_of(request)
    cluster.site.check_sender(request)
    if cluster.provider is None:
        detail = "This gateway has no provider. Sign in with a token, or set PERDURE_OIDC_ISSUER."
        raise Refusal(Code.NOT_FOUND, detail)
    return cluster.provider
