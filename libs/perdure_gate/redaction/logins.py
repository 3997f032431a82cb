"""Credentials that their place gives away: in a URL, a header or a statement."""

from collections.abc import Iterator

from perdure_contracts import limits
from perdure_gate.redaction import values
from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import PASSWORD, SECRET, Find
from perdure_gate.redaction.values import value_at

_SCHEME = r"(?i:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|ssws|splunk|oauth) ++"
_IN_COOKIE = r"""[^\s\0;,"'\\]"""
_NO_HEADER = r"""(?!(?i:cookie)["' ]*+[:=,])"""
_ANY_COOKIE = (
    rf"""[\w.-]++(?:=(?>"[^"\n\0;\\]*+"|[{{\[](?>{_NO_HEADER}[^\s\0;'\\])*+"""
    rf"""|(?>{_NO_HEADER}[^\s\0;"'\\])*+))?; ?"""
)
"""With its separator. Browsers also send commas, quotes, JSON, and names that have no value."""
_VALUE_FIELD = r""",\s*"value":"""
_HEADER_SIGN = rf"""(?:["']\]? ?(?:{_VALUE_FIELD}|=>|[:=,])| ?[:=])[ \t]*\[?["']?"""
_COOKIE_HEADER = rf"""(?:(?i:cookie){_HEADER_SIGN}| (?:-b|--cookie) ["']?)"""
_SQL = r"IDENTIFIED (?:WITH \w+ )?BY|(?:WITH|LOGIN|ENCRYPTED|(?:ROLE|USER) \w+) PASSWORD"


def finders() -> Iterator[Finder]:
    with_slash = r"""[\w.+-]*:(?:[^\s\x00"\\@]{1,80}|[\w+/=]+|\d*[A-Za-z][^\s\x00"\\@:]+)"""
    yield Finder(rf"""://(?:[^\s\x00/"\\]*[^\s\x00/"\\:]|{with_slash})@""", _url)
    yield Finder(rf"(?i)authorization{_HEADER_SIGN}\w", _authorization)
    yield Finder(r"\b[Bb]earer [\w.~+/-]{16}", _bearer)
    yield Finder(rf"{_COOKIE_HEADER}[\w.-]+=", _cookies)
    # As Go's MySQL driver has it.
    yield Finder(r"\w:[^\s\x00\"']+@tcp\(", _before_host, cue=r"@tcp\(", is_long=True)
    yield Finder(r"(?:jdbc:oracle:[a-z]+:|sqlplus )\w+/[^\s\x00\"']+@", _before_host)
    yield Finder(rf"""(?i:{_SQL}) ["']|PASSWORD '""", _statement)
    yield Finder(r"""(?:\bauth=|BasicAuth)\([\w"'.@-]+, ?["']""", _statement)
    yield Finder(r"\blogin \S+\s+password \S", _statement)  # As in .netrc
    yield Finder(r"(?i)pass(?:word|phrase|code) (?:is|was|to):? \S", _sentence)
    yield Finder(r"""(?i)[\[(]["']x-[a-z-]{0,30}(?:key|token|secret)["'], ?["']""", _statement)


def _url(data: bytes, start: int, end: int) -> Iterator[Find]:
    user, colon, password = data[start + 3 : end - 1].partition(b":")
    if not colon:
        if values.is_random(user) and not values.is_stand_in(user):
            yield Find(start + 3, end - 1, SECRET)
    elif not (values.is_stand_in(password) or near(r"\d*/|\d+[?#]|\$\{|\{.*\}").match(password)):
        yield Find(end - 1 - len(password), end - 1, PASSWORD)


def _before_host(data: bytes, start: int, end: int) -> Iterator[Find]:
    match = near(r"(?:\w:|[^/]++/)(.+)@").match(data, start, end)
    if match and not values.is_stand_in(match[1]):
        yield Find(*match.span(1), PASSWORD)


def _authorization(data: bytes, start: int, end: int) -> Iterator[Find]:
    match = near(
        rf"(?>({_SCHEME}))?+([\w.~+/|-]{{4,}}+(?::[\w.~+/|-]++)?=*+)(?![(\[{{$\x03])"
    ).match(data, end - 1)
    if not match or values.is_stand_in(text := match[2]):
        return
    is_word = values.is_word(text) and (len(text) < 8 or not match[1] or b"_" in text)
    is_prose = near(r"(?i)credentials|authentication|authorization").fullmatch(text)
    # After a scheme such as "Bearer", all but a word is a secret. Alone, it must look like one.
    is_secret = not (is_word or is_prose) if match[1] else values.is_random(text)
    if is_secret:
        yield Find(*match.span(2), SECRET)


def _bearer(data: bytes, start: int, end: int) -> Iterator[Find]:
    match = near(r"[\w.~+/-]*[\w~+/-]=*").match(data, start + len("bearer "))
    if match and values.is_random(match[0]) and not values.is_stand_in(match[0]):
        yield Find(*match.span(), SECRET)


def _cookies(data: bytes, start: int, end: int) -> Iterator[Find]:
    first = near(_COOKIE_HEADER).match(data, start)
    assert first
    at = first.end()
    one = rf"""([\w.-]++)="?({_IN_COOKIE}{{0,{limits.COOKIE_CHARS}}}+)({_IN_COOKIE})?"""
    for _ in range(limits.COOKIES):
        cookie = near(one).match(data, at)
        if cookie and (cookie[3] or _is_login(cookie[1], cookie[2])):  # Too long to judge counts.
            rest = near(f"{_IN_COOKIE}++").match(data, cookie.end())
            yield Find(cookie.start(2), (rest or cookie).end(), SECRET)
        if not (whole := near(_ANY_COOKIE).match(data, at)):
            return
        at = whole.end()
    unjudged = near(rf"(?>{_ANY_COOKIE})*+(?:[\w.-]++={_IN_COOKIE}*+)?").match(data, at)
    if unjudged and unjudged[0]:
        yield Find(at, unjudged.end(), SECRET)


def _is_login(name: bytes, value: bytes) -> bool:
    is_named = near(r"(?i)sess|sid|auth|token|jwt").search(name) and len(value) >= 6
    return bool(is_named or values.is_random(value)) and not values.is_stand_in(value)


def _statement(data: bytes, start: int, end: int) -> Iterator[Find]:
    if value := value_at(data, end - 1):
        yield value.find(data, SECRET if data[start] in b"[(" else PASSWORD)


def _sentence(data: bytes, start: int, end: int) -> Iterator[Find]:
    """Only what no sentence would have there otherwise."""
    value = value_at(data, end - 1)
    if not value or not near(r"(?=.*[A-Za-z])(?=.*\d)\S{6,}|\d{6,}").match(value.text, 0, 64):
        return
    if value.is_quoted:
        yield value.find(data, PASSWORD)
    elif not values.is_code(value.text):
        yield Find(value.start, value.start + len(value.text.rstrip(b".")), PASSWORD)
