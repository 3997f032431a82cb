"""The tree of a script."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class Text(NamedTuple):
    text: str
    quoted: bool = False


class Variable(NamedTuple):
    name: str
    source: str
    quoted: bool


class Substitution(NamedTuple):
    """`$(...)`, backquotes, `<(...)` or `>(...)`."""

    script: Node
    source: str
    quoted: bool


class Computed(NamedTuple):
    """Arithmetic, an array, or `${...}` with an operator. Each can run what a variable holds."""

    inside: Word
    source: str


Part = Text | Variable | Substitution | Computed
Word = tuple[Part, ...]


@dataclass
class Redirect:
    descriptor: str
    operator: str
    word: Word
    """The file, or the text of a here-string or here-document."""


@dataclass
class Simple:
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)


class Sequence(NamedTuple):
    steps: list[Node]


class Chain(NamedTuple):
    """Commands joined by `&&` and `||`."""

    first: Node
    rest: list[tuple[str, Node]]


class Pipeline(NamedTuple):
    stages: list[Node]


class Subshell(NamedTuple):
    body: Node


class Negated(NamedTuple):
    body: Node


class Redirected(NamedTuple):
    body: Node
    redirects: list[Redirect]


class If(NamedTuple):
    branches: list[tuple[Node, Node]]
    otherwise: Node


class While(NamedTuple):
    """Or `until`."""

    condition: Node
    body: Node


class For(NamedTuple):
    name: str
    words: list[Word]
    body: Node


class Case(NamedTuple):
    words: list[Word]
    """The subject, and every pattern."""
    bodies: list[Node]


class Function(NamedTuple):
    name: str
    body: Node


Node = (
    Simple
    | Sequence
    | Chain
    | Pipeline
    | Subshell
    | Negated
    | Redirected
    | If
    | While
    | For
    | Case
    | Function
)


@dataclass
class Token:
    """A simple command, an operator, or a reserved word with the words that belong to it."""

    spelling: str
    """What the grammar sees of it."""
    held: Simple = field(default_factory=Simple)
    """Its words. The token that closes a compound command holds that command's redirections."""
    negated: bool = False


COMMAND = "c"
PATTERN = "p )"
FUNCTION = "f ( )"


def bare(word: Word) -> str:
    """The word's text if nothing in it is quoted or expanded, as a reserved word must be."""
    match word:
        case (Text(text, False),):
            return text
    return ""
