"""Fills secrets into a request, on its way to a host that they are bound to.

A body is never filled. It is where prompts and other people's text go, and a handle among them
would give the secret to a model, or publish it.
"""

import base64
from collections.abc import Mapping
from urllib.parse import quote

import httpx

from perdure_contracts.names import is_loopback
from perdure_contracts.problems import Code, Refusal
from perdure_contracts.secrets import HANDLE
from perdure_contracts.web import HttpRequest, basic_credentials, replace_handles
from perdure_executor.secrets.masking import Mask
from perdure_executor.secrets.vault import OpenSecret
from perdure_gate.cards.hosts import host_pattern, host_segments
from perdure_gate.cards.patterns import Matcher, Wild


def check_binding(secret: OpenSecret, url: httpx.URL, endpoint: str) -> None:
    """Refuse unless the secret may go to `endpoint`, which is the URL's `host:port`."""
    patterns = map(host_pattern, secret.hosts)
    ports = Matcher((each, each[0]) for each in patterns).match(host_segments(endpoint) or ())
    if not ports:
        fault = f"it is bound to {', '.join(secret.hosts) or 'no host'}"
    elif url.scheme == "http" and set(ports) == {Wild.ONE} and not is_loopback(url.host):
        fault = "the request is not encrypted, and the secret is not bound to this very port"
    else:
        return
    raise Refusal(
        Code.FORBIDDEN,
        f'The secret "{secret.name}" may not be sent to {endpoint}: {fault}.\n'
        f"To allow it, set it again: perdure secret set {secret.name} --host {endpoint}",
    )


def fill(request: HttpRequest, values: Mapping[str, str], mask: Mask) -> HttpRequest:
    """`mask` learns each spelling in which a value goes out."""
    for name, value in values.items():
        mask.hide(name, value)
    path, mark, query = request.url.partition("?")
    if HANDLE.search(path):
        detail = "A secret's handle is filled in only in a header or the query, not in a path."
        raise Refusal(Code.FORBIDDEN, detail)
    url = path + mark + replace_handles(query, lambda name: quote(values[name], safe=""))
    headers = [(name, _fill_header(value, values, mask)) for name, value in request.headers]
    return request.model_copy(update={"url": url, "headers": headers})


def _fill_header(header: str, values: Mapping[str, str], mask: Mask) -> str:
    def as_bytes(name: str) -> str:
        return values[name].encode().decode("latin-1")

    credentials = basic_credentials(header)
    if credentials is None or not HANDLE.search(credentials):
        return replace_handles(header, as_bytes)
    token = base64.b64encode(replace_handles(credentials, as_bytes).encode("latin-1")).decode()
    mask.swap(token, header.split()[-1])
    return f"Basic {token}"
