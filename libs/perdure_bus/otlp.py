"""Sending to an OTLP/HTTP collector, found by perdure's setting or by OpenTelemetry's own."""

import asyncio
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Literal, NamedTuple
from urllib.parse import unquote

import httpx
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from perdure_contracts import limits

Signal = Literal["traces", "logs"]

_OTEL = "OTEL_EXPORTER_OTLP_"
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+=[ -~]*", re.ASCII)


class Answer(NamedTuple):
    status: int | None
    """Nothing, if the collector did not answer."""
    retry_after: float = 0
    """The seconds for which it asks to be left alone."""

    @property
    def is_accepted(self) -> bool:
        return httpx.codes.is_success(self.status or 0)

    @property
    def is_worth_retrying(self) -> bool:
        return self.status in (None, 429, 502, 503, 504)


class Destination(NamedTuple):
    url: httpx.URL
    headers: dict[str, str]

    async def post(self, client: httpx.AsyncClient, body: bytes) -> Answer:
        headers = self.headers | {"content-type": "application/x-protobuf"}
        try:
            # Streamed, so that an answer of any size is left unread.
            async with (
                asyncio.timeout(limits.REQUEST_SECONDS),
                client.stream("POST", self.url, content=body, headers=headers) as response,
            ):
                return Answer(response.status_code, _pause(response.headers.get("retry-after", "")))
        except (httpx.HTTPError, TimeoutError):
            return Answer(None)

    def complaint(self, answer: Answer) -> str:
        what = f"answers {answer.status}" if answer.status else "does not answer"
        return f"The collector at {self.url.netloc.decode()} {what}."


def find_destination(
    otlp_url: str | None,
    env: Mapping[str, str],
    signal: Signal = "traces",
    setting: str = "PERDURE_OTLP_URL",
) -> Destination | None:
    """Raises `ValueError`, which names the variable at fault but not its value, a credential."""
    own = f"{_OTEL}{signal.upper()}_"
    if otlp_url:
        url = _with_path(_url(setting, otlp_url), signal)
    elif text := env.get(variable := f"{own}ENDPOINT"):
        url = _url(variable, text)
    elif text := env.get(variable := f"{_OTEL}ENDPOINT"):
        url = _with_path(_url(variable, text), signal)
    else:
        return None
    variable = f"{own}HEADERS" if env.get(f"{own}HEADERS") else f"{_OTEL}HEADERS"
    return Destination(url, _headers(variable, env.get(variable, "")))


def attributes(facts: Mapping[str, object]) -> list[KeyValue]:
    return [
        KeyValue(
            key=key,
            value=AnyValue(int_value=max(-(2**63), min(value, 2**63 - 1)))
            if isinstance(value, int)
            else AnyValue(string_value=str(value)),
        )
        for key, value in facts.items()
    ]


def _pause(retry_after: str) -> float:
    """The header is a number of seconds, or a date."""
    try:
        date = parsedate_tz(retry_after)
        seconds = mktime_tz(date) - time.time() if date else int(retry_after)
    except (ValueError, OverflowError):
        return 0
    return max(0, min(seconds, limits.COLLECTOR_PAUSE_SECONDS))


def _url(variable: str, text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) >= 2**16:
        raise ValueError(f"{variable}: write the collector's OTLP/HTTP address, http://HOST:4318.")
    return url


def _with_path(url: httpx.URL, signal: Signal) -> httpx.URL:
    path = f"/v1/{signal}"
    return url.copy_with(path=url.path.rstrip("/").removesuffix(path) + path)


def _headers(variable: str, text: str) -> dict[str, str]:
    headers = {}
    for pair in filter(str.strip, text.split(",")):
        name, equals, value = (unquote(part).strip() for part in pair.partition("="))
        if not _HEADER.fullmatch(name + equals + value):
            raise ValueError(f"{variable}: write NAME=VALUE in ASCII, with commas between several.")
        headers[name.lower()] = value
    return headers
