"""Deploying apps, and describing them."""

import re
from typing import Annotated

from fastapi import Query, Request

from perdure_bus import rpc
from perdure_contracts import limits
from perdure_contracts.executor_api import DEPLOY, DeployRequest
from perdure_contracts.names import APP_NAME, suggest
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.tokens import Permission
from perdure_contracts.views import AppList, AppView
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import documented_body, read_body
from perdure_gateway.cluster import cluster_of
from perdure_gateway.queries import Activation
from perdure_gateway.views import app_view

observe = router_for(Permission.OBSERVE)
deploy = router_for(Permission.DEPLOY)

_REVISION = "^[0-9a-f]{1,64}$"


@deploy.post("/v1/apps", openapi_extra=documented_body("application/zip", {}, required=True))
async def deploy_app(request: Request, query: Annotated[Activation, Query()]) -> AppView:
    """Check a zip archive of an app's folder, store it, and `activate` it for new agents."""
    cluster = cluster_of(request)
    bundle = await read_body(request, limits.BUNDLE_BYTES)
    if not bundle:
        raise Refusal(Code.INVALID, "The body is empty. Send a zip archive of the app's folder.")
    stored = DeployRequest(
        bundle=await cluster.storage.blobs.put(bundle),
        activate=query.activate,
        by=caller_of(request).name,
    )
    revision = await rpc.ask(cluster.nats, DEPLOY, stored, timeout=limits.SLOW_REQUEST_SECONDS)
    return app_view(revision)


@observe.get("/v1/apps")
async def list_apps(request: Request) -> AppList:
    """Every app, by name."""
    revisions = await cluster_of(request).storage.apps.values()
    return AppList(apps=sorted(map(app_view, revisions), key=lambda view: view.app))


@observe.get("/v1/apps/{app}")
async def show_app(
    request: Request, app: str, revision: Annotated[str | None, Query(pattern=_REVISION)] = None
) -> AppView:
    """An app's agent types, with their methods' schemas, now or at an earlier `revision`."""
    storage = cluster_of(request).storage
    if not (re.fullmatch(APP_NAME, app) and (current := await storage.apps.get(app))):
        hint = suggest(app, (known.manifest.app for known in await storage.apps.values()))
        raise Refusal(Code.NOT_FOUND, f"There is no app named {app!r}. {hint}")
    if wanted := await storage.revisions.get(f"{app}.{revision}") if revision else current:
        return app_view(wanted)
    detail = f"The app {app} has no revision {revision}. Its current one is {current.id}."
    raise Refusal(Code.NOT_FOUND, detail)
