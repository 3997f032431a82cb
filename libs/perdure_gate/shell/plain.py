"""Reads plain scripts, as most are, for a fraction of what `tokens` and `grammar` take.

A plain script is simple commands joined by `|`, `&&`, `||`, `;` and line ends, with no expansion
that begins with `$` or a backquote, and no backslash outside single quotes. It gets the very tree
that the full reader would give it. Anything else is left to that reader.
"""

import re

from perdure_contracts import limits
from perdure_gate.shell.syntax import Chain, Node, Pipeline, Redirect, Sequence, Simple, Text, Word
from perdure_gate.shell.words import joined_parts

_BARE = r"""[^ \t\n|&;()<>\\'"$`]"""
_WORD = rf"""(?!#)(?>{_BARE}++|'[^']*+'|"[^"\\$`]*+")++(?![<>])"""
_REDIRECT = r"([0-9]?)(>>|>&(?![ \t]*-)|>|<)[ \t]*+"
_TOKEN = re.compile(rf"[ \t]*+(?:(&&|\|\|?|[;\n])|(?:{_REDIRECT})?({_WORD})|(.))", re.DOTALL)
_PART = re.compile(rf"""({_BARE}+)|'([^']*)'|"([^"]*)\"""")
_SIGNLESS = re.compile(r"[\w ./=:@%+,-]++", re.ASCII)
_RESERVED = {
    *("if", "then", "elif", "else", "fi", "while", "until", "for", "select", "do", "done"),
    *("case", "esac", "function", "{", "}", "[[", "!", "time", "coproc"),
}


def lone_command(text: str) -> list[str]:
    """Its words, if it is one command with no sign that means anything to a shell."""
    words = (
        text.split() if len(text) <= limits.PLAIN_SHELL_CHARS and _SIGNLESS.fullmatch(text) else []
    )
    return [] if words and words[0] in _RESERVED else words


def parse_plain(text: str) -> Node | None:
    if len(text) > limits.PLAIN_SHELL_CHARS:
        return None
    steps: list[Node] = []
    links: list[tuple[str, Node]] = []
    stages: list[Node] = []
    joint, command = "", None
    for operator, descriptor, arrow, word, other in _TOKEN.findall(text.rstrip(" \t\n") + "\n"):
        if other or (command is None and (arrow or not word or word in _RESERVED)):
            return None
        if command is None:
            command = Simple([_word(word)], [])
        elif arrow:
            command.redirects.append(Redirect(descriptor, arrow, _word(word)))
        elif word:
            command.words.append(_word(word))
        else:
            stages.append(command)
            command = None
            if operator != "|":
                links.append((joint, Pipeline(stages) if len(stages) > 1 else stages[0]))
                joint, stages = operator, []
            if operator in (";", "\n"):
                steps.append(Chain(links[0][1], links[1:]) if len(links) > 1 else links[0][1])
                links = []
    return Sequence(steps) if len(steps) > 1 else steps[0]


def _word(text: str) -> Word:
    if "'" not in text and '"' not in text:
        return (Text(text),)
    return joined_parts([Text(a or b or c, not a) for a, b, c in _PART.findall(text)])
