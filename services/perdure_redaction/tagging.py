"""From a model's labels, window by window, to the names in whole texts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from perdure_contracts.models_api import Name, NameKind
from perdure_gate.redaction import PLACEHOLDER
from perdure_redaction.addresses import with_addresses
from perdure_redaction.windows import Tokenizing, Window, windows

KINDS: dict[str, NameKind] = {
    **dict.fromkeys(("PER", "PERSON", "GIVENNAME", "SURNAME", "FIRSTNAME", "LASTNAME"), "name"),
    **dict.fromkeys(("LOC", "LOCATION", "GPE", "CITY"), "place"),
    **dict.fromkeys(("ADDRESS", "STREET", "STREET_ADDRESS", "BUILDINGNUM", "ZIPCODE"), "address"),
}
"""By label, without its `B-` or `I-`. Others, such as organisations, are left in the text."""

# In JSON, a name at the start of a line would be read as `nAda`. A placeholder only costs tokens.
_NOT_PROSE = re.compile(rf"\\[\\nrt]|{PLACEHOLDER.pattern}")
_BETWEEN_WORDS = re.compile(r"\.? ?|[-'\u2019]")


class Tagger(Tokenizing, Protocol):
    def tag(self, texts: Sequence[str]) -> list[list[Name]]:
        """For each text, the words that are of one of the `KINDS`."""


class Step(NamedTuple):
    """One run of the model."""

    finished: dict[str, list[Name]]
    chars: int
    windows: int


def kind_of(label: str) -> NameKind | None:
    return KINDS.get(re.sub(r"^[A-Z]-", "", label.upper()))


def read(texts: Iterable[str], model: Tagger) -> Iterator[Step]:
    """Short texts share a run, but never a window, so none changes what is found in another."""
    words: list[Name] = []
    for batch in _batches(texts, model):
        pieces = [prose[window.start : window.end] for _, prose, window in batch]
        finished = {}
        for (text, prose, window), tagged in zip(batch, model.tag(pieces), strict=True):
            placed = (Name(a + window.start, b + window.start, kind) for a, b, kind in tagged)
            words += (word for word in placed if word.start in window.own)
            if window.end == len(text):
                finished[text], words = with_addresses(prose, _joined(prose, words)), []
        yield Step(finished, sum(len(window.own) for *_, window in batch), len(batch))


def _batches(texts: Iterable[str], model: Tagger) -> Iterator[list[tuple[str, str, Window]]]:
    batch: list[tuple[str, str, Window]] = []
    longest = 0
    for text in texts:
        prose = _NOT_PROSE.sub(lambda match: " " * len(match[0]), text)
        for window in windows(prose, model):
            # Each is padded to the longest.
            longest = max(longest, window.tokens, 1)
            if batch and longest * (len(batch) + 1) > model.room:
                yield batch
                batch, longest = [], window.tokens
            batch.append((text, prose, window))
    if batch:
        yield batch


def _joined(text: str, words: Iterable[Name]) -> list[Name]:
    names: list[Name] = []
    for word in words:
        last = names[-1] if names else None
        if last and last.kind == word.kind and _BETWEEN_WORDS.fullmatch(text, last.end, word.start):
            names[-1] = last._replace(end=word.end)
        elif _may_begin(text[word.start : word.end], word.kind):
            names.append(word)
    return [name for name in names if name.end - name.start > 1]


def _may_begin(word: str, kind: NameKind) -> bool:
    """A model that knows prose sees names in hashes and punctuation."""
    return kind == "address" or (word[:1].isalpha() and not any(map(str.isdigit, word)))
