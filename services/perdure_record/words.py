"""What the index knows of a text: each ASCII word, with the first two characters of the next.

With words alone, a phrase of common ones would be looked for in every entry. Whole pairs would be
many times as many, and could not serve for a phrase whose last word is unfinished. Other scripts
are not indexed, since not all of them mark where a word begins.
"""

import re
import string
from collections.abc import Iterable
from itertools import pairwise
from operator import itemgetter

BETWEEN_FIELDS = "\x01"

_KEPT = (string.ascii_lowercase + string.digits + BETWEEN_FIELDS).encode()
_SPACED = bytes(byte if byte in _KEPT else ord(" ") for byte in range(256))
_WORD_CHARS = 24
_start_of = itemgetter(slice(2))
_ENDS_IN_A_WORD = re.compile(r"[a-z0-9]\Z")


def fold(text: str) -> str:
    return text.casefold().replace("\0", "\ufffd")


def terms_in(folded: Iterable[str]) -> str:
    """Those of some entries' texts, each once, with commas between them."""
    fields = set(BETWEEN_FIELDS.join(folded).split(BETWEEN_FIELDS))
    words = _words(f" {BETWEEN_FIELDS} ".join([*fields, ""]))
    pairs = zip(words, map(_start_of, words[1:]), strict=False)
    return b",".join(set(map(b" ".join, pairs))).decode()


def prefixes_for(folded: str) -> list[str]:
    """Each begins a term of any entry that holds this text. The last may begin very many."""
    words = [word.decode() for word in _words(folded.replace(BETWEEN_FIELDS, " "))]
    if not words or BETWEEN_FIELDS in folded:
        return words
    pairs = [f"{word} {following[:2]}" for word, following in pairwise(words)]
    return [*pairs, words[-1] if _ENDS_IN_A_WORD.search(folded) else f"{words[-1]} "]


def _words(text: str) -> list[bytes]:
    words = text.encode().translate(_SPACED).split()
    is_short = max(map(len, words), default=0) <= _WORD_CHARS
    return words if is_short else [word[:_WORD_CHARS] for word in words]
