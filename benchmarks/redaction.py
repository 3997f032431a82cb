"""How fast patterns redact ordinary text, small values and hostile text. All times are CPU time.

The texts are those that this Python has: its standard library, and its packages' READMEs. The
baseline runs the same RE2 patterns one by one over the whole text, and only counts their matches.
"""

import argparse
import json
import random
import subprocess
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import re2

from perdure_gate.redaction import PLACEHOLDER, Redactor
from perdure_gate.redaction.finders import options
from perdure_gate.redaction.search import built_in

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
    "authorization:",
    "key: |\n ",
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


def ordinary(redactor: Redactor, size: int) -> None:
    chance = random.Random(0)
    patterns = {f"own{number}": rf"\bOWN{number}-\d{{6}}\b" for number in range(20)}
    busy = Redactor("key", patterns, [chance.randbytes(16).hex() for _ in range(100)])
    for name, text in corpora(size).items():
        data = text.encode()
        ours, with_own = (len(data) / seconds(r.text, text, rounds=3) for r in (redactor, busy))
        base = len(data[:500_000]) / seconds(one_by_one, data[:500_000], rounds=2)
        found = Counter(match[1] for match in PLACEHOLDER.finditer(redactor.text(text).value))
        print(
            f"{name}, {len(data) / 1e6:.1f} MB: {ours / 1e6:.0f} MB/s, {ours / base:.0f} times the "
            f"{base / 1e6:.1f} of one by one; {with_own / 1e6:.0f} with 20 patterns and 100 "
            f"secrets. Replaced: {dict(found)}"
        )


def small(redactor: Redactor) -> None:
    with_secret = ENTRY | {"args": {"command": "PGPASSWORD=hunter2 psql"}}
    for name, entry in (("nothing to replace", ENTRY), ("a password", with_secret)):
        taken = seconds(lambda each: [redactor.value(each) for _ in range(1000)], entry, rounds=3)
        print(f"A value of {len(json.dumps(entry))} bytes with {name}: {taken * 1000:.0f} µs")
    first = subprocess.check_output([sys.executable, "-c", FIRST_USE])
    print(f"Import and first use: {float(first) * 1000:.0f} ms")


def hostile(redactor: Redactor, size: int) -> None:
    for unit in HOSTILE:
        short, long = (
            seconds(redactor.text, unit * (length // len(unit))) for length in (size // 4, size)
        )
        print(
            f"{unit!r} repeated: {size / long / 1e6:.2f} MB/s; "
            f"4 times the text, {long / short:.1f} times the time"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bytes", type=int, default=4_000_000)
    parser.add_argument("--hostile-bytes", type=int, default=80_000)
    chosen, redactor = parser.parse_args(), Redactor("key")
    ordinary(redactor, chosen.bytes)
    small(redactor)
    hostile(redactor, chosen.hostile_bytes)


if __name__ == "__main__":
    main()
