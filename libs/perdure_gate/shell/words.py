"""Reads one word: its quoting, its variables and its substitutions."""

import re
from abc import ABC, abstractmethod
from itertools import groupby

from perdure_gate.shell.findings import Findings
from perdure_gate.shell.syntax import Computed, Node, Part, Substitution, Text, Variable, Word

_PLAIN = re.compile(r"""[^ \t\n|&;()<>\\'"$`]+""")
_PLAIN_IN_QUOTES = re.compile(r"""[^\\"$`}]+|["}]""")
_VARIABLE = re.compile(
    r"\$(?:([A-Za-z_]\w*|[\d@*#?$!-])|\{([A-Za-z_]\w*|\d+|[@*#?$!-])(?::\?[\w ]*)?\})", re.ASCII
)
_BACKQUOTED = re.compile(r"`((?>[^`\\]|\\.)*+)`", re.DOTALL)
_ANSI_QUOTED = re.compile(r"\$'((?>[^'\\]|\\.)*+)'", re.DOTALL)
_ANSI_ESCAPE = re.compile(
    r"\\(?:([0-7]{1,3})|(x[\da-fA-F]{1,2}|u[\da-fA-F]{1,4}|U[\da-fA-F]{1,8})|(.))",
    re.DOTALL | re.ASCII,
)
_ANSI_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_BRACKETS = re.compile(r"[][()]")


class WordReader(ABC):
    """A fault in the text makes the call opaque, and reading goes on: bash runs what came first."""

    def __init__(self, text: str, found: Findings) -> None:
        self.text = text
        self.at = 0
        self.found = found

    @abstractmethod
    def script(self, *, nested: bool = False) -> Node:
        """Read to the end of the text or, if nested, past the parenthesis that closes it."""

    def sees(self, *starts: str) -> bool:
        return self.text.startswith(starts, self.at)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def word(self) -> Word:
        """Empty where no word begins."""
        parts: list[Part] = []
        while True:
            self.found.spend()
            if plain := self.take(_PLAIN):
                parts.append(Text(plain[0]))
            elif self.sees("\\"):
                escaped = self.text[self.at + 1 : self.at + 2]
                self.at += 1 + len(escaped)
                # At the very end it is kept or dropped, depending on how the text reaches bash.
                self.found.opaque |= not escaped
                if escaped != "\n":
                    parts.append(Text(escaped or "\\", quoted=True))
            elif self.sees("'"):
                parts.append(self._single_quoted())
            elif self.sees('"', '$"'):
                self.at = self.text.index('"', self.at) + 1
                parts += self._quoted(until='"') or [Text("", quoted=True)]
            elif ansi := self.take(_ANSI_QUOTED):
                self.found.spend(ansi[1].count("\\"))
                parts.append(Text(_ANSI_ESCAPE.sub(self._unescape, ansi[1]), quoted=True))
            elif self.sees("$", "`", "<(", ">("):
                parts.append(self._expansion(quoted=False))
            else:
                return joined_parts(parts)

    def document(self, text: str) -> Word:
        """Text in which only `$`, backquotes and backslashes are special."""
        with self.found.deeper():
            return joined_parts(type(self)(text, self.found)._quoted(until=""))

    def arithmetic(self, opening: str) -> Computed | None:
        """Nothing if the parentheses turn out to be those of a subshell inside another."""
        if not self.sees(opening):
            return None
        start, inside = self.at, self.at + len(opening)
        end, depth = len(self.text), 1
        for bracket in _BRACKETS.finditer(self.text, inside):
            self.found.spend()
            depth += 1 if bracket[0] in "([" else -1
            if depth == 0:
                end = bracket.start()
                break
        closing = "]" if opening == "$[" else "))"
        if not self.text.startswith(closing, end):
            # Quotes can hide a parenthesis from the count, and then bash reads it otherwise.
            self.found.opaque |= any(mark in self.text[inside:end] for mark in "'\"\\`[]")
            return None
        self.at = end + len(closing)
        return Computed(self.document(self.text[inside:end]), self.text[start : self.at])

    def _single_quoted(self) -> Text:
        start, end = self.at + 1, self.text.find("'", self.at + 1)
        if end < 0:
            self.found.opaque, end = True, len(self.text)
        self.at = min(end + 1, len(self.text))
        return Text(self.text[start:end], quoted=True)

    def _quoted(self, until: str) -> list[Part]:
        parts: list[Part] = []
        while self.at < len(self.text):
            self.found.spend()
            if self.text[self.at] == until:
                self.at += 1
                return parts
            if plain := self.take(_PLAIN_IN_QUOTES):
                parts.append(Text(plain[0], quoted=True))
            elif self.sees("\\\n"):
                self.at += 2
            elif self.sees("\\$", "\\`", "\\\\", "\\" + (until or "$")):
                parts.append(Text(self.text[self.at + 1], quoted=True))
                self.at += 2
            elif self.sees("\\"):
                parts.append(Text("\\", quoted=True))
                self.at += 1
            else:
                parts.append(self._expansion(quoted=True, escapable=until))
        self.found.opaque |= bool(until)
        return parts

    def _expansion(self, *, quoted: bool, escapable: str = "") -> Part:
        start = self.at
        if variable := self.take(_VARIABLE):
            # Both can lengthen the name, since bash deals with them first.
            if variable[1] and (self.sees("\\\n") or (self.sees("{") and not quoted)):
                self.found.opaque = True
            return Variable(variable[1] or variable[2], variable[0], quoted)
        if computed := self.arithmetic("$((") or self.arithmetic("$["):
            return computed
        with self.found.deeper():
            if self.sees("$(", "<(", ">("):
                self.at += 2
                script = self.script(nested=True)
                return Substitution(script, self.text[start : self.at], quoted)
            if self.sees("${"):
                self.at += 2
                inside = self._quoted(until="}")
                return Computed(tuple(inside), self.text[start : self.at])
            if backquoted := self.take(_BACKQUOTED):
                text = re.sub(rf"\\([$`\\{escapable}])", r"\1", backquoted[1])
                return Substitution(type(self)(text, self.found).script(), backquoted[0], quoted)
        self.found.opaque |= self.sees("`", "$\\\n", "$[")
        self.at += 1
        return Text(self.text[start], quoted=True)

    def _unescape(self, escape: re.Match[str]) -> str:
        octal, hexadecimal, letter = escape.groups()
        if letter:
            self.found.opaque |= letter in "cx"
            return _ANSI_LETTERS.get(letter, escape[0])
        code = int(octal, 8) if octal else int(hexadecimal[1:], 16)
        if 0 < code < 128:
            return chr(code)
        # A zero cuts the word short, and what the rest mean depends on the locale.
        self.found.opaque = True
        return escape[0]


def joined_parts(parts: list[Part]) -> Word:
    """With neighbouring texts of one kind as one."""
    if len(parts) < 2:
        return tuple(parts)
    joined: list[Part] = []
    for quoted, run in groupby(parts, lambda part: part.quoted if isinstance(part, Text) else None):
        if quoted is None:
            joined += run
        else:
            joined.append(Text("".join(p.text for p in run if isinstance(p, Text)), quoted))
    return tuple(joined)
