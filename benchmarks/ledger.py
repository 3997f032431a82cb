"""How fast a record is signed and verified, and whether verifying a longer one takes more memory.

Times are CPU time on one core. Half of the entries come from 100 guards, in runs of ten.
"""

import argparse
import multiprocessing
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil

from perdure_ledger import sequencing
from perdure_ledger.exports import header_line, lines_of, open_text
from perdure_ledger.key_files import new_key
from perdure_ledger.sequencing import Draft
from perdure_ledger.signing import signer_of, verifier_of
from perdure_ledger.verifying import verify

GUARDS = 100
RUN = 10


def body(number: int) -> dict[str, Any]:
    """About 800 bytes, shaped like a call and its verdict."""
    call = {
        "id": f"{number:032x}",
        "tool": {"name": "Bash", "kind": "shell", "server": ""},
        "args": {
            "command": f"pytest tests/test_{number}.py -x -q",
            "timeout": 120,
            "why": "x" * 320,
        },
        "actor": {"kind": "coding-agent", "name": "client", "user": "dev", "machine": "laptop-7"},
        "session": {"id": f"{number // 50:032x}", "labels": ["reads-web"]},
        "cwd": "/home/dev/project",
    }
    verdict = {"action": "allow", "rules": ["tests-may-run"], "version": 12, "micros": 41.5}
    return {"kind": "call", "at": 1_800_000_000_000_000 + number, "call": call, "verdict": verdict}


def write(path: Path, size: int) -> tuple[str, str, float]:
    """The entries' lines go to `path`. Returns the key, the header, and the sequencer's seconds."""
    signer = signer_of(new_key())
    signers = [signer_of(new_key()) for _ in range(GUARDS)]
    guards = [sequencing.begin(each, {}).state for each in signers]
    state, first = sequencing.begin(signer, {})
    state, enrolled = sequencing.extend(state, signer, [Draft({}, g.enrolment()) for g in guards])
    spent = 0.0
    with path.open("wb") as file:
        file.writelines(each.line + b"\n" for each in (*first, *enrolled))
        while state.size < size:
            drafts = [Draft(body(state.size + n)) for n in range(RUN)]
            which = random.randrange(GUARDS)
            guards[which], sent = sequencing.extend(guards[which], signers[which], drafts)
            began = time.process_time()
            fresh = sequencing.accept(state, [each.entry for each in sent])
            drafts += [Draft(entry.body, source=entry) for entry in fresh]
            state, sealed = sequencing.extend(state, signer, drafts)
            spent += time.process_time() - began
            file.writelines(each.line + b"\n" for each in sealed)
    return signer.public_key, header_line(sequencing.checkpoint(state, signer)).decode(), spent


def verify_alone(path: Path, key: str, header: str) -> tuple[int, float, int]:
    """In a new process: the entries verified, the seconds, and the most memory seen."""
    process, most = psutil.Process(), 0

    def lines() -> Any:
        nonlocal most
        yield header
        with open_text(path) as file:
            for count, line in enumerate(lines_of(file)):
                if not count % 256:
                    most = max(most, process.memory_info().rss)
                yield line

    began = time.process_time()
    report = verify(lines(), key)
    assert report.checkpoint, report.fault
    return report.checkpoint.size, time.process_time() - began, most


def one_signature_check() -> float:
    signer = signer_of(new_key())
    verifier, signature = verifier_of(signer.public_key), signer.sign(b"")
    began = time.process_time()
    assert all(verifier.verifies(b"", signature) for _ in range(1000))
    return (time.process_time() - began) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=20_000, help="Entries in the shorter record.")
    size = parser.parse_args().size
    print(f"One Ed25519 check takes {one_signature_check() * 1e6:.0f} µs.")
    print(f"{'entries':>10}{'bytes each':>12}{'signed/s':>10}{'verified/s':>12}{'memory MB':>11}")
    for wanted in (size, 10 * size):
        fresh_process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with tempfile.TemporaryDirectory() as folder, fresh_process:
            path = Path(folder) / "record.jsonl"
            key, header, signing = write(path, wanted)
            count, seconds, memory = fresh_process.submit(verify_alone, path, key, header).result()
            print(
                f"{count:>10,}{path.stat().st_size / count:>12,.0f}{count / signing:>10,.0f}"
                f"{count / seconds:>12,.0f}{memory / 1e6:>11.1f}"
            )


if __name__ == "__main__":
    main()
