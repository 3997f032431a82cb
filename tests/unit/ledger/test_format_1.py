"""Files as the first release wrote them. They must verify for ever: never write them anew."""

from pathlib import Path

import pytest

from perdure_contracts.ledger import InclusionProof
from perdure_ledger import entries, proofs
from perdure_ledger.checkpoints import read_checkpoint
from perdure_ledger.verifying import verify
from tests.unit.ledger import independent
from tests.unit.ledger.logs import Log, edited, rehashed

EXPORT, KEY, EARLIER, PROOF = (
    (Path(__file__).with_name("format-1") / name).read_text(encoding="utf-8")
    for name in ("record.jsonl", "first-key.txt", "checkpoint.txt", "proof.json")
)
LINES, KEY = EXPORT.split("\n")[:-1], KEY.strip()


def test_the_export_verifies():
    report = verify(LINES, KEY, [read_checkpoint(EARLIER)])
    assert report.fault is None
    assert (report.checkpoint.size, report.from_sources, report.edited) == (13, 5, 1)


def test_the_proof_holds():
    assert proofs.check_inclusion(entries.read(InclusionProof, PROOF), KEY).size == 13


def test_a_verifier_that_follows_the_docs_takes_these_and_what_is_written_today():
    assert independent.verify(LINES, KEY, [EARLIER]) == 13
    assert independent.verify_proof(PROOF, KEY) == 4
    log, guard = Log(), Log()
    log.enrol(guard)
    log.relay([*guard.rotate(), *guard.add()])
    log.rotate()
    log.revoke(guard)
    assert independent.verify(log.lines(), log.first_key) == 6


@pytest.mark.parametrize("index", range(13))
def test_it_refuses_what_was_tampered_with(index):
    before, line, after = LINES[: index + 1], LINES[index + 1], LINES[index + 2 :]
    changed = [*before, edited(line, body={"tool": "rm"}), *after]
    for lines in (changed, rehashed(changed), [*before, *after], [*before, line, line, *after]):
        assert verify(lines, KEY).fault
        with pytest.raises((AssertionError, KeyError)):
            independent.verify(lines, KEY)
