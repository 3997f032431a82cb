"""Passwords on the command lines of programs that take one without naming it."""

import re
from collections.abc import Iterator

from perdure_contracts import limits
from perdure_gate.redaction import values
from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import PASSWORD, SECRET, Find
from perdure_gate.redaction.values import value_at

_GAP = r"""(?: +(?:\\\r?\n *)?|["'], ?["']?)"""
"""Between the words of a command, whether it is a line or a list."""
_REST = (
    r"""(?>[^\n\0|;&"'\\]++|(?<=[ =])(?:"[^"\n\0]*+"|'[^'\n\0]*+')"""
    r"""|\\\r?\n|\\\\|\\(?!n)|["'])*+"""
)
"""Of a command: past continued lines, and past whatever is in quotes."""
_WITH_VALUE = r" -[\w-]{0,30}[A-Za-z][ =]"
_QUOTED = r"""(?:"(?>[^"\\\0]++|\\[^\0]?)*+{0}|'[^'\0]*+{1})"""
_OPEN_VALUE = _WITH_VALUE + _QUOTED.format(r"\Z", r"\Z")
_WHOLE_VALUE = _WITH_VALUE + _QUOTED.format('"', "'") + "(?= )"
_LOGIN = rf"(?:-[sSLkfvi]*[uUa]{_GAP}?|--(?:proxy-user|user|auth)(?:=|{_GAP}))"

# Each is a program, and what comes last before the password.
_COMMANDS = (
    (r"mysql(?:dump|admin|sh)?|mariadb(?:-dump)?|7za?|unrar", r"-p"),
    (r"sshpass", rf"-p{_GAP}?"),
    (rf"(?:docker|podman|buildah|skopeo|registry|oras|az|oc|cf){_GAP}login", rf"-p{_GAP}"),
    (r"mongo(?:sh|dump|restore|export|import)?", rf"-p{_GAP}"),
    (r"redis-cli", rf"-a{_GAP}"),
    (r"sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub", rf"-P{_GAP}"),
    (r"ldap(?:search|add|modify|delete)", rf"-w{_GAP}"),
    (r"keytool|jarsigner", rf"-(?:store|key)pass{_GAP}"),
    (r"openssl", r"pass:"),
    (r"smbclient", rf"""-U{_GAP}["']?[\w.\\/-]+%"""),
    (r"htpasswd", r"-(?:[cB]*b[cB]* +[^\s-]\S*|(?=\w*n)(?=\w*b)[nbB]+) +\w\S* +"),
    (r"gh secret set", rf"(?:-b{_GAP}?|--body(?:=|{_GAP}))"),
    (r"ConvertTo-SecureString", r"""(?<=String )(?:-String )?["']"""),
    (r"curl|https?", rf"""{_LOGIN}["']?(?P<user>[\w.@+${{}}-]*):"""),
)
_READS_PASSWORD = r"sudo -k?S\b|chpasswd|--password-stdin"


def finders() -> Iterator[Finder]:
    programs = "|".join(program for program, _ in _COMMANDS)
    yield Finder(rf"""\b(?:{programs})(?:\.exe)?(?: |["'],)""", _command)
    piped = rf"\becho [^\n\x00|]+\|[^\n\x00|;&]*(?:{_READS_PASSWORD})"
    yield Finder(piped, _piped, cue=_READS_PASSWORD)


def _command(data: bytes, start: int, end: int) -> Iterator[Find]:
    option = next(option for name, option in _COMMANDS if near(rf"(?:{name})\b").match(data, start))
    rest = _rest(data, end - 1)
    yield from _passwords(data, option, rest)
    # An option's value, such as a request's body, may be long and have many lines.
    opened = near(_OPEN_VALUE).search(data, *rest.span())
    if opened and (whole := near(_WHOLE_VALUE).match(data, opened.start())):
        yield from _passwords(data, option, _rest(data, whole.end()))


def _rest(data: bytes, at: int) -> re.Match[bytes]:
    rest = near(_REST).match(data, at, at + limits.PASSWORD_REACH_BYTES)
    assert rest
    return rest


def _passwords(data: bytes, option: str, rest: re.Match[bytes]) -> Iterator[Find]:
    options = near(rf"""[ \t"']{option}""").finditer(data, *rest.span())
    false_starts = 0
    for match in options:
        value = value_at(data, match.end() - (data[match.end() - 1] in b"\"'"))
        if value and not value.text.startswith((b"-", b",")):
            yield value.find(data, PASSWORD)
        elif match.lastgroup and values.is_random(user := match["user"]) and b"$" not in user:
            yield Find(*match.span("user"), SECRET)  # Some APIs take their key as the user.
        elif (false_starts := false_starts + 1) > limits.PASSWORD_FALSE_STARTS:
            # Judging them all, for each program's name, would be slow.
            if match.end() < rest.end():
                yield Find(match.end(), rest.end(), SECRET)
            return


def _piped(data: bytes, start: int, end: int) -> Iterator[Find]:
    before = near(r"""echo ++(?:-n ++)?(?:["']?[\w.-]++:(?=.*chpasswd))?""").match(data, start, end)
    assert before
    value = value_at(data, before.end())
    if value and near(r"""["']? *\|""").match(data, value.after):
        yield value.find(data, PASSWORD)
