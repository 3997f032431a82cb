"""Reads a name where it stands, and decides whether the value after it is a secret."""

import codecs
from typing import NamedTuple

from perdure_contracts import limits
from perdure_gate.redaction import values
from perdure_gate.redaction.finders import near
from perdure_gate.redaction.finds import PASSWORD, SECRET
from perdure_gate.redaction.names import Says, meaning
from perdure_gate.redaction.values import Value

_LOOK_BACK = 120
_VARIABLE = r"[a-z]+(?:_[a-z0-9]+)+|[A-Z]+(?:_[A-Z0-9]+)+|\w*(?:[A-Z][a-z]{2,}){2}"
_ARGUMENT = r".*_.*|.*[.:]|.{1,3}|[a-z]*(?:[Pp]ass(?:word|wd)?|[Ss]ecret|[Tt]oken)|\w*Key"
_TYPE_NAME = r".*[.:]|[A-Z]\w*(?:Str|String|Bytes|Types?|Key|Token|Credentials?|Field)|Secret"
_DIGEST_OR_ID = r"(?:[\w-]*[:_/-])?[0-9a-fA-F-]{24,}|sha\d+[:-].*|.*[/:].*\.\w+|.*:.*"


class Name(NamedTuple):
    text: bytes
    says: Says
    before: bytes
    """On its line."""
    sign: bytes

    @property
    def kind(self) -> str:
        is_password = self.says is Says.PASSWORD or self.text.lower() == b"pass"
        return PASSWORD if is_password else SECRET

    @property
    def begins_line(self) -> bool:
        return bool(near(r"[ \t#-]*+(?:export |set |ENV )?").fullmatch(self.before))

    @property
    def is_in_env_file(self) -> bool:
        """Or in one of Java's properties. A program would indent the line, or space the sign."""
        return self.sign == b"=" and bool(near(r"| *(?:export|ENV|-) ").fullmatch(self.before))


def name_at(data: bytes, start: int, sign: str) -> tuple[Name, int] | None:
    """The name that runs through `start`, and where its sign ends."""
    ahead = near(rf"([\w.-]{{1,80}}+)({sign})").match(data, start)
    behind = data[max(0, start - _LOOK_BACK) : start]
    head = near(r"[\w.-]*+").match(behind[::-1])
    if not ahead or not head:
        return None
    text = head[0][::-1] + ahead[1]
    if (says := meaning(text)) is None:
        return None
    before = behind[: len(behind) - head.end()]
    before = before[max(before.rfind(b"\n"), before.rfind(b"\0")) + 1 :]
    before = before.removeprefix(codecs.BOM_UTF8)
    return Name(text, says, before, ahead[2]), ahead.end()


def is_secret(data: bytes, name: Name, value: Value) -> bool:
    text = value.text
    if name.says is not Says.PASSWORD and not _could_be_key(name, text):
        return False
    if values.is_keyword(text) or (values.is_path(text) and not _is_surely_password(name, value)):
        return False
    if not value.is_quoted:
        return len(text) > 2 and not values.is_code(text) and _is_literal(data, name, value)
    is_label = text.strip(b": ").lower() == name.text.lower() or (
        b" " in text and values.is_prose(text)
    )
    return not (is_label or _closes_a_string(data, name, value))


def _could_be_key(name: Name, text: bytes) -> bool:
    if name.says is Says.SECRET:
        is_name = near(
            r"[a-z]+(?:_[a-z]+)*_(?:key|token|secret)|[\d.]{1,11}|\d+(?:\.\d+)+|/\^.*"
        ).fullmatch(text)
        return len(text) >= 6 and b" " not in text and not is_name
    if name.says is Says.HARDLY:
        is_mixed = near(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[\w+/=-]{20}").match(text, 0, 256)
        if not is_mixed or near(_DIGEST_OR_ID).fullmatch(text, 0, limits.JUDGED_BYTES):
            return False
    return values.is_random(text)


def _is_surely_password(name: Name, value: Value) -> bool:
    """Even if it looks like a path. `PWD` is the working folder."""
    is_short = value.text.count(b"/") == 1
    return name.says is Says.PASSWORD and is_short and name.text.upper() != b"PWD"


def _closes_a_string(data: bytes, name: Name, value: Value) -> bool:
    """As in `input("Password: ") or ""`, where what is between the quotes is code."""
    quote = data[value.start - 1 : value.start]
    if quote in name.sign or not near(r"\s*[,:;)\]}+%.]").match(value.text):
        return False
    return quote in name.before or len(name.before) + len(name.text) >= _LOOK_BACK


def _is_annotation(data: bytes, name: Name, value: Value) -> bool:
    """As in `client_secret: ClientSecret`, or `api_key: Key2 | None`."""
    repeats_name = b"_" in name.text and value.text.endswith(name.text.title().replace(b"_", b""))
    is_union = near(r"[A-Z_]\w*+ \| (?:[A-Z_]\w|str\b|bytes\b)").match(data, value.start)
    return bool(is_union or repeats_name)


def _is_literal(data: bytes, name: Name, value: Value) -> bool:
    """Without quotes, a word is a secret in a setting and a variable in a program."""
    text = value.text
    if name.sign == b":" and _is_annotation(data, name, value):
        return False
    in_call = bool(near(r"[,)]|;\s*?(?:\n|\Z)").match(data, value.end, value.end + 8))
    if not values.is_word(text):
        is_variable = near(_VARIABLE).fullmatch(text)
        return not (is_variable and (in_call or name.sign == b" ="))
    if text.lower() == name.text.lower().lstrip(b"-") or name.text.startswith((b"self.", b"this.")):
        return False
    if name.text.startswith(b"-") or name.sign == b" ":
        return True
    if name.sign == b"=" and name.before.endswith((b"?", b"&", b";")):
        return True
    if in_call:
        return False
    if name.sign == b"=":
        is_setting = name.text.isupper() or name.is_in_env_file
        return is_setting or not near(_ARGUMENT).fullmatch(text)
    if not near(r"""[ \t]*+(?:[\r\n\0"#]|\Z)""").match(data, value.end):
        return False
    if name.sign == b":":
        return not near(_TYPE_NAME).fullmatch(text)
    return name.sign.strip() == b"=" and not name.before and not near(_ARGUMENT).fullmatch(text)
