"""Requests to the workspace's gateway. Each is sent once, and fails as a `Refusal`."""

import asyncio
import functools
import re
import ssl
from typing import Self, TypeVar

import httpx
from pydantic import ValidationError

from perdure._http import HttpClient
from perdure_contracts import limits
from perdure_contracts.base import Contract
from perdure_contracts.http import ProblemDocument
from perdure_contracts.machines import GUARD_PATH
from perdure_contracts.names import is_loopback
from perdure_contracts.problems import Code, Refusal
from perdure_guard.enrolled.folder import Enrolment

Reply = TypeVar("Reply", bound=Contract)


class Unreachable(Refusal):
    """No gateway has answered."""

    def __init__(self, url: str, why: str) -> None:
        super().__init__(Code.UNAVAILABLE, f"The workspace at {url} cannot be reached: {why}.")


class Link:
    def __init__(self, enrolment: Enrolment, token: str | None = None) -> None:
        self.url = enrolment.url
        self._authorities = enrolment.authorities
        self._token = token or enrolment.credential
        self._http: HttpClient | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._http:
            await self._http.aclose()

    def _client(self) -> HttpClient:
        """Made late, so that a proxy which cannot be used is an outage, and stops no daemon."""
        try:
            self._http = self._http or HttpClient(
                base_url=self.url + GUARD_PATH,
                headers={"Authorization": f"Bearer {self._token}"},
                timeout=None,
                # Each held call keeps a connection, and must not queue the others.
                limits=httpx.Limits(max_connections=None),
                # A proxy from the environment has no way to our loopback.
                trust_env=not is_loopback(httpx.URL(self.url).host),
                verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                if self.url.startswith("http:")
                else _trusting(self._authorities),
            )
        except (ImportError, ValueError, httpx.InvalidURL):
            # The error's own text may hold the proxy's password.
            why = "HTTPS_PROXY or ALL_PROXY names a proxy that is not http:// or https://"
            raise Unreachable(self.url, why) from None
        return self._http

    async def ask(
        self, route: str, reply: type[Reply], body: Contract | None = None, wait: float = 0
    ) -> Reply:
        try:
            return reply.model_validate_json(await self.send(route, body, wait))
        except ValidationError:
            raise Unreachable(self.url, "what answers is no perdure gateway") from None

    async def send(self, route: str, body: Contract | None = None, wait: float = 0) -> bytes:
        """`route` is as `GET /policy`. `wait` is how long the gateway may take, by design."""
        method, _, path = route.partition(" ")
        content = body.model_dump_json().encode() if body else None
        try:
            async with asyncio.timeout(wait + limits.REQUEST_SECONDS):
                response = await self._client().request(method, path, content=content)
        except TimeoutError:
            raise Unreachable(self.url, "it does not answer in time") from None
        except (httpx.RequestError, OSError) as error:
            raise Unreachable(self.url, str(error).rstrip(".") or type(error).__name__) from None
        # A network that wants its user to sign in answers 200, with a page.
        if response.is_success and "html" not in response.headers.get("Content-Type", ""):
            return response.content
        try:
            problem = ProblemDocument.model_validate_json(response.content)
        except ValidationError:
            why = f"the answer, {response.status_code}, is not a perdure gateway's"
            raise Unreachable(self.url, why) from None
        raise Refusal(problem.code, problem.detail)


def checked_url(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
        is_web = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        is_web = False
    # The text is not repeated, since it may be the token, given first by mistake.
    if not is_web or url.userinfo or url.query or url.fragment:
        raise Refusal(Code.INVALID, "That is not a gateway's URL. Write it as https://HOST.")
    if url.scheme == "http" and not is_loopback(url.host):
        fault = "Plain HTTP would show this machine's credential and its calls to the network."
        raise Refusal(Code.INVALID, f"{fault} Use https://, or a tunnel that ends on loopback.")
    # What people have at hand is the console's address, or the API's.
    return str(url.copy_with(path=re.sub("/(console|v1)(/.*)?$", "", url.path))).rstrip("/")


@functools.cache
def _trusting(authorities: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cadata=authorities)
