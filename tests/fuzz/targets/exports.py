"""An export of the record, or a proof. None verifies that says anything else than was signed."""

import json
from pathlib import Path

from perdure_contracts.ledger import InclusionProof
from perdure_contracts.problems import Refusal
from perdure_ledger import entries, proofs
from perdure_ledger.verifying import verify

_FOLDER = Path(__file__).parents[2] / "unit/ledger/format-1"
_KEY = (_FOLDER / "first-key.txt").read_text().strip()
_EXPORT = (_FOLDER / "record.jsonl").read_bytes()
_PROOF = json.loads((_FOLDER / "proof.json").read_bytes())

SEEDS = [_EXPORT, json.dumps(_PROOF).encode()]
WORDS = """
sig next prev keys source body version — =
0000000000000000000000000000000000000000000000000000000000000000 .0
"""


def check(data):
    lines = data.split(b"\n")
    if fault := verify(lines, _KEY).fault:
        assert fault.line <= len(lines)
    else:
        assert _entries(data) == _entries(_EXPORT)
    try:
        proof = entries.read(InclusionProof, data.decode(errors="surrogateescape"))
        proofs.check_inclusion(proof, _KEY)
    except (ValueError, Refusal):
        return
    assert json.loads(data)["entry"] == _PROOF["entry"]


def _entries(export):
    return [json.loads(line) for line in export.split(b"\n") if line.decode().strip()][1:]
