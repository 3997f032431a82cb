"""Each side's finds in some texts, with the processor time that they took."""

import json
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.detection.samples import PRESIDIO_CLASSES, Mark
from perdure_gate.redaction import PLACEHOLDER, Redactor, Span
from perdure_redaction.tagging import Tagger, read

# Any other kind is a secret.
_CLASSES = {
    **{kind: kind for kind in ("name", "place", "email", "phone", "iban")},
    "address": "place",
    "card_number": "card",
    "us_ssn": "ssn",
}


class Finds(NamedTuple):
    marks: list[list[Mark]]
    seconds: float


def perdure(texts: list[str], model: Tagger | None) -> Finds:
    """As the record does it: patterns first, and then the model on what they leave."""
    redactor, began = Redactor("a key for the benchmark"), time.process_time()
    cleaned = [redactor.text(text).value for text in texts]
    if model:
        steps = read(sorted(set(cleaned), key=len), model)
        names = {text: found for step in steps for text, found in step.finished.items()}
        spans = ([Span(*name) for name in names[text]] for text in cleaned)
        cleaned = [redactor.replace(*each).value for each in zip(cleaned, spans, strict=True)]
    seconds = time.process_time() - began
    return Finds([_replaced(*pair) for pair in zip(texts, cleaned, strict=True)], seconds)


def _replaced(text: str, cleaned: str) -> list[Mark]:
    """What is gone from the text, told from the output alone."""
    pattern, at, kinds = "", 0, []
    for placeholder in PLACEHOLDER.finditer(cleaned):
        pattern += re.escape(cleaned[at : placeholder.start()]) + "(.+?)"
        kinds.append(placeholder[1])
        at = placeholder.end()
    aligned = re.fullmatch(pattern + re.escape(cleaned[at:]), text, re.DOTALL)
    assert aligned, "Redaction changed something that it did not replace."
    return [Mark(*aligned.span(n), _CLASSES.get(kind, "secret")) for n, kind in enumerate(kinds, 1)]


def presidio(texts: list[str], python: Path) -> Finds:
    """Its default engine, asked for the entities that both sides know, with no threshold."""
    asked = json.dumps({"texts": texts, "entities": list(PRESIDIO_CLASSES)})
    command = [python, Path(__file__).with_name("with_presidio.py")]
    ran = subprocess.run(command, input=asked, stdout=subprocess.PIPE, text=True, check=True)
    found = json.loads(ran.stdout)
    marks = [[Mark(a, b, PRESIDIO_CLASSES[kind]) for a, b, kind in one] for one in found["spans"]]
    return Finds(marks, found["seconds"])
