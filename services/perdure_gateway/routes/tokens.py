"""Creating, listing and revoking tokens."""

from http import HTTPStatus

from fastapi import Request

from perdure_contracts.tokens import TOKEN_NAME, Caller, Permission, Role
from perdure_contracts.views import IssuedToken, TokenList, TokenView
from perdure_gateway.access import caller_of, router_for
from perdure_gateway.bodies import JSON, documented_body, read_json
from perdure_gateway.cluster import cluster_of

issue = router_for(Permission.ISSUE)

_HOLDER = {
    "type": "object",
    "properties": {"name": {"type": "string", "pattern": TOKEN_NAME}, "role": {"enum": list(Role)}},
    "required": ["name", "role"],
}


@issue.post(
    "/v1/tokens",
    status_code=HTTPStatus.CREATED,
    openapi_extra=documented_body(JSON, _HOLDER, required=True),
)
async def create_token(request: Request) -> IssuedToken:
    """Create a token. It is shown this once."""
    holder = await read_json(request, Caller)
    return await cluster_of(request).keyring.issue(holder, caller_of(request).name)


@issue.get("/v1/tokens")
async def list_tokens(request: Request) -> TokenList:
    """The names and roles of the tokens that were created here."""
    tokens = await cluster_of(request).keyring.issued()
    return TokenList(tokens=[TokenView(**token.model_dump()) for token in tokens])


@issue.delete("/v1/tokens/{name}", status_code=HTTPStatus.NO_CONTENT)
async def revoke_token(request: Request, name: str) -> None:
    """Revoke a token, on every gateway at once."""
    await cluster_of(request).keyring.revoke(name, caller_of(request).name)
