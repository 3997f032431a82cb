"""What an enrolled guard believes and keeps, whatever its gateway says."""

import contextlib
from pathlib import Path

import pytest

from perdure_contracts import limits, policy
from perdure_contracts.machines import Relayed
from perdure_contracts.policy import FormerKey, Keys, Signed
from perdure_guard.enrolled.folder import Enrolment, Folder
from perdure_guard.enrolled.link import Link, Unreachable
from perdure_guard.enrolled.policy_copy import PolicyCopy
from perdure_guard.enrolled.spool import Spool
from perdure_ledger.key_files import KeyKind, new_key, signer_at
from perdure_ledger.signing import signer_of
from tests.support.policies import call, contain, rule_set

PINNED, OTHER = signer_of(new_key()), signer_of(new_key())
ENROLMENT = Enrolment(
    url="http://127.0.0.1",
    machine="m",
    credential="",
    policy_key=PINNED.public_key,
    redaction_key="k" * 32,
    scans_processes=False,
)


def relayed(sequence, change, signer=PINNED):
    subject = next(name for name, kind in policy.MODELS.items() if kind is type(change))
    text = change.model_dump_json()
    signature = signer.sign(policy.signed_bytes(subject, sequence, text)).hex()
    body = Signed(change=text, signature=signature).model_dump_json()
    return Relayed(subject=subject, sequence=sequence, body=body)


@pytest.fixture
def folder(home):
    (folder := Folder(home)).path.mkdir(parents=True)
    return folder


@pytest.fixture
async def copy(folder):
    await (copy := PolicyCopy(folder, ENROLMENT)).take([])
    return copy


async def on_disk(folder):
    return await PolicyCopy(folder, ENROLMENT).current()


OLDER = relayed(3, rule_set(1))


@pytest.mark.parametrize(
    ("message", "why"),
    [
        (relayed(9, rule_set(3), OTHER), "has not signed it"),
        (OLDER.model_copy(update={"sequence": 9}), "has not signed it"),
        (OLDER, "older than"),
        (relayed(9, rule_set(3, when="tol.name == 1")), "tol"),
        (OLDER.model_copy(update={"body": "{"}), "cannot be read"),
    ],
)
async def test_a_bad_or_older_change_leaves_the_last_good_rules(folder, copy, message, why):
    await copy.take([relayed(5, rule_set(2))])
    restarted = PolicyCopy(folder, ENROLMENT)
    await restarted.take([message])
    assert why in restarted.faults[policy.RULES_SUBJECT]
    assert (restarted.policy.revision, (await on_disk(folder)).revision) == (2, 2)
    await restarted.take([relayed(10, rule_set(4))])
    assert (restarted.faults, (await on_disk(folder)).revision) == ({}, 4)


async def test_an_old_lift_does_not_end_a_newer_quarantine(folder, copy):
    lift = relayed(2, contain("quarantine", "machine", "m", lifted=True))
    await copy.take([relayed(3, contain("quarantine", "machine", "m"))])
    await copy.take([lift])
    assert (await on_disk(folder)).judge(call(machine="m")).contained == "quarantine"


async def test_what_a_restored_workspace_changes_afterwards_is_taken(copy):
    await copy.take([relayed(50, rule_set(9))])
    await copy.take([relayed(7, rule_set(2))])
    assert copy.policy.revision == 2


async def test_a_former_key_counts_only_as_far_as_the_pinned_one_vouches(copy):
    former = (FormerKey(public_key=OTHER.public_key, until=4),)
    keys = relayed(5, Keys(public_key=PINNED.public_key, former=former, at=0))
    await copy.take([relayed(3, rule_set(1), OTHER), keys])
    await copy.take([relayed(6, rule_set(2), OTHER)])
    assert copy.policy.revision == 1


@pytest.mark.parametrize(("closed", "action"), [(False, "allow"), (True, "block")])
async def test_without_its_copy_the_failure_mode_applies_until_it_is_fetched(
    home, folder, closed, action
):
    Path(folder.policy).write_text("{")
    if closed:
        home.write(home.closed_mark, b"")
    copy = PolicyCopy(folder, ENROLMENT)
    assert (await copy.current()).judge(call("spoon", machine="m")).action == action
    assert not copy.is_whole
    await copy.take([relayed(1, rule_set(1))])
    assert (await on_disk(folder)).judge(call("spoon", machine="m")).action == "allow"
    assert (await copy.current()).judge(call("spoon", machine="m")).action == "allow"


@pytest.mark.parametrize("has_signed", [False, True])
def test_a_rotation_that_was_cut_short_leaves_a_key_that_can_sign(folder, has_signed):
    with contextlib.closing(Spool(folder, "m")) as spool:
        keys = [spool.log.state.key, signer_at(folder.next_key, KeyKind.FILE).public_key]
        if has_signed:
            spool.log.rotate(signer_at(folder.next_key), {"kind": "key"})
    with contextlib.closing(Spool(folder, "m")) as spool:
        spool.keep([{"kind": "session"}])
        assert spool.log.state.key == keys[has_signed]


def test_a_spool_stays_within_its_bound_and_every_event_is_sent_or_counted(folder, monkeypatch):
    for name, size in {"SPOOL": 20_000, "SPOOL_RESERVE": 5000, "RECORD_SEGMENT": 2000}.items():
        monkeypatch.setattr(limits, f"{name}_BYTES", size)
    with contextlib.closing(Spool(folder, "m")) as spool:
        for _ in range(200):
            action = "block" if spool.is_full else "allow"  # As the gate has it.
            spool.keep([{"kind": "call", "verdict": {"action": action}}])
        assert sum(path.stat().st_size for path in folder.spool.glob("*.jsonl")) < 27_000
        sent = sum('"call"' in line for line in spool.run_from(1))
        spool.release(spool.log.state.size, keep_all=False)
        assert sent + spool.newest(1)[-1]["details"]["events"] == 200
        assert (spool.dropped(), spool.is_full, spool.first > 0) == (None, False, True)


async def test_a_proxy_that_cannot_be_used_is_an_outage_that_keeps_its_password(monkeypatch):
    for name in ("all_proxy", "https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", "socks://ann:private@localhost:1")
    url = "https://gateway.invalid"
    async with Link(Enrolment(url=url, machine="m", credential="c", scans_processes=False)) as link:
        with pytest.raises(Unreachable, match="HTTPS_PROXY") as raised:
            await link.send("GET /policy")
    assert "private" not in raised.value.detail
