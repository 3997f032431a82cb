"""Redaction by pattern beside Presidio's pattern recognizers, on the same text, by CPU time.

Presidio runs four of them and no language model, which would be most of its time, and replaces
nothing. perdure looks for the same four kinds, for phone numbers and for secrets, and replaces.
"""

import json
import subprocess
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, figure, scaled
from benchmarks.peers import install
from perdure_gate.redaction import Redactor

_PIECE_BYTES = 10_000


def prepare() -> dict[str, str]:
    install.python("presidio")
    return {"Presidio": install.pins("presidio")["presidio_analyzer"]}


def figures(scale: float) -> Iterator[Figure]:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    source = "".join(file.read_text(errors="replace") for file in files)
    size = scaled(400_000, scale, _PIECE_BYTES)
    texts = [source[at : at + _PIECE_BYTES] for at in range(0, size, _PIECE_BYTES)]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    command = [install.python("presidio"), Path(install.__file__).parent / "apps/with_presidio.py"]
    redactor, ours, theirs = Redactor("key"), [], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as presidio:
        for _ in range(4):  # In the first, both compile their patterns.
            presidio.stdin.write(json.dumps(texts).encode() + b"\n")
            presidio.stdin.flush()
            theirs.append(megabytes / float(presidio.stdout.readline()))
            began = time.process_time()
            for text in texts:
                redactor.text(text)
            ours.append(megabytes / (time.process_time() - began))
    name = "Python's source, in pieces of 10 KB"
    yield figure(name, ours[1:], "MB/s", beside={"Presidio's patterns": theirs[1:]})
