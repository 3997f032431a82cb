"""The labelled texts."""

import hashlib
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.detection.values import makers
from perdure_cli.servers.locate import cache_folder

_MARK = re.compile("\u2039(\\w*)([:=])(.*?)\u203a")
_ROUNDS = 5
_PACKAGE, _FILE = "presidio-evaluator==0.3.2", "presidio_evaluator-0.3.2/data/synth_dataset_v2.json"
_SHA256 = "ec08a771ba8135314cafb60752b2295212222ba3a4cd75d73811839c699e0012"

PRESIDIO_CLASSES = {
    "PERSON": "name",
    **dict.fromkeys(("LOCATION", "GPE", "STREET_ADDRESS", "ZIP_CODE"), "place"),
    "EMAIL_ADDRESS": "email",
    "PHONE_NUMBER": "phone",
    "CREDIT_CARD": "card",
    "IBAN_CODE": "iban",
    "US_SSN": "ssn",
}


class Mark(NamedTuple):
    start: int
    end: int
    what: str


class Sample(NamedTuple):
    text: str
    marks: list[Mark]


def agent_text() -> list[Sample]:
    """A sample with values to make comes several times, each with new ones."""
    page = Path(__file__).with_name("agent.txt").read_text("utf-8")
    templates = re.sub(r"\A(#.*\n)+", "", page).rstrip("\n").split("\n----\n")
    make = makers(Random(0))

    def filled(template: str) -> Sample:
        text, marks, at = "", [], 0
        for mark in _MARK.finditer(template):
            what, how, given = mark.groups()
            text += template[at : mark.start()]
            value, at = make[given]() if how == "=" else given, mark.end()
            if what:
                marks.append(Mark(len(text), len(text) + len(value), what))
            text += value
        return Sample(text + template[at:], marks)

    def rounds(template: str) -> int:
        """Names are written out, and would count several times over."""
        return _ROUNDS if {how for _, how, _ in _MARK.findall(template)} == {"="} else 1

    return [filled(template) for template in templates for _ in range(rounds(template))]


def synthetic(*, held_out: bool = True) -> list[Sample]:
    """presidio-research's set. Every fifth template is for development, and is never reported."""
    return [
        Sample(each["full_text"], _marks_of(each["spans"]))
        for each in json.loads(_fetched())
        if (each["template_id"] % 5 != 0) == held_out
    ]


def _marks_of(spans: list[dict]) -> list[Mark]:
    """Without dates, ages, organisations and the like, which neither side is asked to find."""
    return [
        Mark(span["start_position"], span["end_position"], what)
        for span in spans
        if (what := PRESIDIO_CLASSES.get(span["entity_type"]))
    ]


def _fetched() -> bytes:
    """It is in that project's source distribution, under its own licences, and not in ours."""
    kept = cache_folder().with_name("benchmarks") / Path(_FILE).name
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            download = ["download", "--quiet", "--no-deps", "--no-binary=presidio-evaluator"]
            subprocess.run(
                [sys.executable, "-m", "pip", *download, "-d", folder, _PACKAGE], check=True
            )
            with tarfile.open(next(Path(folder).iterdir())) as archive:
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_bytes(archive.extractfile(_FILE).read())
    if hashlib.sha256(data := kept.read_bytes()).hexdigest() != _SHA256:
        sys.exit(f"{kept} is not the file that the figures were taken on. Delete it.")
    return data
