"""Finding a server's authorisation server (RFC 9728 and RFC 8414), with a client's own checks.

The client sees only the guard's addresses, so it cannot make these checks itself.
"""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from perdure_contracts import limits, mcp
from perdure_contracts.mcp import Json
from perdure_guard.loopback.upstream import Unreachable, Upstream, is_loopback
from perdure_guard.mcp import messages

RESOURCE = "/.well-known/oauth-protected-resource"
AUTHORITY = "/.well-known/oauth-authorization-server"
_OPENID = "/.well-known/openid-configuration"
_ACCEPT = [(b"accept", b"application/json")]


class Discovered(NamedTuple):
    resource: Json
    authority: Json


async def discover(upstream: Upstream, server: str, hinted: str | None) -> Discovered | None:
    """`hinted` is the `resource_metadata` of the server's last challenge."""
    origin, path = _split(server)
    places = [hinted, origin + RESOURCE + path, origin + RESOURCE]
    # Before 2025-06-18 a server had no such document, and was its own authorisation server.
    resource = await _first(upstream, server, places) or {"resource": origin + path}
    named = resource.get("resource")
    if not (isinstance(named, str) and _lies_under(server, named)):
        raise Unreachable("The server asks for a token that is meant for another resource.")

    issuers = resource.get("authorization_servers")
    issuer = str(issuers[0]) if isinstance(issuers, list) and issuers else origin
    root, tenant = _split(issuer)
    places = [root + AUTHORITY + tenant, root + _OPENID + tenant, root + tenant + _OPENID]
    if not (authority := await _first(upstream, server, places)):
        return None
    if str(authority.get("issuer")).rstrip("/") != issuer.rstrip("/"):
        raise Unreachable(f"The authorisation server at {root} calls itself by another name.")
    for name in ("authorization_endpoint", "token_endpoint", "registration_endpoint"):
        if name in authority:
            _check(authority[name], server)
    return Discovered(resource, authority)


async def _first(upstream: Upstream, server: str, urls: list[str | None]) -> Json:
    for url in dict.fromkeys(filter(None, urls)):
        _check(url, server)
        async with upstream.ask("GET", url, _ACCEPT) as answer:
            body = await answer.body(limits.OAUTH_DOCUMENT_BYTES)
        if answer.status == 200 and (document := mcp.part(messages.loosely(body))):
            return document
    return {}


def _check(url: object, server: str) -> None:
    """A server on the web may not point the guard at this machine, or at plain HTTP."""
    if isinstance(url, str) and re.fullmatch(r"https?://[!-~]+", url):
        if _split(url)[0] == _split(server)[0]:
            return
        is_safe = is_loopback(server) if is_loopback(url) else url.startswith("https://")
        if is_safe:
            return
    raise Unreachable("The server's sign-in uses an address that is not safe to call.")


def _lies_under(url: str, other: str) -> bool:
    whole, start = ("".join(_split(each)) + "/" for each in (url, other))
    return whole.startswith(start)


def _split(url: str) -> tuple[str, str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Unreachable("The server's sign-in names an address that is no URL.") from None
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{host}", parts.path.rstrip("/")
