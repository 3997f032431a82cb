"""Passwords on the command lines of programs that take one without naming it."""

from collections.abc import Iterator

from perdure_contracts import limits
from perdure_gate.redaction import values
from perdure_gate.redaction.finders import Finder, near
from perdure_gate.redaction.finds import PASSWORD, SECRET, WALL, Find
from perdure_gate.redaction.values import value_at

_GAP = r"""(?: +(?:\\\r?\n *)?|["'], ?["']?)"""
"""Between the words of a command, whether it is a line or a list."""
_WORDS = (
    r"""(?>[^\n\0|;&"'\\]++|(?<=[ =])(?:"[^"\n\0]*+"{0}|'[^'\n\0]*+')"""
    r"""|\\\r?\n|\\[\\"]|\\(?!n)|'|"{0})*+"""
)
_REST, _REST_IN_JSON = _WORDS.format(""), _WORDS.format("(?!:)")
"""Of a command: past continued lines and whatever is in quotes, but in JSON not past a key."""
_OPENS_STRING = r"""(?:"[:,] ?|[\[\\])"\Z"""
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
    yield from (_Command(program, option) for program, option in _COMMANDS)
    piped = rf"\becho [^\n\x00|]+\|[^\n\x00|;&]*(?:{_READS_PASSWORD})"
    yield Finder(piped, _piped, cue=_READS_PASSWORD, is_long=True)


class _Command(Finder):
    """Reads a command to its end, however far, and goes on from there: no part is read twice."""

    def __init__(self, program: str, option: str) -> None:
        self._option = rf"""[ \t"']{option}"""
        super().__init__(rf"""\b(?:{program})(?:\.exe)?(?: |["'],)""", self._passwords)

    def _visit(self, data: bytes, start: int, end: int, finds: list[Find]) -> int:
        at, grammar = end - 1, near(_REST_IN_JSON if _is_in_json(data, start) else _REST)
        while rest := grammar.match(data, at):
            finds += self._passwords(data, *rest.span())
            # An option's value, such as a request's body, may have many lines.
            opened = near(_OPEN_VALUE).search(data, *rest.span())
            if not opened or not (value := near(_WHOLE_VALUE).match(data, opened.start())):
                break
            if inner := near(self.pattern).search(data, rest.end(), value.end()):
                finds += self._passwords(data, inner.end() - 1, value.end())
            at = value.end()
        assert rest
        return max(end, rest.end())

    def _passwords(self, data: bytes, start: int, end: int) -> Iterator[Find]:
        while match := near(self._option).search(data, start, end):
            start = match.end()
            value = value_at(data, start - (data[start - 1] in b"\"'"))
            if value and not value.text.startswith((b"-", b",")):
                yield (find := value.find(data, PASSWORD))
                start = start if value.is_quoted else max(start, find.end)
            elif match.lastgroup and values.is_random(user := match["user"]) and b"$" not in user:
                yield Find(*match.span("user"), SECRET)  # Some APIs take their key as the user.


def _is_in_json(data: bytes, at: int) -> bool:
    """By the last quote before it on its line."""
    quote = data.rfind(b'"', max(0, at - limits.REDACTION_BEHIND_BYTES), at)
    opens = quote > 0 and near(_OPENS_STRING).search(data, max(0, quote - 3), quote + 1)
    return bool(opens) and data.find(b"\n", quote, at) < 0 and data.find(WALL, quote, at) < 0


def _piped(data: bytes, start: int, end: int) -> Iterator[Find]:
    """The first `echo` may be another command's, and the last may be a word of the password."""
    account = r"""(?:["']?[\w.-]++:(?=.*chpasswd))?"""
    for echo in sorted({start, data.rfind(b"echo ", start, data.index(b"|", start))}):
        before = near(rf"echo ++(?:-n ++)?{account}").match(data, echo, end)
        assert before
        if value := value_at(data, before.end()):
            find = value.find(data, PASSWORD)
            if near(r"""["']? *\|""").match(data, max(value.after, find.end)):
                yield find
