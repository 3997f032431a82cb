"""Counting finds against labels. What is redacted under a wrong class is still redacted."""

from typing import NamedTuple

from benchmarks.detection.samples import Mark, Sample


class Tally(NamedTuple):
    labelled: int
    found: int
    false: list[str]
    """The finds that overlap nothing that is labelled."""
    missed: list[str]
    partly: list[str]
    """What was touched, but has a letter or a digit left."""

    def figures(self) -> str:
        """Precision, recall, and recall that counts only what is gone whole."""
        touched = self.labelled - len(self.missed)
        shares = (
            (self.found - len(self.false), self.found),
            (touched, self.labelled),
            (touched - len(self.partly), self.labelled),
        )
        return " / ".join(f"{100 * part / whole:.0f}" if whole else "-" for part, whole in shares)


def tally(what: str, samples: list[Sample], finds: list[list[Mark]]) -> Tally:
    labelled, found, false, missed, partly = 0, 0, [], [], []
    for (text, labels), marks in zip(samples, finds, strict=True):
        sensitive, gone = _offsets(labels), _offsets(marks)
        for mark in (mark for mark in marks if mark.what == what):
            found += 1
            if sensitive.isdisjoint(_offsets([mark])):
                false.append(_shown(text, mark))
        for label in (label for label in labels if label.what == what):
            labelled += 1
            telling = {at for at in _offsets([label]) if text[at].isalnum()}
            if not telling <= gone:
                (partly if telling & gone else missed).append(_shown(text, label))
    return Tally(labelled, found, false, missed, partly)


def _offsets(marks: list[Mark]) -> set[int]:
    return {at for mark in marks for at in range(mark.start, mark.end)}


def _shown(text: str, mark: Mark) -> str:
    start, end, _ = mark
    return repr(f"{text[max(start - 25, 0) : start]}«{text[start:end][:90]}»{text[end : end + 10]}")
