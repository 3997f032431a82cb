"""Values that their name gives away: in .env, YAML, JSON, XML, code, queries and options."""

from collections.abc import Iterator
from typing import NamedTuple

from perdure_gate.redaction import values
from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import PASSWORD, SECRET, Find
from perdure_gate.redaction.names import ENDING, TELLING_ENDING, Says, meaning
from perdure_gate.redaction.values import Value, value_at

_LOOK_BACK = 120
_TYPE = r": ?&?[A-Za-z][\w\[\]| ]{1,24} = "
_SIGN = rf"""["']?\]?(?:{_TYPE}|[ \t]{{0,40}}(?::=|=>|\?=|[:=]))"""
_VALUE_FIELD = r"""["']?,?\s{1,80}["']?[Vv]alue["']? ?[:=]|["'],["'][Vv]alue["']:"""
_WRAPPER = r"""[ \t]*+(?:\{\s*+"value": ?|(?:Secret(?:Str)?|Some)\((?=["']))?"""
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


def finders() -> Iterator[Finder]:
    value = r"""[ \t]{0,40}(?:\S{3}|["'`\[{|>])"""
    long_value = r"""[ \t]{0,40}(?:[^\s(]{12}|[\[{])"""
    yield Finder(rf"{TELLING_ENDING}{_SIGN}{value}|{ENDING}{_SIGN}{long_value}", _assignment)
    yield Finder(rf"{ENDING}(?:{_VALUE_FIELD})", _field_pair)
    yield Finder(rf"{ENDING}>[^<\s][^<\n]*</", _element, cue=rf"{ENDING}>[^<\s]")
    yield Finder(rf"""(?:[\s"']-|--|[a-z]-|set [a-z_]+){ENDING}(?: +[^\s-]|["'], ?["'])""", _option)


def _name(data: bytes, start: int, sign: str) -> tuple[Name, int] | None:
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
    return Name(text, says, before, ahead[2]), ahead.end()


def _assignment(data: bytes, start: int, end: int) -> Iterator[Find]:
    if not (named := _name(data, start, _SIGN)):
        return
    name, at = named
    if name.before.endswith((b"${", b"://", b"arn:")):
        return
    if data[at - 1 : at + 1] in (b"::", b"==") and not name.is_in_env_file:
        return
    if header := near(r" [|>][+-]?\r?\n(?=( ++)\S)").match(data, at):
        if len(header[1]) > len(name.before) and name.says in (Says.PASSWORD, Says.SECRET):
            yield from _block(data, header.end(), name)
    elif items := near(r"""[ \t]*+\[\s*+(?=["'])""").match(data, at):
        yield from _items(data, items.end(), name)
    else:
        yield from _one(data, at, name)


def _block(data: bytes, at: int, name: Name) -> Iterator[Find]:
    """YAML's, which lasts as long as its indentation does."""
    first = near(r" *+([^\r\n\0]*+)").match(data, at)
    if first and not values.is_stand_in(first[1]):
        lines = near(r"( ++)[^\r\n\0]*+(?:\r?\n\1[^\r\n\0]*+)*+").match(data, at)
        yield Find(first.start(1), (lines or first).end(), name.kind)


def _items(data: bytes, at: int, name: Name) -> Iterator[Find]:
    while (value := value_at(data, at)) and value.is_quoted and _is_secret(data, name, value):
        yield value.find(data, name.kind)
        if not (comma := near(r",\s*+").match(data, value.after)):
            return
        at = comma.end()


def _one(data: bytes, at: int, name: Name) -> Iterator[Find]:
    wrapper = near(_WRAPPER).match(data, at)
    assert wrapper
    if name.sign == b"=" and data[at : at + 1] == b" " and name.text.isupper():
        return  # In a shell, that sets it to nothing.
    value = value_at(data, wrapper.end(), plain_backslashes=name.begins_line)
    if name.is_in_env_file or (name.sign == b":" and name.begins_line):
        whole = values.rest_of_line(data, wrapper.end())
        is_in_program = whole and name.sign == b":" and near(r"[,;:]").match(whole.text[-1:])
        value = whole if whole and not is_in_program else value
    if value and not value.is_quoted and name.says is Says.PASSWORD and name.begins_line:
        value = _with_further_words(data, name, value)
    if value and _is_secret(data, name, value):
        yield value.find(data, name.kind)


def _with_further_words(data: bytes, name: Name, value: Value) -> Value:
    """YAML needs no quotes around a phrase."""
    words = near(r"[a-z][a-z0-9]*+(?: [a-z0-9]++){2,11}(?=\r?\n|\0|\Z)").match(data, value.start)
    if name.sign != b":" or not words or values.is_keyword(value.text):
        return value
    return Value(*words.span(), words[0], True, words.end())


def _field_pair(data: bytes, start: int, end: int) -> Iterator[Find]:
    """As Kubernetes gives a variable, and HAR a header: the name in one field, then `value`."""
    if named := _name(data, start, _VALUE_FIELD):
        name, at = named
        if near(r"""(?i)(?:name|key)["']? ?[:=] ?["']?\Z""").search(name.before):
            yield from _one(data, at, name._replace(sign=b":"))


def _element(data: bytes, start: int, end: int) -> Iterator[Find]:
    if (named := _name(data, start, ">")) and near(r"<(?:\w+:)?\Z").search(named[0].before):
        name, at = named
        value = Value(at, end - 2, data[at : end - 2], True, end)
        if not values.is_stand_in(value.text) and _is_secret(data, name, value):
            yield Find(value.start, value.end, name.kind)


def _option(data: bytes, start: int, end: int) -> Iterator[Find]:
    word = near(r"(?:set |[\s\"'])?+()").match(data, start)
    if not word or not (named := _name(data, word.end(), r""" ++|["'], ?""")):
        return
    name, at = named
    if not name.text.startswith(b"-") and not name.before.endswith(b" set "):
        return
    value = value_at(data, at)
    # In a command's help, a word in capitals stands for the value.
    if value and not near(r"-.*|[A-Z_]+|\[.*").fullmatch(value.text):
        is_sentence = not value.is_quoted and values.is_prose(value.text)
        if not is_sentence and _is_secret(data, name._replace(sign=b" "), value):
            yield value.find(data, name.kind)


def _is_secret(data: bytes, name: Name, value: Value) -> bool:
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
        if not is_mixed or near(_DIGEST_OR_ID).fullmatch(text, 0, values.JUDGED_BYTES):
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


def _is_literal(data: bytes, name: Name, value: Value) -> bool:
    """Without quotes, a word is a secret in a setting and a variable in a program."""
    text = value.text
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
