import copy

import pytest

from perdure_ledger import merkle, proofs
from perdure_ledger.proofs import Unproven
from tests.unit.ledger import independent
from tests.unit.ledger.logs import Log


def inclusion(log, index):
    path = log.path(merkle.inclusion(index, log.state.size))
    line = log.sealed[index].line
    return proofs.inclusion_proof(line, path, log.checkpoint(), log.state.rotations)


def consistency(log, earlier):
    path = log.path(merkle.consistency(earlier, log.state.size))
    return proofs.consistency_proof(path, log.checkpoint(), log.state.rotations)


def test_each_entry_is_proved_under_any_key_that_the_log_has_had():
    log, guard, keys = Log(), Log(), []
    log.enrol(guard)
    for _ in range(3):
        keys.append(log.signer.public_key)
        log.relay(guard.add(2))
        log.rotate()
    for index in range(log.state.size):
        proof = inclusion(log, index)
        for key in (*keys, log.signer.public_key):
            assert proofs.check_inclusion(proof, key).size == log.state.size
        assert independent.verify_proof(proof.model_dump_json(exclude_none=True), keys[1]) == index


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda proof: proof.entry.body.update(tool="rm"), "body"),
        (lambda proof: setattr(proof.entry, "index", 3), "not entry 3"),
        (lambda proof: proof.path.reverse(), "not entry 2"),
        (lambda proof: proof.rotations.clear(), "not signed"),
        (lambda proof: setattr(proof, "checkpoint", "none"), "the checkpoint"),
    ],
)
def test_a_changed_proof_does_not_hold(spoil, reason):
    log = Log()
    log.add(5)
    log.rotate()
    proof = inclusion(log, 2)
    spoil(proof)
    with pytest.raises(Unproven, match=reason):
        proofs.check_inclusion(proof, log.first_key)


def test_another_logs_proof_does_not_hold():
    other = Log()
    other.rotate()
    with pytest.raises(Unproven, match="not signed"):
        proofs.check_inclusion(inclusion(other, 0), Log().first_key)


def test_a_reader_follows_growth_and_rotation_but_no_rewrite_or_retreat():
    log = Log()
    log.add(2)
    rewrite, shorter = copy.copy(log), consistency(log, 3)
    log.add(2)
    held = log.checkpoint()
    assert proofs.check_consistency(consistency(log, 5), log.first_key, held) == log.first_key
    log.rotate()
    assert proofs.check_consistency(consistency(log, 5), log.first_key, held) == log.state.key
    rewrite.add(4)
    for proof in (consistency(rewrite, 5), shorter):
        with pytest.raises(Unproven, match="do not start with the 5"):
            proofs.check_consistency(proof, log.first_key, held)
