"""Where traces go, by perdure's setting or by OpenTelemetry's own."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

import httpx

_PATH = "/v1/traces"
_OTEL = "OTEL_EXPORTER_OTLP_"
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+=[ -~]*", re.ASCII)


class Destination(NamedTuple):
    url: httpx.URL
    headers: dict[str, str]


def find_destination(otlp_url: str | None, env: Mapping[str, str]) -> Destination | None:
    """Raises `ValueError`, which names the variable at fault but not its value, a credential."""
    if otlp_url:
        url = _with_path(_url("PERDURE_OTLP_URL", otlp_url))
    elif text := env.get(variable := f"{_OTEL}TRACES_ENDPOINT"):
        url = _url(variable, text)
    elif text := env.get(variable := f"{_OTEL}ENDPOINT"):
        url = _with_path(_url(variable, text))
    else:
        return None
    variable = f"{_OTEL}TRACES_HEADERS" if env.get(f"{_OTEL}TRACES_HEADERS") else f"{_OTEL}HEADERS"
    return Destination(url, _headers(variable, env.get(variable, "")))


def _url(variable: str, text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 2**16:
        raise ValueError(f"{variable}: write the collector's OTLP/HTTP address, http://HOST:4318.")
    return url


def _with_path(url: httpx.URL) -> httpx.URL:
    return url.copy_with(path=url.path.rstrip("/").removesuffix(_PATH) + _PATH)


def _headers(variable: str, text: str) -> dict[str, str]:
    headers = {}
    for pair in filter(str.strip, text.split(",")):
        name, equals, value = (unquote(part).strip() for part in pair.partition("="))
        if not _HEADER.fullmatch(name + equals + value):
            raise ValueError(f"{variable}: write NAME=VALUE in ASCII, with commas between several.")
        headers[name.lower()] = value
    return headers
