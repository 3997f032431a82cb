"""Brace expansion: `a{b,c}` and `{1..3}`."""

import re

from perdure_contracts import limits
from perdure_gate.shell.findings import Findings
from perdure_gate.shell.syntax import Text, Word, bare

_OPEN, _COMMA, _CLOSE = Text("{"), Text(","), Text("}")
_NUMBERS = re.compile(r"(0|[1-9][0-9]{0,8})\.\.(0|[1-9][0-9]{0,8})")
_LETTERS = re.compile(r"[a-z]\.\.[a-z]|[A-Z]\.\.[A-Z]")


class _TooMany(Exception):
    pass


def expand_braces(word: Word, found: Findings) -> list[Word]:
    """Sequences that give too many words, or have a rare form, stay and make the call opaque."""
    if not any(isinstance(part, Text) and not part.quoted and "{" in part.text for part in word):
        return [word]
    pieces: Word = ()
    for part in word:
        if isinstance(part, Text) and not part.quoted:
            found.spend(sum(map(part.text.count, "{,}")))
            pieces += tuple(Text(text) for text in re.split("([{,}])", part.text) if text)
        else:
            pieces += (part,)
        found.spend(len(pieces) // 8)
    try:
        words = _expand(pieces, found, sequences=True)
    except _TooMany:
        words = _expand(pieces, found, sequences=False)
    return [word] if words == [pieces] else words


def _expand(pieces: Word, found: Findings, *, sequences: bool) -> list[Word]:
    for start, piece in enumerate(pieces):
        if piece != _OPEN or (start == 0 and pieces[1:2] == (_CLOSE,)):
            continue
        found.spend(len(pieces))
        if group := _group(pieces, start, found, sequences=sequences):
            choices, end = group
            with found.deeper():
                middles = [w for each in choices for w in _expand(each, found, sequences=sequences)]
                tails = _expand(pieces[end:], found, sequences=sequences)
            if sequences and len(middles) * len(tails) > limits.SHELL_BRACE_WORDS:
                raise _TooMany
            longest = start + max(map(len, middles)) + max(map(len, tails))
            found.spend(len(middles) * len(tails) * (1 + longest // 16))
            return [pieces[:start] + middle + tail for middle in middles for tail in tails]
    return [pieces]


def _group(
    pieces: Word, start: int, found: Findings, *, sequences: bool
) -> tuple[list[Word], int] | None:
    """The choices in the braces that open at `start`, and where they end."""
    choices: list[Word] = []
    depth, begun, dots = 0, start + 1, False
    for at in range(start + 1, len(pieces)):
        piece = pieces[at]
        if piece == _OPEN:
            depth += 1
        elif depth:
            depth -= piece == _CLOSE
        elif piece == _COMMA:
            choices.append(pieces[begun:at])
            begun = at + 1
        elif piece == _CLOSE and choices:
            return [*choices, pieces[begun:at]], at + 1
        elif piece == _CLOSE and dots:
            if sequences and (sequence := _sequence(bare(pieces[begun:at]))):
                return sequence, at + 1
            found.opaque = True
            return None
        else:
            dots |= ".." in bare((piece,))
    return None


def _sequence(text: str) -> list[Word]:
    if numbers := _NUMBERS.fullmatch(text):
        first, last = int(numbers[1]), int(numbers[2])
    elif _LETTERS.fullmatch(text):
        first, last = ord(text[0]), ord(text[-1])
    else:
        return []
    if abs(last - first) >= limits.SHELL_BRACE_WORDS:
        return []
    step = 1 if first <= last else -1
    return [(Text(str(n) if numbers else chr(n)),) for n in range(first, last + step, step)]
