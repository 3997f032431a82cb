"""The HTTP API: its routes in the order in which they are tried, and its OpenAPI description."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from perdure_contracts.http import PROBLEM_MEDIA_TYPE, ProblemDocument
from perdure_gateway import problems
from perdure_gateway.door import Door
from perdure_gateway.routes import (
    agents,
    apps,
    backtests,
    cards,
    console,
    containment,
    guards,
    health,
    history,
    holds,
    invocations,
    machines,
    mcp,
    mission,
    models,
    oidc,
    operations,
    people,
    policy,
    promises,
    proposals,
    public,
    record,
    secrets,
    signin,
    timelines,
    tokens,
)
from perdure_gateway.shortcut import Shortcut

ROUTERS = (
    invocations.operate,
    invocations.inspect,
    history.inspect,
    agents.observe,
    agents.inspect,
    timelines.observe,
    timelines.inspect,
    health.observe,
    promises.operate,
    promises.anyone,
    operations.operate,
    operations.inspect,
    cards.grant,
    holds.decide,
    record.audit,
    record.correct,
    policy.observe,
    policy.govern,
    backtests.govern,
    proposals.audit,
    proposals.govern,
    containment.observe,
    containment.contain,
    containment.govern,
    machines.observe,
    machines.enrol,
    guards.guards,
    models.observe,
    models.use,
    apps.observe,
    apps.deploy,
    mcp.observe,
    mission.watch,
    mission.operate,
    mission.look_back,
    mission.inspect,
    tokens.issue,
    people.appoint,
    signin.observe,
    signin.anyone,
    oidc.anyone,
    secrets.keep,
    public.anyone,
    console.anyone,
)

_SCHEMAS = "#/components/schemas/"
_PROBLEM = {
    "description": "The request was refused or failed.",
    "content": {PROBLEM_MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}ProblemDocument"}}},
}


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return self.openapi_schema or _with_problems_and_tokens(super().openapi())


def build_api() -> FastAPI:
    api = _Api(
        title="perdure",
        version=version("perdure"),
        # This also leaves out FastAPI's docs pages, which load scripts from other hosts.
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers={
            HTTPException: problems.on_no_route,
            RequestValidationError: problems.on_invalid_parameters,
        },
    )
    api.add_middleware(Shortcut, route=invocations.INVOKING)
    api.add_middleware(Door)
    # One flat list: `include_router` would have each request matched again at each level.
    api.router.routes.extend(route for router in ROUTERS for route in router.routes)
    return api


def _with_problems_and_tokens(description: dict[str, Any]) -> dict[str, Any]:
    """Put our errors in the place of FastAPI's own, which are never sent."""
    components = description["components"]
    problem = ProblemDocument.model_json_schema(ref_template=_SCHEMAS + "{model}")
    schemas = components["schemas"] | problem.pop("$defs") | {"ProblemDocument": problem}
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    components["schemas"] = dict(sorted(schemas.items()))
    components["responses"] = {"Problem": _PROBLEM}
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for by_method in description["paths"].values():
        for operation in by_method.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {"$ref": "#/components/responses/Problem"}
    return description
