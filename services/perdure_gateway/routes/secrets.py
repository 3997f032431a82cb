"""Setting, listing and deleting secrets. No route gives a value back."""

from http import HTTPStatus

from fastapi import Request

from perdure_bus import rpc
from perdure_contracts import limits, secrets
from perdure_contracts.endpoints import Nothing
from perdure_contracts.secrets import NewSecret, SecretChange, SecretList, SecretValue, SecretView
from perdure_contracts.tokens import Permission
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import documented_json, read_json
from perdure_gateway.cluster import cluster_of

keep = router_for(Permission.KEEP_SECRETS)


@keep.put("/v1/secrets/{name}", openapi_extra=documented_json(SecretValue))
async def set_secret(request: Request, name: str) -> SecretView:
    """Store a secret, or its next version. Its hosts replace the earlier ones."""
    given = await read_json(request, SecretValue, limits.PAGE_BYTES)
    new = NewSecret(name=name, value=given.value, hosts=given.hosts, by=caller_of(request).name)
    return await rpc.ask(cluster_of(request).nats, secrets.SET_SECRET, new)


@keep.get("/v1/secrets")
async def list_secrets(request: Request) -> SecretList:
    """The names, versions and hosts of the stored secrets."""
    return await rpc.ask(cluster_of(request).nats, secrets.LIST_SECRETS, Nothing())


@keep.delete("/v1/secrets/{name}", status_code=HTTPStatus.NO_CONTENT)
async def delete_secret(request: Request, name: str) -> None:
    """Delete a secret. Calls that need it are denied from then on."""
    which = SecretChange(name=name, by=caller_of(request).name)
    await rpc.ask(cluster_of(request).nats, secrets.DELETE_SECRET, which)
