"""Values that follow their name with no sign between: in fields, XML, options and calls."""

from collections.abc import Iterator

from perdure_gate.redaction import values
from perdure_gate.redaction.assignments import assigned
from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import Find
from perdure_gate.redaction.judging import is_secret, name_at
from perdure_gate.redaction.names import ENDING, TELLING_ENDING
from perdure_gate.redaction.values import Value, value_at

_VALUE_FIELD = r"""["']?,?\s+["']?[Vv]alue["']? ?[:=]|["'],["'][Vv]alue["']:"""
_TAG_END = r'(?:"|(?: \w+="[^"<>\n]*")*)>(?:<!\[CDATA\[)?'
_DIRECTIVE = r"\b(?:ENV|setx|setenv) +|#define +"
_SETTER = r"\b(?:define|setdefault|[gG]etenv|environ\.get|env|put|set|[gs]etProperty)\([\"']"


def finders() -> Iterator[Finder]:
    yield Finder(rf"{ENDING}(?:{_VALUE_FIELD})", _field_pair)
    opened = rf"{ENDING}{_TAG_END}[^<\s]"
    yield Finder(rf"{opened}[^<\n]*(?:</|\z)", _element, cue=opened, is_long=True)
    yield Finder(rf"""(?:[\s"']-|--|[a-z]-|set [a-z_]+){ENDING}(?: +[^\s-]|["'], ?["'])""", _option)
    yield Finder(rf"(?:{_DIRECTIVE})\w*{ENDING} +\S|\b(?:requirepass|masterauth) \S", _directive)
    yield Finder(rf"""{_SETTER}[\w.-]*{TELLING_ENDING}["'], ?["']""", _argument)
    yield Finder(r"""\.(?:set|with)[A-Za-z]*(?:Password|Secret|Key|Token)\(["']""", _argument)


def _field_pair(data: bytes, start: int, end: int) -> Iterator[Find]:
    """As Kubernetes gives a variable, and HAR a header: the name in one field, then `value`."""
    if named := name_at(data, start, _VALUE_FIELD):
        name, at = named
        if near(r"""(?i)(?:name|key)["']? ?[:=] ?["']?\Z""").search(name.before):
            yield from assigned(data, at, name._replace(sign=b":"))


def _element(data: bytes, start: int, end: int) -> Iterator[Find]:
    named = data.endswith(b"</", start, end) and name_at(data, start, _TAG_END)
    if named and near(r'(?:<(?:\w+:)?| (?:name|key)=")\Z').search(named[0].before):
        name, at = named
        end -= len("]]></" if name.sign.endswith(b"[") else "</")
        value = Value(at, end, data[at:end], True, end)
        if not values.is_stand_in(value.text) and is_secret(data, name, value):
            yield Find(value.start, value.end, name.kind)


def _option(data: bytes, start: int, end: int) -> Iterator[Find]:
    word = near(r"(?>set |[\s\"'])?+()").match(data, start)
    if not word or not (named := name_at(data, word.end(), r""" ++(?:\\\r?\n *+)?|["'], ?""")):
        return
    name, at = named
    if not name.text.startswith(b"-") and not name.before.endswith(b" set "):
        return
    value = value_at(data, at)
    # In a command's help, a word in capitals stands for the value.
    if value and not near(r"-.*|[A-Z_]+|\[.*").fullmatch(value.text):
        is_sentence = not value.is_quoted and values.is_prose(value.text)
        if not is_sentence and is_secret(data, name._replace(sign=b" "), value):
            yield value.find(data, name.kind)


def _directive(data: bytes, start: int, end: int) -> Iterator[Find]:
    keyword = near(_DIRECTIVE).match(data, start)
    if not (named := name_at(data, keyword.end() if keyword else start, " ++")):
        return
    name, at = named
    value = value_at(data, at)
    if not value or not is_secret(data, name._replace(sign=b" "), value):
        return
    # In C, only a string is text. Elsewhere, more words after it make it part of a sentence.
    is_last = near(r"""[ \t]*+(?:[\r\n\0"#]|/[Mm]\b|\Z)""").match(data, value.end)
    if value.is_quoted or (is_last and data[start] != ord("#")):
        yield value.find(data, name.kind)


def _argument(data: bytes, start: int, end: int) -> Iterator[Find]:
    setter = near(_SETTER).match(data, start)
    named = name_at(data, setter.end() if setter else start, r"""["'], ?|\(""")
    value = value_at(data, end - 1)
    if named and value and value.is_quoted and is_secret(data, named[0], value):
        yield value.find(data, named[0].kind)
