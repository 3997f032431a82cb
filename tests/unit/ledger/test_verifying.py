import copy
import itertools
import json
from unittest import mock

import pytest

from perdure_contracts import limits
from perdure_contracts.ledger import Rotate, SavedCheck
from perdure_ledger import checkpoints, entries, sequencing
from perdure_ledger.checkpoints import read_checkpoint
from perdure_ledger.exports import header_line
from perdure_ledger.sequencing import Draft
from perdure_ledger.verifying import verify, verify_part
from tests.unit.ledger import independent
from tests.unit.ledger.logs import Log, edited, new_signer, rehashed

SIZE = 20


@pytest.fixture(scope="module")
def log():
    """Its own entries, a guard's, and each kind of change of keys."""
    log, guard = Log(), Log()
    log.add(3)
    log.enrol(guard)
    log.relay(guard.add(2))
    log.relay(guard.add(2), edit=lambda body: {**body, "tool": "[name]"})
    log.rotate()
    log.relay([*guard.rotate(), *guard.add(2)])
    log.revoke(guard)
    log.add(6)
    assert log.state.size == SIZE
    return log


@pytest.fixture(params=[4, 4096], ids=["many windows", "one window"])
def window(request, monkeypatch):
    monkeypatch.setattr(limits, "VERIFY_WINDOW_ENTRIES", request.param)


def found(lines, key, earlier=()):
    fault = verify(lines, key, [read_checkpoint(note) for note in earlier]).fault
    return fault and (fault.kind, fault.first, fault.last)


def changed(lines, index):
    lines[index + 1] = edited(lines[index + 1], body={"tool": "rm"})


def removed(lines, index):
    del lines[index + 1]


def inserted(lines, index):
    lines.insert(index + 1, edited(lines[-1], index=index, body={"tool": "rm"}))


def reordered(lines, index):
    lines.append(lines.pop(index + 1))


TAMPERING = [changed, removed, inserted, reordered]


def test_an_untouched_export_verifies_with_the_first_key_or_the_newest(log, window):
    for key in (log.first_key, log.signer.public_key):
        report = verify(log.lines(), key)
        assert report.fault is None
        assert (report.checkpoint.size, report.key) == (SIZE, log.signer.public_key)
        assert (report.from_sources, report.edited) == (7, 2)


@pytest.mark.parametrize("tamper", TAMPERING)
def test_the_entry_that_was_tampered_with_is_named(log, tamper, window):
    for index in range(SIZE - 1):
        lines = log.lines()
        tamper(lines, index)
        fault = verify(lines, log.first_key).fault
        assert (fault.first, fault.last, fault.line) == (index, index, index + 2)
        # What follows a rotation is signed by a key that nothing then names.
        assert fault.kind == tamper.__name__ or (index, fault.kind) == (9, "changed")


@pytest.mark.parametrize("tamper", TAMPERING)
def test_it_is_named_even_if_every_later_hash_was_made_to_fit(log, tamper, window):
    for index in range(SIZE - 1):
        lines = log.lines()
        tamper(lines, index)
        assert found(rehashed(lines), log.first_key) == ("changed", index, index)


def test_of_two_faults_the_earlier_is_named(log):
    lines = log.lines()
    changed(lines, 15)
    lines = rehashed(lines)
    removed(lines, 18)
    assert found(lines, log.first_key) == ("changed", 15, 15)


@pytest.mark.parametrize("index", [0, 4, 7, SIZE - 1])
def test_no_character_of_an_entry_can_be_changed(log, index):
    lines = log.lines()
    line = lines[index + 1]
    for at in range(index % 3, len(line), 3):
        lines[index + 1] = line[:at] + ("1" if line[at] != "1" else "2") + line[at + 1 :]
        assert found(lines, log.first_key)[1] == index, lines[index + 1]


def test_a_repeated_or_appended_line_is_an_insertion(log):
    lines = log.lines()
    assert found([*lines[:17], lines[16], *lines[17:]], log.first_key) == ("inserted", 16, 16)
    assert found([*lines, lines[-1]], log.first_key) == ("inserted", SIZE, SIZE)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: line.replace('{"body":', '{"body":{"tool":"rm"},"body":'),
        lambda line: line.replace('"tool":', '"tool":"rm","tool":'),
        lambda line: edited(line, approved=True),
        lambda line: edited(line, index=2.0),
        lambda line: edited(line, body={"n": float("nan")}),
        lambda line: edited(line, body={"\ud800": 1}),
        lambda line: line.replace('"n":2', '"n":' + "9" * 5000),
        lambda line: "[" * 100_000,
        lambda line: "null",
        lambda line: line.encode().replace(b"ls", b"\xff"),
        lambda line: line + " " * 5000,
    ],
)
def test_a_line_that_readers_could_take_in_two_ways_is_a_change(log, spoil, monkeypatch):
    lines = log.lines()
    lines[3] = spoil(lines[3])
    if lines[3][-1] == " ":
        monkeypatch.setattr(limits, "RECORD_LINE_CHARS", 4000)
    assert found(lines, log.first_key) == ("changed", 2, 2)


