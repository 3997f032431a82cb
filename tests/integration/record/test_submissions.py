import asyncio

from perdure_contracts import record_api
from perdure_contracts.problems import Code
from perdure_contracts.rules import Verdict
from perdure_ledger import proofs
from perdure_ledger.checkpoints import read_checkpoint
from perdure_ledger.entries import read_entry
from tests.integration.models.test_service import serving
from tests.integration.record.office import PUBLIC_KEY, Guard
from tests.support.planted import one
from tests.support.waiting import eventually


async def enrolled(office):
    await (guard := Guard(office)).enrol()
    return guard


async def said(guard):
    return [event.text for event in await guard.office.events(machine=guard.name, kind="report")]


async def test_a_note_is_recorded_once_however_often_it_is_sent(office):
    answers = await asyncio.gather(*(office.note("n", machine=office.app) for _ in range(5)))
    (found,) = await office.found(machine=office.app)
    assert {answer.index for answer in answers} == {found.index}
    assert sum(answer.is_new for answer in answers) == 1


async def test_a_correction_points_to_an_entry_that_exists(office):
    wrong = await office.note("wrong")
    right = await office.note("right", kind="correction", about=(wrong.index,))
    assert [each.index for each in await office.found(about=wrong.index)] == [right.index]
    event = {"kind": "correction", "at": 1, "about": [10**9]}
    assert (await office.refusal(record_api.NOTE, id="far", event=event)).code is Code.NOT_FOUND


async def test_a_guards_entries_arrive_once_and_in_order(office):
    guard = await enrolled(office)
    await guard.enrol()
    guard.say("one")
    guard.say("two")
    assert (await guard.send(start=2)).next == 0  # After a gap, nothing is taken.
    assert [each.next for each in await asyncio.gather(guard.send(), guard.send())] == [3, 3]
    guard.say("three")
    assert (await guard.send()).next == 4
    assert await said(guard) == ["one", "two", "three"]
    assert len(await office.found(machine=guard.name, source="workspace")) == 1
    await office.verified()


async def test_each_receipt_proves_that_the_record_only_grew(office):
    held = (await (guard := Guard(office)).enrol()).proof.checkpoint
    for number in range(9):
        guard.say(str(number))
        receipt = await guard.send(seen=read_checkpoint(held).size)
        assert proofs.check_consistency(receipt.proof, PUBLIC_KEY, held) == PUBLIC_KEY
        held = receipt.proof.checkpoint


async def test_a_guards_body_stays_under_its_signature_unless_it_must_be_edited(office):
    guard, secret = await enrolled(office), one("github_token").value
    guard.say("plain")
    guard.say(f"missed {secret}")
    guard.say("forged", source="agent", machine="another", session="bank/Clerk/c")
    guard.say("forged", kind="token")
    guard.write({"kind": "unheard of", "text": secret})
    await guard.send()
    found = (await office.found(machine=guard.name))[2:]
    lines = [(await office.ask(record_api.READ, start=each.index)).lines[0] for each in found]
    assert secret not in str(lines)
    is_own = [entry.digest == entry.source.digest for entry in map(read_entry, lines)]
    assert is_own == [True, False, False, False, False]
    assert found[2].event["source"] == "guard"
    assert found[2].event["session"] == f"{guard.name}:bank/Clerk/c"
    assert [each.event["kind"] for each in found[3:]] == ["alert", "alert"]


async def test_names_are_taken_out_while_the_model_answers_and_the_entry_says_so(office, served):
    guard = await enrolled(office)

    async def newest():
        guard.say("Ada wrote", details={"to": ["Turing", 1]})
        await guard.send()
        return (await office.events(machine=guard.name))[-1]

    async def newest_if_read():
        return event if (event := await newest()).redaction.names else None

    unread = await newest()
    assert (unread.text, unread.redaction.names) == ("Ada wrote", False)
    async with serving(served[0]):
        event = await eventually(newest_if_read)
    assert event.redaction.changed == {"/text": ("name",), "/details/to/0": ("name",)}
    assert "Ada" not in event.text
    assert "Turing" not in event.details["to"]
    await office.verified()


async def test_entries_that_are_altered_or_anothers_or_revoked_are_refused(office):
    guard, other = await enrolled(office), await enrolled(office)
    guard.say("true")
    altered = [line.replace("true", "false") for line in guard.lines]
    for lines, code in [
        (altered, Code.CONFLICT),
        (other.lines, Code.FORBIDDEN),
        (["{}"], Code.INVALID),
    ]:
        assert (await office.refusal(record_api.SUBMIT, **guard.identity, lines=lines)).code is code
    await guard.send()
    for _ in range(2):
        await office.ask(record_api.REVOKE, **guard.identity, by="ada")
    guard.say("late")
    refusal = await office.refusal(record_api.SUBMIT, **guard.identity, lines=guard.lines)
    assert "revoked" in refusal.detail
    assert await said(guard) == ["true"]
    assert (await office.ask(record_api.KEYS)).sources[guard.state.origin].revoked
    await office.verified()


async def test_an_event_too_large_to_export_becomes_an_alert_of_its_machine(office):
    guard = await enrolled(office)
    guard.say("large", session="s", verdict=Verdict(rules=('"' * 16_000,) * 100))
    await guard.send()
    (alert,) = await office.events(machine=guard.name, kind="alert")
    assert (alert.session, "too large" in alert.text) == (f"{guard.name}:s", True)
    await office.verified()
