"""Values that are assigned to a name that gives them away: in .env, YAML, JSON, code, queries."""

from collections.abc import Iterator

from perdure_gate.redaction import values
from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import Find
from perdure_gate.redaction.judging import Name, is_secret, name_at
from perdure_gate.redaction.names import ENDING, QUALIFIED, TELLING_ENDING, Says
from perdure_gate.redaction.values import Value, value_at

_TYPE = r"(?:: ?&?[A-Za-z][\w\[\]| ]{1,24}| string|\[\d*\]) = "
_BOLD = r"\*\*: |:\*\* "
_SIGN = rf"""["']?\]?(?:{_TYPE}|{_BOLD}|[ \t]*(?::=|=>|\?=|[:=]))"""
_ANCHOR = r"(?<=: )(?:&[\w-]++|!!str) ++"
_WRAPPER = rf"""[ \t]*+(?:\{{\s*+"value": ?|(?:Secret(?:Str)?|Some)\((?=["'])|{_ANCHOR})?"""
_COMMENT = r"#(?:[^\n]{0,200}+(?=\n)|(?>[^\n|>]++|[|>](?![+-]? ++#))*+)"
"""A long one stops at another header, or a line of them would be read once for each."""
_BLOCK_HEADER = rf" ++[|>][+-]?(?: ++{_COMMENT}| *+\r?)\n(?=( ++)\S)"
_NEXT_LINE = r" *+\r?\n( ++)(?:- )?"


def finders() -> Iterator[Finder]:
    value = r"""[ \t]*(?:\S{3}|["'`\[{|>]|\r?\n +(?:["'-]|\S*[^\s:](?:[\r\n\x00]|\z)))"""
    long_value = r"""[ \t]*(?:[^\s(]{12}|[\[{])"""
    yield Finder(rf"{TELLING_ENDING}{_SIGN}{value}|{ENDING}{_SIGN}{long_value}", _assignment)
    yield Finder(rf'{QUALIFIED}(?:=|"?: )[^\s(]{{12}}', _assignment)


def _assignment(data: bytes, start: int, end: int) -> Iterator[Find]:
    if not (named := name_at(data, start, _SIGN)):
        return
    name, at = named
    if name.before.endswith(b"${"):
        yield from _default(data, at, name)
    if name.before.endswith((b"${", b"://", b"arn:")):
        return
    if data[at - 1 : at + 1] in (b"::", b"==") and not name.is_in_env_file:
        return
    if header := near(_BLOCK_HEADER).match(data, at):
        if len(header[1]) > len(name.before) and name.says in (Says.PASSWORD, Says.SECRET):
            yield from _block(data, header.end(), name)
    elif near(_NEXT_LINE).match(data, at):
        yield from _below(data, at, name)
    elif items := near(r"""[ \t]*+\[\s*+(?=["'])""").match(data, at):
        yield from _items(data, items.end(), name)
    else:
        yield from assigned(data, at, name)


def _default(data: bytes, at: int, name: Name) -> Iterator[Find]:
    """A shell's or Compose's, as in `${PASSWORD:-hunter2}`."""
    match = near(r"(?:(?<=:)-|(?<=:=))([^\s\0{}]{3,}+)\}").match(data, at)
    if match and not values.is_stand_in(match[1]):
        value = Value(*match.span(1), match[1], False, match.end())
        if is_secret(data, name._replace(sign=b" "), value):
            yield value.find(data, name.kind)


def _below(data: bytes, at: int, name: Name) -> Iterator[Find]:
    """Alone on the next line, or a YAML list of such. A key or a sentence there is no value."""
    if not (name.sign == b'":' or (name.sign == b":" and name.begins_line)):
        return
    while (line := near(_NEXT_LINE).match(data, at)) and len(line[1]) >= len(name.before):
        value = values.rest_of_line(data, line.end()) or value_at(data, line.end())
        is_alone = value and near(r"(?<!:),? *+(?:[\r\n\0#]|\Z)").match(data, value.after)
        if not (value and is_alone and is_secret(data, name, value)):
            return
        yield value.find(data, name.kind)
        if not line[0].endswith(b"- "):
            return
        at = value.after


def _block(data: bytes, at: int, name: Name) -> Iterator[Find]:
    """YAML's, which lasts as long as its indentation does."""
    first = near(r" *+([^\r\n\0]*+)").match(data, at)
    if first and not values.is_stand_in(first[1]):
        lines = near(r"( ++)[^\r\n\0]*+(?>\r?\n\1[^\r\n\0]*+)*+").match(data, at)
        yield Find(first.start(1), (lines or first).end(), name.kind)


def _items(data: bytes, at: int, name: Name) -> Iterator[Find]:
    while (value := value_at(data, at)) and value.is_quoted and is_secret(data, name, value):
        yield value.find(data, name.kind)
        if not (comma := near(r",\s*+").match(data, value.after)):
            return
        at = comma.end()


def assigned(data: bytes, at: int, name: Name) -> Iterator[Find]:
    wrapper = near(_WRAPPER).match(data, at)
    assert wrapper
    whole = values.rest_of_line(data, wrapper.end())
    is_spaced = name.sign == b"=" and data[at : at + 1] == b" " and name.text.isupper()
    if is_spaced and not (whole and name.is_in_env_file and not whole.text.startswith(b"#")):
        return  # In a shell, that sets it to nothing.
    value = value_at(data, wrapper.end(), plain_backslashes=name.begins_line)
    if whole and _takes_whole_line(name, whole):
        value = whole
    if value and not value.is_quoted and name.says is Says.PASSWORD and name.begins_line:
        value = _with_further_words(data, name, value)
    if value and is_secret(data, name, value):
        yield value.find(data, name.kind)


def _takes_whole_line(name: Name, whole: Value) -> bool:
    """As in .env, YAML and INI, and not in a program, where its last signs are syntax."""
    if name.is_in_env_file:
        return True
    if whole.text.endswith((b",", b";", b":")):
        return False
    if name.sign == b" =":
        return not name.before and not near("[\"'`]").search(whole.text)
    return name.sign == b":" and name.begins_line


def _with_further_words(data: bytes, name: Name, value: Value) -> Value:
    """YAML needs no quotes around a phrase."""
    words = near(r"[a-z][a-z0-9]*+(?: [a-z0-9]++){2,11}(?=\r?\n|\0|\Z)").match(data, value.start)
    if name.sign != b":" or not words or values.is_keyword(value.text):
        return value
    return Value(*words.span(), words[0], True, words.end())
