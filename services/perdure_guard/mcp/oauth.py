"""OAuth through the guard.

A client asks for a token for the URL that it calls, which is the guard's. The server takes only a
token for its own. So the guard poses as the authorisation server, and passes each step on to the
real one with the real `resource`. The client keeps the tokens; the guard stores none.
"""

import re
import secrets
from http import HTTPStatus
from urllib.parse import parse_qsl, urlencode

from perdure_contracts import limits, mcp
from perdure_contracts.mcp import Json
from perdure_guard.loopback.headers import Fields, passed_on
from perdure_guard.loopback.inbound import JSON, Declined, Inbound
from perdure_guard.loopback.upstream import Upstream, is_loopback
from perdure_guard.mcp import messages
from perdure_guard.mcp.catalogue import digest
from perdure_guard.mcp.discovery import AUTHORITY, RESOURCE, Discovered, discover
from perdure_guard.recent import Recent

WELL_KNOWN = (RESOURCE, AUTHORITY)

_HINT = re.compile(rb'resource_metadata\s*=\s*(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
_NAMES_ITSELF = "authorization_response_iss_parameter_supported"
# These sign or hide the very addresses that have to be changed.
_CANNOT_PASS = re.compile("dpop_|signed_metadata|mtls_|pushed_authorization|request_")

Form = dict[str, str]


class Authoriser:
    def __init__(self, server: str, path: str, upstream: Upstream) -> None:
        self._server = server
        self._path = path
        self._upstream = upstream
        self._hinted: str | None = None
        self._found: Discovered | None = None
        self._sign_ins: Recent[str, Form] = Recent(limits.OAUTH_SIGN_INS)

    def challenged(self, inbound: Inbound, fields: Fields) -> Fields:
        """An answer's headers, with any challenge pointing at the guard's metadata."""

        def ours(hint: re.Match[bytes]) -> bytes:
            self._hinted = (hint[1] or hint[2] or b"").decode("latin-1")
            return f'resource_metadata="{_root(inbound)}{RESOURCE}{self._path}"'.encode()

        return [(n, _HINT.sub(ours, v) if n == b"www-authenticate" else v) for n, v in fields]

    async def serve(self, inbound: Inbound, rest: str) -> None:
        if rest == RESOURCE or self._found is None:
            self._found = await discover(self._upstream, self._server, self._hinted)
        if (found := self._found) is None:
            raise Declined(HTTPStatus.NOT_FOUND, "The server names no authorisation server.")
        # Clients keep credentials by issuer, so ours must change when the real one does.
        name = f"/oauth-{digest(found.authority['issuer'])[:12]}"
        server = _root(inbound) + self._path
        issuer = server + name
        callback = f"{issuer}/callback" if found.authority.get(_NAMES_ITSELF) else None

        if rest == RESOURCE:
            ours = {"resource": server, "authorization_servers": [issuer]}
            await _send(inbound, _passable(found.resource) | ours)
        elif rest == AUTHORITY + name:
            await _send(inbound, _posing_as(found.authority, issuer))
        elif rest == f"{name}/authorize" and "authorization_endpoint" in found.authority:
            await self._authorize(inbound, found, callback)
        elif rest == f"{name}/callback":
            await self._return(inbound, found, issuer)
        elif rest == f"{name}/token" and "token_endpoint" in found.authority:
            await self._token(inbound, found, callback)
        elif rest == f"{name}/register" and "registration_endpoint" in found.authority and callback:
            await self._register(inbound, found, callback)
        else:
            raise Declined(HTTPStatus.NOT_FOUND, "Nothing is here. Use the URL as it was printed.")

    async def _authorize(self, inbound: Inbound, found: Discovered, callback: str | None) -> None:
        """If the real server names itself in its answer, the browser must come back through us."""
        form = _form(inbound.query) | {"resource": found.resource["resource"]}
        if callback:
            # The real server no longer sees where the code goes, so it must stay on this machine.
            target = form.get("redirect_uri", "http:")
            if re.match(r"\s*https?:", target, re.IGNORECASE) and not is_loopback(target):
                text = "This sign-in must return to this machine. Use a loopback redirect_uri."
                raise Declined(HTTPStatus.BAD_REQUEST, text)
            self._sign_ins[state := secrets.token_urlsafe()] = form
            form = form | {"redirect_uri": callback, "state": state}
        await _redirect(inbound, found.authority["authorization_endpoint"], form)

    async def _return(self, inbound: Inbound, found: Discovered, issuer: str) -> None:
        form = _form(inbound.query)
        began = self._sign_ins.pop(form.pop("state", ""), None)
        if began is None or form.get("iss") != found.authority["issuer"]:
            text = "This is not the answer to a sign-in that began here. Sign in again."
            raise Declined(HTTPStatus.BAD_REQUEST, text)
        form |= {"iss": issuer} | ({"state": began["state"]} if "state" in began else {})
        await _redirect(inbound, began["redirect_uri"], form)

    async def _token(self, inbound: Inbound, found: Discovered, callback: str | None) -> None:
        form = _form((await inbound.body(limits.OAUTH_DOCUMENT_BYTES)).decode("latin-1"))
        form["resource"] = found.resource["resource"]
        if callback and "redirect_uri" in form:
            form["redirect_uri"] = callback
        url = found.authority["token_endpoint"]
        await inbound.answer(*await self._post(inbound, url, urlencode(form).encode()))

    async def _register(self, inbound: Inbound, found: Discovered, callback: str) -> None:
        asked = mcp.part(messages.loosely(await inbound.body(limits.OAUTH_DOCUMENT_BYTES)))
        sent = mcp.encode(asked | {"redirect_uris": [callback]})
        status, fields, body = await self._post(
            inbound, found.authority["registration_endpoint"], sent
        )
        if "redirect_uris" in (granted := mcp.part(messages.loosely(body))):
            body = mcp.encode(granted | {"redirect_uris": asked.get("redirect_uris")})
        await inbound.answer(status, fields, body)

    async def _post(self, inbound: Inbound, url: str, body: bytes) -> tuple[int, Fields, bytes]:
        fields = passed_on(inbound.fields, b"content-length", b"accept-encoding", b"cookie")
        async with self._upstream.ask("POST", url, fields, body) as answer:
            body = await answer.body(limits.OAUTH_DOCUMENT_BYTES)
        return answer.status, passed_on(answer.fields, b"content-length", b"set-cookie"), body


def _posing_as(authority: Json, issuer: str) -> Json:
    steps = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
    ours: Json = {"issuer": issuer}
    if authority.get(_NAMES_ITSELF):
        # Only a client that registers here can be given our callback.
        steps["registration_endpoint"] = "register"
        ours["client_id_metadata_document_supported"] = False
    ours |= {name: f"{issuer}/{step}" for name, step in steps.items() if name in authority}
    return _passable(authority) | ours


def _passable(document: Json) -> Json:
    return {name: value for name, value in document.items() if not _CANNOT_PASS.match(name)}


def _root(inbound: Inbound) -> str:
    return f"http://{inbound.headers['host']}"


def _form(text: str) -> Form:
    return dict(parse_qsl(text, keep_blank_values=True))


async def _send(inbound: Inbound, document: Json) -> None:
    await inbound.answer(HTTPStatus.OK, [JSON], mcp.encode(document))


async def _redirect(inbound: Inbound, url: str, form: Form) -> None:
    if not re.fullmatch("[!-~]+", url):
        raise Declined(HTTPStatus.BAD_REQUEST, "The redirect_uri is no URL. Percent-encode it.")
    location = f"{url}{'&' if '?' in url else '?'}{urlencode(form)}"
    await inbound.answer(HTTPStatus.FOUND, [(b"location", location.encode())])
