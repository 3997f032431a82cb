"""Reads the value that follows a name, and tells a secret from code, prose and stand-ins."""

from typing import NamedTuple

from perdure_gate.redaction.escapes import unescaped
from perdure_gate.redaction.finders import near
from perdure_gate.redaction.finds import COVER, Find

JUDGED_BYTES = 256
"""A value is judged by this much of it, so that a text of nothing but names costs little."""

_QUOTED = (
    r'(?:[bru@]|\$(?=\x27))?(?:"""([^"\0]++)"""|"((?:[^"\\\n\0]++|\\.)*+)"'
    r"|'((?:[^'\\\n\0]++|\\.|'')*+)'|`([^`\n\0]*+)`)"
)
# It ends where another setting begins, and at a quote that could close a string around it.
_BARE = (
    r"""(?:[^\s\0"'`\\&;,<]|(?<=[^\s=:(\[{,])["'`](?=\w)|<(?!/)"""
    r"""|[&;,](?![\w. -]{1,30}[=:]|["'\s])|%s)"""
)
_ANY_BACKSLASH, _NO_ESCAPE = r"""\\(?!["'\n])""", r"""\\(?![\\"'/bfnrtu\n])"""

_STAND_IN = (
    r"\$\{.*|\$\(.*|\$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|\d)|.*\$\{\w+.*"
    r"|\{\{.*|.*\{\{ ?[\w.]+.*\}\}.*|[#%]?\{[\w.\[\]()'!:]*\}"
    r"|<%.*|<[\w .:|/-]+>|%\w+%|%(?:\(\w+\))?[sdrvq]"
    r"|\W{0,2}|([*xX.#_?-])\1*|(?:\xe2\x80[\xa2\xa6])+|[\w-]{0,12}(?:\.\.\.|\*{3,}|[xX]{6,})"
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
    r"|used?|as|from|when|will|can|option|flag|argument|password|secret|token|key)(?![^ :.,])"
)
_EXPRESSION = (
    r"[&*!@(]*[A-Za-z_$][\w$]*+(?:(?:\.|\?\.|->|::)[A-Za-z_$][\w$]*+)*+"
    r"(?:[(\[<](?:[\w$.,:=*()\[\]<>-]*[)\]>,]|[A-Za-z_.]*\d?)|!?)"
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
        if len(self.text) == JUDGED_BYTES and self.pattern:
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
        bare = near(f"{pattern}{{1,{JUDGED_BYTES}}}+").match(data, at)
        if not bare:
            return None
        text = bare[0] if len(bare[0]) == JUDGED_BYTES else _without_closers(bare[0])
        value = Value(at, at + len(text), text, False, at + len(text), pattern)
    return None if is_stand_in(value.text) else value


def _without_closers(text: bytes) -> bytes:
    """Those of whatever the value stands in."""
    text = text[:-1] if text.endswith(b"):") else text.rstrip(b",;")
    for opener, closer in (b"()", b"[]", b"{}", b"()"):
        if opener not in text:
            text = text.rstrip(bytes([closer]))
    return text


def is_stand_in(text: bytes) -> bool:
    """A variable, a template's field, a blank to fill in, or what is redacted already."""
    return COVER in text or bool(near(_STAND_IN).fullmatch(text, 0, JUDGED_BYTES))


def is_keyword(text: bytes) -> bool:
    return bool(near(_KEYWORD).fullmatch(text.rstrip(b".:")))


def is_prose(text: bytes) -> bool:
    return bool(near(_SMALL_WORD).search(text, 0, JUDGED_BYTES))


def is_word(text: bytes) -> bool:
    """It could be a variable's name."""
    return bool(near(r"[A-Za-z_]+[.:]?").fullmatch(text)) and not is_random(text)


def is_code(text: bytes) -> bool:
    """A call, an attribute, an item or the start of a structure."""
    if near(r"[\[{(]\W*(?:[A-Za-z_.]*\W*)|[\[{].*:.*|=.*|![A-Za-z]+").fullmatch(text):
        return True
    if not near(_EXPRESSION).fullmatch(text) or near(r"[\w$]+!?|[@!]\w*\d\w*").fullmatch(text):
        return False
    return not any(is_random(name) for name in near(r"\w+").findall(text))


def is_random(text: bytes) -> bool:
    """Whether it changes between small letters, capitals and digits more than words do."""
    text = text[:JUDGED_BYTES]
    runs = near(r"[A-Z]?[a-z]+|[A-Z]+|\d+").findall(text)
    letters = sum(map(len, runs))
    if letters < 12 or b" " in text:
        return False
    mean_run = 4.0 if near(r"\d\D*[A-Za-z]\D*\d").search(text) else 2.9
    return letters < mean_run * len(runs) or bool(near(r"[0-9a-f]{24}").search(text))


def is_path(text: bytes) -> bool:
    return bool(near(r"(?:~|\.{0,2})(?:/[a-z._][\w.@-]*)+/?|https?://[^@]*").fullmatch(text))
