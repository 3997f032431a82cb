"""The gateway as browsers see it: its names, its cookies, and which requests are its own pages'."""

import re
from collections.abc import Iterable
from typing import Literal
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from perdure_contracts.problems import Code, Refusal

COOKIE = "perdure"

_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[a-z0-9._-]+?)\.?(?::(\d{1,5}))?")
# No stranger can point one of these at us: an address, or a name that public DNS does not hold.
_NOBODYS = re.compile(r"\[.*|[0-9.]+|[^.]+|.+\.(localhost|svc|cluster\.local)")
_READS = ("GET", "HEAD")


class Site:
    def __init__(self, public_url: str | None, other_names: Iterable[str]) -> None:
        public = urlsplit((public_url or "").lower())
        self._public_name = public.hostname
        self._public_origin = f"{public.scheme}://{public.netloc}" if public_url else None
        self._has_tls = public.scheme == "https"
        names = {name.strip().lower() for name in other_names}
        self._endings = tuple(name[1:] for name in names if name == "*" or name.startswith("*."))
        self._names = {_split(name)[0] for name in (*names, public.netloc)} - {""}

    def check_host(self, request: Request) -> None:
        """Against DNS rebinding, where a stranger's page has its own name lead here."""
        host = request.headers.get("Host", "localhost")
        name, _ = _split(host)
        if not (_NOBODYS.fullmatch(name) or name in self._names or name.endswith(self._endings)):
            raise Refusal(
                Code.FORBIDDEN,
                f"The gateway does not go by the name {name or host!r}. If it should, make that "
                "its PERDURE_PUBLIC_URL, or add it to PERDURE_ALLOWED_HOSTS.",
            )

    def check_sender(self, request: Request) -> None:
        """Refuse another origin's page. To SameSite, another port or subdomain is no stranger."""
        headers = request.headers
        if relation := headers.get("Sec-Fetch-Site"):
            is_ours = relation == "same-origin" or (relation == "none" and request.method in _READS)
        elif origin := headers.get("Origin"):
            # Over plain HTTP a browser sends only this, with every request that is not a read.
            is_ours = origin.partition("://")[2] == headers.get("Host")
            is_ours = is_ours or origin == self._public_origin
        else:
            is_ours = True
        if not is_ours:
            detail = "A page of another site may not act for you. Use the console, or a token."
            raise Refusal(Code.FORBIDDEN, detail)

    def cookie(self, request: Request, name: str = COOKIE) -> str:
        return request.cookies.get(self._cookie_name(request, name), "")

    def set_cookie(
        self,
        request: Request,
        response: Response,
        value: str,
        seconds: int,
        name: str = COOKIE,
        *,
        same_site: Literal["strict", "lax"] = "strict",
    ) -> None:
        response.set_cookie(
            self._cookie_name(request, name),
            value,
            max_age=seconds,
            secure=self.is_secure(request),
            httponly=True,
            samesite=same_site,
        )

    def is_public(self, request: Request) -> bool:
        return _split(request.headers.get("Host", ""))[0].strip("[]") == self._public_name

    def is_secure(self, request: Request) -> bool:
        """Whether the browser speaks TLS, to whatever stands in front of the gateway."""
        is_forwarded = request.headers.get("X-Forwarded-Proto") == "https"
        return is_forwarded or (self._has_tls and self.is_public(request))

    def _cookie_name(self, request: Request, name: str) -> str:
        if self.is_secure(request):
            return f"__Host-{name}"  # Which no other subdomain can set.
        # Cookies know nothing of ports, and two stacks can run side by side.
        return f"{name}-{_split(request.headers.get('Host', ''))[1] or 80}"


def _split(host: str) -> tuple[str, str | None]:
    parts = _HOST.fullmatch(host.lower())
    return (parts[1], parts[2]) if parts else ("", None)
