import copy
import json

import pytest

from perdure_contracts import limits
from perdure_contracts.ledger import Enrol, Revoke, Rotate, SavedLog, SignedEntry, Start
from perdure_contracts.problems import Refusal
from perdure_ledger import entries, sequencing
from perdure_ledger.canonical import canonical
from perdure_ledger.sequencing import Draft, accept
from perdure_ledger.state import LogState, Unfit
from perdure_ledger.verifying import verify
from tests.unit.ledger.logs import Log, new_signer


@pytest.fixture
def guard():
    return Log()


@pytest.fixture
def log(guard):
    log = Log()
    log.enrol(guard)
    return log


def test_a_line_is_the_canonical_json_of_its_entry(log, guard):
    log.relay([*guard.add(), *guard.rotate()])
    log.write(Draft({"n": 2**70, "text": "é\ud800\0", "x": 1.0}))
    for sealed in log.sealed:
        assert sealed.line == canonical(sealed.entry.model_dump(exclude_none=True))
        assert entries.read_entry(sealed.line) == sealed.entry
        assert SignedEntry.model_validate_json(sealed.entry.model_dump_json()) == sealed.entry
    assert verify(log.lines(), log.first_key).fault is None


def test_a_log_resumes_from_a_saved_state_and_the_entries_after_it(log, guard):
    log.rotate()
    saved, size = log.state.saved().model_dump_json(), log.state.size
    log.relay(guard.add(3))
    resumed = LogState.resume(SavedLog.model_validate_json(saved))
    for sealed in log.sealed[size:]:
        assert resumed.admit(entries.read_entry(sealed.line)) == sealed.hashes
    assert resumed.saved() == log.state.saved()
    log.state = resumed
    log.relay(guard.add())
    assert verify(log.lines(), log.first_key).fault is None


def test_a_batch_that_is_dropped_or_fails_leaves_the_state_as_it_was(log, guard):
    before, [sent] = log.state.saved(), guard.add()
    drafts = [Draft(sent.body, source=sent), Draft({}, Rotate(key=new_signer().public_key))]
    sequencing.extend(log.state, log.signer, drafts)
    with pytest.raises(Refusal, match="key in force"):
        log.write(*drafts, Draft({}))
    with pytest.raises(Refusal, match="Shorten it"):
        log.write(drafts[0], Draft({"text": "x" * limits.RECORD_BODY_BYTES}))
    assert log.state.saved() == before


def test_an_edited_body_keeps_neither_the_name_nor_a_way_to_guess_it(log, guard):
    sent = guard.write(Draft({"to": "Ada Byron"}), Draft({"to": "[name]"}))
    cleaned, untouched = log.relay(sent, edit=lambda body: {"to": "[name]"})
    export = "\n".join(log.lines())
    assert "Ada" not in export
    assert sent[0].salt not in export
    assert cleaned.source.digest == sent[0].digest != cleaned.digest
    assert untouched.source.digest == untouched.digest


def test_entries_that_are_sent_again_are_taken_once(log, guard):
    sent = guard.add(2)
    log.relay(sent)
    assert log.relay(sent) == []
    assert [entry.source.index for entry in log.relay([*sent, *guard.add()])] == [3]


def test_a_source_may_be_enrolled_from_its_very_first_entry():
    log, guard = Log(), Log()
    enrol = Enrol(log=guard.state.origin, key=guard.first_key, index=0, prev="0" * 64)
    log.write(Draft({}, enrol))
    log.relay([guard.sealed[0].entry, *guard.add()])
    assert verify(log.lines(), log.first_key).from_sources == 2


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda sent: sent.pop(0), "must come next"),
        (lambda sent: sent.reverse(), "must come next"),
        (lambda sent: sent[0].body.update(tool="rm"), "body"),
        (lambda sent: setattr(sent[0], "sig", None), "is not signed"),
        (lambda sent: setattr(sent[0], "sig", Log().add()[0].sig), "not signed by the key"),
        (lambda sent: setattr(sent[1], "sig", sent[0].sig), "promised"),
        (lambda sent: setattr(sent[1], "digest", sent[0].digest), "promised"),
        (lambda sent: sent.pop(), "middle of a run"),
        (lambda sent: sent.extend(Log().add()), "not that log's own"),
        (lambda sent: sent.insert(0, Log().add()[0]), "not enrolled"),
    ],
)
def test_what_a_source_did_not_sign_in_that_order_is_refused(log, guard, spoil, reason):
    sent = guard.add(2)
    spoil(sent)
    with pytest.raises(Unfit, match=reason):
        accept(log.state, sent)


def test_a_source_that_went_back_and_wrote_anew_is_refused(log, guard):
    restored = copy.copy(guard)
    log.relay(guard.add())
    with pytest.raises(Unfit, match="another entry 1"):
        accept(log.state, restored.add())
    with pytest.raises(Unfit, match="does not follow"):
        accept(log.state, restored.add())


def test_a_source_has_no_say_over_other_keys(log, guard):
    guard.enrol(Log())
    with pytest.raises(Unfit, match="sources of its own"):
        accept(log.state, [guard.sealed[-1].entry])


def test_a_revoked_source_returns_only_with_a_new_key(log, guard):
    log.relay(guard.add())
    log.revoke(guard)
    with pytest.raises(Unfit, match="revoked"):
        accept(log.state, guard.rotate())
    enrolment = guard.state.enrolment()
    for change, reason in (({"key": guard.first_key}, "used before"), ({"index": 1}, "already")):
        with pytest.raises(Unfit, match=reason):
            log.write(Draft({}, enrolment.model_copy(update=change)))
    log.enrol(guard)
    log.relay(guard.add())
    assert verify(log.lines(), log.first_key).from_sources == 2


def test_changes_of_keys_that_make_no_sense_are_refused(log, guard):
    for keys, reason in [
        (Start(key=log.first_key), "first entry"),
        (Rotate(key=log.first_key), "used before"),
        (Revoke(log="nobody"), "not enrolled"),
        (guard.state.enrolment(), "in force already"),
        (log.state.enrolment(), "in force already"),
    ]:
        with pytest.raises(Unfit, match=reason):
            log.write(Draft({}, keys))


def test_equal_bodies_cannot_be_told_from_their_heads(log):
    first, second = log.write(Draft({"yes": True}), Draft({"yes": True}))
    assert first.digest != second.digest
    assert json.loads(log.sealed[-1].line)["body"] == {"yes": True}


def test_a_log_begun_again_with_the_same_key_is_another_log(log):
    assert Log(log.signer).state.origin != log.state.origin


def test_a_source_cannot_fill_the_state_with_keys(log, guard, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_SOURCE_ROTATIONS", 2)
    log.relay([*guard.rotate(), *guard.add(), *guard.rotate(), *guard.add()])
    with pytest.raises(Unfit, match="changed its key too often"):
        accept(LogState.resume(log.state.saved()), guard.rotate())