def test_spacing_and_the_order_of_members_do_not_matter(log):
    lines = [json.dumps(dict(reversed(json.loads(line).items()))) for line in log.lines()]
    assert found(lines, log.first_key) is None


@pytest.mark.parametrize("kept", [0, 1, 10, SIZE - 1])
def test_a_cut_off_end_is_noticed(log, kept):
    assert found(log.lines()[: kept + 1], log.first_key) == ("cut-off", kept, kept)


def test_a_checkpoint_made_to_fit_a_cut_off_end_needs_the_key():
    log = Log()
    log.add(4)
    lines, state = log.lines(), log.state
    note = checkpoints.sign(state.origin, state.size, state.frontier.root(), new_signer())
    assert found([header_line(note), *lines[1:]], log.first_key) == ("bad-checkpoint", 5, 5)


def test_an_old_export_passed_off_as_new_is_caught_by_a_later_checkpoint():
    log = Log()
    log.add(4)
    old = log.lines()
    log.add(2)
    assert found(old, log.first_key) is None
    assert found(old, log.first_key, [log.checkpoint()]) == ("cut-off", 5, 5)
    assert found(old, log.first_key, [Log().checkpoint()])[0] == "bad-checkpoint"


def test_a_rewrite_by_one_who_holds_the_key_is_caught_by_an_earlier_checkpoint():
    log = Log()
    log.add(4)
    before, rewrite = log.checkpoint(), copy.copy(log)
    log.add()
    log.add(3)
    after = log.checkpoint()
    log.add(2)
    rewrite.add()
    rewrite.add(7)
    assert found(log.lines(), log.first_key, [before, after]) is None
    assert found(rewrite.lines(), log.first_key, [before]) is None
    assert found(rewrite.lines(), log.first_key, [after]) == ("rewritten", 0, 8)
    assert found(rewrite.lines(), log.first_key, [after, before]) == ("rewritten", 5, 8)
    spliced = [*log.lines()[:6], rewrite.lines()[6], *log.lines()[7:]]
    assert found(spliced, log.first_key) == ("rewritten", 0, 5)


def test_a_key_in_the_file_is_not_trusted(log):
    assert found(Log().lines(), log.first_key) == ("wrong-key", 0, 0)


def test_a_forger_gains_nothing_by_naming_the_trusted_key(log):
    forged, guard = Log(), Log(log.signer)
    forged.enrol(guard)
    trusted = log.signer.public_key
    assert found(forged.lines(), trusted)[0] == "wrong-key"

    forged = Log()
    forged.write(Draft({}, Rotate(key=trusted)))
    state = forged.state
    note = checkpoints.sign(state.origin, state.size, state.frontier.root(), forged.signer)
    lines = [header_line(note), *(each.line for each in forged.sealed)]
    assert found(lines, trusted)[0] == "bad-checkpoint"


def test_a_key_that_was_rotated_out_signs_nothing_later():
    log = Log()
    old = log.signer
    log.rotate()
    log.state.own, log.signer = log.state.own._replace(key=old.public_key), old
    log.add(2)
    assert found(log.lines(), log.first_key) == ("changed", 2, 2)


def test_the_record_cannot_go_on_for_a_revoked_source():
    log, guard = Log(), Log()
    log.enrol(guard)
    in_force = dict(log.state.sources)
    log.revoke(guard)
    log.state.sources = in_force
    log.relay(guard.add())
    fault = verify(log.lines(), log.first_key).fault
    assert (fault.kind, fault.first) == ("forged", 3)
    assert "revoked" in fault.detail


@pytest.mark.parametrize("signed", [True, False])
def test_the_record_cannot_make_up_an_entry_of_a_source(signed, window, monkeypatch):
    log, guard = Log(), Log()
    log.enrol(guard)
    log.relay(guard.add(2))
    guard.signer = new_signer()
    guard.state.own = guard.state.own._replace(key=guard.signer.public_key)
    [made_up] = guard.add()
    made_up.sig = made_up.sig if signed else None
    with monkeypatch.context() as patch:
        patch.setattr(type(log.state), "admit_source", lambda *_: None)
        log.write(Draft(made_up.body, source=made_up))
    assert found(log.lines(), log.first_key) == ("forged", 4, 4)


def test_the_record_cannot_make_up_a_rotation_of_a_source():
    log, guard = Log(), Log()
    log.enrol(guard)
    guard.signer = new_signer()
    guard.state.own = guard.state.own._replace(key=guard.signer.public_key)
    log.write(*(Draft(entry.body, source=entry) for entry in [*guard.rotate(), *guard.add()]))
    assert found(log.lines(), log.first_key) == ("forged", 2, 2)


