"""The one way in: text, bytes or JSON goes in, and comes out with placeholders."""

import hashlib
import hmac
import json
from collections.abc import Iterable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from perdure_contracts import limits
from perdure_gate.redaction.finders import near
from perdure_gate.redaction.finds import KIND, TAG_DIGITS, Find, covered
from perdure_gate.redaction.framing import Place, framed
from perdure_gate.redaction.search import Search
from perdure_gate.redaction.streams import AnyStream, Stream, replaced, wide_encoding

T = TypeVar("T")

TOO_LARGE = "too_large"

_IN_JSON = Place(in_json_text=True)
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Redacted(NamedTuple, Generic[T]):
    value: T
    findings: tuple[str, ...] = ()
    """The kinds that were replaced, sorted, each once."""


class Span(NamedTuple):
    """What another finder has found, by offsets in characters."""

    start: int
    end: int
    kind: str


class Redactor:
    """It never changes, so any thread may use it. Patterns that are wrong raise a `Refusal`.

    `patterns` gives an RE2 pattern for each of the workspace's own kinds, and `secrets` are values
    to find however they look. What is over `limits.REDACTION_BYTES` becomes a digest.
    """

    def __init__(
        self,
        key: str,
        patterns: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        secrets: Iterable[str] = (),
    ) -> None:
        self._key = _encoded(key)
        self._search = Search(dict(patterns), secrets)

    def text(self, text: str) -> Redacted[str]:
        return self._of_text(text, None)

    def data(self, data: bytes) -> Redacted[bytes]:
        """In UTF-8, UTF-16 or anything that writes ASCII as ASCII. It need not be valid."""
        if len(data) > limits.REDACTION_BYTES or not wide_encoding(data):
            return Redacted(*self._redact(data, None))
        stream = self.stream()
        return Redacted(stream.feed(data) + stream.close(), stream.findings)

    def json(self, text: str) -> Redacted[str]:
        """Like `text`, for what is known to be JSON: even a lone number stays JSON."""
        return self._of_text(text, _IN_JSON)

    def value(self, value: Any) -> Redacted[Any]:
        """A JSON value, with its keys and numbers. If it has nothing to replace, the same one."""
        try:
            text, findings = self.json(_to_json(value))
            return Redacted(json.loads(text) if findings else value, findings)
        except (RecursionError, ValueError):  # Nested too deeply, or a number of endless digits.
            return Redacted(self.placeholder(TOO_LARGE, ""), (TOO_LARGE,))

    def findings(self, text: str) -> tuple[str, ...]:
        """Also in what is too large to redact, or a rule that names a kind would let it pass."""
        if (found := self.text(text).findings) != (TOO_LARGE,):
            return found
        stream = Stream(self._search, self._tag, None)
        stream.whole(_encoded(text))
        return tuple(sorted({TOO_LARGE, *stream.kinds}))

    def stream(self) -> AnyStream:
        """For bytes that come in chunks. It has no limit on their length."""
        return AnyStream(self._search, self._tag)

    def replace(self, text: str, spans: Iterable[Span]) -> Redacted[str]:
        """Spans may overlap each other, and placeholders, which stay whole."""
        spans = [span for span in spans if 0 <= span.start < span.end]
        in_bytes, last = {0: 0}, 0
        for offset in sorted({offset for span in spans for offset in (span.start, span.end)}):
            in_bytes[offset], last = in_bytes[last] + len(_encoded(text[last:offset])), offset
        data, kinds = _encoded(text), set[str]()
        finds = [Find(in_bytes[start], in_bytes[end], kind) for start, end, kind in spans]
        finds = framed(covered(data), finds, Place.first(data))
        data, _ = replaced(data, finds, self._tag, kinds, 0, len(data))
        return Redacted(_decoded(data), tuple(sorted(kinds)))

    def placeholder(self, kind: str, value: str) -> str:
        return self._tag(kind, _encoded(value)).decode()

    def _tag(self, kind: str, value: bytes) -> bytes:
        if not near(KIND).fullmatch(name := kind.encode()):
            raise ValueError(f"{kind!r} cannot be a kind. Use small letters, digits and _.")
        digits = hmac.digest(self._key, value, "sha256").hex()[:TAG_DIGITS]
        return b"[REDACTED:%s:%s]" % (name, digits.encode())

    def _of_text(self, text: str, place: Place | None) -> Redacted[str]:
        data, findings = self._redact(text.encode("utf-8", "surrogatepass"), place)
        return Redacted(_decoded(data) if findings else text, findings)

    def _redact(self, data: bytes, place: Place | None) -> tuple[bytes, tuple[str, ...]]:
        if len(data) > limits.REDACTION_BYTES:
            digest = hashlib.sha256(data).hexdigest().encode()
            note = b"%s %d bytes, SHA-256 %s" % (self._tag(TOO_LARGE, digest), len(data), digest)
            return b'"%s"' % note if place else note, (TOO_LARGE,)
        if len(data) > limits.REDACTION_WINDOW_BYTES:
            stream = Stream(self._search, self._tag, place)
            return stream.whole(data), tuple(sorted(stream.kinds))
        if not (finds := self._search(data, place).finds):
            return data, ()
        kinds: set[str] = set()
        data, _ = replaced(data, finds, self._tag, kinds, 0, len(data))
        return data, tuple(sorted(kinds))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogatepass")
