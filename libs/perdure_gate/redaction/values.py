"""Reads the value that follows a name, and tells a secret from code, prose and stand-ins."""

from typing import NamedTuple

from perdure_contracts import limits
from perdure_gate.redaction.escapes import unescaped
from perdure_gate.redaction.finders import near
from perdure_gate.redaction.finds import COVER, Find

_QUOTED = (
    r'(?:[bruN@]|\$(?=\x27))?(?:"""([^"\0]++)"""|"((?>[^"\\\n\0]++|\\.)*+)"'
    r"|'((?>[^'\\\n\0]++|\\.|'')*+)'|`([^`\n\0]*+)`)"
)
# It ends where another setting begins, and at a quote that could close a string around it.
_BARE = (
    r"""(?>[^\s\0"'`\\&;,<]|(?<=[^\s=:(\[{,])["'`](?=\w)|<(?!/)"""
    r"""|[&;,](?!(?:[A-Za-z_][a-z_. -]{1,30}+[A-Za-z_]{0,30}+|[A-Z_]{2,40}+)[=:]"""
    r"""|[a-z]=|["'\s])|%s)"""
)
_ANY_BACKSLASH, _NO_ESCAPE = r"""\\(?!["'\n])""", r"""\\(?![\\"'/bfnrtu\n])"""

_STAND_IN = (
    r"\$\{.*|\$\(.*|\$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|\d)|.*\$\{\w+[:}].*"
    r"|\{\{.*|.*\{\{ ?[\w.]+.*\}\}.*|[#%]?\{[\w.\[\]()'!:]*\}"
    r"|<%.*|<[\w .:|/-]+>|%\w+%|%(?:\(\w+\))?[sdrvq]"
    r"|\W{0,2}|\W?([*xX.#_?-])\1*|(?:\xe2\x80[\xa2\xa6])+|[\w-]{0,12}(?:\.\.\.|\*{3,}|[xX]{6,})"
    r"|perdure-secret~.*~|(?:op|vault|arn):\S+|[A-Z][A-Z0-9_]*_(?:KEY|TOKEN|SECRET|PASSWORD)"
    r"|(?i:\[?(?:redacted|filtered|hidden|masked)\]?|(?:your|insert|enter)[ _-].*|.*[ _-]here)"
)
_KEYWORD = (
    r"(?i)true|false|yes|no|on|off|null|nil|none|undefined|unset|empty|required|optional|default"
    r"|str|string|text|bytes|int|integer|number|bool|boolean|any|object|unknown|varchar|char|new"
    r"|await|self|this|value|include|omit|same-origin|inherit|read|write|auto|file|env|stdin"
    r"|(?:in)?valid|incorrect|missing|expired|failed|error|prompt|enabled|disabled|lambda|not"
)
_SMALL_WORD = (
    r"(?i)(?<![^ ])(?:the|an?|to|of|for|is|are|was|if|or|and|in|with|your|must|not|be|that|this"
    r"|used?|as|from|when|will|can|options?|flag|argument)(?![^ :.,])"
    r"|\A(?-i:[A-Z][a-z]+)(?: [a-z]+)* pass(?:word|phrase)\W*\Z"
)
_RUN = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_NO_WORDS = r"[0-9a-f]{24}|(?i:[b-df-hj-np-tv-xz]{7})|[a-z]{24}"
_NEVER_RANDOM = r" |\A[\d.]+\Z|(?:Private|Public|Secret)Key[A-Za-z]*\Z"
_NAMES = r"[&*!@(]*[A-Za-z_$][\w$]*+(?>(?:\.|\?\.|->|::)[A-Za-z_$][\w$]*+)*+"
_INSIDE = r"[\w$.,:=*()\[\]<>-]"
_EXPRESSION = (
    rf"{_NAMES}(?:[(\[<](?:{_INSIDE}*[)\]>,(\[=]|[A-Za-z_.=\[(]*\d?|{_INSIDE}*\)\.\w+)|!?)"
)


class Value(NamedTuple):
    start: int
    end: int
    text: bytes
    """Its beginning, if it is long and has no quotes."""
    is_quoted: bool
    after: int
    """Past its closing quote."""
    pattern: str = ""
    """For the rest of one that has no quotes."""

    def find(self, data: bytes, kind: str) -> Find:
        if len(self.text) == limits.JUDGED_BYTES and self.pattern:
            whole = near(f"{self.pattern}++").match(data, self.start)
            return Find(self.start, whole.end() if whole else self.end, kind)
        is_escaped = b"\\" in self.text and data[self.start - 1] == ord('"')
        return Find(self.start, self.end, kind, unescaped(self.text) if is_escaped else b"")


