import pytest

from perdure_contracts import record_api
from perdure_contracts.problems import Code
from perdure_ledger import checkpoints
from perdure_ledger.key_files import new_key
from perdure_ledger.signing import signer_of
from tests.integration.record.office import KEY, PUBLIC_KEY


async def pages_of(office, **request):
    pages = [await office.ask(record_api.VERIFY, **request)]
    while pages[-1].cursor:
        pages.append(await office.ask(record_api.VERIFY, cursor=pages[-1].cursor))
    return pages


async def test_the_live_record_is_verified_a_page_at_a_time(office):
    earlier = (await office.current(record_api.CHECKPOINT)).checkpoint
    for number in range(12):
        await office.note(number, details={"text": "word " * 20_000})
    *before, last = await pages_of(office, key=PUBLIC_KEY, checkpoint=earlier.replace("\n", "\r\n"))
    assert before
    assert all(page.verified is None and page.checked < last.size for page in before)
    assert (last.verified, last.is_pinned, last.checked) == (True, True, last.size)


async def test_another_key_or_another_history_is_a_fault(office):
    last = (await pages_of(office, key=signer_of(new_key()).public_key))[-1]
    assert (last.verified, last.fault.kind) == (False, "wrong-key")
    other = checkpoints.sign(last.log, 1, bytes(32), signer_of(KEY))
    last = (await pages_of(office, checkpoint=other))[-1]
    assert (last.fault.kind, last.is_pinned) == ("rewritten", False)


@pytest.mark.parametrize("field", ["key", "checkpoint", "cursor"])
async def test_what_cannot_be_read_is_refused(office, field):
    refusal = await office.refusal(record_api.VERIFY, **{field: "nonsense"})
    assert (refusal.code, field in refusal.detail) == (Code.INVALID, True)
