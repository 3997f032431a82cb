"""What a browser is told with every answer, so that no text can become code or leave."""

from collections.abc import Iterable

Header = tuple[bytes, bytes]

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",
    "font-src 'self'",
    "connect-src 'self'",
    "manifest-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, `innerHTML` and its like take no string at all.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_ALWAYS = (
    (b"content-security-policy", "; ".join(_POLICY).encode()),
    (b"x-frame-options", b"DENY"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"permissions-policy", b"camera=(), geolocation=(), microphone=(), payment=(), usb=()"),
)
# Over plain HTTP a browser ignores these, and complains.
_WITH_TLS = (
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"strict-transport-security", b"max-age=31536000"),
)


def with_protections(headers: Iterable[Header], *, is_secure: bool) -> list[Header]:
    """A header that the route has set itself is left as it is."""
    own = list(headers)
    names = {name for name, _ in own}
    ours = (*_ALWAYS, *_WITH_TLS) if is_secure else _ALWAYS
    return own + [header for header in ours if header[0] not in names]
