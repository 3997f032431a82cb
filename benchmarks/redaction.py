"""How fast patterns redact ordinary text, small values and hostile text. All times are CPU time.

The texts are those that this Python has: its standard library, and its packages' READMEs. The
baseline runs the same RE2 patterns one by one over the whole text, and only counts their matches.
"""

import json
import random
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import re2

from benchmarks.figures import TENFOLD, Figure, Samples, at_least, figure, growth, scaled
from perdure_gate.redaction import Redactor
from perdure_gate.redaction.finders import options
from perdure_gate.redaction.search import built_in

ROUNDS = 7
HOSTILE = (
    "token=",
    'password="',
    "-eyJaaaaaaaaaaaa",
    "a@a.",
    "4111 ",
    "+2",
    "\\",
    "://a:",
    "-----BEGIN " + "PRIVATE KEY-----",
    "mysql ",
    "curl -u ",
    "echo a|",
    "pwd>a",
    "cookie:a=",
    "cookie:a=b " * 700 + ";",
    "curl -d ' ",
    "authorization:",
    "key: |\n ",
    "password: | #",
    "curl -d '\n' ",
    "login a ",
    '["a@b.cc\\n",',
)
ENTRY = {
    "source": "hook",
    "session": {"id": "5f0c7a52-9d3e-4b1a-8c55-0e6f2a7b9d41"},
    "tool": {"name": "Bash", "kind": "shell"},
    "args": {"command": "git log --oneline -5 && pytest -q tests/unit", "description": "Run tests"},
    "cwd": "/home/ann/project",
    "verdict": {"action": "allow", "revision": 12},
}
FIRST_USE = """
import time
began = time.process_time()
from perdure_gate.redaction import Redactor
Redactor("key").text("ls -l")
print(time.process_time() - began)
"""


def seconds(work: Callable[..., object], *args: object, rounds: int = 1) -> float:
    times = []
    for _ in range(rounds):
        began = time.process_time()
        work(*args)
        times.append(time.process_time() - began)
    return min(times)


def gathered(files: Iterable[Path], size: int) -> str:
    texts, total = [], 0
    for file in sorted(files):
        texts.append(file.read_text(errors="replace"))
        if (total := total + len(texts[-1])) >= size:
            break
    return "".join(texts)


def corpora(size: int) -> dict[str, str]:
    code = gathered(Path(sysconfig.get_path("stdlib")).glob("*.py"), size)
    prose = gathered(Path(sysconfig.get_path("purelib")).glob("*.dist-info/METADATA"), size)
    parts = (code[at : at + 2000] for at in range(0, len(code), 2000))
    return {
        "Python source": code,
        "READMEs": prose,
        "That source in JSON Lines": "\n".join(json.dumps(ENTRY | {"text": p}) for p in parts),
    }


def one_by_one(data: bytes) -> int:
    patterns = (re2.compile(finder.pattern.encode(), options()) for finder in built_in().finders)
    return sum(1 for pattern in patterns for _ in pattern.finditer(data))


def speeds(redactor: Redactor, text: str) -> list[float]:
    return [len(text.encode()) / 1e6 / seconds(redactor.text, text) for _ in range(ROUNDS)]


def ordinary(redactor: Redactor, size: int) -> Iterator[Figure]:
    chance = random.Random(0)
    patterns = {f"own{number}": rf"\bOWN{number}-\d{{6}}\b" for number in range(20)}
    busy = Redactor("key", patterns, [chance.randbytes(16).hex() for _ in range(100)])
    for name, text in corpora(size).items():
        sample = text.encode()[: size // TENFOLD]
        beside: dict[str, Samples] = {
            "The same patterns one by one": len(sample)
            / 1e6
            / seconds(one_by_one, sample, rounds=2),
            "With 20 patterns and 100 stored secrets": speeds(busy, text),
        }
        yield figure(name, speeds(redactor, text), "MB/s", at_least(50), beside)
    once, tenfold = (seconds(redactor.text, text * times, rounds=2) for times in (1, TENFOLD))
    yield growth("Time for JSON Lines", once, tenfold)


def small(redactor: Redactor) -> Iterator[Figure]:
    for name, command in (
        ("nothing to replace", "ls"),
        ("escapes", 'git commit -m "Mend it"'),
        ("a password", "PGPASSWORD=hunter2 psql"),
    ):
        texts = [json.dumps(ENTRY | {"args": {"command": f"{command} {n}"}}) for n in range(1000)]
        times = [seconds(list, map(redactor.json, texts)) * 1000 for _ in range(ROUNDS)]
        yield figure(f"{len(texts[0])} bytes of JSON with {name}", times, "µs")
    first = subprocess.check_output([sys.executable, "-c", FIRST_USE])
    yield figure("Import and first use", float(first) * 1000, "ms")


def hostile(redactor: Redactor, size: int) -> Iterator[Figure]:
    texts = [unit * (size // TENFOLD // len(unit) or 1) for unit in HOSTILE]
    once, tenfold = (
        [seconds(redactor.text, text * times, rounds=3) for text in texts] for times in (1, TENFOLD)
    )
    yield figure("The slowest text of nothing but near misses", size / max(tenfold) / 1e6, "MB/s")
    worst = max(zip(once, tenfold, strict=True), key=lambda pair: pair[1] / pair[0])
    yield growth("Time for the one of them that grows most", *worst)


def figures(scale: float) -> Iterator[Figure]:
    redactor = Redactor("key")
    yield from ordinary(redactor, scaled(3_000_000, scale))
    yield from small(redactor)
    yield from hostile(redactor, scaled(80_000, scale, 10_000))
