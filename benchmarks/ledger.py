"""How fast a record is signed and verified, and whether verifying a longer one takes more memory.

Times are CPU time on one core. Half of the entries come from 100 guards, in runs of ten.
"""

import json
import multiprocessing
import random
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import psutil
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.figures import TENFOLD, Figure, at_least, figure, growth, scaled
from perdure_ledger import sequencing
from perdure_ledger.exports import header_line, lines_of, open_text
from perdure_ledger.key_files import new_key
from perdure_ledger.sequencing import Draft
from perdure_ledger.signing import signer_of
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
            uploaded, began = [each.entry for each in sent], time.process_time()
            fresh = sequencing.accept(state, uploaded)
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


def measure(size: int) -> tuple[int, float, float, int]:
    """The entries, the seconds to sign and to verify them, and the verifier's memory."""
    fresh_process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, fresh_process:
        path = Path(folder) / "record.jsonl"
        key, header, signing = write(path, size)
        count, seconds, memory = fresh_process.submit(verify_alone, path, key, header).result()
    return count, signing, seconds, memory


def bare_signatures(count: int = 5000) -> tuple[dict[str, float], dict[str, float]]:
    """Baselines: how many of these bodies Ed25519 alone signs in a second, and verifies."""
    key, message = Ed25519PrivateKey.generate(), json.dumps(body(0)).encode()
    public, began = key.public_key(), time.process_time()
    signatures = [key.sign(message) for _ in range(count)]
    signed = time.process_time()
    for signature in signatures:
        public.verify(signature, message)
    signing, verifying = signed - began, time.process_time() - signed
    return {"Signing each alone": count / signing}, {"Verifying each alone": count / verifying}


def figures(scale: float) -> Iterator[Figure]:
    size = scaled(6000, scale, least=1000)
    _, _, once, memory_once = measure(size)
    count, signing, verifying, memory = measure(TENFOLD * size)
    bare_signing, bare_verifying = bare_signatures()
    yield figure("Signed", count / signing, "entries/s", None, bare_signing)
    yield figure("Verified", count / verifying, "entries/s", at_least(10_000), bare_verifying)
    yield figure("The verifier's memory", memory / 2**20, "MiB")
    yield growth("Time to verify", once, verifying)
    yield growth("The verifier's memory", memory_once, memory)