def value_at(data: bytes, at: int, *, plain_backslashes: bool = False) -> Value | None:
    """Nothing if there is none, or only something that stands in for one."""
    if quoted := near(_QUOTED).match(data, at):
        group = quoted.lastindex or 0
        value = Value(*quoted.span(group), quoted[group], True, quoted.end())
    else:
        # A line may have been cut short before the closing quote.
        at += bool(near(r"""["']\w""").match(data, at))
        pattern = _BARE % (_ANY_BACKSLASH if plain_backslashes else _NO_ESCAPE)
        bare = near(f"{pattern}{{1,{limits.JUDGED_BYTES}}}+").match(data, at)
        if not bare:
            return None
        text = bare[0] if len(bare[0]) == limits.JUDGED_BYTES else _without_closers(bare[0])
        value = Value(at, at + len(text), text, False, at + len(text), pattern)
    return None if is_stand_in(value.text) else value


def rest_of_line(data: bytes, at: int) -> Value | None:
    """If it is one word, whatever signs are in it, and not a list of further settings."""
    word = near(rf"""(?!["'`])[^\s\0]{{3,{limits.JUDGED_BYTES - 1}}}+(?=[ \t]*+(?:[\r\n\0#]|\Z))""")
    match = word.match(data, at)
    if not match or is_stand_in(match[0]) or near(r"[;&,][A-Za-z_]{4,}=").search(match[0]):
        return None
    return Value(*match.span(), match[0], False, match.end())


def _without_closers(text: bytes) -> bytes:
    """Those of whatever the value stands in."""
    text = text[:-1] if text.endswith(b"):") else text.rstrip(b",;")
    return text.rstrip(bytes(last for first, last in (b"()", b"[]", b"{}") if first not in text))


def is_stand_in(text: bytes) -> bool:
    """A variable, a template's field, a blank to fill in, or what is redacted already."""
    return COVER in text or bool(near(_STAND_IN).fullmatch(text, 0, limits.JUDGED_BYTES))


def is_keyword(text: bytes) -> bool:
    return bool(near(_KEYWORD).fullmatch(text.rstrip(b".:")))


def is_prose(text: bytes) -> bool:
    return bool(near(_SMALL_WORD).search(text, 0, limits.JUDGED_BYTES))


def is_word(text: bytes) -> bool:
    """It could be a variable's name."""
    return bool(near(r"[A-Za-z_]+[.:]?").fullmatch(text)) and _is_readable(text)


def is_code(text: bytes) -> bool:
    """A call, an attribute, an item or the start of a structure."""
    is_structure = near(r"[\[{(]\W*[A-Za-z_.]*\W*|[\[{]\w+:[\w:,.]*|![A-Za-z]+").fullmatch(text)
    is_plain = near(r"[\w$]+!?|[@!]\w*\d\w*").fullmatch(text)
    if not is_structure and (is_plain or not near(_EXPRESSION).fullmatch(text)):
        return False
    return all(map(_is_readable, near(r"[A-Za-z0-9]+").findall(text)))


def is_random(text: bytes) -> bool:
    """Long, and with more changes of case, more digits or fewer vowels than words have."""
    text = text[: limits.JUDGED_BYTES]
    runs = near(_RUN).findall(text)
    letters = sum(map(len, runs))
    if letters < 12 or near(_NEVER_RANDOM).search(text):
        return False
    mean_run = 4.0 if near(r"\d[^\dA-Za-z]*[A-Za-z]\D*\d").search(text) else 3.2
    return letters < mean_run * len(runs) or bool(near(_NO_WORDS).search(text))


def _is_readable(name: bytes) -> bool:
    runs = near(_RUN).findall(name)
    is_choppy = len(runs) > 2 and sum(map(len, runs)) < 3 * len(runs)
    return not (is_choppy or is_random(name))


def is_path(text: bytes) -> bool:
    return bool(near(r"(?:~|\.{0,2})(?:/[a-z._][\w.@-]*)+/?|https?://[^@]*").fullmatch(text))