def test_a_guard_cannot_spoil_the_record_with_bad_signatures_inside_an_upload(window):
    log, guard = Log(), Log()
    log.enrol(guard)
    with mock.patch.object(guard.signer, "sign", return_value=bytes(64)):
        sent = [*guard.add(5), *guard.add(5)]
    log.relay([*sent, *guard.add()])
    assert found(log.lines(), log.first_key) is None
    assert independent.verify(log.lines(), log.first_key) == 13


def test_a_run_has_one_signature_and_its_entries_are_still_named():
    log = Log()
    for _ in range(3):
        log.add(5)
    assert [each.entry.index for each in log.sealed if each.entry.sig] == [0, 1, 6, 11]
    for tamper, index in itertools.product(TAMPERING, range(6, 11)):
        lines = log.lines()
        tamper(lines, index)
        assert found(lines, log.first_key) == (tamper.__name__, index, index)
        assert found(rehashed(lines), log.first_key) == ("changed", index, index)


def test_whoever_mends_the_promises_too_has_changed_the_first_entry_of_the_run():
    log = Log()
    log.add(5)
    lines = log.lines()
    changed(lines, 4)
    for index in (3, 2, 1):
        lines = rehashed(lines)
        promise = entries.outline_of(entries.read_entry(lines[index + 2])).promise()
        lines[index + 1] = edited(lines[index + 1], next=promise)
        assert found(rehashed(lines), log.first_key) == ("changed", index, index)


def test_the_holder_of_the_key_cannot_end_the_record_inside_a_run():
    log = Log()
    short = copy.copy(log)
    short.state = log.state.copy()
    for entry in log.add(5)[:3]:
        short.state.admit(entry)
    short.sealed = log.sealed[:4]
    assert found(short.lines(), log.first_key) == ("cut-off", 4, 4)


@pytest.mark.parametrize("is_revoked", [False, True])
def test_the_record_cannot_leave_out_the_end_of_a_guards_run(is_revoked):
    log, guard = Log(), Log()
    log.enrol(guard)
    log.write(*(Draft(entry.body, source=entry) for entry in guard.add(5)[:3]))
    if is_revoked:
        log.revoke(guard)
        log.add()
    assert found(log.lines(), log.first_key) == ("cut-off", 5, 5)
    with pytest.raises(AssertionError):
        independent.verify(log.lines(), log.first_key)


def test_taking_the_signatures_off_hides_nothing(log):
    lines = log.lines()
    lines[15:] = [edited(line, sig=None, next=None) for line in lines[15:]]
    assert found(rehashed(lines), log.first_key) == ("changed", 14, 14)


@pytest.mark.parametrize("step", [1, 7, SIZE])
def test_verifying_in_parts_finds_what_verifying_at_once_does(log, step):
    def in_parts(lines, key):
        found, rest = SavedCheck(checkpoint=log.checkpoint(), key=key), lines[1:]
        while isinstance(found, SavedCheck):
            carried = SavedCheck.model_validate_json(found.model_dump_json())
            found, rest = verify_part(carried, rest[:step]), rest[step:]
        return found

    assert in_parts(log.lines(), log.first_key) == verify(log.lines(), log.first_key)
    assert in_parts(log.lines(), new_signer().public_key).fault.kind == "wrong-key"
    assert in_parts(log.lines()[:9], log.first_key).fault[:2] == ("cut-off", 8)
    for index in range(SIZE):
        lines = log.lines()
        changed(lines, index)
        for spoilt in (lines, rehashed(lines)):
            assert in_parts(spoilt, log.first_key) == verify(spoilt, log.first_key)


def test_few_signatures_are_checked(monkeypatch):
    log, checked = Log(), []
    for _ in range(100):
        log.add(3)
    real = entries.verifier_of
    monkeypatch.setattr(entries, "verifier_of", lambda key: checked.append(key) or real(key))
    assert found(log.lines(), log.first_key) is None
    assert len(checked) == 2


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        ("", "is empty"),
        ("time,tool", "not the header"),
        ('{"format":"perdure-record","version":2}', "newer perdure"),
        ('{"format":"perdure-record","version":1,"checkpoint":"x"}', "checkpoint"),
    ],
)
def test_what_is_no_export_is_said_to_be_none(log, header, advice):
    fault = verify([header], log.first_key).fault
    assert fault.kind == "not-an-export"
    assert advice in fault.detail


def test_a_log_of_one_entry_verifies():
    signer = new_signer()
    state, [first] = sequencing.begin(signer, {}, "example.com/log")
    lines = [header_line(sequencing.checkpoint(state, signer)), first.line]
    assert verify(lines, signer.public_key).checkpoint.origin == "example.com/log"
