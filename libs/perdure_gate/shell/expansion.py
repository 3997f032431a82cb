"""Turns words into the values that a program receives."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from perdure_gate.shell.braces import expand_braces
from perdure_gate.shell.findings import Findings
from perdure_gate.shell.state import State, Value
from perdure_gate.shell.syntax import Computed, Node, Part, Substitution, Text, Variable, Word, bare

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=", re.ASCII)
_TILDE = re.compile(r"~[^/:]*")
_TILDES_IN_ASSIGNMENT = re.compile(r"(?<=:)~[^/:]*")
_TILDE_VARIABLES = {"~": "HOME", "~+": "PWD", "~-": "OLDPWD"}
_WILDCARD = re.compile(r"[*?[]")
_EXPANDS = re.compile(r"[*?[{~]")
_SPACE = re.compile(r"[ \t\n]+")


class _Piece(NamedTuple):
    value: Value
    quoted: bool = True


def assigned_name(word: Word) -> re.Match[str] | None:
    first = word[0] if word else None
    return ASSIGNMENT.match(first.text) if isinstance(first, Text) and not first.quoted else None


def literals(words: list[Word]) -> list[str]:
    """Their texts if each stands for just that, and otherwise none."""
    texts = []
    for word in words:
        if len(word) != 1 or type(part := word[0]) is not Text:
            return []
        if not part.quoted and _EXPANDS.search(part.text):
            return []
        texts.append(part.text)
    return texts


class Expander:
    """`output_of` follows a substitution's script, and gives what it prints if that is known."""

    def __init__(
        self, state: State, found: Findings, output_of: Callable[[Node, State], Value | None]
    ) -> None:
        self.state = state
        self.found = found
        self.output_of = output_of

    def values(self, word: Word) -> list[Value]:
        """With braces expanded, and split where a variable is not quoted."""
        if texts := literals([word]):
            self.found.spend(chars=len(texts[0]))
            return [Value(texts[0])]
        values = []
        words = expand_braces(word, self.found)
        if len(words) > 1 and any("~" in part.text for part in word if isinstance(part, Text)):
            self.found.opaque |= bool(assigned_name(word))
        for each in words:
            field: list[_Piece] = []
            for piece in self._pieces(each, split=True):
                if piece:
                    field.append(piece)
                elif field:
                    values.append(self._join(field))
                    field = []
            if field:
                values.append(self._join(field))
        return values

    def value(self, word: Word) -> Value:
        """As one value, the way that an assignment or a here-document takes it."""
        pieces = self._pieces(word, split=False)
        return self._join([_Piece(piece.value) for piece in pieces if piece])

    def _join(self, pieces: list[_Piece]) -> Value:
        text = "".join(piece.value.text for piece in pieces)
        self.found.spend(len(pieces), chars=len(text))
        at, last_bracket, wildcard = 0, text.rfind("]"), None
        for value, quoted in pieces:
            marks = [] if quoted else _WILDCARD.finditer(value.text)
            live = (m.start() for m in marks if m[0] != "[" or at + m.start() < last_bracket)
            first = next(live, None) if value.wildcard is None else value.wildcard
            if first is not None:
                wildcard = at + first
                break
            at += len(value.text)
        if wildcard is not None and "://" in text[:wildcard]:
            wildcard = None
        return Value(text, all(piece.value.known for piece in pieces), wildcard)

    def _pieces(self, word: Word, *, split: bool) -> Iterator[_Piece | None]:
        """A None marks where one field ends and the next begins."""
        for index, part in enumerate(word):
            if isinstance(part, Text):
                yield from self._text(word, index, part)
            elif isinstance(part, Variable) and part.name == "@" and split:
                yield from self._arguments(part)
            else:
                quoted = isinstance(part, Computed) or part.quoted or not split
                yield from self._split(self._expand(part), quoted)

    def _split(self, value: Value, quoted: bool) -> Iterator[_Piece | None]:
        self.found.spend(chars=len(value.text))
        if quoted or not value.exact:
            yield _Piece(value)
            return
        for index, text in enumerate(_SPACE.split(value.text)):
            if index:
                yield None
            if text:
                yield _Piece(Value(text), quoted=False)

    def _arguments(self, part: Variable) -> Iterator[_Piece | None]:
        count = self.state.get("#")
        if count is None:
            yield _Piece(Value(part.source, known=False))
            return
        for number in range(1, int(count.text) + 1):
            if number > 1:
                yield None
            yield from self._split(self._variable(str(number), part.source), part.quoted)

    def _text(self, word: Word, index: int, part: Text) -> Iterator[_Piece]:
        text, at = part.text, 0
        if not part.quoted and "~" in text:
            self.found.spend(text.count("~"))
            for begin, end in _tildes(word, index, text):
                tilde = text[begin:end]
                value = self._variable(_TILDE_VARIABLES.get(tilde, ""), tilde)
                if end == len(text) and not _ends_a_tilde(word[index + 1 :]):
                    value = Value(tilde, known=False)
                yield _Piece(Value(text[at:begin]), quoted=False)
                yield _Piece(value)
                at = end
        yield _Piece(Value(text[at:]), part.quoted)

    def _variable(self, name: str, source: str) -> Value:
        return self.state.get(name) or Value(source, known=False)

    def _expand(self, part: Part) -> Value:
        match part:
            case Variable(name, source):
                return self._variable(name, source)
            case Substitution(script, source):
                output = self.output_of(script, self.state)
                if source[0] in "<>":
                    return Value("/dev/fd/63")
                if output and output.exact:
                    return Value(output.text.rstrip("\n"))
            case Computed(inside):
                self.found.opaque = True
                with self.found.deeper():
                    self.value(inside)
            case Text(text):
                return Value(text)
        return Value(part.source, known=False)


def _tildes(word: Word, index: int, text: str) -> list[tuple[int, int]]:
    """Those at the start of a word and, in an assignment, after the `=` and each `:`."""
    assignment = assigned_name(word)
    first = _TILDE.match(text, assignment.end() if assignment else 0) if index == 0 else None
    others = _TILDES_IN_ASSIGNMENT.finditer(text) if assignment else ()
    return [tilde.span() for tilde in (first, *others) if tilde]


def _ends_a_tilde(rest: Word) -> bool:
    return not rest or bare(rest[:1]).startswith("/")
