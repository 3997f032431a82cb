"""Passwords on the command lines of programs that take one without naming it."""

from collections.abc import Iterator

from perdure_contracts import limits
from perdure_gate.redaction import values
from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import PASSWORD, SECRET, Find
from perdure_gate.redaction.values import value_at

_GAP = r"""(?: +(?:\\\r?\n *)?|["'], ?["']?)"""
"""Between the words of a command, whether it is a line or a list."""
_OPTION = r"""-[\w-]*+(?:[ =](?:"(?>[^"\\\0]++|\\[^\0]?)*+(?:"|\Z)|'[^'\0]*+(?:'|\Z)))?"""
"""With its value, if that is in quotes. It may be a request's body, of many lines."""
_REST = (
    rf"""(?>[^\n\0|;&"'\\-]++|{_OPTION}|(?<=[ =])(?:"[^"\n\0]*+"|'[^'\n\0]*+')"""
    r"""|\\\r?\n|\\\\|\\(?!n)|["'])*+"""
)
"""Of a command: past continued lines, and past whatever is in quotes."""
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
_AFTER_PROGRAM = r"""(?:\.exe)?(?: |["'],)"""
_READS_PASSWORD = r"sudo -k?S\b|chpasswd|--password-stdin"


def finders() -> Iterator[Finder]:
    programs = "|".join(program for program, _ in _COMMANDS)
    yield Finder(rf"\b(?:{programs}){_AFTER_PROGRAM}", _command)
    piped = rf"\becho [^\n\x00|]+\|[^\n\x00|;&]*(?:{_READS_PASSWORD})"
    yield Finder(piped, _piped, cue=_READS_PASSWORD)


def _command(data: bytes, start: int, end: int) -> Iterator[Find]:
    name, option = next(each for each in _COMMANDS if near(rf"(?:{each[0]})\b").match(data, start))
    last = _end_of_command(data, name, end - 1)
    options = near(rf"""[ \t"']{option}""").finditer(data, end - 1, last)
    false_starts = 0
    for match in options:
        value = value_at(data, match.end() - (data[match.end() - 1] in b"\"'"))
        if value and not value.text.startswith((b"-", b",")):
            yield value.find(data, PASSWORD)
        elif match.lastgroup and values.is_random(user := match["user"]) and b"$" not in user:
            yield Find(*match.span("user"), SECRET)  # Some APIs take their key as the user.
        elif (false_starts := false_starts + 1) > limits.PASSWORD_FALSE_STARTS:
            # Judging them all, for each program's name, would be slow.
            if match.end() < last:
                yield Find(match.end(), last, SECRET)
            return


def _end_of_command(data: bytes, program: str, at: int) -> int:
    """A long one ends where its program is named again, so that no text is read many times."""
    reach = at + limits.PASSWORD_REACH_BYTES
    rest = near(_REST).match(data, at, reach)
    assert rest
    if rest.end() < reach - len(b"\\\r\n"):
        return rest.end()
    again = near(rf"\b(?:{program}){_AFTER_PROGRAM}").search(data, at)
    rest = near(_REST).match(data, at, max(reach, again.start()) if again else len(data))
    assert rest
    return rest.end()


def _piped(data: bytes, start: int, end: int) -> Iterator[Find]:
    before = near(r"""echo ++(?:-n ++)?(?:["']?[\w.-]++:(?=.*chpasswd))?""").match(data, start, end)
    assert before
    value = value_at(data, before.end())
    if value and near(r"""["']? *\|""").match(data, value.after):
        yield value.find(data, PASSWORD)
