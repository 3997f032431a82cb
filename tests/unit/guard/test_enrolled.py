"""What an enrolled guard believes and keeps, whatever its gateway says."""

import asyncio
import contextlib
from pathlib import Path

import pytest

from perdure_contracts import limits, machines, policy
from perdure_contracts.machines import Relayed
from perdure_contracts.policy import FormerKey, Keys, Signed
from perdure_contracts.problems import Refusal
from perdure_guard.enrolled import verbs
from perdure_guard.enrolled.folder import Enrolment, Folder
from perdure_guard.enrolled.link import Link, Unreachable
from perdure_guard.enrolled.policy_copy import PolicyCopy
from perdure_guard.enrolled.spool import Spool
from perdure_ledger.key_files import KeyKind, new_key, signer_at
from perdure_ledger.signing import signer_of
from tests.support.certificates import self_signed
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


@pytest.mark.parametrize("closed", [False, True])
def test_a_spool_stays_within_its_bound_and_every_event_is_sent_or_counted(
    home, folder, closed, monkeypatch
):
    if closed:
        home.write(home.closed_mark, b"")
    for name, size in {"SPOOL": 20_000, "SPOOL_RESERVE": 5000, "RECORD_SEGMENT": 2000}.items():
        monkeypatch.setattr(limits, f"{name}_BYTES", size)
    with contextlib.closing(Spool(folder, "m")) as spool:
        for _ in range(200):
            action = "block" if closed and spool.is_full else "allow"  # As the gate has it.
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


def test_what_a_full_spool_keeps_past_its_reserve_depends_on_the_failure_mode(
    home, folder, monkeypatch
):
    monkeypatch.setattr(limits, "SPOOL_BYTES", 0)
    monkeypatch.setattr(limits, "SPOOL_RESERVE_BYTES", 0)
    events = [{"kind": kind} for kind in ("call", "result", "exchange", "containment")]
    with contextlib.closing(Spool(folder, "m")) as spool:
        spool.keep(events)
        home.write(home.closed_mark, b"")
        spool.keep(events)
        kept = [body["kind"] for body in spool.newest(10)]
        assert kept == ["key", "containment", "alert", "call", "result", "containment"]
        assert spool.dropped().events == 4


@pytest.fixture
def try_to_enrol(home, monkeypatch):
    """With a gateway that is out of reach. Each try gives the draft that it would have sent."""
    drafts = []

    async def join(draft, enrolment, token):
        drafts.append(draft)
        raise Unreachable(enrolment.url, "it is down")

    def try_to_enrol(**options):
        with pytest.raises(Unreachable):
            verbs.enrol(home, ENROLMENT.url, f"{machines.INVITATION}.m.token", **options)
        return drafts[-1]

    monkeypatch.setattr(verbs, "_join", join)
    return try_to_enrol


def test_a_retry_uses_the_earlier_key_unless_it_asks_for_another_kind(try_to_enrol, monkeypatch):
    def make_once(path, kind):
        if not path.exists():
            path.write_text(f"{kind} {new_key()}")

    monkeypatch.setattr(verbs, "signer_at", make_once)
    first, in_tpm, again = (try_to_enrol(tpm=tpm).key.read_text() for tpm in (False, True, False))
    assert (in_tpm.startswith(f"{KeyKind.TPM} "), again) == (True, first)


def test_of_a_file_of_authorities_no_private_key_is_kept(try_to_enrol, home, tmp_path):
    certificate, key = self_signed(tmp_path, "gateway")
    (both := tmp_path / "both.pem").write_text(key.read_text() + certificate.read_text())
    kept = Enrolment.model_validate_json(Path(try_to_enrol(ca=str(both)).enrolment).read_text())
    assert kept.authorities == certificate.read_text().strip()
    with pytest.raises(Refusal, match="holds no certificate"):
        verbs.enrol(home, ENROLMENT.url, f"{machines.INVITATION}.m.token", ca=str(key))


async def test_a_networks_sign_in_page_is_not_taken_for_the_gateways_answer():
    async def portal(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/html\r\ncontent-length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(portal, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with Link(ENROLMENT.model_copy(update={"url": url}), "token") as link:
            with pytest.raises(Unreachable, match="200, is not a perdure gateway"):
                await link.send("DELETE /enrolment")
